package argocd

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

const (
	workers = 32
	// quietRetries is how often a write may lose a race or its reply before that is reported.
	quietRetries = 5
)

// exchange is the work under one spec.argocd.
type exchange struct {
	*Service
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
	// gone is the last verdict that a scope is gone, which holds for as long as the question is the same.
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
		Service: s, spec: spec, changed: changed,
		items: map[argo.Key]*item{}, awaited: map[argo.Key]bool{}, parked: map[argo.Key]bool{}, lagging: true,
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[argo.Key](20*time.Millisecond, 30*time.Second)),
	}
	scope := map[argo.Kind]string{argo.Application: spec.Namespace, argo.Project: spec.Namespace}
	if e.managed() {
		scope[argo.Secret] = spec.Namespace
	}
	if spec.Mapping == v1alpha1.ArgoCDByDestination {
		scope[argo.Application] = ""
	}
	e.store = &argo.Store{Kube: s.kube, Scope: scope, Changed: e.queue.Add, Shifted: e.shifted}
	e.outbox = newOutbox(e)

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { e.store.Run(ctx) })
	running.Go(func() { e.outbox.run(ctx) })
	for range workers {
		running.Go(func() {
			for key, stop := e.queue.Get(); !stop && ctx.Err() == nil; key, stop = e.queue.Get() {
				e.sync(ctx, key)
				e.queue.Done(key)
			}
		})
	}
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

// work is one sync of one key.
type work struct {
	*exchange
	*item
	key    argo.Key
	plan   *plan
	linked bool
	// entry and obj may be nil.
	entry *entry
	obj   *argo.Object
}

// errParked means that the key will be queued again when its turn comes.
var errParked = errors.New("waiting for projects and Secrets")

func (e *exchange) sync(ctx context.Context, key argo.Key) {
	w := &work{exchange: e, key: key}
	e.mu.Lock()
	w.plan, w.linked = e.inForce()
	if w.plan == nil || e.unusable() != "" {
		e.mu.Unlock()
		return
	}
	if e.items[key] == nil {
		e.items[key] = &item{}
	}
	w.item, w.entry = e.items[key], w.plan.entries[key]
	e.mu.Unlock()

	var result outcome
	var err error
	if w.obj, err = e.store.Get(ctx, key); err == nil && e.managed() {
		result, err = w.copy(ctx)
	} else if err == nil {
		result, err = w.mirror(ctx)
	}
	if ctx.Err() != nil || errors.Is(err, errParked) {
		return
	}
	passing := guard.LostRace(err) || guard.OutcomeUnknown(err) || errors.Is(err, errUnconfirmed)
	if passing && e.queue.NumRequeues(key) < quietRetries || httperr.Refused(err, http.StatusTooManyRequests) {
		e.queue.AddRateLimited(key)
		return
	}
	if err != nil {
		result = outcome{state: link.Failed, reason: v1alpha1.ReasonFailed, message: err.Error(), hold: result.hold, again: true}
	}
	if result.again {
		e.queue.AddRateLimited(key)
	} else {
		e.queue.Forget(key)
	}
	w.finish(result)
}

// finish makes an outcome known.
func (w *work) finish(result outcome) {
	switch {
	case result.state == "":
	case w.entry != nil:
		result.source = w.entry.Source
	case w.stamp != nil:
		result.source = w.stamp.Source
	default:
		result.source = w.key.Source()
	}
	if w.managed() && w.linked && w.key.Kind == argo.Application {
		w.outbox.put(w.key, w.statusParcel(result))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.outcome
	if w.outcome = result; result.state == "" && w.exchange.plan.entries[w.key] == nil {
		delete(w.items, w.key)
	}
	if w.awaited[w.key] && w.linked && w.exchange.plan.entries[w.key].same(w.entry) {
		if delete(w.awaited, w.key); len(w.awaited) == 0 {
			for key := range w.parked {
				w.queue.Add(key)
			}
			clear(w.parked)
		}
	}
	if before != result || result.state == "" {
		if result.state == link.Failed || result.state == link.Held {
			w.log.Warn("an object of Argo CD's needs attention", "object", w.key, "state", result.state, "cause", result.message)
		}
		w.changed()
	}
}

// park holds an Application back while there are projects and Secrets to write.
func (w *work) park() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.key.Kind != argo.Application || len(w.awaited) == 0 {
		return false
	}
	w.parked[w.key] = true
	return true
}
