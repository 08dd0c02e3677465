package capi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
)

const (
	// maxSteps is more than any import needs, and ends a fight with another writer.
	maxSteps = 12
	// nameTakenPeriod is how often an import looks whether an unrelated Cluster still has its name.
	nameTakenPeriod = 5 * time.Second
)

// reconciler carries out the steps that decide chooses.
type reconciler struct {
	kube         *guard.Client
	log          *slog.Logger
	observer     *observer
	tasks        *tasks
	workloads    workloads
	states       *states
	requeueAfter func(types.NamespacedName, time.Duration)
}

func (r *reconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	o, complete := r.observer.cached(key)
	if !complete {
		return nil // all are queued again when the cache is full
	}
	next := o.decide()
	for steps := 0; next.writes(); steps++ {
		var err error
		if steps > 0 { // the first step came from the cache, and only shows that live reads are needed
			err = r.write(ctx, o, next)
		}
		if err == nil && steps == maxSteps {
			err = errors.New("someone keeps undoing the hub's writes")
		}
		if err == nil {
			o, err = r.observer.live(ctx, key)
		}
		if err != nil {
			if !errors.Is(err, guard.ErrStale) {
				r.states.set(key, v1alpha1.ReasonFailed, fmt.Sprintf("The hub is trying again: %.500v", err))
			}
			return err
		}
		next = o.decide()
	}
	return r.settle(ctx, o, next)
}

func (r *reconciler) write(ctx context.Context, o observation, s step) error {
	if s.mark != nil && o.source.lacks(o.hub, *s.mark) {
		if err := r.kube.Update(ctx, o.source.with(o.hub, *s.mark)); err != nil {
			return fmt.Errorf("mark the source: %w", err)
		}
		if s.mark.removed != "" {
			r.log.Info("an import was removed", "source", o.key)
			r.kube.Event(ctx, o.source.whole, corev1.EventTypeNormal, v1alpha1.ReasonRemoved, s.mark.removed)
		}
	}
	switch {
	case s.release:
		// A crash before this leaves the record waiting, with its removal already on the source.
		err := r.kube.Mutate(ctx, o.record, func() error {
			controllerutil.RemoveFinalizer(o.record, v1alpha1.ImportFinalizer)
			return nil
		})
		return guard.IgnoreGone(err)
	case s.deleteRecord:
		r.tasks.stop(o.key)
		r.log.Info("deleting an import whose source is gone or does not want it", "source", o.key, "cluster", o.record.Name)
		return r.kube.DeleteUnchanged(ctx, o.record)
	case s.save != nil && s.save.UID == "":
		return r.create(ctx, o, s.save)
	case s.save != nil:
		return r.kube.Update(ctx, s.save)
	}
	return nil
}

// create writes the record's UID on its source straight away, even if it is gone again by then: that is how a
// record that vanishes with its finalizer stripped is told from one that was never made.
func (r *reconciler) create(ctx context.Context, o observation, record *v1alpha1.Cluster) error {
	if err := r.kube.Create(ctx, record); errors.Is(err, guard.ErrExists) {
		return guard.ErrStale
	} else if err != nil {
		return fmt.Errorf("create Cluster %s: %w", record.Name, err)
	}
	r.log.Info("importing", "source", o.key, "cluster", record.Name)
	whole := o.source.whole.DeepCopy()
	err := r.kube.Mutate(ctx, whole, func() error {
		now, err := readSource(whole)
		if err == nil && now.progress(o.hub) == o.progressFor("") {
			*whole = *now.with(o.hub, marks{progress: o.progressFor(record.UID), finalizer: true})
		}
		return err
	})
	return guard.IgnoreGone(err)
}

// settle starts or stops the import's task, and says where the import stands.
func (r *reconciler) settle(ctx context.Context, o observation, s step) error {
	if s.task == none {
		r.tasks.stop(o.key)
	} else {
		result := r.tasks.ensure(ctx, o.key, o.task(s.task), r.workloads.task(o, s.task))
		s.message = cmp.Or(s.message, result.message)
	}
	if s.reason == v1alpha1.ReasonNameTaken {
		r.requeueAfter(o.key, nameTakenPeriod)
	}
	r.states.set(o.key, s.reason, cmp.Or(s.message, "Contacting the cluster."))
	if o.record == nil {
		r.observer.forgetDeletion(o.key, o.seenDeleted)
	}
	// Before a task's first result there is nothing to say, so a restart leaves the stored condition alone.
	if o.record == nil || !o.recordIsOurs() || o.record.DeletionTimestamp != nil || s.message == "" {
		return nil
	}
	return r.setCondition(ctx, o.record.DeepCopy(), s)
}

func (r *reconciler) setCondition(ctx context.Context, record *v1alpha1.Cluster, s step) error {
	condition := metav1.Condition{
		Type: v1alpha1.ConditionImported, Status: metav1.ConditionFalse, Reason: s.reason, Message: s.message,
		ObservedGeneration: record.Generation,
	}
	if s.reason == v1alpha1.ReasonImported {
		condition.Status = metav1.ConditionTrue
	}
	last := meta.FindStatusCondition(record.Status.Conditions, condition.Type)
	newReason := last == nil || last.Reason != s.reason
	if !meta.SetStatusCondition(&record.Status.Conditions, condition) {
		return nil
	}
	err := r.kube.UpdateStatus(ctx, record)
	if err == nil && newReason {
		r.kube.Event(ctx, record, corev1.EventTypeNormal, s.reason, s.message)
	}
	if errors.Is(err, guard.ErrStale) || errors.Is(err, guard.ErrGone) {
		return nil // the watch queues the import again
	}
	return err
}
