// Package capi imports Cluster API Clusters (sources) as Fairlead Clusters (records), and installs their agents.
//
// It upholds removal-sticks: a removal is noted on the source before the record's finalizer goes, and a record is inert
// until reads made after its creation confirm that it is wanted. It upholds never-stuck, by handling deletions before
// all else and never waiting on a workload cluster. It deletes nothing on a workload cluster.
package capi

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

const workers = 4

// Options configure an Importer.
type Options struct {
	Kube *guard.Client
	Log  *slog.Logger
	// Namespaces may have sources imported although no Tenant lists them. "*" stands for all.
	Namespaces []string
	// InstallDocument returns the manifests that install a record's agent.
	InstallDocument func(context.Context, *v1alpha1.Cluster) ([]any, error)
}

// Importer imports while Run runs.
type Importer struct {
	Options
	current atomic.Pointer[run]
}

// New returns an Importer that is not yet running.
func New(opts Options) *Importer { return &Importer{Options: opts} }

// run is one spell of leadership.
type run struct {
	Options
	sources                      *optionalKind[*source]
	machines                     *optionalKind[*machine]
	records, tenants, namespaces cache.SharedIndexInformer
	queue                        workqueue.TypedRateLimitingInterface[types.NamespacedName]
	errands                      *errands

	mu          sync.Mutex
	states      map[types.NamespacedName]v1alpha1.ImportState
	seenDeleted map[types.NamespacedName]types.UID
}

// Run imports until ctx ends. The caller holds the hub's Lease. Without Cluster API's CRDs it waits for them.
func (i *Importer) Run(ctx context.Context) error {
	r := newRun(i.Options)
	var running sync.WaitGroup
	defer r.errands.running.Wait()
	defer running.Wait()
	context.AfterFunc(ctx, r.queue.ShutDown)
	for _, informer := range []cache.SharedIndexInformer{r.records, r.tenants, r.namespaces} {
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	if !cache.WaitFor(ctx, "", r.records.HasSyncedChecker(), r.tenants.HasSyncedChecker(), r.namespaces.HasSyncedChecker()) {
		return nil
	}
	running.Go(func() { r.sources.run(ctx) })
	running.Go(func() { r.machines.run(ctx) })
	for range workers {
		running.Go(func() { r.work(ctx) })
	}
	i.current.Store(r)
	defer i.current.Store(nil)
	<-ctx.Done()
	return nil
}

func newRun(opts Options) *run {
	namespaces := &metav1.PartialObjectMetadataList{}
	namespaces.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
	r := &run{
		Options: opts, states: map[types.NamespacedName]v1alpha1.ImportState{}, seenDeleted: map[types.NamespacedName]types.UID{},
		records:    kube.NewInformer(opts.Kube, &v1alpha1.Cluster{}, &v1alpha1.ClusterList{}),
		tenants:    kube.NewInformer(opts.Kube, &v1alpha1.Tenant{}, &v1alpha1.TenantList{}),
		namespaces: kube.NewInformer(opts.Kube, &metav1.PartialObjectMetadata{}, namespaces),
		queue:      workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](20*time.Millisecond, 30*time.Second)),
	}
	r.errands = &errands{done: r.queue.Add, byKey: map[types.NamespacedName]*errand{}}
	keyOf := func(s *source) types.NamespacedName {
		return types.NamespacedName{Namespace: s.Namespace, Name: s.Name}
	}
	everything := func() { r.enqueue(func(types.NamespacedName) bool { return true }) }
	r.sources = &optionalKind[*source]{
		kube: opts.Kube, kind: "Cluster", crd: "clusters." + group, read: readSource, cluster: keyOf, settled: everything,
		changed: func(s *source) {
			if s.deleted() {
				r.mu.Lock()
				r.seenDeleted[keyOf(s)] = s.UID
				r.mu.Unlock()
			}
			r.queue.Add(keyOf(s))
		},
	}
	r.machines = &optionalKind[*machine]{
		kube: opts.Kube, kind: "Machine", crd: "machines." + group, read: readMachine, cluster: (*machine).cluster, settled: everything,
		changed: func(m *machine) { r.queue.Add(m.cluster()) },
	}
	kube.OnChange(r.records, func(record *v1alpha1.Cluster) {
		if origin := record.Spec.Origin; origin != nil {
			r.queue.Add(types.NamespacedName{Namespace: origin.Namespace, Name: origin.Name})
		}
	})
	kube.OnChange(r.tenants, func(t *v1alpha1.Tenant) {
		r.enqueue(func(key types.NamespacedName) bool { return slices.Contains(t.Spec.Namespaces, key.Namespace) })
	})
	kube.OnChange(r.namespaces, func(n *metav1.PartialObjectMetadata) {
		r.enqueue(func(key types.NamespacedName) bool { return key.Namespace == n.Name })
	})
	return r
}

// enqueue looks again at the chosen imports, whether they have a source, a record or only a state.
func (r *run) enqueue(chosen func(types.NamespacedName) bool) {
	keys := r.sources.clusters()
	for _, record := range kube.Items[*v1alpha1.Cluster](r.records) {
		if origin := record.Spec.Origin; origin != nil {
			keys = append(keys, types.NamespacedName{Namespace: origin.Namespace, Name: origin.Name})
		}
	}
	r.mu.Lock()
	keys = slices.AppendSeq(keys, maps.Keys(r.states))
	r.mu.Unlock()
	for _, key := range keys {
		if chosen(key) {
			r.queue.Add(key)
		}
	}
}

func (r *run) work(ctx context.Context) {
	for key, stop := r.queue.Get(); !stop && ctx.Err() == nil; key, stop = r.queue.Get() {
		if err := r.reconcile(ctx, key); err != nil {
			if !errors.Is(err, guard.ErrStale) && ctx.Err() == nil {
				r.Log.Warn("an import has to be tried again", "source", key, "cause", err)
			}
			r.queue.AddRateLimited(key)
		} else {
			r.queue.Forget(key)
		}
		r.queue.Done(key)
	}
}

// States says where each import stands, by origin.
func (i *Importer) States() ([]v1alpha1.ImportState, error) {
	r := i.current.Load()
	if r == nil {
		return nil, httperr.Refuse(http.StatusServiceUnavailable, "this hub is not importing at the moment: it is starting, stopping or standing by")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	states := slices.AppendSeq([]v1alpha1.ImportState{}, maps.Values(r.states))
	slices.SortFunc(states, func(a, b v1alpha1.ImportState) int { return cmp.Compare(a.Origin, b.Origin) })
	return states, nil
}
