package hooks

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/claim"
	"github.com/fairlead-io/fairlead/internal/hooks/webhook"
)

// Priorities. Resyncs, timers and retries are routine.
const (
	urgent  = 0
	routine = -100
)

const (
	// A hook that answers differently every time would otherwise call itself in a tight loop.
	callsPerSecond = 10
	callsBurst     = 50

	firstBusyPause   = time.Second
	longestBusyPause = 5 * time.Minute
)

// memory is what is kept about one parent between syncs. Losing it costs calls and reads, but no safety. But for the
// atomic fields, only the worker that has the parent uses it.
type memory struct {
	// demanded asks for a call even if nothing changed.
	demanded atomic.Bool
	rules    atomic.Pointer[[]relatedRule]
	// inherited marks a parent from before the controller started, which an earlier process may have been writing.
	inherited bool
	history   history
}

// history is the part of a memory that a namesake does not inherit.
type history struct {
	uid types.UID
	// asked identifies the last request.
	asked apply.Digest
	// unwritten is an answer that the API server has yet to take.
	unwritten *parentChange
	// pruned identifies the last status that the server stored differently, and what it stored.
	pruned   apply.Digest
	children apply.Memory
	etags    etagCache

	rulesGeneration int64
	rulesExpire     time.Time

	// resyncAt is the hook's own timer and retryAt the end of a back-off.
	resyncAt, retryAt time.Time
	// busy counts the 429s in a row.
	busy          int
	calls, events *rate.Limiter
	lastEvent     string
	// deniedAt is when the parent began to wait for its claim.
	deniedAt string
}

// resyncBy sets the hook's timer, unless an earlier answer asked for an earlier time.
func (h *history) resyncBy(at time.Time) {
	if h.resyncAt.IsZero() || at.Before(h.resyncAt) {
		h.resyncAt = at
	}
}

// parentQueue has the parents that wait for a sync, and what is remembered of each between syncs.
type parentQueue struct {
	keys    priorityqueue.PriorityQueue[parentKey]
	backoff workqueue.TypedRateLimiter[parentKey]
	// memories holds a *memory, and blocked the []childID whose names are taken, by parentKey.
	memories, blocked sync.Map
	// eventsRate and eventsBurst bound the Events about one parent.
	eventsRate  rate.Limit
	eventsBurst int
}

func newParentQueue(name string, eventsRate rate.Limit, eventsBurst int) *parentQueue {
	keys := priorityqueue.New[parentKey](name)
	return &parentQueue{
		keys:    shutDownOnce{keys, sync.OnceFunc(keys.ShutDown)},
		backoff: workqueue.DefaultTypedControllerRateLimiter[parentKey](), eventsRate: eventsRate, eventsBurst: eventsBurst,
	}
}

// shutDownOnce allows a second ShutDown, at which controller-runtime's queue panics.
type shutDownOnce struct {
	priorityqueue.PriorityQueue[parentKey]
	shutDown func()
}

func (q shutDownOnce) ShutDown() { q.shutDown() }

func (q *parentQueue) memoryOf(key parentKey) *memory {
	m, known := q.memories.Load(key)
	if !known {
		m, _ = q.memories.LoadOrStore(key, &memory{})
	}
	return m.(*memory)
}

func (q *parentQueue) newHistory(uid types.UID) history {
	return history{
		uid: uid, children: apply.Memory{}, etags: etagCache{},
		calls: rate.NewLimiter(callsPerSecond, callsBurst), events: rate.NewLimiter(q.eventsRate, q.eventsBurst),
	}
}

func (q *parentQueue) forget(key parentKey) {
	q.memories.Delete(key)
	q.blocked.Delete(key)
	q.backoff.Forget(key)
}

func (q *parentQueue) enqueue(key parentKey, priority int) {
	q.keys.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, key)
}

// demand queues a call, and not only a sync.
func (q *parentQueue) demand(key parentKey, priority int) {
	q.memoryOf(key).demanded.Store(true)
	q.enqueue(key, priority)
}

// due reports whether the hook is to be called with the request of that digest, and if so notes the call.
func (p *pass) due(request apply.Digest) bool {
	m, now := p.memory, time.Now()
	passed := func(t time.Time) bool { return !t.IsZero() && !now.Before(t) }
	// A hook that said it is busy gets no resync before its retry.
	resync := m.demanded.Load() || passed(m.history.resyncAt)
	resyncNow := resync && m.history.busy == 0
	if request == m.history.asked && !passed(m.history.retryAt) && !resyncNow {
		return false
	}
	if !m.history.calls.Allow() {
		p.recheckAt = now.Add(time.Second / callsPerSecond)
		return false
	}
	m.demanded.Store(false)
	if passed(m.history.resyncAt) {
		m.history.resyncAt = time.Time{}
	}
	m.history.asked, m.history.retryAt, p.called = request, time.Time{}, true
	return true
}

// conclude reports how a sync went and sets the parent's next timer.
func (p *pass) conclude(ctx context.Context, err error) {
	h, now := &p.memory.history, time.Now()
	var busy webhook.Busy
	switch {
	case errors.Is(err, errNotOurs):
		p.queue.forget(p.key)
		return
	case errors.As(err, &busy):
		h.retryAt = now.Add(cmp.Or(busy.RetryAfter, min(firstBusyPause<<min(h.busy, 10), longestBusyPause)))
		h.busy++
	case err != nil:
		h.retryAt, h.busy = now.Add(p.queue.backoff.When(p.key)), 0
		if expected := guard.LostRace(err) || errors.Is(err, errOvertaken) || errors.Is(err, claim.ErrNowLast); !expected {
			p.warn(ctx, "SyncError", err.Error())
		}
	case p.called:
		p.queue.backoff.Forget(p.key)
		if h.busy = 0; !p.warned {
			h.lastEvent = ""
		}
	}
	// A timer that had passed when this sync began has had its turn, whether or not the parent could get a call.
	for _, at := range []time.Time{h.retryAt, h.resyncAt, p.recheckAt} {
		if at.After(p.began) {
			p.queue.keys.AddWithOpts(priorityqueue.AddOpts{After: at.Sub(now), Priority: new(routine)}, p.key)
		}
	}
}

// warn records an Event, unless it repeats the last one.
func (p *pass) warn(ctx context.Context, reason, message string) {
	p.warned = true
	if ctx.Err() != nil || message == p.memory.history.lastEvent {
		return
	}
	p.memory.history.lastEvent = message
	p.log.Warn(message, "reason", reason, "kind", p.key.kind.cache.Resource.Kind, "parent", p.key.name.String())
	if p.parent.obj != nil && p.memory.history.events.Allow() {
		p.client.Event(ctx, p.parent.obj, corev1.EventTypeWarning, reason, message)
	}
}
