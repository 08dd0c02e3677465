// Package worker runs background work, and guarantees that neither a panic nor a slow key stops the work on other keys.
//
// Keys go into a client-go work queue. A Runner takes each out, waits for a place in its Pool, calls Sync, and puts a
// key that failed back with the queue's back-off. The queue hands a key to one Sync at a time.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// NewQueue returns a queue whose back-off for a key doubles from first to longest.
func NewQueue[K comparable](first, longest time.Duration) workqueue.TypedRateLimitingInterface[K] {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[K](first, longest))
}

// Runner serves one queue.
type Runner[K comparable] struct {
	Queue workqueue.TypedRateLimitingInterface[K]
	// Pool bounds how many keys are synced at once. With none, each key is synced as soon as it is queued.
	Pool *Pool
	// Log gets the stack of a panic.
	Log *slog.Logger
	// Sync returns an error to be called again after a back-off, which a success resets. A panic counts as ErrPanic.
	Sync func(context.Context, K) error
	// Failed, if set, is told of each error but ErrRetry, until Run is to end.
	Failed func(K, error)
}

// Run works until ctx ends, or until the queue has been shut down and is empty. It returns after the last Sync.
func (r Runner[K]) Run(ctx context.Context) {
	defer r.Queue.ShutDown()
	defer context.AfterFunc(ctx, r.Queue.ShutDown)()
	var running sync.WaitGroup
	defer running.Wait()
	for {
		// The place comes first, so that a key which is queued again while it waits is synced only once.
		if r.Pool.reserve(ctx) != nil {
			return
		}
		key, closed := r.Queue.Get()
		if closed {
			// A key that was queued again during its Sync returns to the queue only when that ends.
			running.Wait()
			key, closed = r.Queue.Get()
		}
		leave := r.Pool.begin()
		if closed || ctx.Err() != nil {
			leave()
			return
		}
		running.Go(func() {
			defer leave()
			defer r.Queue.Done(key)
			r.sync(ctx, key)
		})
	}
}

func (r Runner[K]) sync(ctx context.Context, key K) {
	err := Recover(r.Log, func() error { return r.Sync(ctx, key) })
	if err == nil {
		r.Queue.Forget(key)
		return
	}
	r.Queue.AddRateLimited(key)
	if r.Failed != nil && ctx.Err() == nil && !errors.Is(err, ErrRetry) {
		r.Failed(key, err)
	}
}

// ErrRetry is for a Sync that wants another try after a back-off, and has dealt with the cause itself.
var ErrRetry = errors.New("to be synced again")

// ErrPanic stands for a panic. It lacks the panic's value, which may quote a Secret.
var ErrPanic = errors.New("an internal error occurred: see the log")

// Recover calls work, and turns a panic into ErrPanic.
func Recover(log *slog.Logger, work func() error) (err error) {
	defer func() {
		if recover() != nil {
			log.Error("recovered from a panic", "stack", string(debug.Stack()))
			err = ErrPanic
		}
	}()
	return work()
}

// Sleep reports false if ctx ends before d has passed.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
