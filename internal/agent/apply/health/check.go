package health

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/content/healthcheck"
)

// byCheck judges an object by its owner's check, in place of the built-in rules. An error means that another try may do.
func byCheck(ctx context.Context, check *healthcheck.Check, obj *unstructured.Unstructured) (Result, error) {
	if check.Err != nil {
		return failed(check.Err.Error()), nil //nolint:nilerr // another try would not help
	}
	if result, stale := staleStatus(obj); stale {
		return result, nil
	}
	verdict, err := check.Evaluate(ctx, obj)
	switch {
	case errors.Is(err, healthcheck.ErrTooSlow):
		return progressing(err.Error()), err
	case errors.Is(err, healthcheck.ErrUnusable):
		return failed(err.Error()), nil
	case err != nil:
		return progressing(err.Error()), nil // mostly a status that is not there yet
	case verdict == healthcheck.Current:
		return healthy, nil
	case verdict == healthcheck.Failed:
		return failed("the health check's failed is true" + complaint(obj)), nil
	case verdict == healthcheck.InProgress:
		return progressing("the health check's inProgress is true" + complaint(obj)), nil
	}
	return progressing("the health check's current is false" + complaint(obj)), nil
}

// complaint returns what the object's Ready condition has against it, since an expression gives no reason.
func complaint(obj *unstructured.Unstructured) string {
	ready := conditionOf(obj, "Ready")
	if why := cmp.Or(ready.message, ready.reason); why != "" && !ready.isTrue() {
		return ": " + clip(why)
	}
	return ""
}
