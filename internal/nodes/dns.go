package nodes

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

const (
	lookupTimeout = 3 * time.Second
	// answerLife is how long an answer is used, and so how soon a request that failed on it is judged again.
	answerLife = 5 * time.Second
	maxLookups = 64
)

// The resolver's own words name ports and servers, which would make every failure look like a new one.
var (
	errLookingUp = errors.New("is being looked up")
	errNoRecord  = errors.New("does not resolve")
	errNoAnswer  = errors.New("could not be looked up: the DNS server failed or did not answer")
)

// lookups resolves names in the background, so that a slow server holds up only the requests that need it.
type lookups struct {
	resolver *net.Resolver
	// changed is called when an answer for that node arrives or runs out.
	changed func(node string)
	slots   chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	answers map[question]answer
}

type question struct{ node, name string }

type answer struct {
	ips []netip.Addr
	err error
}

func newLookups(resolver *net.Resolver, changed func(node string)) *lookups {
	return &lookups{resolver: resolver, changed: changed, slots: make(chan struct{}, maxLookups), answers: map[question]answer{}}
}

// get never blocks.
func (l *lookups) get(ctx context.Context, q question) ([]netip.Addr, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known, asked := l.answers[q]
	if !asked {
		known = answer{err: errLookingUp}
		l.answers[q] = known
		l.running.Go(func() { l.keep(ctx, q) })
	}
	return known.ips, known.err
}

func (l *lookups) keep(ctx context.Context, q question) {
	found := l.ask(ctx, q.name)
	l.mu.Lock()
	l.answers[q] = found
	l.mu.Unlock()
	l.changed(q.node)
	if worker.Sleep(ctx, answerLife) {
		l.mu.Lock()
		delete(l.answers, q)
		l.mu.Unlock()
		l.changed(q.node)
	}
}

func (l *lookups) ask(ctx context.Context, name string) answer {
	l.slots <- struct{}{}
	defer func() { <-l.slots }()
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := l.resolver.LookupNetIP(ctx, "ip", name)
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return answer{err: errNoRecord}
	}
	if err != nil {
		return answer{err: errNoAnswer}
	}
	for i := range ips {
		ips[i] = ips[i].Unmap()
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return answer{ips: ips}
}
