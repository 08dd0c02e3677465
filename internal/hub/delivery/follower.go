package delivery

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	defaultInterval = time.Minute
	// A source is late once a look at it has taken its whole interval, within these bounds.
	minPatience, maxPatience = 5 * time.Second, 30 * time.Second
)

// fetched is the last word of a Bundle's source. Before the first it is zero. After an error, revision is the last good one.
type fetched struct {
	revision *revision
	origin   string
	// passedOver names the files beside the manifests that hold something else.
	passedOver []string
	err        error
	// late says why the word may be out of date, although no fetch has failed.
	late fault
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
		of = link.Fingerprint(p.bundle.UID, p.inputs, p.bundle.Spec.Git, p.bundle.Spec.Chart, p.reach.tenant, p.reach.quota.FetchesPerMinute)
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
		fs.running.Go(func() { fs.poll(ctx, f, p.key, &resolver{Service: fs.Service, bundle: p.bundle, reach: p.reach}) })
	}
	return f.last
}

func polling(spec *v1alpha1.BundleSpec) v1alpha1.Polling {
	if spec.Git != nil {
		return spec.Git.Polling
	}
	return spec.Chart.Polling
}

func (fs *followers) poll(ctx context.Context, f *follower, source link.Source, r *resolver) {
	interval := defaultInterval
	if given := polling(&r.bundle.Spec).Interval; given != nil {
		interval = max(given.Duration, time.Second)
	}
	patience := min(max(interval, minPatience), maxPatience)
	var last fetched
	tell := func(late fault) {
		last.late = late
		fs.mu.Lock()
		f.last = last
		fs.mu.Unlock()
		fs.changed(source)
	}
	for retry := time.Second; ; {
		var throttled fault
		turn := fs.fetchRates.limiter(r.reach).Reserve()
		if turn.Delay() > patience {
			throttled = r.reach.tooManyFetches()
			tell(throttled)
		}
		if !sleep(ctx, turn.Delay()) {
			turn.Cancel()
			return
		}
		next, err := r.resolveWithin(ctx, patience, func() {
			tell(fault{v1alpha1.ReasonFetchFailed, fmt.Sprintf(
				"The source has not been read within %s, so clusters may lack its latest state. The hub is still trying.", patience)})
		})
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
		tell(throttled)
		if !sleep(ctx, wait.Jitter(pause, 0.1)) {
			return
		}
	}
}

// resolveWithin is resolve, which calls overdue if it takes longer than patience, and then goes on waiting.
func (r *resolver) resolveWithin(ctx context.Context, patience time.Duration, overdue func()) (next *revision, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A server's answer is parsed in this process, by libraries that may trust it too far.
		defer func() {
			if cause := recover(); cause != nil {
				r.log.Error("reading a source panicked", "bundle", r.bundle.Name, "namespace", r.bundle.Namespace, "stack", string(debug.Stack()))
				r.helm, err = "", errors.New("the hub met an internal error while reading the source: see its log")
			}
		}()
		next, err = r.resolve(ctx)
	}()
	select {
	case <-done:
	case <-time.After(patience):
		overdue()
		<-done
	}
	return next, err
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
