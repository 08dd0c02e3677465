package store

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-io/fairlead/internal/guard"
)

// Pool shares one Store, and so one watch, among all users of a resource.
type Pool struct {
	client    *guard.Client
	dynamic   *dynamic.DynamicClient
	discovery *discovery.DiscoveryClient
	tags      Tagger

	mu      sync.Mutex
	watches map[Resource]*sharedWatch
}

type sharedWatch struct {
	store *Store
	users int
	stop  context.CancelFunc
	// first is closed when the first list has ended, with err set if it failed.
	first chan struct{}
	err   error
}

// NewPool returns a Pool that watches through cfg and reads live through client. It makes no request.
func NewPool(cfg *rest.Config, client *guard.Client, tags Tagger) (*Pool, error) {
	p := &Pool{client: client, tags: tags, watches: map[Resource]*sharedWatch{}}
	var err error
	if p.dynamic, err = dynamic.NewForConfig(cfg); err != nil {
		return nil, err
	}
	p.discovery, err = discovery.NewDiscoveryClientForConfig(cfg)
	return p, err
}

// Open returns a resource's Store once it is complete. The listener hears of changes, and the watch runs, until ctx
// ends.
func (p *Pool) Open(ctx context.Context, resource Resource, listener Listener) (*Store, error) {
	w := p.acquire(ctx, resource)
	select {
	case <-ctx.Done():
		p.release(w)
		return nil, ctx.Err()
	case <-w.first:
	}
	if w.err != nil {
		p.release(w)
		return nil, fmt.Errorf("list %s: %w", resource.GVR.GroupResource(), w.err)
	}
	s := w.store
	s.update(func() []change { s.listeners[&listener] = struct{}{}; return nil })
	context.AfterFunc(ctx, func() {
		s.update(func() []change { delete(s.listeners, &listener); return nil })
		p.release(w)
	})
	return s, nil
}

func (p *Pool) acquire(ctx context.Context, resource Resource) *sharedWatch {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.watches[resource]
	if w == nil {
		w = &sharedWatch{store: newStore(p.client, resource, p.tags), first: make(chan struct{})}
		ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
		p.watches[resource] = w
		go p.run(ctx, w)
	}
	w.users++
	return w
}

func (p *Pool) release(w *sharedWatch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.users--; w.users == 0 {
		w.stop()
		delete(p.watches, w.store.Resource)
	}
}

func (p *Pool) run(ctx context.Context, w *sharedWatch) {
	var once sync.Once
	listed := func(err error) { once.Do(func() { w.err = err; close(w.first) }) }
	api := p.dynamic.Resource(w.store.Resource.GVR)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			// A consistent read, so that a new process never starts from before its predecessor's writes.
			opts.ResourceVersion, opts.ResourceVersionMatch = "", ""
			list, err := api.List(ctx, opts)
			if err != nil {
				listed(err)
			}
			return list, err
		},
		WatchFuncWithContext: api.Watch,
	}
	sink := feed{w.store, func() { listed(nil) }}
	options := cache.ReflectorOptions{Name: w.store.Resource.GVR.GroupResource().String()}
	cache.NewReflectorWithOptions(source, w.store.Resource.New(Key{}), sink, options).RunWithContext(ctx)
}

// Unwatched returns an empty Store, which knows only what is read or written through it.
func (p *Pool) Unwatched(resource Resource) *Store { return newStore(p.client, resource, p.tags) }
