package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// ErrNotServed means that the API server does not serve a resource, or not yet.
var ErrNotServed = errors.New("is not served")

// Resource is one version of one kind, as the API server serves it.
type Resource struct {
	GVR        schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// HasStatus says whether there is a status subresource.
	HasStatus bool
}

// GroupKind identifies the kind across versions.
func (r Resource) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: r.GVR.Group, Kind: r.Kind}
}

// APIVersion is as in a manifest.
func (r Resource) APIVersion() string { return r.GVR.GroupVersion().String() }

// New returns an object of the resource that has only its name.
func (r Resource) New(key Key) *Object {
	obj := &Object{}
	obj.SetGroupVersionKind(r.GVR.GroupVersion().WithKind(r.Kind))
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	return obj
}

// Resolve asks the API server about a resource.
func (p *Pool) Resolve(ctx context.Context, apiVersion, plural string) (Resource, error) {
	gv, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || gv.Version == "" || len(rest.IsValidPathSegmentName(gv.Group))+len(rest.IsValidPathSegmentName(gv.Version)) > 0 {
		return Resource{}, fmt.Errorf("%.100q is not an apiVersion: write VERSION or GROUP/VERSION", apiVersion)
	}
	served, err := p.discovery.ServerResourcesForGroupVersionWithContext(ctx, apiVersion)
	if apierrors.IsNotFound(err) {
		served = &metav1.APIResourceList{}
	} else if err != nil {
		return Resource{}, fmt.Errorf("discover %s: %w", apiVersion, err)
	}
	find := func(name string) int {
		return slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == name })
	}
	i := find(plural)
	if i < 0 {
		return Resource{}, fmt.Errorf("resource %.100q of %s %w: install its CRD, or give the lower-case plural", plural, apiVersion,
			ErrNotServed)
	}
	found := served.APIResources[i]
	return Resource{gv.WithResource(plural), found.Kind, found.Namespaced, find(plural+"/status") >= 0}, nil
}

// ResolveAny is Resolve for whichever version serves the resource.
func (p *Pool) ResolveAny(ctx context.Context, resource schema.GroupResource) (Resource, error) {
	groups, err := p.discovery.ServerGroupsWithContext(ctx)
	if err != nil {
		return Resource{}, fmt.Errorf("discover API groups: %w", err)
	}
	for _, group := range groups.Groups {
		if group.Name != resource.Group {
			continue
		}
		for _, version := range group.Versions {
			if found, err := p.Resolve(ctx, version.GroupVersion, resource.Resource); !errors.Is(err, ErrNotServed) {
				return found, err
			}
		}
	}
	return Resource{}, fmt.Errorf("%s %w", resource, ErrNotServed)
}
