package hooks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/claim"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/hooks/webhook"
)

// shutdownGrace is how long calls under way may take once the engine stops. It fits in a pod's default 30 s.
const shutdownGrace = 20 * time.Second

// controller is one running CompositeController or DecoratorController.
type controller struct {
	*engine
	*definition
	log       *slog.Logger
	finalizer string

	syncHook, finalizeHook, customizeHook *webhook.Hook

	parents  []*parentKind
	children []*childKind
	// revisions is nil unless some kind of child rolls.
	revisions *store.Store
	// policy and claims are nil unless the controller takes claims.
	policy *claim.Policy
	claims *store.Store
	// related holds, by rule, a *func() (*store.Store, error) that opens the store once.
	related sync.Map

	queue      priorityqueue.PriorityQueue[parentKey]
	closeQueue func()
	backoff    workqueue.TypedRateLimiter[parentKey]
	// memories holds a *memory, and blocked the []childID whose names are taken, by parentKey.
	memories, blocked sync.Map

	// watching is true once parents and children are complete.
	watching atomic.Bool
	// life lasts until the last sync has ended.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

type parentKind struct {
	cache               *store.Store
	labels, annotations labels.Selector
	ignoreStatusChanges bool
}

func (k *parentKind) selects(obj *store.Object) bool {
	return (k.labels.Empty() || k.labels.Matches(labels.Set(obj.GetLabels()))) &&
		(k.annotations.Empty() || k.annotations.Matches(labels.Set(obj.GetAnnotations())))
}

type childKind struct {
	cache    *store.Store
	strategy mc.UpdateStrategy
}

func (k *childKind) rolls() bool {
	return k.strategy.Method == mc.RollingInPlace || k.strategy.Method == mc.RollingRecreate
}

type parentKey struct {
	kind *parentKind
	name store.Key
}

// start returns once the controller's caches are complete and its workers run. Those end only with stop.
func (e *engine) start(ctx context.Context, obj *store.Object, log *slog.Logger) (*controller, error) {
	d, err := define(obj)
	if err != nil {
		return nil, err
	}
	c := &controller{
		engine: e, definition: d, log: log, finalizer: finalizerOf(obj),
		backoff: workqueue.DefaultTypedControllerRateLimiter[parentKey](),
	}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	abort := context.AfterFunc(ctx, c.end)
	if err := c.prepare(c.life); err != nil || !abort() {
		abort()
		c.end()
		return nil, errors.Join(err, ctx.Err())
	}
	// An answer that is cut off is an outside effect that nobody recorded, so syncs outlive the engine's context.
	detach := context.AfterFunc(ctx, func() {
		c.closeQueue()
		time.AfterFunc(shutdownGrace, c.end)
	})
	context.AfterFunc(c.life, func() { detach() })
	c.watching.Store(true)
	left, _ := e.leftOver.LoadAndDelete(obj.GetUID())
	answers, _ := left.(map[types.UID]*parentChange)
	c.eachParent(func(key parentKey) {
		m := c.memoryOf(key)
		m.inherited = true
		if parent := key.kind.cache.Get(key.name); parent != nil && answers[parent.GetUID()] != nil {
			m.history = c.newHistory(parent.GetUID())
			m.history.unwritten = answers[parent.GetUID()]
		}
		c.enqueue(key, routine)
	})
	for range c.opts.Workers {
		c.workers.Go(c.work)
	}
	go c.resyncPeriodically()
	return c, nil
}

// stop waits for the syncs under way, so that a successor's calls cannot overlap them.
func (c *controller) stop() {
	c.closeQueue()
	c.workers.Wait()
	c.end()
	answers := map[types.UID]*parentChange{}
	for _, m := range c.memories.Range {
		if m := m.(*memory); m.history.unwritten != nil {
			answers[m.history.uid] = m.history.unwritten
		}
	}
	if len(answers) > 0 {
		c.log.Warn("some answers are not written yet, and are lost if this process ends", "parents", len(answers))
		c.leftOver.Store(c.object.GetUID(), answers)
	}
}

func (c *controller) prepare(ctx context.Context) (err error) {
	if c.policy, err = claim.ParsePolicy(c.object.GetAnnotations()); err != nil {
		return err
	}
	if problems := validation.IsQualifiedName(c.finalizer); c.needsFinalizer() && len(problems) > 0 {
		return fmt.Errorf("shorten the controller's name, since its finalizer %s is invalid: %s", c.finalizer, strings.Join(problems, "; "))
	}
	if err := c.connectHooks(ctx); err != nil {
		return err
	}
	// All are resolved before any is watched, so that waiting for one kind does not list the others again and again.
	resources := map[mc.Rule]store.Resource{}
	for _, rule := range c.rules() {
		if resources[rule], err = c.pool.Resolve(ctx, rule.APIVersion, rule.Resource); err != nil {
			return err
		}
	}
	if c.composite {
		if err := c.checkParent(ctx, resources[c.parentRules[0].Rule]); err != nil {
			return err
		}
	}
	c.queue = priorityqueue.New[parentKey](c.id())
	c.closeQueue = sync.OnceFunc(c.queue.ShutDown)
	context.AfterFunc(ctx, c.closeQueue)
	return c.watch(ctx, resources)
}

var (
	revisionRule = mc.Rule{APIVersion: mc.GroupVersion.String(), Resource: "controllerrevisions"}
	claimRule    = mc.Rule{APIVersion: v1alpha1.GroupVersion.String(), Resource: "claims"}
)

func (c *controller) rolls() bool {
	return c.composite && slices.ContainsFunc(c.childRules, func(r mc.ChildRule) bool { return (&childKind{strategy: r.UpdateStrategy}).rolls() })
}

func (c *controller) rules() (rules []mc.Rule) {
	for _, rule := range c.parentRules {
		rules = append(rules, rule.Rule)
	}
	for _, rule := range c.childRules {
		rules = append(rules, rule.Rule)
	}
	if c.rolls() {
		rules = append(rules, revisionRule)
	}
	if c.policy != nil {
		rules = append(rules, claimRule)
	}
	return rules
}

func (c *controller) connectHooks(ctx context.Context) (err error) {
	if c.spec.Hooks == nil || c.spec.Hooks.Sync == nil && c.spec.Hooks.Finalize == nil {
		return errors.New("spec.hooks needs a sync or a finalize hook")
	}
	connect := func(name string, spec *mc.Hook) (hook *webhook.Hook) {
		if spec == nil || err != nil {
			return nil
		}
		hook, err = webhook.New(ctx, webhook.Config{
			Name: name, ControllerKind: c.object.GetKind(), ControllerName: c.object.GetName(),
			Hook: spec, Endpoints: c.spec.EndpointConfigs, Secrets: c.client, Metrics: c.metrics,
		})
		if err == nil {
			context.AfterFunc(ctx, hook.Close)
		}
		return hook
	}
	c.syncHook, c.finalizeHook, c.customizeHook = connect("sync", c.spec.Hooks.Sync), connect("finalize", c.spec.Hooks.Finalize), connect("customize", c.spec.Hooks.Customize)
	return err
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
		return fmt.Errorf("the parent %s has no status subresource in %s: add it to the CRD", parent.GVR.GroupResource(), parent.GVR.Version)
	case c.rolls() && !parent.Namespaced:
		return errors.New("a cluster-scoped parent has no namespace for ControllerRevisions: use InPlace or Recreate")
	}
	return nil
}

// watch opens the stores. Parents come first, since the other listeners look them up.
func (c *controller) watch(ctx context.Context, resources map[mc.Rule]store.Resource) (err error) {
	for _, rule := range slices.Backward(c.parentRules) {
		if c.parentKindOf(resources[rule.Rule].GroupKind()) != nil {
			continue // a later rule has won
		}
		kind := &parentKind{ignoreStatusChanges: rule.IgnoreStatusChanges, annotations: labels.Everything()}
		if kind.labels, err = selectorOf(rule.LabelSelector); err != nil {
			return fmt.Errorf("the labelSelector of %s: %w", rule.Resource, err)
		}
		if s := rule.AnnotationSelector; s != nil {
			if kind.annotations, err = selectorOf(&metav1.LabelSelector{MatchLabels: s.MatchAnnotations, MatchExpressions: s.MatchExpressions}); err != nil {
				return fmt.Errorf("the annotationSelector of %s: %w", rule.Resource, err)
			}
		}
		if kind.cache, err = c.pool.Open(ctx, resources[rule.Rule], c.onParent(kind)); err != nil {
			return err
		}
		c.parents = append(c.parents, kind)
	}
	for _, rule := range slices.Backward(c.childRules) {
		if c.childKindOf(resources[rule.Rule].GroupKind()) != nil {
			continue
		}
		kind := &childKind{strategy: rule.UpdateStrategy}
		if kind.cache, err = c.pool.Open(ctx, resources[rule.Rule], c.onChild); err != nil {
			return err
		}
		c.children = append(c.children, kind)
	}
	if c.rolls() {
		if c.revisions, err = c.pool.Open(ctx, resources[revisionRule], func(_, _ *store.Object) {}); err != nil {
			return err
		}
	}
	if c.policy != nil {
		c.claims, err = c.pool.Open(ctx, resources[claimRule], c.onClaim)
	}
	return err
}

// selectorOf selects everything when there is no selector.
func selectorOf(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(selector)
}

func (c *controller) parentKindOf(gk schema.GroupKind) *parentKind {
	if i := slices.IndexFunc(c.parents, func(k *parentKind) bool { return k.cache.Resource.GroupKind() == gk }); i >= 0 {
		return c.parents[i]
	}
	return nil
}

func (c *controller) childKindOf(gk schema.GroupKind) *childKind {
	if i := slices.IndexFunc(c.children, func(k *childKind) bool { return k.cache.Resource.GroupKind() == gk }); i >= 0 {
		return c.children[i]
	}
	return nil
}

// handles reports whether an object is selected, or still has to be finalized.
func (c *controller) handles(kind *parentKind, obj *store.Object) bool {
	return obj != nil && (kind.selects(obj) || controllerutil.ContainsFinalizer(obj, c.finalizer))
}

func (c *controller) eachParent(visit func(parentKey)) {
	for _, kind := range c.parents {
		for _, obj := range kind.cache.List() {
			if c.handles(kind, obj) {
				visit(parentKey{kind, store.KeyOf(obj)})
			}
		}
	}
}
