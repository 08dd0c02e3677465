package race

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/state"
)

// interfere lets a rival act while a program's write waits.
func (i *interceptor) interfere(r *request, a *injection) {
	rival := i.rival.actor
	rival.cluster = r.sender.cluster
	var err error
	switch a.fault.Kind {
	case Touch:
		err = i.touch(rival, a, r)
	case Recreate:
		err = i.recreate(rival, a, r)
	default:
		i.faults.fire(a, "%s's %s waits for the rival %s", r.sender.name, r, a.fault.Rival)
		for _, step := range findRival(i.scenario, a.fault.Rival).Steps {
			if err = i.rival.do(i.ctx, step); err != nil {
				break
			}
		}
	}
	if err != nil {
		// A rival that cannot act has found nothing.
		i.stop(fmt.Errorf("%s: %s", a.fault, err)) //nolint:errorlint // hides a Violation on purpose
	}
}

func (i *interceptor) touch(rival actor, fault *injection, r *request) error {
	t, err := rival.site().cluster.Find(r.write.Key.Resource)
	if err != nil || i.writer.lookUp(rival, r.write.Key) == nil {
		return err
	}
	i.faults.fire(fault, "%s's %s waits for a harmless rival write", r.sender.name, r)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%d"}}}`, state.TouchAnnotation, i.activity.count.Load())
	if err := i.writer.patchObject(rival, t, r.write.Key, "", types.MergePatchType, patch); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// recreate deletes the object and makes it again as the scenario's steps made it. It respects finalizers.
func (i *interceptor) recreate(rival actor, fault *injection, r *request) error {
	old := i.writer.lookUp(rival, r.write.Key)
	i.history.mu.Lock()
	scripts := slices.Clone(i.history.scripts[r.write.Key])
	i.history.mu.Unlock()
	t, err := rival.site().cluster.Find(r.write.Key.Resource)
	if err != nil || old == nil || old.GetDeletionTimestamp() != nil || scripts == nil {
		return err
	}
	i.faults.fire(fault, "%s's %s waits while the object is deleted and made again", r.sender.name, r)
	if err := i.writer.deleteObject(rival, t, r.write.Key); err != nil {
		return err
	}
	remake := func() error {
		for _, script := range scripts {
			if err := script(rival); err != nil {
				return err
			}
		}
		return nil
	}
	if rival.site().cluster.Get(r.write.Key) == nil {
		return remake()
	}
	// The finalizer's owner may be the very program whose write waits.
	i.faults.background(func() {
		if rival.awaitGone(i.ctx, r.write.Key, old) != nil {
			return
		}
		defer i.activity.busy()()
		if err := remake(); err != nil {
			i.stop(fmt.Errorf("%s: %w", fault.fault, err))
		}
	})
	return nil
}

func (a actor) awaitGone(ctx context.Context, key cluster.Key, old *cluster.Object) error {
	return retry(ctx, func() (bool, error) {
		if now := a.site().cluster.Get(key); now != nil && now.GetUID() == old.GetUID() {
			return false, fmt.Errorf("%s is still there, with the finalizers %v", key, now.GetFinalizers())
		}
		return true, nil
	})
}
