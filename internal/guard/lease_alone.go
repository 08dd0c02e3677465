package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordination "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ErrHeld means that a living process holds a Lease.
var ErrHeld = errors.New("is running")

// Alone runs work once while holding the Lease, so that the Lease's usual holder cannot start meanwhile. It outwaits a
// holder that has died, and returns ErrHeld for one that lives.
func (c *Client) Alone(ctx context.Context, lease Lease, work func(context.Context) error) error {
	key := client.ObjectKey{Namespace: lease.Namespace, Name: lease.Name}
	var first coordination.Lease
	if err := c.Get(ctx, key, &first); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read Lease %s: %w", key, err)
	}
	holder := ptr.Deref(first.Spec.HolderIdentity, "")
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	waiting, won := context.WithCancel(ctx)
	defer won()
	go func() {
		err := wait.PollUntilContextTimeout(waiting, 100*time.Millisecond, 3*leaseDuration, false, func(ctx context.Context) (bool, error) {
			var now coordination.Lease
			sameHolder := holder != "" && c.Get(ctx, key, &now) == nil && ptr.Deref(now.Spec.HolderIdentity, "") == holder
			return sameHolder && !now.Spec.RenewTime.Equal(first.Spec.RenewTime), nil
		})
		if err == nil {
			end(fmt.Errorf("%s %w as %s", lease.Name, ErrHeld, holder))
		} else if waiting.Err() == nil {
			end(fmt.Errorf("could not take Lease %s: stop whatever holds it, and check that you may write it", key))
		}
	}()
	var worked bool
	var result error
	err := c.Lead(ctx, lease, func(held context.Context) error {
		won()
		defer end(nil) // work is not run again after a lost Lease
		worked, result = true, work(held)
		return nil
	})
	if worked {
		return result
	}
	return errors.Join(err, context.Cause(ctx))
}
