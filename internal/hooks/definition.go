package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/claim"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// definition is a CompositeController or a DecoratorController in one shape.
type definition struct {
	spec             mc.CommonSpec
	object           *store.Object
	composite        bool
	parentRules      []mc.TargetRule
	childRules       []mc.ChildRule
	generateSelector bool
	fieldPaths       [][]string
	finalizer        string
	// policy is nil unless the controller takes claims. validate sets it.
	policy *claim.Policy
}

func define(obj *store.Object) (*definition, error) {
	d := &definition{object: obj, composite: obj.GetKind() == mc.KindComposite, finalizer: finalizerOf(obj)}
	var composite mc.CompositeController
	var decorator mc.DecoratorController
	var err error
	if d.composite {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &composite)
		spec := composite.Spec
		d.spec, d.childRules, d.generateSelector = spec.CommonSpec, spec.ChildResources, spec.GenerateSelector
		d.parentRules = []mc.TargetRule{{Selection: spec.ParentResource.Selection}}
		paths := []string{"spec"}
		if history := spec.ParentResource.RevisionHistory; history != nil && len(history.FieldPaths) > 0 {
			paths = history.FieldPaths
		}
		for _, path := range paths {
			d.fieldPaths = append(d.fieldPaths, strings.Split(path, "."))
		}
	} else {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &decorator)
		d.spec, d.parentRules, d.childRules = decorator.Spec.CommonSpec, decorator.Spec.Resources, decorator.Spec.Attachments
	}
	if err != nil {
		return nil, fmt.Errorf("read the spec: %w", err)
	}
	return d, nil
}

func (d *definition) validate() (err error) {
	if d.policy, err = claim.ParsePolicy(d.object.GetAnnotations()); err != nil {
		return err
	}
	if problems := validation.IsQualifiedName(d.finalizer); d.needsFinalizer() && len(problems) > 0 {
		return fmt.Errorf("shorten the controller's name, since its finalizer %s is invalid: %s", d.finalizer, strings.Join(problems, "; "))
	}
	if hooks := cmp.Or(d.spec.Hooks, &mc.Hooks{}); hooks.Sync == nil && hooks.Finalize == nil {
		return errors.New("spec.hooks needs a sync or a finalize hook")
	}
	return nil
}

// identityOf changes when a controller must be restarted.
func identityOf(obj *store.Object) apply.Digest {
	var claims []any
	for _, key := range []string{v1alpha1.AnnotationClaim, v1alpha1.AnnotationClaimMode} {
		value, has := obj.GetAnnotations()[key]
		claims = append(claims, value, has)
	}
	return apply.DigestOf(obj.GetUID(), obj.Object["spec"], claims)
}

// id is KIND/NAME.
func (d *definition) id() string { return d.object.GetKind() + "/" + d.object.GetName() }

// finalizerOf is what a controller puts on its parents.
func finalizerOf(controller *store.Object) string {
	return "metacontroller.io/" + strings.ToLower(controller.GetKind()) + "-" + controller.GetName()
}

func (d *definition) needsFinalizer() bool {
	_, claims := d.object.GetAnnotations()[v1alpha1.AnnotationClaim]
	finalizes := d.spec.Hooks != nil && d.spec.Hooks.Finalize != nil
	return claims || finalizes
}

func (d *definition) resyncPeriod(longest time.Duration) time.Duration {
	if d.spec.ResyncPeriodSeconds == nil {
		return longest
	}
	return min(longest, time.Duration(max(1, *d.spec.ResyncPeriodSeconds))*time.Second)
}

var (
	revisionRule = mc.Rule{APIVersion: mc.GroupVersion.String(), Resource: "controllerrevisions"}
	claimRule    = mc.Rule{APIVersion: v1alpha1.GroupVersion.String(), Resource: "claims"}
)

func rolling(strategy mc.UpdateStrategy) bool {
	return strategy.Method == mc.RollingInPlace || strategy.Method == mc.RollingRecreate
}

// rolls reports whether some kind of child has a rolling update strategy.
func (d *definition) rolls() bool {
	return d.composite && slices.ContainsFunc(d.childRules, func(r mc.ChildRule) bool { return rolling(r.UpdateStrategy) })
}

// rules lists every resource that the controller watches from its start.
func (d *definition) rules() (rules []mc.Rule) {
	for _, rule := range d.parentRules {
		rules = append(rules, rule.Rule)
	}
	for _, rule := range d.childRules {
		rules = append(rules, rule.Rule)
	}
	if d.rolls() {
		rules = append(rules, revisionRule)
	}
	if d.policy != nil {
		rules = append(rules, claimRule)
	}
	return rules
}

// childSelector returns what a composite's children must match. It is nil for a decorator, and with an error.
func (d *definition) childSelector(parent *store.Object) (labels.Selector, error) {
	if !d.composite {
		return nil, nil
	}
	if d.generateSelector {
		return labels.SelectorFromValidatedSet(labels.Set{uidLabel: string(parent.GetUID())}), nil
	}
	var spec metav1.LabelSelector
	raw, _, _ := unstructured.NestedMap(parent.Object, "spec", "selector")
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw, &spec)
	if err != nil || len(spec.MatchLabels)+len(spec.MatchExpressions) == 0 {
		return nil, errors.New("spec.selector needs matchLabels or matchExpressions, unless the controller sets generateSelector")
	}
	selector, err := metav1.LabelSelectorAsSelector(&spec)
	if err != nil {
		return nil, fmt.Errorf("spec.selector: %w", err)
	}
	return selector, nil
}
