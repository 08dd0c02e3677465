package serve

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// forgetAfter is how long a Limiter remembers an idle caller at least.
const forgetAfter = time.Minute

// Limiter gives each caller a share of its own, so that one who asks too much slows only itself.
type Limiter struct {
	// Who names a caller in refusals.
	Who string
	// Rate is the cost a second that a caller may keep up, and Burst what it may save up. A zero Rate has no limit.
	Rate, Burst int
	// Running is how many of a caller's requests run at once, and Waiting how many more may wait for their turn.
	Running, Waiting int

	mu     sync.Mutex
	shares map[string]*share
	swept  time.Time
}

type share struct {
	tokens *rate.Limiter
	turns  chan struct{}
	inside int
	used   time.Time
}

// Enter waits for the caller's turn, or refuses with 429. After a nil error, call done once.
func (l *Limiter) Enter(ctx context.Context, caller string, cost int) (done func(), err error) {
	s, err := l.enter(ctx, caller, cost)
	if err != nil {
		return nil, err
	}
	return func() { l.finish(s) }, nil
}

func (l *Limiter) enter(ctx context.Context, caller string, cost int) (*share, error) {
	s, err := l.charge(caller, cost)
	if err != nil {
		return nil, err
	}
	select {
	case s.turns <- struct{}{}:
		return s, nil
	case <-ctx.Done():
		l.leave(s)
		return nil, httperr.TooMany(time.Second, "%s has too many requests under way, and this one did not get its turn", l.Who)
	}
}

// Knows reports whether the caller has entered lately.
func (l *Limiter) Knows(caller string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.shares[caller]
	return s != nil && time.Since(s.used) < forgetAfter
}

func (l *Limiter) charge(caller string, cost int) (*share, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.swept) > forgetAfter {
		l.swept = now
		maps.DeleteFunc(l.shares, func(_ string, s *share) bool { return s.inside == 0 && now.Sub(s.used) > forgetAfter })
	}
	s := l.shares[caller]
	if s == nil {
		if l.shares == nil {
			l.shares = map[string]*share{}
		}
		s = &share{tokens: rate.NewLimiter(rate.Limit(l.Rate), l.Burst), turns: make(chan struct{}, l.Running)}
		l.shares[caller] = s
	}
	s.used, cost = now, min(cost, l.Burst)
	switch {
	case s.inside >= l.Running+l.Waiting:
		return nil, httperr.TooMany(time.Second, "%s has %d requests under way, which is the limit", l.Who, s.inside)
	case l.Rate > 0 && cost > 0 && !s.tokens.AllowN(now, cost):
		short := float64(cost) - s.tokens.TokensAt(now)
		return nil, httperr.TooMany(l.refillTime(short), "%s is over its limit of %d requests a second", l.Who, l.Rate)
	}
	s.inside++
	return s, nil
}

func (l *Limiter) finish(s *share) {
	<-s.turns
	l.leave(s)
}

func (l *Limiter) leave(s *share) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.inside--
}

// refillTime is how long a bucket takes to gain that many tokens.
func (l *Limiter) refillTime(tokens float64) time.Duration {
	return time.Duration(tokens / float64(l.Rate) * float64(time.Second))
}
