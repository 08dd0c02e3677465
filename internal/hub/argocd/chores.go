package argocd

import (
	"context"
	"errors"
	"fmt"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/guard"
)

const choreWorkers = 4

// errLookAgain is for a chore that no event will bring back.
var errLookAgain = errors.New("not yet")

// doChores makes the writes that no report asks for, until the queue shuts down.
func (t *term) doChores(ctx context.Context) {
	for key, stop := t.chores.Get(); !stop; key, stop = t.chores.Get() {
		switch err := again(ctx, func() error { return t.doChore(ctx, key) }); {
		case err == nil || ctx.Err() != nil:
			t.chores.Forget(key)
		case errors.Is(err, errLookAgain):
			t.chores.AddRateLimited(key)
		default:
			t.Log.Warn("could not mark a request or release a finalizer", "object", key, "cause", err)
			t.chores.AddRateLimited(key)
		}
		t.chores.Done(key)
	}
}

// again repeats an attempt, which starts by reading, after any lost race or reply.
func again(ctx context.Context, attempt func() error) error {
	return guard.Retry(ctx, func() error {
		err := attempt()
		if guard.LostRace(err) {
			return fmt.Errorf("%w: %w", guard.ErrStale, err)
		}
		return err
	})
}

func (t *term) doChore(ctx context.Context, key argo.Key) error {
	t.catalog.mu.Lock()
	s := t.catalog.sources[key]
	t.catalog.mu.Unlock()
	obj, err := t.store.Get(ctx, key)
	if err != nil || obj == nil || s == nil || !s.ordered.Load() || s.uid != obj.GetUID() {
		return err
	}
	if asked := t.askedOf(obj); key.Kind == argo.Application && asked.NeedsMark() {
		obj = obj.DeepCopy()
		asked.Mark(obj)
		if err := t.store.Save(ctx, obj, false); err != nil {
			return err
		}
		if nonce := argo.Annotation(obj, argo.RefreshNonceKey); nonce != "" {
			t.refreshes.Store(obj.GetUID(), nonce)
		}
	}
	if !argo.Terminating(obj) {
		return nil
	}
	// Deleting a mirror deletes no workloads, and neither does deleting a namespace or CRD, which would wait for ever.
	if s.mirror.Cluster == "" {
		lost, err := s.scope.Lost(ctx, t.Kube, key.Namespace, key.Kind.CRD())
		if err != nil {
			return err
		}
		if lost == "" {
			return errLookAgain
		}
	}
	return t.release(ctx, obj)
}

// release lets a terminating object go.
func (t *term) release(ctx context.Context, obj *argo.Object) error {
	if disarmed := argo.Disarmed(obj); disarmed != nil && argo.Terminating(obj) {
		return t.store.Save(ctx, disarmed, false)
	}
	return nil
}
