package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

const (
	uidLabel            = "controller-uid"
	decoratorAnnotation = "metacontroller.k8s.io/decorator-controller"
)

// childSelector returns what a composite's children must match. It is nil for a decorator, and with an error.
func (c *controller) childSelector(parent *store.Object) (labels.Selector, error) {
	if !c.composite {
		return nil, nil
	}
	if c.generateSelector {
		return labels.SelectorFromValidatedSet(labels.Set{uidLabel: string(parent.GetUID())}), nil
	}
	var spec metav1.LabelSelector
	raw, _, _ := unstructured.NestedMap(parent.Object, "spec", "selector")
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw, &spec); err != nil || len(spec.MatchLabels)+len(spec.MatchExpressions) == 0 {
		return nil, errors.New("spec.selector needs matchLabels or matchExpressions, unless the controller sets generateSelector")
	}
	selector, err := metav1.LabelSelectorAsSelector(&spec)
	if err != nil {
		return nil, fmt.Errorf("spec.selector: %w", err)
	}
	return selector, nil
}

func (p *pass) observeChildren(ctx context.Context) error {
	p.observed = map[childID]*store.Object{}
	for _, kind := range p.children {
		children, err := p.owned(ctx, kind.cache, p.selector)
		if err != nil {
			return err
		}
		for _, child := range children {
			if p.composite || child.GetAnnotations()[decoratorAnnotation] == p.object.GetName() {
				p.observed[idOf(child)] = child
			}
		}
	}
	return nil
}

// owned returns the objects that the parent controls. Given a selector, it first adopts the ownerless that match and
// releases its own that do not.
func (p *pass) owned(ctx context.Context, in *store.Store, selector labels.Selector) (owned []*store.Object, err error) {
	uid, namespace := p.parent.GetUID(), p.parent.GetNamespace()
	candidates := in.Tagged(ownerTag(uid))
	switch {
	case selector == nil || p.deleting():
	case p.generateSelector:
		candidates = append(candidates, in.Tagged(strayTag(uid))...)
	case namespace != "":
		candidates = append(candidates, in.Tagged(orphanTag(namespace))...)
	default:
		candidates = append(candidates, in.Tagged(anyOrphanTag)...)
	}
	matches := func(obj *store.Object) bool { return selector == nil || selector.Matches(labels.Set(obj.GetLabels())) }
	misplaced := func(obj *store.Object) bool {
		if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
			return owner.UID == uid && !matches(obj)
		}
		return matches(obj) && obj.GetDeletionTimestamp() == nil
	}
	for _, obj := range candidates {
		if namespace != "" && obj.GetNamespace() != namespace {
			continue
		}
		if !p.deleting() && misplaced(obj) {
			if obj, err = p.rehome(ctx, in, obj, misplaced); errors.Is(err, guard.ErrGone) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		if metav1.IsControlledBy(obj, p.parent) && matches(obj) {
			owned = append(owned, obj)
		}
	}
	return owned, nil
}

// rehome adopts an ownerless object, or releases one of ours, if it is still misplaced.
func (p *pass) rehome(ctx context.Context, in *store.Store, obj *store.Object, misplaced func(*store.Object) bool) (*store.Object, error) {
	// Garbage collection would delete an object that was given to a parent which is gone.
	if err := p.confirmParent(ctx); err != nil {
		return nil, err
	}
	edited, err := in.Edit(ctx, p.client.Update, obj, func(obj *store.Object) bool {
		if !misplaced(obj) {
			return false
		}
		adopt := metav1.GetControllerOfNoCopy(obj) == nil
		owners := slices.DeleteFunc(obj.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == p.parent.GetUID() })
		if adopt {
			owners = append(owners, p.ownerReference())
		}
		obj.SetOwnerReferences(owners)
		return true
	})
	if err != nil {
		return nil, fmt.Errorf("adopt or release %s: %w", store.Describe(obj), kube.Redact(obj, err))
	}
	return edited, nil
}
