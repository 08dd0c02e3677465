package kube

import (
	"context"
	"time"
)

// Signal wakes one loop. Raising it many times before the loop looks is the same as raising it once.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns once the signal is raised, or after period. It reports false if ctx has ended.
func (s Signal) Wait(ctx context.Context, period time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-s:
	case <-time.After(period):
	}
	return ctx.Err() == nil
}
