package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// ErrNotServed means that the cluster has no such resource or kind, at least not yet.
var ErrNotServed = errors.New("is not served: check the spelling, or apply its CRD first")

// Type is a resource that the cluster stores.
type Type struct {
	GVR        schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

// Name is the plural name with the group.
func (t Type) Name() string { return t.GVR.GroupResource().String() }

// Find resolves a plural name. The group may be left out where that is unambiguous.
func (c *Cluster) Find(name string) (Type, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if r := c.resources[name]; r != nil {
		return r.typ, nil
	}
	var found []string
	for full, r := range c.resources {
		if r.typ.GVR.Resource == name {
			found = append(found, full)
		}
	}
	switch slices.Sort(found); len(found) {
	case 0:
		return Type{}, fmt.Errorf("resource %q %w", name, ErrNotServed)
	case 1:
		return c.resources[found[0]].typ, nil
	}
	return Type{}, fmt.Errorf("resource %q is ambiguous: write %s", name, strings.Join(found, " or "))
}

// FindKind resolves a manifest's type, in the manifest's own version.
func (c *Cluster) FindKind(gvk schema.GroupVersionKind) (Type, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, r := range c.resources {
		if t := r.typ; t.GVR.Group == gvk.Group && t.Kind == gvk.Kind {
			t.GVR.Version = gvk.Version
			return t, nil
		}
	}
	return Type{}, fmt.Errorf("kind %s %w", gvk.GroupKind(), ErrNotServed)
}

// Client is an administrator's client. Writes through it belong inside Commit.
func (c *Cluster) Client(t Type, namespace string) dynamic.ResourceInterface {
	return c.client.Resource(t.GVR).Namespace(namespace)
}
