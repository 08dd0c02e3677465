package delivery

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// maxFetches bounds the fetches and previews that run at once, and so their memory.
const maxFetches = 8

// slots shares those out. A namespace gets half at most, so that one tenant's slow server leaves room for the others.
type slots struct {
	all         *semaphore.Weighted
	byNamespace sync.Map
}

func newSlots() *slots { return &slots{all: semaphore.NewWeighted(maxFetches)} }

func (s *slots) enter(ctx context.Context, namespace string) (leave func(), err error) {
	share, _ := s.byNamespace.LoadOrStore(namespace, semaphore.NewWeighted(maxFetches/2))
	own := share.(*semaphore.Weighted)
	if err := own.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := s.all.Acquire(ctx, 1); err != nil {
		own.Release(1)
		return nil, err
	}
	return func() { s.all.Release(1); own.Release(1) }, nil
}
