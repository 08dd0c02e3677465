package capi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// cached is good enough to see that nothing needs writing. It reports false while the caches are filling.
func (ob *observer) cached(key types.NamespacedName) (observation, bool) {
	sources, complete := ob.sources.of(key)
	o := observation{key: key, record: kube.Cached[v1alpha1.Cluster](ob.records, recordName(key))}
	if len(sources) > 0 {
		o.source = sources[0]
	}
	if namespace := kube.Cached[metav1.PartialObjectMetadata](ob.namespaces, key.Namespace); namespace != nil {
		o.namespaceLabels = namespace.Labels
	}
	return ob.completed(o, kube.Items[*v1alpha1.Tenant](ob.tenants)), complete
}

// live is what every write rests on. A failed read is an error, and never an absence.
func (ob *observer) live(ctx context.Context, key types.NamespacedName) (observation, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := ob.kube.Get(ctx, client.ObjectKey{Name: ob.sources.crd}, &crd); client.IgnoreNotFound(err) != nil {
		return observation{}, fmt.Errorf("read CustomResourceDefinition %s: %w", ob.sources.crd, err)
	}
	var namespace corev1.Namespace
	if err := ob.kube.Get(ctx, client.ObjectKey{Name: key.Namespace}, &namespace); client.IgnoreNotFound(err) != nil {
		return observation{}, fmt.Errorf("read namespace %s: %w", key.Namespace, err)
	}
	var list v1alpha1.TenantList
	if err := ob.kube.List(ctx, &list); err != nil && !guard.NotServed(err) {
		return observation{}, fmt.Errorf("list Tenants: %w", err)
	}
	var tenants []*v1alpha1.Tenant
	for i := range list.Items {
		tenants = append(tenants, &list.Items[i])
	}
	o := observation{key: key, namespaceLabels: namespace.Labels, record: &v1alpha1.Cluster{}}
	before, err := ob.readSource(ctx, servedVersion(&crd), key)
	if err != nil {
		return observation{}, err
	}
	if err := ob.kube.Get(ctx, client.ObjectKey{Name: recordName(key)}, o.record); client.IgnoreNotFound(err) != nil {
		return observation{}, fmt.Errorf("read Cluster %s: %w", recordName(key), err)
	} else if err != nil {
		o.record = nil
	}
	// The source is read on both sides of the record, so that the two were true at one moment.
	if o.source, err = ob.readSource(ctx, servedVersion(&crd), key); err != nil {
		return observation{}, err
	}
	if !sameVersion(before, o.source) {
		return observation{}, guard.ErrStale
	}
	o = ob.completed(o, tenants)
	if crd.UID == "" || crd.DeletionTimestamp != nil {
		o.seenDeleted = ""
		if o.source != nil {
			o.source.crdDeleted = true
		}
	}
	return o, nil
}

func sameVersion(a, b *source) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.ResourceVersion == b.ResourceVersion
}

func (ob *observer) readSource(ctx context.Context, version string, key types.NamespacedName) (*source, error) {
	if version == "" {
		return nil, nil
	}
	whole := &unstructured.Unstructured{}
	whole.SetGroupVersionKind(ob.sources.gvk(version))
	if err := ob.kube.Get(ctx, key, whole); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return readSource(whole)
}

// completed adds what comes from memory.
func (ob *observer) completed(o observation, tenants []*v1alpha1.Tenant) observation {
	if kubeSystem := kube.Cached[metav1.PartialObjectMetadata](ob.namespaces, metav1.NamespaceSystem); kubeSystem != nil {
		o.hub = kubeSystem.UID
	}
	o.tenants = tenancy.OwnersOf(tenants).Names(o.key.Namespace)
	o.allowed = slices.Contains(ob.allowed, o.key.Namespace) || slices.Contains(ob.allowed, "*")
	if machines, complete := ob.machines.of(o.key); complete && o.source != nil {
		o.machines = expectations(o.source, machines)
	}
	if o.source != nil && o.record != nil {
		o.workload = cmp.Or(ob.tasks.result(o.key, o.task(identify)).workload, ob.tasks.result(o.key, o.task(install)).workload)
	}
	if uid, seen := ob.seenDeleted.Load(o.key); seen {
		o.seenDeleted = uid.(types.UID)
	}
	return o
}
