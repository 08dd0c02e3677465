package hooks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/hooks/webhook"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

// shutdownGrace is how long calls under way may take once the engine stops. It fits in a pod's default 30 s.
const shutdownGrace = 20 * time.Second

// controller is one running CompositeController or DecoratorController. It builds a pass for each parent in its queue.
type controller struct {
	def      *definition
	client   *guard.Client
	strategy apply.Strategy
	log      *slog.Logger
	hooks    hookSet
	queue    *parentQueue
	caches   *caches

	// life lasts until the last sync has ended.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	// leftOver is the engine's, and takes the answers that are still unwritten when the controller stops.
	leftOver *sync.Map
}

// hookSet has a controller's hooks. Those that it does not declare are nil.
type hookSet struct{ sync, finalize, customize *webhook.Hook }

// start returns once the controller's caches are complete and its workers run. Those end only with stop.
func (e *engine) start(ctx context.Context, obj *store.Object, log *slog.Logger) (*controller, error) {
	d, err := define(obj)
	if err != nil {
		return nil, err
	}
	if err := d.validate(); err != nil {
		return nil, err
	}
	c := &controller{def: d, client: e.client, strategy: e.strategy, log: log, leftOver: e.leftOver}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	abort := context.AfterFunc(ctx, c.end)
	if err := e.prepare(c.life, c); err != nil || !abort() {
		abort()
		c.end()
		return nil, errors.Join(err, ctx.Err())
	}
	// An answer that is cut off is an outside effect that nobody recorded, so syncs outlive the engine's context.
	detach := context.AfterFunc(ctx, func() {
		c.queue.keys.ShutDown()
		time.AfterFunc(shutdownGrace, c.end)
	})
	context.AfterFunc(c.life, func() { detach() })
	c.caches.watching.Store(true)
	left, _ := e.leftOver.LoadAndDelete(obj.GetUID())
	answers, _ := left.(map[types.UID]*parentChange)
	c.caches.eachParent(func(key parentKey) {
		m := c.queue.memoryOf(key)
		m.inherited = true
		if parent := key.kind.cache.Get(key.name); parent != nil && answers[parent.GetUID()] != nil {
			m.history = c.queue.newHistory(parent.GetUID())
			m.history.unwritten = answers[parent.GetUID()]
		}
		c.queue.enqueue(key, routine)
	})
	runner := worker.Runner[parentKey]{Queue: c.queue.keys, Pool: worker.FixedPool(e.opts.Workers), Log: log, Sync: c.sync}
	c.workers.Go(func() { runner.Run(c.life) })
	go c.resyncEvery(d.resyncPeriod(e.opts.FlushInterval))
	return c, nil
}

// stop waits for the syncs under way, so that a successor's calls cannot overlap them.
func (c *controller) stop() {
	c.queue.keys.ShutDown()
	c.workers.Wait()
	c.end()
	answers := map[types.UID]*parentChange{}
	for _, m := range c.queue.memories.Range {
		if m := m.(*memory); m.history.unwritten != nil {
			answers[m.history.uid] = m.history.unwritten
		}
	}
	if len(answers) > 0 {
		c.log.Warn("some answers are not written yet, and are lost if this process ends", "parents", len(answers))
		c.leftOver.Store(c.def.object.GetUID(), answers)
	}
}

// prepare gives a controller its hooks, its queue and its caches, all of which last until ctx ends.
func (e *engine) prepare(ctx context.Context, c *controller) (err error) {
	d := c.def
	if c.hooks, err = e.connectHooks(ctx, d); err != nil {
		return err
	}
	// All are resolved before any is watched, so that waiting for one kind does not list the others again and again.
	resources := map[mc.Rule]store.Resource{}
	for _, rule := range d.rules() {
		if resources[rule], err = e.pool.Resolve(ctx, rule.APIVersion, rule.Resource); err != nil {
			return err
		}
	}
	if d.composite {
		if err := c.checkParent(ctx, resources[d.parentRules[0].Rule]); err != nil {
			return err
		}
	}
	c.queue = newParentQueue(d.id(), rate.Limit(e.opts.EventsQPS), e.opts.EventsBurst)
	context.AfterFunc(ctx, c.queue.keys.ShutDown)
	c.caches = &caches{def: d, pool: e.pool, queue: c.queue, life: ctx}
	return c.caches.watch(resources)
}

func (e *engine) connectHooks(ctx context.Context, d *definition) (hooks hookSet, err error) {
	connect := func(name string, spec *mc.Hook) (hook *webhook.Hook) {
		if spec == nil || err != nil {
			return nil
		}
		hook, err = webhook.New(ctx, webhook.Config{
			Name: name, ControllerKind: d.object.GetKind(), ControllerName: d.object.GetName(),
			Hook: spec, Endpoints: d.spec.EndpointConfigs, Secrets: e.client, Metrics: e.metrics,
		})
		if err == nil {
			context.AfterFunc(ctx, hook.Close)
		}
		return hook
	}
	given := d.spec.Hooks
	hooks = hookSet{connect("sync", given.Sync), connect("finalize", given.Finalize), connect("customize", given.Customize)}
	return hooks, err
}

// checkParent refuses built-in kinds, whose status a composite would overwrite.
func (c *controller) checkParent(ctx context.Context, parent store.Resource) error {
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(crdKind)
	switch err := c.client.Get(ctx, store.Key{Name: parent.GVR.GroupResource().String()}, crd); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the parent %s is not a custom resource: use a DecoratorController", parent.GVR.GroupResource())
	case err != nil:
		return fmt.Errorf("read the parent's CRD: %w", err)
	case !parent.HasStatus:
		return fmt.Errorf("the parent %s has no status subresource in %s: add it to the CRD", parent.GVR.GroupResource(),
			parent.GVR.Version)
	case c.def.rolls() && !parent.Namespaced:
		return errors.New("a cluster-scoped parent has no namespace for ControllerRevisions: use InPlace or Recreate")
	}
	return nil
}

func (c *controller) resyncEvery(period time.Duration) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-c.life.Done():
			return
		case <-ticker.C:
			c.caches.eachParent(func(key parentKey) { c.queue.demand(key, routine) })
		}
	}
}

// sync returns no error to the runner, since a parent's retry is only one of the timers that conclude sets.
func (c *controller) sync(ctx context.Context, key parentKey) error {
	m := c.queue.memoryOf(key)
	parent := &parentWriter{def: c.def, kind: key.kind, client: c.client, history: &m.history}
	p := &pass{
		def: c.def, hooks: c.hooks, caches: c.caches, queue: c.queue, client: c.client, log: c.log,
		key: key, memory: m, began: time.Now(), parent: parent,
		children: &childWriter{def: c.def, caches: c.caches, client: c.client, strategy: c.strategy, parent: parent, history: &m.history},
	}
	if cache := c.caches.revisions; cache != nil {
		of := key.kind.cache.Resource.GVR.GroupResource()
		p.revisions = &revisionHistory{def: c.def, cache: cache, of: of, client: c.client, parent: parent, children: p.children}
	}
	p.conclude(ctx, worker.Recover(c.log, func() error { return p.run(ctx) }))
	return nil
}
