package link

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff paces an agent's tries after a failure. The jitter keeps a fleet from returning all at once. The zero value
// is ready to use.
type Backoff struct {
	began time.Time
	limit time.Duration
}

// Wait sleeps for the next step, and returns false if ctx ended first.
func (b *Backoff) Wait(ctx context.Context) bool {
	if b.began.IsZero() {
		b.began = time.Now()
	}
	return sleep(ctx, b.next(time.Since(b.began)))
}

// next stays short for as long as a failover may be under way.
func (b *Backoff) next(failing time.Duration) time.Duration {
	longest := 2 * time.Second
	if failing > 30*time.Second {
		longest = 8 * time.Second
	}
	b.limit = min(max(b.limit*8/5, 100*time.Millisecond), longest)
	return b.limit/2 + rand.N(b.limit/2)
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
