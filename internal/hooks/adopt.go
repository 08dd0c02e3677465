package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

const (
	uidLabel            = "controller-uid"
	decoratorAnnotation = "metacontroller.k8s.io/decorator-controller"
)

func (c *childWriter) observe(ctx context.Context) error {
	c.applier = &apply.Applier{Strategy: c.strategy, Owner: c.parent.ownerReference(), Memory: c.history.children, MayDelete: c.mayDelete}
	c.observed = map[childID]*store.Object{}
	for _, kind := range c.caches.children {
		children, err := c.owned(ctx, kind.cache, c.selector)
		if err != nil {
			return err
		}
		for _, child := range children {
			if c.isOurs(child) {
				c.observed[idOf(child)] = child
			}
		}
	}
	return nil
}

// isOurs tells this decorator's children from those of others on the same parent.
func (c *childWriter) isOurs(child *store.Object) bool {
	return c.def.composite || child.GetAnnotations()[decoratorAnnotation] == c.def.object.GetName()
}

// owned returns the objects that the parent controls. Given a selector, it first adopts the ownerless that match and
// releases its own that do not.
func (c *childWriter) owned(ctx context.Context, in *store.Store, selector labels.Selector) (owned []*store.Object, err error) {
	uid, namespace := c.parent.obj.GetUID(), c.parent.obj.GetNamespace()
	candidates := in.Tagged(ownerTag(uid))
	switch {
	case selector == nil || c.parent.deleting():
	case c.def.generateSelector:
		candidates = append(candidates, in.Tagged(labelledOrphanTag(uid))...)
	case namespace != "":
		candidates = append(candidates, in.Tagged(orphanTag(namespace))...)
	default:
		candidates = append(candidates, in.Tagged(anyOrphanTag)...)
	}
	selected := func(obj *store.Object) bool { return selector == nil || selector.Matches(labels.Set(obj.GetLabels())) }
	misplaced := func(obj *store.Object) bool {
		if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
			return owner.UID == uid && !selected(obj)
		}
		return selected(obj) && obj.GetDeletionTimestamp() == nil
	}
	for _, obj := range candidates {
		if namespace != "" && obj.GetNamespace() != namespace {
			continue
		}
		if !c.parent.deleting() && misplaced(obj) {
			if obj, err = c.adoptOrRelease(ctx, in, obj, misplaced); errors.Is(err, guard.ErrGone) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		if metav1.IsControlledBy(obj, c.parent.obj) && selected(obj) {
			owned = append(owned, obj)
		}
	}
	return owned, nil
}

type predicate func(*store.Object) bool

// adoptOrRelease adopts an ownerless object, or releases one of ours, if it is still misplaced.
func (c *childWriter) adoptOrRelease(ctx context.Context, in *store.Store, obj *store.Object, misplaced predicate) (*store.Object, error) {
	// Garbage collection would delete an object that was given to a parent which is gone.
	if err := c.parent.confirm(ctx); err != nil {
		return nil, err
	}
	edited, err := in.Edit(ctx, c.client.Update, obj, func(obj *store.Object) bool {
		if !misplaced(obj) {
			return false
		}
		adopt := metav1.GetControllerOfNoCopy(obj) == nil
		owners := slices.DeleteFunc(obj.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == c.parent.obj.GetUID() })
		if adopt {
			owners = append(owners, c.parent.ownerReference())
		}
		obj.SetOwnerReferences(owners)
		return true
	})
	if err != nil {
		return nil, fmt.Errorf("adopt or release %s: %w", store.Describe(obj), kube.Redact(obj, err))
	}
	return edited, nil
}
