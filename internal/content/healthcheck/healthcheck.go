// Package healthcheck compiles and evaluates a Bundle's spec.healthChecks, which mean what Flux's healthCheckExprs do.
// The hub compiles them to report mistakes, and agents evaluate them. No error quotes the data of a Secret.
package healthcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// Verdict names the expression that was true of an object.
type Verdict string

// The verdicts. Undecided means that no expression was true.
const (
	InProgress Verdict = "inProgress"
	Failed     Verdict = "failed"
	Current    Verdict = "current"
	Undecided  Verdict = ""
)

// Check is the compiled check of one kind. It is safe for concurrent use.
type Check struct {
	// Err is why the check does not compile.
	Err         error
	expressions []expression
}

type expression struct {
	verdict Verdict
	program cel.Program
}

// Compile returns the check of each kind, and the first mistake. A check with a mistake is in the map too, so that its
// kind is not taken for one without a check.
func Compile(specs []v1alpha1.HealthCheck) (map[schema.GroupKind]*Check, error) {
	checks := make(map[schema.GroupKind]*Check, len(specs))
	var first error
	for i, spec := range specs {
		kind := schema.FromAPIVersionAndKind(spec.APIVersion, spec.Kind).GroupKind()
		expressions, err := compileAll(spec)
		switch {
		case kind.Group == "" && spec.APIVersion != "v1":
			err = fmt.Errorf("apiVersion: %q is not a group and a version, such as cert-manager.io/v1", spec.APIVersion)
		case checks[kind] != nil:
			err = fmt.Errorf("kind: %s has a check already: join the two", kind)
		}
		if err != nil {
			err = fmt.Errorf("spec.healthChecks[%d].%w", i, err)
		}
		checks[kind], first = &Check{Err: err, expressions: expressions}, cmp.Or(first, err)
	}
	return checks, first
}

// compileAll returns the expressions in the order in which they are tried.
func compileAll(spec v1alpha1.HealthCheck) (expressions []expression, err error) {
	sources := map[Verdict]string{InProgress: spec.InProgress, Failed: spec.Failed, Current: spec.Current}
	for _, verdict := range []Verdict{InProgress, Failed, Current} {
		if sources[verdict] == "" && verdict != Current {
			continue
		}
		program, err := compile(sources[verdict])
		if err != nil {
			return nil, fmt.Errorf("%s does not compile: %w", verdict, err)
		}
		expressions = append(expressions, expression{verdict, program})
	}
	return expressions, nil
}

// Evaluate returns the verdict of the first expression that is true. An expression that cannot be evaluated ends the
// search with an error, as one does that reads a status which is not there yet.
func (c *Check) Evaluate(ctx context.Context, obj *unstructured.Unstructured) (Verdict, error) {
	if c.Err != nil {
		return Undecided, c.Err
	}
	for _, e := range c.expressions {
		isTrue, err := evaluate(ctx, e.program, obj.Object)
		isSecret := obj.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
		switch {
		case errors.Is(err, ErrUnusable), errors.Is(err, ErrTooSlow):
			return Undecided, fmt.Errorf("the health check's %s %w", e.verdict, err)
		case err != nil && isSecret:
			return Undecided, fmt.Errorf("the health check's %s cannot be evaluated (why is withheld, as it may quote the Secret)", e.verdict)
		case err != nil:
			return Undecided, fmt.Errorf("the health check's %s cannot be evaluated: %.200s", e.verdict, err.Error())
		case isTrue:
			return e.verdict, nil
		}
	}
	return Undecided, nil
}
