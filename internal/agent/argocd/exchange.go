package argocd

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

const (
	workers = 32
	// quietRetries is how often a write may lose a race or its reply before that is reported.
	quietRetries = 5
)

// exchange is the work under one spec.argocd.
type exchange struct {
	// view, relinked and news are the Service's.
	view     func() (latest *View, linked bool)
	relinked *atomic.Bool
	news     kube.Signal

	log     *slog.Logger
	spec    v1alpha1.ArgoCD
	store   *argo.Store
	outbox  *outbox
	queue   workqueue.TypedRateLimitingInterface[argo.Key]
	changed func()
	stop    func()

	mu sync.Mutex
	// plan is the last index that could be used. It is nil before the first.
	plan *plan
	// problem says why the latest could not, and lagging that this is about to pass.
	problem string
	lagging bool
	items   map[argo.Key]*item
	// awaited has the projects and Secrets that have yet to be tried, and parked the Applications that wait for them.
	awaited, parked map[argo.Key]bool
	// unlisted has the holds that the last report summed up as one, and released those whose sum was released.
	unlisted []string
	released map[string]bool
}

// item is what is remembered about one name on the cluster.
type item struct {
	// outcome is under the exchange's lock, and the rest belongs to the worker that has the key.
	outcome outcome

	// stamp and content are what the object of that UID is kept at. They bring it back if it is deleted.
	uid     types.UID
	stamp   *argo.Stamp
	content *argo.Content
	// stored is the digest of what the API server made of the content.
	stored string
	// repairs slows down a fight with another controller.
	repairs *rate.Limiter
	// gone is the last verdict that a scope is gone, which stands for as long as the question is the same.
	gone      link.Verdict
	goneAbout string

	// scope is what a mirror's source of that UID stands on.
	scope link.Scope
}

// outcome is the state of one object. It is zero until the first sync, and for an object that is none of our business.
type outcome struct {
	source                link.Source
	state                 link.State
	reason, message, hold string
	// again is for a wait that no event will end.
	again bool
}

func startExchange(ctx context.Context, s *Service, spec v1alpha1.ArgoCD, changed func()) *exchange {
	e := &exchange{
		view: s.view, relinked: &s.relinked, news: s.news, log: s.log, spec: spec, changed: changed,
		items: map[argo.Key]*item{}, awaited: map[argo.Key]bool{}, parked: map[argo.Key]bool{}, lagging: true,
		queue: worker.NewQueue[argo.Key](20*time.Millisecond, 30*time.Second),
	}
	scope := map[argo.Kind]string{argo.Application: spec.Namespace, argo.Project: spec.Namespace}
	if e.managed() {
		scope[argo.Secret] = spec.Namespace
	}
	if spec.Mapping == v1alpha1.ArgoCDByDestination {
		scope[argo.Application] = ""
	}
	e.store = &argo.Store{Kube: s.kube, Scope: scope, Changed: e.queue.Add, Shifted: e.shifted}
	e.outbox = newOutbox(e.linkedHub, changed, s.log)

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { e.store.Run(ctx) })
	running.Go(func() { e.outbox.run(ctx) })
	running.Go(func() {
		worker.Runner[argo.Key]{Queue: e.queue, Pool: worker.FixedPool(workers), Log: s.log, Sync: e.sync}.Run(ctx)
	})
	e.stop = func() {
		cancel()
		e.queue.ShutDown()
		running.Wait()
	}
	return e
}

func (e *exchange) managed() bool { return e.spec.Mode == v1alpha1.ArgoCDManaged }

// shifted has everything looked at again, since syncs do nothing while a cache is incomplete.
func (e *exchange) shifted() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.syncAll()
	e.news.Raise()
}

// syncAll needs the lock.
func (e *exchange) syncAll() {
	for _, key := range e.store.Keys() {
		e.enqueue(key)
	}
	for key := range e.items {
		e.enqueue(key)
	}
}

// enqueue needs the lock. The item shows the report that there is something left to look at.
func (e *exchange) enqueue(key argo.Key) {
	if e.items[key] == nil {
		e.items[key] = &item{}
	}
	e.queue.Forget(key)
	e.queue.Add(key)
}

// inForce returns the plan, and whether it speaks for the hub as it is now. It needs the lock.
func (e *exchange) inForce() (p *plan, linked bool) {
	latest, linked := e.view()
	p = e.plan
	return p, linked && p != nil && p.sameHub(latest) && latest.Index != nil && latest.Index.Problem == "" && latest.Index.Spec == e.spec
}

// linkedHub returns nil while no plan is in force.
func (e *exchange) linkedHub() *link.Client {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p, linked := e.inForce(); linked {
		return p.view.Hub
	}
	return nil
}

// isReleased reports whether a plan releases a hold, by itself or as part of a sum.
func (e *exchange) isReleased(p *plan, hold string) bool {
	if len(p.view.Released) == 0 {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.released[hold] || slices.Contains(p.view.Released, hold)
}

// work is one sync of one key.
type work struct {
	spec   v1alpha1.ArgoCD
	store  *argo.Store
	outbox *outbox
	// park and isReleased are the exchange's.
	park       func(argo.Key) bool
	isReleased func(p *plan, hold string) bool

	item   *item
	key    argo.Key
	plan   *plan
	linked bool
	// entry and obj may be nil.
	entry *entry
	obj   *argo.Object
}

// errParked means that the key will be queued again when its turn comes.
var errParked = errors.New("waiting for projects and Secrets")

// begin returns nil while there is no plan, or the cluster's objects are not known.
func (e *exchange) begin(key argo.Key) *work {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, linked := e.inForce()
	if p == nil || e.unusable() != "" {
		return nil
	}
	if e.items[key] == nil {
		e.items[key] = &item{}
	}
	return &work{
		spec: e.spec, store: e.store, outbox: e.outbox, park: e.park, isReleased: e.isReleased,
		item: e.items[key], key: key, plan: p, linked: linked, entry: p.entries[key],
	}
}

func (e *exchange) sync(ctx context.Context, key argo.Key) error {
	w := e.begin(key)
	if w == nil {
		return nil
	}
	var result outcome
	// A panic is this object's failure, so that the Applications that are parked behind it go on.
	err := worker.Recover(e.log, func() (err error) {
		if w.obj, err = e.store.Get(ctx, key); err == nil && e.managed() {
			result, err = w.copy(ctx)
		} else if err == nil {
			result, err = w.mirror(ctx)
		}
		return err
	})
	passing := guard.LostRace(err) || guard.OutcomeUnknown(err) || errors.Is(err, errUnconfirmed)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errParked):
		return nil
	case passing && e.queue.NumRequeues(key) < quietRetries, httperr.Refused(err, http.StatusTooManyRequests):
		return err
	case err != nil:
		result = outcome{state: link.Failed, reason: v1alpha1.ReasonFailed, message: err.Error(), hold: result.hold, again: true}
	}
	e.finish(w, result)
	if result.again {
		return worker.ErrRetry
	}
	return nil
}

// finish makes an outcome known.
func (e *exchange) finish(w *work, result outcome) {
	switch {
	case result.state == "":
	case w.entry != nil:
		result.source = w.entry.offer.Source
	case w.item.stamp != nil:
		result.source = w.item.stamp.Source
	default:
		result.source = w.key.Source()
	}
	if e.managed() && w.linked && w.key.Kind == argo.Application {
		w.outbox.put(w.key, w.statusParcel(result))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	before := w.item.outcome
	if w.item.outcome = result; result.state == "" && e.plan.entries[w.key] == nil {
		delete(e.items, w.key)
	}
	if e.awaited[w.key] && w.linked && e.plan.entries[w.key].same(w.entry) {
		if delete(e.awaited, w.key); len(e.awaited) == 0 {
			for key := range e.parked {
				e.queue.Add(key)
			}
			clear(e.parked)
		}
	}
	if before != result || result.state == "" {
		if result.state == link.Failed || result.state == link.Held {
			e.log.Warn("an object of Argo CD's needs attention", "object", w.key, "state", result.state, "cause", result.message)
		}
		e.changed()
	}
}

// park puts an Application off while there are projects and Secrets to write.
func (e *exchange) park(key argo.Key) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if key.Kind != argo.Application || len(e.awaited) == 0 {
		return false
	}
	e.parked[key] = true
	return true
}
