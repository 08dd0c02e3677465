package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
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
// atomic fields, only the worker that holds the parent uses it.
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
	etags    map[etagSlot]*webhook.Cached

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

func (c *controller) memoryOf(key parentKey) *memory {
	m, known := c.memories.Load(key)
	if !known {
		m, _ = c.memories.LoadOrStore(key, &memory{})
	}
	return m.(*memory)
}

func (c *controller) newHistory(uid types.UID) history {
	return history{
		uid: uid, children: apply.Memory{}, etags: map[etagSlot]*webhook.Cached{},
		calls: rate.NewLimiter(callsPerSecond, callsBurst), events: rate.NewLimiter(rate.Limit(c.opts.EventsQPS), c.opts.EventsBurst),
	}
}

func (c *controller) forget(key parentKey) {
	c.memories.Delete(key)
	c.blocked.Delete(key)
	c.backoff.Forget(key)
}

func (c *controller) enqueue(key parentKey, priority int) {
	c.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, key)
}

// demand queues a call, and not only a sync.
func (c *controller) demand(key parentKey, priority int) {
	c.memoryOf(key).demanded.Store(true)
	c.enqueue(key, priority)
}

func (c *controller) resyncPeriodically() {
	ticker := time.NewTicker(c.resyncPeriod(c.opts.FlushInterval))
	defer ticker.Stop()
	for {
		select {
		case <-c.life.Done():
			return
		case <-ticker.C:
			c.eachParent(func(key parentKey) { c.demand(key, routine) })
		}
	}
}

func (c *controller) work() {
	for key, closed := c.queue.Get(); !closed; key, closed = c.queue.Get() {
		p := &pass{controller: c, key: key, memory: c.memoryOf(key), began: time.Now()}
		p.conclude(p.runSafely())
		c.queue.Done(key)
	}
}

// runSafely keeps a defect that one answer provokes from ending every controller.
func (p *pass) runSafely() (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			p.log.Error("panic", "stack", string(debug.Stack()))
			err = fmt.Errorf("a defect in Fairlead, please report it with the log: %v", problem)
		}
	}()
	return p.run(p.life)
}

// due reports whether the hook is to be called with the request of that digest, and if so notes the call.
func (p *pass) due(request apply.Digest) bool {
	m, now := p.memory, time.Now()
	passed := func(t time.Time) bool { return !t.IsZero() && !now.Before(t) }
	if request == m.history.asked && !passed(m.history.retryAt) && (m.history.busy > 0 || !m.demanded.Load() && !passed(m.history.resyncAt)) {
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
func (p *pass) conclude(err error) {
	m, now := p.memory, time.Now()
	var busy webhook.Busy
	switch {
	case errors.Is(err, errNotOurs):
		p.forget(p.key)
		return
	case errors.As(err, &busy):
		m.history.retryAt = now.Add(cmp.Or(busy.RetryAfter, min(firstBusyPause<<min(m.history.busy, 10), longestBusyPause)))
		m.history.busy++
	case err != nil:
		m.history.retryAt, m.history.busy = now.Add(p.backoff.When(p.key)), 0
		if expected := guard.LostRace(err) || errors.Is(err, errOvertaken) || errors.Is(err, claim.ErrNowLast); !expected {
			p.warn("SyncError", err.Error())
		}
	case p.called:
		p.backoff.Forget(p.key)
		if m.history.busy = 0; !p.warned {
			m.history.lastEvent = ""
		}
	}
	// A timer that had passed when this sync began has had its turn, whether or not the parent could get a call.
	for _, at := range []time.Time{m.history.retryAt, m.history.resyncAt, p.recheckAt} {
		if at.After(p.began) {
			p.queue.AddWithOpts(priorityqueue.AddOpts{After: at.Sub(now), Priority: new(routine)}, p.key)
		}
	}
}

// warn records an Event, unless it repeats the last one.
func (p *pass) warn(reason, message string) {
	p.warned = true
	if p.life.Err() != nil || message == p.memory.history.lastEvent {
		return
	}
	p.memory.history.lastEvent = message
	p.log.Warn(message, "reason", reason, "kind", p.key.kind.cache.Resource.Kind, "parent", p.key.name.String())
	if p.parent != nil && p.memory.history.events.Allow() {
		p.client.Event(p.life, p.parent, corev1.EventTypeWarning, reason, message)
	}
}
