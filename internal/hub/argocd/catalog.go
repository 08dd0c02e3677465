package argocd

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

const (
	// After news the catalog pauses, longer in a larger fleet, so that a burst costs few indexes and ledger writes.
	shortestRest  = 25 * time.Millisecond
	restPerSource = 200 * time.Microsecond
	longestRest   = 200 * time.Millisecond

	retryPause   = time.Second
	scopeReaders = 8
	stillReading = "the hub " + argo.StillReading
)

// catalog turns the cached objects into sources. A change of status alone ends here.
type catalog struct {
	store     *argo.Store
	refreshes *refreshes
	log       *slog.Logger
	changed   func()
	wake      kube.Signal
	firstPass chan struct{}

	touchedMu sync.Mutex
	touched   map[argo.Key]bool
	shifted   bool

	// mu guards what follows against Offers. Only run changes it.
	mu      sync.Mutex
	sources map[argo.Key]*source
	buckets map[bucket]map[argo.Key]*source
	// versions has the clock at the last change of each bucket that is not empty.
	versions map[bucket]int64
	clock    int64
	// problem says why the sources are not known.
	problem string
}

func newCatalog(store *argo.Store, refreshes *refreshes, log *slog.Logger, changed func()) *catalog {
	return &catalog{
		store: store, refreshes: refreshes, log: log, changed: changed,
		wake: kube.NewSignal(), firstPass: make(chan struct{}), touched: map[argo.Key]bool{}, problem: stillReading,
		sources: map[argo.Key]*source{}, buckets: map[bucket]map[argo.Key]*source{}, versions: map[bucket]int64{},
	}
}

func (c *catalog) touch(key argo.Key) {
	c.touchedMu.Lock()
	defer c.touchedMu.Unlock()
	c.touched[key] = true
	c.wake.Raise()
}

func (c *catalog) touchAll() {
	c.touchedMu.Lock()
	defer c.touchedMu.Unlock()
	c.shifted = true
	c.wake.Raise()
}

func (c *catalog) takeTouched() map[argo.Key]bool {
	c.touchedMu.Lock()
	touched, shifted := c.touched, c.shifted
	c.touched, c.shifted = map[argo.Key]bool{}, false
	c.touchedMu.Unlock()
	if shifted {
		for _, key := range slices.AppendSeq(c.store.Keys(), maps.Keys(c.sources)) {
			touched[key] = true
		}
	}
	return touched
}

func (c *catalog) run(ctx context.Context) {
	passed := sync.OnceFunc(func() { close(c.firstPass) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		}
		var news map[argo.Key]*source
		var problem string
		var rest time.Duration
		filled, err := c.store.State()
		if filled {
			news, err = c.read(ctx, c.takeTouched())
		}
		switch {
		case err != nil:
			problem, rest = "the hub cannot "+err.Error(), retryPause
			if problem != c.problem && ctx.Err() == nil {
				c.log.Warn("nothing of Argo CD's is delivered for now", "cause", err)
			}
			c.touchAll()
		case !filled:
			problem = stillReading
		}
		if len(news) > 0 || problem != c.problem {
			c.update(news, problem)
			c.changed()
			rest = max(rest, min(shortestRest+time.Duration(len(c.sources))*restPerSource, longestRest))
		}
		if problem != stillReading {
			passed()
		}
		worker.Sleep(ctx, rest)
	}
}

// read returns the sources that differ from those in the catalog, and nil for those that are gone.
func (c *catalog) read(ctx context.Context, keys map[argo.Key]bool) (map[argo.Key]*source, error) {
	news, unseen := map[argo.Key]*source{}, map[argo.Key][]*argo.Object{}
	for key := range keys {
		obj, known := c.store.Cached(key), c.sources[key]
		s := sourceOf(obj, c.refreshes)
		if known != nil && known.requests.RefreshID != "" {
			if s == nil || s.uid != known.uid || argo.Annotation(obj, argo.RefreshKey) == "" {
				c.refreshes.nonceByUID.Delete(known.uid)
			}
		}
		switch {
		case s.same(known):
			continue
		case s == nil:
		case s.mirror.Cluster != "":
			s.scope = s.mirror.Scope
		case known != nil && known.uid == s.uid && known.mirror.Cluster == "":
			s.scope = known.scope
		default:
			place := argo.Key{Kind: key.Kind, Namespace: key.Namespace}
			unseen[place] = append(unseen[place], obj)
		}
		news[key] = s
	}
	var readers errgroup.Group
	readers.SetLimit(scopeReaders)
	for place, objects := range unseen {
		readers.Go(func() (err error) {
			scope, known := c.scopeBeside(place)
			first := 0
			if !known {
				scope, first, err = c.store.ReadScope(ctx, objects...)
			}
			for _, obj := range objects[first:] {
				news[argo.KeyOf(obj)].scope = scope
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	for key, s := range news {
		if s != nil && s.mirror.Cluster == "" && s.scope.NamespaceUID == "" {
			news[key] = nil
		}
	}
	return news, nil
}

// scopeBeside saves new Applications two live reads. One in the catalog that the cache still has was there together with
// them, and so has the same scope. One that is terminating may have outlived a namespace removed by force.
func (c *catalog) scopeBeside(place argo.Key) (link.Scope, bool) {
	if place.Kind == argo.Application {
		for key, s := range c.buckets[bucket{byNamespace, place.Namespace}] {
			if obj := c.store.Cached(key); obj != nil && obj.GetUID() == s.uid && !argo.Terminating(obj) {
				return s.scope, true
			}
		}
	}
	return link.Scope{}, false
}

func (c *catalog) update(news map[argo.Key]*source, problem string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.problem = problem
	c.clock++
	for key, s := range news {
		for _, bucket := range c.sources[key].buckets() {
			c.versions[bucket] = c.clock
			if delete(c.buckets[bucket], key); len(c.buckets[bucket]) == 0 {
				delete(c.buckets, bucket)
				delete(c.versions, bucket)
			}
		}
		delete(c.sources, key)
		for _, bucket := range s.buckets() {
			if c.buckets[bucket] == nil {
				c.buckets[bucket] = map[argo.Key]*source{}
			}
			c.sources[key], c.buckets[bucket][key], c.versions[bucket] = s, s, c.clock
		}
	}
}
