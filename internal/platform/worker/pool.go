package worker

import (
	"context"
	"sync"
	"time"
)

// Pool bounds how much work runs at once. Work that turns out to be slow gives its place up and goes on.
// A nil Pool has no bound.
type Pool struct {
	quick, all chan struct{}
	slow       time.Duration
}

// NewPool returns a pool with that many places, in which work counts as slow after the given time. Slow and quick work
// together stay within limit.
func NewPool(places int, slow time.Duration, limit int) *Pool {
	return &Pool{quick: make(chan struct{}, places), all: make(chan struct{}, limit), slow: slow}
}

// FixedPool returns a pool in which no more than that much work runs, however slow.
func FixedPool(places int) *Pool { return NewPool(places, time.Hour, places) }

// Enter waits for a place. Call leave when the work has ended.
func (p *Pool) Enter(ctx context.Context) (leave func(), err error) {
	if err := p.reserve(ctx); err != nil {
		return nil, err
	}
	return p.begin(), nil
}

// reserve waits for a place. After a nil error, call begin.
func (p *Pool) reserve(ctx context.Context) error {
	if p == nil {
		return nil
	}
	if !take(ctx, p.all) {
		return ctx.Err()
	}
	if !take(ctx, p.quick) {
		<-p.all
		return ctx.Err()
	}
	return nil
}

// begin starts the clock by which the work in a reserved place becomes slow.
func (p *Pool) begin() (leave func()) {
	if p == nil {
		return func() {}
	}
	giveUp := sync.OnceFunc(func() { <-p.quick })
	timer := time.AfterFunc(p.slow, giveUp)
	return func() {
		timer.Stop()
		giveUp()
		<-p.all
	}
}

func take(ctx context.Context, places chan struct{}) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
