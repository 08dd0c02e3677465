package race

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
	"github.com/fairlead-io/fairlead/internal/race/state"
)

// interfere lets a rival act while a program's write waits.
func (r *request) interfere(a *armed) {
	rival := r.as(scenario.ActorRival, r.cluster)
	var err error
	switch a.fault.Kind {
	case Touch:
		err = rival.touch(a, r)
	case Recreate:
		err = rival.recreate(a, r)
	default:
		r.strike(a, "%s's %s waits for the rival %s", r.name, r, a.fault.Rival)
		for _, step := range findRival(r.scenario, a.fault.Rival).Steps {
			if err = r.as(scenario.ActorRival, "").do(r.ctx, step); err != nil {
				break
			}
		}
	}
	if err != nil {
		// A rival that cannot act has found nothing.
		r.stop(fmt.Errorf("%s: %s", a.fault, err)) //nolint:errorlint // hides a Violation on purpose
	}
}

// lookUp finds an object once the write under way is recorded: a program may react to that write before the mirror has it.
func (a actor) lookUp(key cluster.Key) *cluster.Object {
	a.writing.Lock()
	defer a.writing.Unlock()
	return a.site().cluster.Get(key)
}

func (a actor) touch(fault *armed, r *request) error {
	t, err := a.site().cluster.Find(r.write.Key.Resource)
	if err != nil || a.lookUp(r.write.Key) == nil {
		return err
	}
	a.strike(fault, "%s's %s waits for a harmless rival write", r.name, r)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%d"}}}`, state.TouchAnnotation, a.activity.Load())
	if err := a.patchObject(t, r.write.Key, "", types.MergePatchType, patch); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// recreate deletes the object and makes it again as the scenario's steps made it. It respects finalizers.
func (a actor) recreate(fault *armed, r *request) error {
	old := a.lookUp(r.write.Key)
	a.mu.Lock()
	scripts := slices.Clone(a.scripts[r.write.Key])
	a.mu.Unlock()
	t, err := a.site().cluster.Find(r.write.Key.Resource)
	if err != nil || old == nil || old.GetDeletionTimestamp() != nil || scripts == nil {
		return err
	}
	a.strike(fault, "%s's %s waits while the object is deleted and made again", r.name, r)
	if err := a.deleteObject(t, r.write.Key); err != nil {
		return err
	}
	remake := func() error {
		for _, script := range scripts {
			if err := script(a); err != nil {
				return err
			}
		}
		return nil
	}
	if a.site().cluster.Get(r.write.Key) == nil {
		return remake()
	}
	// The finalizer's owner may be the very program whose write waits.
	a.background(func() {
		if a.awaitGone(a.ctx, r.write.Key, old) != nil {
			return
		}
		defer a.busy()()
		if err := remake(); err != nil {
			a.stop(fmt.Errorf("%s: %w", fault.fault, err))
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
