// Package pool bounds how much work runs at once, without letting slow work hold up the rest.
package pool

import (
	"context"
	"sync"
	"time"
)

// Pool has places for quick work. Work that turns out to be slow gives its place up and goes on.
type Pool struct {
	quick, all chan struct{}
	slow       time.Duration
}

// New returns a pool with that many places, in which work counts as slow after the given time. Slow and quick work
// together stay within limit.
func New(places int, slow time.Duration, limit int) *Pool {
	return &Pool{quick: make(chan struct{}, places), all: make(chan struct{}, limit), slow: slow}
}

// Enter waits for a place. Call leave when the work has ended.
func (p *Pool) Enter(ctx context.Context) (leave func(), err error) {
	if !take(ctx, p.all) {
		return nil, ctx.Err()
	}
	if !take(ctx, p.quick) {
		<-p.all
		return nil, ctx.Err()
	}
	giveUp := sync.OnceFunc(func() { <-p.quick })
	timer := time.AfterFunc(p.slow, giveUp)
	return func() {
		timer.Stop()
		giveUp()
		<-p.all
	}, nil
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
