package capi

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// observer watches what imports depend on, and gathers it into observations.
type observer struct {
	kube *guard.Client
	// allowed are the namespaces that need no Tenant.
	allowed []string
	tasks   *tasks

	sources                      *optionalKind[*source]
	machines                     *optionalKind[*machine]
	records, tenants, namespaces cache.SharedInformer
	// seenDeleted has the UID of each source that was seen being deleted, by name.
	seenDeleted *sync.Map
}

func newObserver(hub *guard.Client, records, tenants cache.SharedInformer, allowed []string, tasks *tasks, seenDeleted *sync.Map,
) *observer {
	namespaces := &metav1.PartialObjectMetadataList{}
	namespaces.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
	return &observer{
		kube: hub, allowed: allowed, tasks: tasks, seenDeleted: seenDeleted,
		sources: &optionalKind[*source]{kube: hub, kind: "Cluster", crd: "clusters." + group, read: readSource, cluster: (*source).key},
		machines: &optionalKind[*machine]{
			kube: hub, kind: "Machine", crd: "machines." + group, read: readMachine, cluster: (*machine).cluster,
		},
		records:    records,
		tenants:    tenants,
		namespaces: kube.NewInformer(hub, &metav1.PartialObjectMetadata{}, namespaces),
	}
}

// notify has enqueue called for each import that a change may concern. reported names the imports that have a state,
// which may be all that is left of them. Call it before start.
func (ob *observer) notify(enqueue func(types.NamespacedName), reported func() []types.NamespacedName) {
	enqueueIn := func(chosen func(namespace string) bool) {
		for _, key := range slices.Concat(ob.sources.clusters(), ob.origins(), reported()) {
			if chosen(key.Namespace) {
				enqueue(key)
			}
		}
	}
	enqueueAll := func() { enqueueIn(func(string) bool { return true }) }
	ob.sources.settled, ob.machines.settled = enqueueAll, enqueueAll
	ob.sources.changed = func(s *source) {
		if s.deleted() {
			ob.seenDeleted.Store(s.key(), s.UID)
		}
		enqueue(s.key())
	}
	ob.machines.changed = func(m *machine) { enqueue(m.cluster()) }
	kube.OnChange(ob.records, func(record *v1alpha1.Cluster) {
		if key, imported := originOf(record); imported {
			enqueue(key)
		}
	})
	kube.OnChange(ob.tenants, func(t *v1alpha1.Tenant) {
		enqueueIn(func(namespace string) bool { return slices.Contains(t.Spec.Namespaces, namespace) })
	})
	kube.OnChange(ob.namespaces, func(n *metav1.PartialObjectMetadata) {
		enqueueIn(func(namespace string) bool { return namespace == n.Name })
	})
}

// origins names the sources of the cached records.
func (ob *observer) origins() (keys []types.NamespacedName) {
	for _, record := range kube.Items[*v1alpha1.Cluster](ob.records) {
		if key, imported := originOf(record); imported {
			keys = append(keys, key)
		}
	}
	return keys
}

// start runs the watches until ctx ends. It waits for the caches of the kinds that always exist, and reports false if
// ctx ends first.
func (ob *observer) start(ctx context.Context, running *sync.WaitGroup) bool {
	running.Go(func() { ob.namespaces.RunWithContext(ctx) })
	if !cache.WaitFor(ctx, "", ob.namespaces.HasSyncedChecker()) {
		return false
	}
	running.Go(func() { ob.sources.run(ctx) })
	running.Go(func() { ob.machines.run(ctx) })
	return true
}

// forgetDeletion drops a deletion that has been dealt with, unless another was seen since.
func (ob *observer) forgetDeletion(key types.NamespacedName, uid types.UID) {
	ob.seenDeleted.CompareAndDelete(key, uid)
}
