package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPanicIsRetriedAndStopsNoOtherKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries, others, panics atomic.Int32
		r := Runner[string]{
			Queue: NewQueue[string](time.Second, time.Second), Pool: FixedPool(1), Log: slog.New(slog.DiscardHandler),
			Sync: func(_ context.Context, key string) error {
				if key == "good" {
					others.Add(1)
				} else if tries.Add(1) < 3 {
					panic("a defect")
				}
				return nil
			},
			Failed: func(_ string, err error) {
				if errors.Is(err, ErrPanic) {
					panics.Add(1)
				}
			},
		}
		r.Queue.Add("bad")
		r.Queue.Add("good")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		r.Run(ctx)
		if tries.Load() != 3 || panics.Load() != 2 || others.Load() != 1 || r.Queue.NumRequeues("bad") != 0 {
			t.Errorf("%d tries, %d panics reported, %d other syncs, and a back-off of %d steps; want 3, 2, 1 and 0",
				tries.Load(), panics.Load(), others.Load(), r.Queue.NumRequeues("bad"))
		}
	})
}

func TestSlowKeysGiveUpTheirPlacesWithinTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		r := Runner[int]{
			Queue: NewQueue[int](time.Second, time.Second), Pool: NewPool(1, time.Second, 3),
			Sync: func(ctx context.Context, _ int) error {
				running.Add(1)
				<-ctx.Done()
				return nil
			},
		}
		go r.Run(t.Context())
		time.Sleep(time.Minute) // waiting for a key must not make a place slow
		for key := range 5 {
			r.Queue.Add(key)
		}
		for second, want := range []int32{1, 2, 3, 3, 3} {
			synctest.Wait()
			if got := running.Load(); got != want {
				t.Errorf("after %d s, %d keys are running, want %d", second, got, want)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestAQueueThatIsShutDownIsDrained(t *testing.T) {
	var synced atomic.Int32
	r := Runner[int]{Queue: NewQueue[int](time.Second, time.Second), Sync: func(context.Context, int) error {
		synced.Add(1)
		return nil
	}}
	for key := range 10 {
		r.Queue.Add(key)
	}
	r.Queue.ShutDown()
	if r.Run(t.Context()); synced.Load() != 10 {
		t.Errorf("%d keys were synced, want 10", synced.Load())
	}
}

func TestAKeyQueuedDuringItsSyncOutlastsAShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		synced := 0
		queue := NewQueue[int](time.Second, time.Second)
		queue.Add(1)
		Runner[int]{Queue: queue, Sync: func(_ context.Context, key int) error {
			synced++
			queue.Add(key)
			queue.ShutDown()
			synctest.Wait() // until the runner has found the queue closed
			return nil
		}}.Run(t.Context())
		if synced != 2 {
			t.Errorf("the key was synced %d times, want 2", synced)
		}
	})
}
