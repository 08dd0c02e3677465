package argocd

import (
	"context"
	"fmt"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

const reconcileWorkers = 4

// runReconciler makes the writes that no report asks for: it marks requests, and releases finalizers.
func (e *Exchange) runReconciler(ctx context.Context) {
	worker.Runner[argo.Key]{
		Queue: e.queue, Pool: worker.FixedPool(reconcileWorkers), Log: e.log,
		Sync: func(ctx context.Context, key argo.Key) error {
			return again(ctx, func() error { return e.reconcile(ctx, key) })
		},
		Failed: func(key argo.Key, err error) {
			e.log.Warn("could not mark a request or release a finalizer", "object", key, "cause", err)
		},
	}.Run(ctx)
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

func (e *Exchange) reconcile(ctx context.Context, key argo.Key) error {
	e.catalog.mu.Lock()
	s := e.catalog.sources[key]
	e.catalog.mu.Unlock()
	obj, err := e.store.Get(ctx, key)
	if err != nil || obj == nil || s == nil || !s.queued.Load() || s.uid != obj.GetUID() {
		return err
	}
	if asked := e.refreshes.askedOf(obj); key.Kind == argo.Application && asked.NeedsMark() {
		obj = obj.DeepCopy()
		asked.Mark(obj)
		if err := e.store.Save(ctx, obj, false); err != nil {
			return err
		}
		if nonce := argo.Annotation(obj, argo.RefreshNonceKey); nonce != "" {
			e.refreshes.nonceByUID.Store(obj.GetUID(), nonce)
		}
	}
	if !argo.Terminating(obj) {
		return nil
	}
	// Deleting a mirror deletes no workloads, and neither does deleting a namespace or CRD, which would wait for ever.
	if s.mirror.Cluster == "" {
		lost, err := s.scope.Lost(ctx, e.kube, key.Namespace, key.Kind.CRD())
		if err != nil {
			return err
		}
		if lost == "" {
			return worker.ErrRetry // no event will tell of its scope's end
		}
	}
	return e.release(ctx, obj)
}

// release lets a terminating object go.
func (e *Exchange) release(ctx context.Context, obj *argo.Object) error {
	if disarmed := argo.Disarmed(obj); disarmed != nil && argo.Terminating(obj) {
		return e.store.Save(ctx, disarmed, false)
	}
	return nil
}
