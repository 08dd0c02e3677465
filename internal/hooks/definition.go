package hooks

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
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
}

func define(obj *store.Object) (*definition, error) {
	d := &definition{object: obj, composite: obj.GetKind() == mc.KindComposite}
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
	return claims || d.spec.Hooks != nil && d.spec.Hooks.Finalize != nil
}

func (d *definition) resyncPeriod(longest time.Duration) time.Duration {
	if d.spec.ResyncPeriodSeconds == nil {
		return longest
	}
	return min(longest, time.Duration(max(1, *d.spec.ResyncPeriodSeconds))*time.Second)
}
