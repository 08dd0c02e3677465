package hooks

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// caches has the stores that one controller reads. Their listeners, in triggers.go, queue the parents that a change concerns.
type caches struct {
	def   *definition
	pool  *store.Pool
	queue *parentQueue
	// life ends the watches.
	life context.Context

	parents  []*parentKind
	children []*childKind
	// revisions is nil unless some kind of child rolls, and claims unless the controller takes claims.
	revisions, claims *store.Store
	// related contains, by rule, a *func() (*store.Store, error) that opens the store once.
	related sync.Map
	// watching is true once parents and children are complete.
	watching atomic.Bool
}

type parentKind struct {
	cache               *store.Store
	labels, annotations labels.Selector
	ignoreStatusChanges bool
}

func (k *parentKind) selects(obj *store.Object) bool {
	return matches(k.labels, obj.GetLabels) && matches(k.annotations, obj.GetAnnotations)
}

// keeps reports whether a parent stays with the controller: it is selected, and not being deleted.
func (k *parentKind) keeps(obj *store.Object) bool {
	return obj.GetDeletionTimestamp() == nil && k.selects(obj)
}

// matches does not call values for an empty selector, since an unstructured object copies its map each time.
func matches(selector labels.Selector, values func() map[string]string) bool {
	return selector.Empty() || selector.Matches(labels.Set(values()))
}

type childKind struct {
	cache    *store.Store
	strategy mc.UpdateStrategy
}

type parentKey struct {
	kind *parentKind
	name store.Key
}

// watch opens the stores. Parents come first, since the other listeners look them up.
func (c *caches) watch(resources map[mc.Rule]store.Resource) (err error) {
	for _, rule := range slices.Backward(c.def.parentRules) {
		if c.parentKindOf(resources[rule.Rule].GroupKind()) != nil {
			continue // a later rule has won
		}
		kind := &parentKind{ignoreStatusChanges: rule.IgnoreStatusChanges, annotations: labels.Everything()}
		if kind.labels, err = selectorOf(rule.LabelSelector); err != nil {
			return fmt.Errorf("the labelSelector of %s: %w", rule.Resource, err)
		}
		if s := rule.AnnotationSelector; s != nil {
			asLabels := &metav1.LabelSelector{MatchLabels: s.MatchAnnotations, MatchExpressions: s.MatchExpressions}
			if kind.annotations, err = selectorOf(asLabels); err != nil {
				return fmt.Errorf("the annotationSelector of %s: %w", rule.Resource, err)
			}
		}
		if kind.cache, err = c.pool.Open(c.life, resources[rule.Rule], c.onParent(kind)); err != nil {
			return err
		}
		c.parents = append(c.parents, kind)
	}
	for _, rule := range slices.Backward(c.def.childRules) {
		if c.childKindOf(resources[rule.Rule].GroupKind()) != nil {
			continue
		}
		kind := &childKind{strategy: rule.UpdateStrategy}
		if kind.cache, err = c.pool.Open(c.life, resources[rule.Rule], c.onChild); err != nil {
			return err
		}
		c.children = append(c.children, kind)
	}
	if c.def.rolls() {
		if c.revisions, err = c.pool.Open(c.life, resources[revisionRule], func(_, _ *store.Object) {}); err != nil {
			return err
		}
	}
	if c.def.policy != nil {
		c.claims, err = c.pool.Open(c.life, resources[claimRule], c.onClaim)
	}
	return err
}

// relatedStore watches a resource from its first use until the controller stops.
func (c *caches) relatedStore(rule mc.Rule) (*store.Store, error) {
	open := sync.OnceValues(func() (*store.Store, error) {
		resource, err := c.pool.Resolve(c.life, rule.APIVersion, rule.Resource)
		if err != nil {
			return nil, err
		}
		return c.pool.Open(c.life, resource, c.onRelated(resource))
	})
	shared, _ := c.related.LoadOrStore(rule, &open)
	opened, err := (*shared.(*func() (*store.Store, error)))()
	if err != nil {
		c.related.CompareAndDelete(rule, shared)
	}
	return opened, err
}

// selectorOf selects everything when there is no selector.
func selectorOf(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(selector)
}

func (c *caches) parentKindOf(gk schema.GroupKind) *parentKind {
	if i := slices.IndexFunc(c.parents, func(k *parentKind) bool { return k.cache.Resource.GroupKind() == gk }); i >= 0 {
		return c.parents[i]
	}
	return nil
}

func (c *caches) childKindOf(gk schema.GroupKind) *childKind {
	if i := slices.IndexFunc(c.children, func(k *childKind) bool { return k.cache.Resource.GroupKind() == gk }); i >= 0 {
		return c.children[i]
	}
	return nil
}

// handles reports whether an object is selected, or still has to be finalized.
func (c *caches) handles(kind *parentKind, obj *store.Object) bool {
	if obj == nil {
		return false
	}
	return kind.selects(obj) || controllerutil.ContainsFinalizer(obj, c.def.finalizer)
}

func (c *caches) eachParent(visit func(parentKey)) {
	for _, kind := range c.parents {
		for _, obj := range kind.cache.List() {
			if c.handles(kind, obj) {
				visit(parentKey{kind, store.KeyOf(obj)})
			}
		}
	}
}
