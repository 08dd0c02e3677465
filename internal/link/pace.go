package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

const (
	// pollWait is how long an agent asks the hub to hold a poll. Only a missing reply shows that a replica has frozen,
	// since its kernel or a proxy keeps the connection open. So this, with the first patience, bounds a failover.
	pollWait = 8 * time.Second
	// For searchTime after a connection fell silent, a new one gets only searchPatience. That gets past a load balancer
	// that still picks the frozen replica. A handshake that is merely slow goes on, and serves a later try.
	searchTime     = 10 * time.Second
	searchPatience = 400 * time.Millisecond
	maxSlack       = 30 * time.Second
)

// patience is how long the hub may be silent, by how often in a row it was. It grows for the sake of slow networks.
var patience = []time.Duration{4 * time.Second, 10 * time.Second, 20 * time.Second, 45 * time.Second}

var (
	errSilent = errors.New("it did not answer in time")
	// errHurried is the silence of a connection that had only searchPatience, and that took no request.
	errHurried = fmt.Errorf("%w", errSilent)
)

// pace is what a client remembers of its last calls.
type pace struct {
	mu          sync.Mutex
	routes      map[string]routePace
	searchUntil time.Time
	// slack is added to every patience. Agents that took a busy hub for a frozen one would bury it in handshakes.
	slack time.Duration
}

func (p *pace) allow(slackMillis int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slack = time.Duration(min(max(slackMillis, 0), int(maxSlack.Milliseconds()))) * time.Millisecond
}

type routePace struct {
	silences  int
	failed    bool
	notBefore time.Time
}

// terms say how long one call may take.
type terms struct {
	hold, patience, slack time.Duration
	searching             bool
}

// begin waits out a Retry-After.
func (p *pace) begin(ctx context.Context, route string) (terms, error) {
	p.mu.Lock()
	last, searchUntil, slack := p.routes[route], p.searchUntil, p.slack
	p.mu.Unlock()
	if wait := time.Until(last.notBefore); wait > 0 && !sleep(ctx, wait) {
		return terms{}, ctx.Err()
	}
	if route != PollPath && route != ContentPath && route != ReportPath {
		return terms{patience: patience[len(patience)-1]}, nil // the hub asks Kubernetes before it answers these
	}
	t := terms{patience: patience[last.silences] + slack, slack: slack, searching: time.Now().Before(searchUntil)}
	// After a failure the poll is not held, so that a silent replica is soon told from one with no news.
	if route == PollPath && !last.failed {
		t.hold = pollWait
	}
	return t, nil
}

func (p *pace) end(route string, dog *watchdog, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.routes[route]
	r.failed = err != nil
	switch {
	case errors.Is(err, errSilent) && !dog.hurried.Load():
		if r.silences == 0 && dog.connected() {
			p.searchUntil = time.Now().Add(searchTime)
		}
		r.silences = min(r.silences+1, len(patience)-1)
	case err == nil && time.Since(dog.began) < dog.hold+patience[0]+dog.slack:
		r.silences = 0
	}
	// Every 503 of a hub says one second, which the caller's back-off covers better.
	if refusal, ok := errors.AsType[*httperr.Refusal](err); ok && refusal.RetryAfter > 0 &&
		(refusal.Code == http.StatusTooManyRequests || refusal.RetryAfter > time.Second) {
		r.notBefore = time.Now().Add(refusal.RetryAfter + rand.N(time.Second))
	}
	if p.routes == nil {
		p.routes = map[string]routePace{}
	}
	p.routes[route] = r
}

// watchdog ends a call that the hub is silent on.
type watchdog struct {
	terms
	began  time.Time
	timer  *time.Timer
	cancel context.CancelFunc
	conn   atomic.Pointer[net.Conn]
	// hurried means that the call has only searchPatience.
	hurried, fired atomic.Bool
}

func newWatchdog(ctx context.Context, t terms) (context.Context, *watchdog) {
	w := &watchdog{terms: t, began: time.Now()}
	ctx, w.cancel = context.WithCancel(ctx)
	first := t.patience
	if w.hurried.Store(t.searching); t.searching {
		first = searchPatience + t.slack
	}
	w.timer = time.AfterFunc(t.hold+first, func() {
		w.fired.Store(true)
		// HTTP/2 would send the next call down the same connection.
		if conn := w.conn.Load(); conn != nil {
			_ = (*conn).SetDeadline(time.Now())
			_ = (*conn).Close()
		}
		w.cancel()
	})
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		w.conn.Store(&got.Conn)
		// A handshake or an earlier answer shows that someone is there.
		if _, secure := got.Conn.(*tls.Conn); (secure || got.Reused) && w.hurried.Swap(false) {
			w.timer.Reset(t.hold + t.patience)
		}
	}}), w
}

func (w *watchdog) connected() bool { return w.conn.Load() != nil }

// stop reports whether the watchdog ended the call.
func (w *watchdog) stop() bool {
	w.timer.Stop()
	w.cancel()
	return w.fired.Load()
}

// fedBy lets a long reply take its time, as long as it keeps coming.
func (w *watchdog) fedBy(body io.Reader) io.Reader { return feeding{body, w} }

type feeding struct {
	io.Reader
	dog *watchdog
}

func (f feeding) Read(p []byte) (int, error) {
	f.dog.timer.Reset(f.dog.patience)
	return f.Reader.Read(p)
}
