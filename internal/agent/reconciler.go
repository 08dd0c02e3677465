package agent

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

const (
	// deliveryWorkers is how many deliveries are synced at once. One that takes longer than slowSync no longer counts.
	deliveryWorkers = 4
	slowSync        = 250 * time.Millisecond
	// firstIndexWait keeps a restarted agent from repairing towards a record that the hub has since overtaken.
	firstIndexWait = 3 * time.Second
)

// view is an index that was accepted, with all its content. It does not change once made.
type view struct {
	hub       *link.Client
	past      past
	tag       string
	offers    map[link.Source]*offer
	released  []string
	retries   int64
	suspended map[link.Source]time.Time
}

type offer struct {
	link.Entry
	// fingerprint covers the whole entry, and reportAs is what a status calls it.
	fingerprint, reportAs string
	input                 string
	// rendering is nil if the entry has no content.
	rendering *rendering
}

// delivery is the agent's work on one source.
type delivery struct {
	source link.Source

	// These belong to the worker that is syncing the delivery.
	stored *stored
	// unsure means that a write to the store failed, so that stored may be wrong.
	unsure bool
	memory apply.Memory
	fights fights
	// failedRefresh stands in for another render of an unchanged chart until refreshAt.
	failedRefresh *content
	refreshAt     time.Time

	// These are under the reconciler's lock.
	holding
	status *link.Status
	// changedAt is when the offer last changed, and restUntil when drift may next be repaired.
	changedAt, restUntil time.Time
	// contended means that the delivery waits on, shares with or depends on another.
	contended bool
	// dependsOn is the record's.
	dependsOn []link.Source
	// deletedParts are records and content that someone has deleted since the last sync.
	deletedParts []types.UID
}

// holding is what a delivery keeps applied.
type holding struct {
	// active is false without a record, and during a withdrawal.
	active bool
	// content is nil if it was lost, and until a release has its first running revision.
	content *content
	// next is that of a revision that is in its pre-hooks.
	next *content
}

// latest is the content that the delivery began with last.
func (h holding) latest() *content { return cmp.Or(h.next, h.content) }

// reconciler syncs each delivery when its offer or one of its objects changes.
type reconciler struct {
	*Agent
	store        *store
	applier      *apply.Applier
	capabilities *capabilities
	queue        workqueue.TypedRateLimitingInterface[link.Source]
	// changed wakes the reporter.
	changed kube.Signal
	// heard is raised by the first answer from the hub, good or bad.
	heard kube.Signal

	mu         sync.Mutex
	latest     *view
	linked     bool
	deliveries map[link.Source]*delivery
}

// loadReconciler reads all records first, so that no delivery mistakes another's objects for abandoned.
func loadReconciler(ctx context.Context, a *Agent) (*reconciler, error) {
	r := &reconciler{
		Agent: a, store: &store{kube: a.kube, log: a.log}, changed: kube.NewSignal(), heard: kube.NewSignal(), deliveries: map[link.Source]*delivery{},
	}
	r.applier = apply.New(a.kube, a.metrics.writes, func(owner string) { r.objectChanged(link.Source(owner)) })
	r.capabilities = &capabilities{config: a.opts.Config, source: a.kube, changed: r.wakeCharts, wanted: kube.NewSignal()}
	saved, _, err := r.store.readPast(ctx)
	if err != nil {
		return nil, err
	}
	r.store.known, r.store.saved = saved, saved
	sources, err := r.store.sources(ctx)
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		if r.deliveries[source] == nil {
			d := newDelivery(source)
			if d.stored, d.holding, err = r.store.load(ctx, source); err != nil {
				return nil, err
			}
			if rec := d.stored.record; rec != nil {
				d.dependsOn = rec.DependsOn
			}
			r.deliveries[source] = d
		}
	}
	if saved.HadRecords {
		if err := r.rebuildLost(ctx); err != nil {
			return nil, err
		}
	}
	r.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[link.Source](50*time.Millisecond, 30*time.Second))
	for source := range r.deliveries {
		r.queue.Add(source)
	}
	return r, nil
}

func newDelivery(source link.Source) *delivery {
	return &delivery{source: source, stored: nothingStored(source), changedAt: time.Now(), fights: newFights()}
}

func (r *reconciler) run(ctx context.Context) {
	context.AfterFunc(ctx, r.queue.ShutDown)
	select {
	case <-ctx.Done():
	case <-r.heard:
	case <-time.After(firstIndexWait):
	}
	var workers sync.WaitGroup
	workers.Go(func() { r.capabilities.run(ctx) })
	workers.Go(func() { r.store.watch(ctx, r.partDeleted) })
	slots := worker.NewPool(deliveryWorkers, slowSync, link.MaxDeliveries)
	for source, stop := r.queue.Get(); !stop; source, stop = r.queue.Get() {
		leave, err := slots.Enter(ctx)
		if err != nil {
			break
		}
		workers.Go(func() {
			defer leave()
			r.sync(ctx, source)
			r.queue.Done(source)
		})
	}
	workers.Wait()
	r.applier.Wait()
}

// link puts a new index in force.
func (r *reconciler) link(next *view) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for source := range next.offers {
		if r.deliveries[source] == nil {
			r.deliveries[source] = newDelivery(source)
		}
	}
	for source, d := range r.deliveries {
		newOffer := r.latest == nil || r.latest.offers[source].id() != next.offers[source].id()
		if newOffer {
			d.changedAt = time.Now()
			r.queue.Forget(source)
		}
		// A delivery that fails keeps to its back-off, whatever else the index brings.
		if newOffer || !r.linked || d.contended || d.status == nil || r.latest.differsFor(next, d) {
			r.queue.Add(source)
		}
	}
	r.latest, r.linked = next, true
	r.heard.Raise()
	r.changed.Raise()
}

// differsFor reports whether the next index has news for a delivery, beside its offer.
func (v *view) differsFor(next *view, d *delivery) bool {
	if v.past.Epoch != next.past.Epoch || v.retries != next.retries || !v.suspended[d.source].Equal(next.suspended[d.source]) {
		return true
	}
	// A question about a withdrawal or a hold may have another answer now.
	return d.status.State != link.Ready && d.status.State != link.Failed || !slices.Equal(v.released, next.released)
}

// partDeleted has a delivery write again what was deleted of its record and content.
func (r *reconciler) partDeleted(source link.Source, uid types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d := r.deliveries[source]; d != nil {
		d.deletedParts = append(d.deletedParts, uid)
		r.queue.Add(source)
	}
}

func (o *offer) id() string {
	if o == nil {
		return ""
	}
	return o.fingerprint
}

// unlink stops all deleting until the next index.
func (r *reconciler) unlink() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.linked = false
	r.heard.Raise()
}

// nextPoll names no index after a failure, so that the hub answers at once.
func (r *reconciler) nextPoll() link.Poll {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.linked {
		return link.Poll{}
	}
	return link.Poll{Tag: r.latest.tag, Term: r.latest.past.Timeline.Term}
}

func (r *reconciler) objectChanged(source link.Source) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d := r.deliveries[source]; d != nil {
		r.queue.AddAfter(source, time.Until(d.restUntil))
	}
	r.wakeContenders(source)
}

// wakeCharts syncs the deliveries that depend on the cluster's version and APIs.
func (r *reconciler) wakeCharts() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for source, d := range r.deliveries {
		if o := r.offered(source); o != nil && o.rendering != nil && o.rendering.content != nil && o.rendering.content.mayLackAPI() {
			o.rendering.at = time.Time{} // it may have failed for want of that API
			r.queue.Add(source)
		} else if d.content.rendered() != nil {
			r.queue.Add(source)
		}
	}
}

// wakeContenders syncs the other deliveries that depend on what happens to this one. The caller holds the lock.
func (r *reconciler) wakeContenders(changed link.Source) {
	for source, d := range r.deliveries {
		if d.contended && source != changed {
			r.queue.AddAfter(source, max(time.Until(d.restUntil), contenderGather))
		}
	}
}

// contenderGather bounds how often a busy neighbour makes a delivery look again.
const contenderGather = 100 * time.Millisecond

// statuses returns the last status of each delivery, and whether every delivery has one.
func (r *reconciler) statuses() (statuses []link.Status, linked, complete bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range r.deliveries {
		if d.status != nil {
			statuses = append(statuses, *d.status)
		}
	}
	slices.SortFunc(statuses, func(a, b link.Status) int { return cmp.Compare(a.Source, b.Source) })
	return statuses, r.linked, len(statuses) == len(r.deliveries)
}
