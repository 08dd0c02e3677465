package guard

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// Someone wins every conflict, so conflicts get far more tries than failures do.
	maxConflicts = 200
	maxFailures  = 4
)

// Retry repeats attempt after ErrStale or an unknown outcome, a bounded number of times. The attempt must read again
// before it writes again.
func Retry(ctx context.Context, attempt func() error) error {
	for conflicts, failures := 0, 0; ; {
		err := attempt()
		var pause time.Duration
		switch {
		case errors.Is(err, ErrStale) && conflicts < maxConflicts:
			conflicts++
			pause = rand.N(time.Duration(min(conflicts, 25)) * 4 * time.Millisecond)
		case OutcomeUnknown(err) && failures < maxFailures:
			pause = 20 * time.Millisecond << failures
			failures++
		default:
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// assign is *to = *from, for two objects of one type.
func assign(to, from client.Object) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }
