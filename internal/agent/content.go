package agent

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/link"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	pvcKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// content is a source's manifests, rendered once. It does not change once made.
type content struct {
	data   []byte
	digest string
	// input names what it was rendered from.
	input string
	// err is why the content cannot be applied. The objects then are only claims.
	err     error
	objects []*unstructured.Unstructured
	byName  map[manifest.ID][]*unstructured.Unstructured
	// mayName is set after a failed render, and is all that there is to tell what it claims.
	mayName func(name string) bool
}

func parseContent(data []byte, input string) *content {
	c := &content{data: data, digest: link.Digest(data), input: input, byName: map[manifest.ID][]*unstructured.Unstructured{}}
	c.objects, c.err = manifest.Parse(data)
	for _, obj := range c.objects {
		key := nameKey(manifest.IDOf(obj))
		c.byName[key] = append(c.byName[key], obj)
	}
	return c
}

// nameKey leaves out the namespace, since only the cluster knows which kinds have one, and the kind's case, so that a
// misspelt manifest still claims its object.
func nameKey(id manifest.ID) manifest.ID {
	id.Namespace, id.Kind = "", strings.ToLower(id.Kind)
	return id
}

// find returns the manifest for an object in the cluster, or nil.
func (c *content) find(id manifest.ID) *unstructured.Unstructured {
	for _, obj := range c.byName[nameKey(id)] {
		if id.Namespace == "" || id.Namespace == manifest.IDOf(obj).Namespace {
			return obj
		}
	}
	return nil
}

// needs reports whether deleting an object would delete one of the content's: itself, or one that it contains.
func (c *content) needs(id manifest.ID, live *observed) bool {
	switch {
	case c.find(id) != nil, c.mayName != nil && c.mayName(id.Name):
		return true
	case id.GroupKind == namespaceKind:
		return slices.ContainsFunc(c.objects, func(obj *unstructured.Unstructured) bool { return obj.GetNamespace() == id.Name })
	case id.GroupKind == crdKind:
		return slices.ContainsFunc(c.objects, func(obj *unstructured.Unstructured) bool { return obj.GroupVersionKind().GroupKind() == live.defines })
	}
	return false
}

// defines reports whether the content has the CRD for a kind.
func (c *content) defines(kind schema.GroupKind) bool {
	return slices.ContainsFunc(c.objects, func(obj *unstructured.Unstructured) bool { return definedKind(obj) == kind })
}

// definedKind returns the kind that a CRD defines, and nothing for any other object.
func definedKind(obj *unstructured.Unstructured) (kind schema.GroupKind) {
	if obj.GroupVersionKind().GroupKind() == crdKind {
		kind.Group, _, _ = unstructured.NestedString(obj.Object, "spec", "group")
		kind.Kind, _, _ = unstructured.NestedString(obj.Object, "spec", "names", "kind")
	}
	return kind
}

// Objects are applied stage by stage, and deleted in the reverse order.
const (
	stageContainers = iota
	stageConfiguration
	stageWorkloads
	stageCustom
	// Web hooks come last, since they can refuse writes until their own workload runs.
	stageInterceptors
	stages
)

func stageOf(kind schema.GroupKind) int {
	switch kind.Group {
	case "admissionregistration.k8s.io", "apiregistration.k8s.io":
		return stageInterceptors
	case "apps", "batch", "autoscaling":
		return stageWorkloads
	}
	switch {
	case kind == namespaceKind, kind == crdKind:
		return stageContainers
	case !clientgoscheme.Scheme.IsGroupRegistered(kind.Group):
		return stageCustom
	case kind.Kind == "Pod", kind.Kind == "ReplicationController":
		return stageWorkloads
	}
	return stageConfiguration
}
