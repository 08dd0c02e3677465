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
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// observeCached is good enough to see that nothing needs writing. It reports false while the caches are filling.
func (r *run) observeCached(key types.NamespacedName) (world, bool) {
	sources, complete := r.sources.of(key)
	w := world{key: key, record: kube.Cached[v1alpha1.Cluster](r.records, recordName(key))}
	if len(sources) > 0 {
		w.source = sources[0]
	}
	if namespace := kube.Cached[metav1.PartialObjectMetadata](r.namespaces, key.Namespace); namespace != nil {
		w.namespaceLabels = namespace.Labels
	}
	return r.completed(w, kube.Items[*v1alpha1.Tenant](r.tenants)), complete
}

// observeLive is what every write rests on. A failed read is an error, and never an absence.
func (r *run) observeLive(ctx context.Context, key types.NamespacedName) (world, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := r.Kube.Get(ctx, client.ObjectKey{Name: r.sources.crd}, &crd); client.IgnoreNotFound(err) != nil {
		return world{}, fmt.Errorf("read CustomResourceDefinition %s: %w", r.sources.crd, err)
	}
	var namespace corev1.Namespace
	if err := r.Kube.Get(ctx, client.ObjectKey{Name: key.Namespace}, &namespace); client.IgnoreNotFound(err) != nil {
		return world{}, fmt.Errorf("read namespace %s: %w", key.Namespace, err)
	}
	var list v1alpha1.TenantList
	if err := r.Kube.List(ctx, &list); err != nil && !guard.NotServed(err) {
		return world{}, fmt.Errorf("list Tenants: %w", err)
	}
	var tenants []*v1alpha1.Tenant
	for i := range list.Items {
		tenants = append(tenants, &list.Items[i])
	}
	w := world{key: key, namespaceLabels: namespace.Labels, record: &v1alpha1.Cluster{}}
	before, err := r.readSource(ctx, servedVersion(&crd), key)
	if err != nil {
		return world{}, err
	}
	if err := r.Kube.Get(ctx, client.ObjectKey{Name: recordName(key)}, w.record); client.IgnoreNotFound(err) != nil {
		return world{}, fmt.Errorf("read Cluster %s: %w", recordName(key), err)
	} else if err != nil {
		w.record = nil
	}
	// The source is read on both sides of the record, so that the two were true at one moment.
	if w.source, err = r.readSource(ctx, servedVersion(&crd), key); err != nil {
		return world{}, err
	}
	if (before == nil) != (w.source == nil) || before != nil && before.ResourceVersion != w.source.ResourceVersion {
		return world{}, guard.ErrStale
	}
	w = r.completed(w, tenants)
	if crd.UID == "" || crd.DeletionTimestamp != nil {
		w.seenDeleted = ""
		if w.source != nil {
			w.source.crdDying = true
		}
	}
	return w, nil
}

func (r *run) readSource(ctx context.Context, version string, key types.NamespacedName) (*source, error) {
	if version == "" {
		return nil, nil
	}
	whole := &unstructured.Unstructured{}
	whole.SetGroupVersionKind(r.sources.gvk(version))
	if err := r.Kube.Get(ctx, key, whole); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return readSource(whole)
}

// completed adds what comes from memory.
func (r *run) completed(w world, tenants []*v1alpha1.Tenant) world {
	if kubeSystem := kube.Cached[metav1.PartialObjectMetadata](r.namespaces, metav1.NamespaceSystem); kubeSystem != nil {
		w.hub = kubeSystem.UID
	}
	for _, tenant := range tenants {
		if tenant.DeletionTimestamp == nil && slices.Contains(tenant.Spec.Namespaces, w.key.Namespace) {
			w.tenants = append(w.tenants, tenant.Name)
		}
	}
	slices.Sort(w.tenants)
	w.allowed = slices.Contains(r.Namespaces, w.key.Namespace) || slices.Contains(r.Namespaces, "*")
	if machines, complete := r.machines.of(w.key); complete && w.source != nil {
		w.machines = expectations(w.source, machines)
	}
	if w.source != nil && w.record != nil {
		w.workload = cmp.Or(r.errands.result(w.key, w.errand(identify)).workload, r.errands.result(w.key, w.errand(install)).workload)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	w.seenDeleted = r.seenDeleted[w.key]
	return w
}
