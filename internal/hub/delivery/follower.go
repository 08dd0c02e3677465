package delivery

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

const defaultInterval = time.Minute

// fetched is the last word of a Bundle's source. Before the first it is zero. After an error, revision is the last good one.
type fetched struct {
	revision *revision
	origin   string
	// passedOver names the files beside the manifests that hold something else.
	passedOver []string
	err        error
}

// followers poll the sources of git and chart Bundles, each on its own, so that a slow server delays no other Bundle.
type followers struct {
	*Service
	changed func(link.Source)
	running sync.WaitGroup

	mu       sync.Mutex
	bySource map[link.Source]*follower
}

type follower struct {
	// of is a fingerprint of all that the follower rests on.
	of   string
	stop context.CancelFunc
	last fetched
}

func newFollowers(s *Service, changed func(link.Source)) *followers {
	return &followers{Service: s, changed: changed, bySource: map[link.Source]*follower{}}
}

// follow returns what the plan's source last gave, and sees to it that it is polled. A nil plan ends that.
func (fs *followers) follow(ctx context.Context, source link.Source, p *plan) fetched {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	var of string
	if p != nil && p.inline == nil {
		of = link.Fingerprint(p.bundle.UID, p.inputs, p.bundle.Spec.Git, p.bundle.Spec.Chart)
	}
	f := fs.bySource[source]
	if f != nil && f.of != of {
		f.stop()
		delete(fs.bySource, source)
		f = nil
	}
	switch {
	case p == nil:
		return fetched{}
	case p.inline != nil:
		return fetched{revision: p.inline}
	case f == nil:
		f = &follower{of: of}
		ctx, f.stop = context.WithCancel(ctx)
		fs.bySource[source] = f
		fs.running.Go(func() { fs.poll(ctx, f, p.key, p.bundle) })
	}
	return f.last
}

func polling(spec *v1alpha1.BundleSpec) v1alpha1.Polling {
	if spec.Git != nil {
		return spec.Git.Polling
	}
	return spec.Chart.Polling
}

func (fs *followers) poll(ctx context.Context, f *follower, source link.Source, bundle *v1alpha1.Bundle) {
	interval := defaultInterval
	if given := polling(&bundle.Spec).Interval; given != nil {
		interval = max(given.Duration, time.Second)
	}
	r := resolver{Service: fs.Service, bundle: bundle}
	for retry := time.Second; ; {
		last := f.last // only this goroutine writes it
		next, err := r.resolve(ctx)
		pause := interval
		if last.err = err; err != nil {
			pause, retry = min(retry, interval), min(2*retry, interval)
		} else {
			last.origin, last.passedOver, retry = r.origin(), r.passedOver(), time.Second
			if last.revision == nil || last.revision.id != next.id {
				last.revision = next
			}
		}
		if ctx.Err() != nil {
			return
		}
		fs.mu.Lock()
		f.last = last
		fs.mu.Unlock()
		fs.changed(source)
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(pause, 0.1)):
		}
	}
}
