// Package capi imports Cluster API Clusters (sources) as Fairlead Clusters (records), and installs their agents.
//
// It guarantees that:
//
//   - a removal sticks: it is written on the source before the record's finalizer goes, and a record is inert until
//     reads made after its creation confirm that it is wanted;
//   - no finalizer is stuck: deletions come before all else, and never wait for a workload cluster;
//   - nothing is deleted on a workload cluster.
//
// A change to a source, Machine, record, Tenant or namespace queues the source's name. For each name the observer
// gathers an observation from its caches, and the pure function decide turns that into a step. If the step is a write,
// the reconciler observes again with live reads, makes the one write that those call for, and repeats until none is
// left. It then reports where the import stands, in the record's condition and in the list that States returns.
// Whatever needs the workload cluster is a task in the background, whose result queues the name again.
package capi

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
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
	opts Options
	// states is nil unless Run is at work.
	states atomic.Pointer[states]
	// seenDeleted is the observer's, and outlasts a Run.
	seenDeleted sync.Map
}

// New returns an Importer that is not yet running.
func New(opts Options) *Importer { return &Importer{opts: opts} }

// Run imports until ctx ends. The caller leads, and has filled the caches. Without Cluster API's CRDs it waits for them.
func (i *Importer) Run(ctx context.Context, clusters, tenants cache.SharedInformer) {
	kube, log := i.opts.Kube, i.opts.Log
	queue := worker.NewQueue[types.NamespacedName](20*time.Millisecond, 30*time.Second)
	defer queue.ShutDown()
	tasks := &tasks{done: queue.Add, byKey: map[types.NamespacedName]*task{}}
	defer tasks.running.Wait()
	states := &states{byKey: map[types.NamespacedName]v1alpha1.ImportState{}}
	observer := newObserver(kube, clusters, tenants, i.opts.Namespaces, tasks, &i.seenDeleted)
	observer.notify(queue.Add, states.keys)

	var watching sync.WaitGroup
	defer watching.Wait()
	if !observer.start(ctx, &watching) {
		return
	}
	i.states.Store(states)
	context.AfterFunc(ctx, func() { i.states.CompareAndSwap(states, nil) }) // without waiting for the last reconcile

	r := &reconciler{
		kube: kube, log: log, observer: observer, tasks: tasks, states: states, requeueAfter: queue.AddAfter,
		workloads: workloads{hub: kube, installDocument: i.opts.InstallDocument},
	}
	worker.Runner[types.NamespacedName]{
		Queue: queue, Pool: worker.FixedPool(workers), Log: log, Sync: r.reconcile,
		Failed: func(key types.NamespacedName, err error) {
			if !errors.Is(err, guard.ErrStale) {
				log.Warn("an import has to be tried again", "source", key, "cause", err)
			}
		},
	}.Run(ctx)
}

// States says where each import stands, by origin.
func (i *Importer) States() ([]v1alpha1.ImportState, error) {
	states := i.states.Load()
	if states == nil {
		return nil, httperr.Refuse(http.StatusServiceUnavailable,
			"this hub is not importing at the moment: it is starting, stopping or standing by")
	}
	return states.list(), nil
}
