package capi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// nameTakenPeriod is how often an import looks whether a stranger's Cluster still has its name.
	nameTakenPeriod = 5 * time.Second
)

func (r *run) reconcile(ctx context.Context, key types.NamespacedName) error {
	w, complete := r.observeCached(key)
	if !complete {
		return nil // all are queued again when the cache is full
	}
	next := w.decide()
	for steps := 0; next.writes(); steps++ {
		var err error
		if steps > 0 {
			err = r.write(ctx, w, next)
		}
		if err == nil && steps == maxSteps {
			err = errors.New("someone keeps undoing the hub's writes")
		}
		if err == nil {
			w, err = r.observeLive(ctx, key)
		}
		if err != nil {
			if !errors.Is(err, guard.ErrStale) {
				r.setState(key, v1alpha1.ReasonFailed, fmt.Sprintf("The hub is trying again: %.500v", err))
			}
			return err
		}
		next = w.decide()
	}
	return r.settle(ctx, w, next)
}

func (r *run) write(ctx context.Context, w world, s step) error {
	if s.mark != nil && w.source.lacks(w.hub, *s.mark) {
		if err := r.Kube.Update(ctx, w.source.with(w.hub, *s.mark)); err != nil {
			return fmt.Errorf("mark the source: %w", err)
		}
		if s.mark.removed != "" {
			r.Log.Info("an import was removed", "source", w.key)
			r.Kube.Event(ctx, w.source.whole, corev1.EventTypeNormal, v1alpha1.ReasonRemoved, s.mark.removed)
		}
	}
	switch {
	case s.release:
		// A crash before this leaves the record waiting, with its removal already noted.
		err := r.Kube.Mutate(ctx, w.record, func() error {
			controllerutil.RemoveFinalizer(w.record, v1alpha1.ImportFinalizer)
			return nil
		})
		return guard.IgnoreGone(err)
	case s.deleteRecord:
		r.errands.stop(w.key)
		r.Log.Info("deleting an import whose source is gone or does not want it", "source", w.key, "cluster", w.record.Name)
		return r.Kube.DeleteUnchanged(ctx, w.record)
	case s.save != nil && s.save.UID == "":
		return r.create(ctx, w, s.save)
	case s.save != nil:
		return r.Kube.Update(ctx, s.save)
	}
	return nil
}

// create notes the record on its source straight away, even if it is gone again by then: that is how a record that
// vanishes with its finalizer stripped is told from one that was never made.
func (r *run) create(ctx context.Context, w world, record *v1alpha1.Cluster) error {
	if err := r.Kube.Create(ctx, record); errors.Is(err, guard.ErrExists) {
		return guard.ErrStale
	} else if err != nil {
		return fmt.Errorf("create Cluster %s: %w", record.Name, err)
	}
	r.Log.Info("importing", "source", w.key, "cluster", record.Name)
	whole := w.source.whole.DeepCopy()
	err := r.Kube.Mutate(ctx, whole, func() error {
		now, err := readSource(whole)
		if err == nil && now.progress(w.hub) == w.note("") {
			*whole = *now.with(w.hub, marks{progress: w.note(record.UID), hold: true})
		}
		return err
	})
	return guard.IgnoreGone(err)
}

// settle starts or stops the import's errand, and says where the import stands.
func (r *run) settle(ctx context.Context, w world, s step) error {
	if s.errand == none {
		r.errands.stop(w.key)
	} else {
		result := r.errands.ensure(ctx, w.key, w.errand(s.errand), r.task(w, s.errand))
		s.message = cmp.Or(s.message, result.message)
	}
	if s.reason == v1alpha1.ReasonNameTaken {
		r.queue.AddAfter(w.key, nameTakenPeriod)
	}
	r.setState(w.key, s.reason, cmp.Or(s.message, "Contacting the cluster."))
	r.mu.Lock()
	if w.record == nil && w.seenDeleted == r.seenDeleted[w.key] {
		delete(r.seenDeleted, w.key)
	}
	r.mu.Unlock()
	// Before an errand's first result there is nothing to say, so a restart leaves the stored condition alone.
	if w.record == nil || !w.recordIsOurs() || w.record.DeletionTimestamp != nil || s.message == "" {
		return nil
	}
	return r.setCondition(ctx, w.record.DeepCopy(), s)
}

// setState forgets the import if there is no reason.
func (r *run) setState(key types.NamespacedName, reason, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if reason == "" {
		delete(r.states, key)
	} else {
		r.states[key] = v1alpha1.ImportState{Origin: key.String(), ID: recordName(key), Reason: reason, Message: message}
	}
}

func (r *run) setCondition(ctx context.Context, record *v1alpha1.Cluster, s step) error {
	condition := metav1.Condition{
		Type: v1alpha1.ConditionImported, Status: metav1.ConditionFalse, Reason: s.reason, Message: s.message, ObservedGeneration: record.Generation,
	}
	if s.reason == v1alpha1.ReasonImported {
		condition.Status = metav1.ConditionTrue
	}
	last := meta.FindStatusCondition(record.Status.Conditions, condition.Type)
	newReason := last == nil || last.Reason != s.reason
	if !meta.SetStatusCondition(&record.Status.Conditions, condition) {
		return nil
	}
	err := r.Kube.UpdateStatus(ctx, record)
	if err == nil && newReason {
		r.Kube.Event(ctx, record, corev1.EventTypeNormal, s.reason, s.message)
	}
	if errors.Is(err, guard.ErrStale) || errors.Is(err, guard.ErrGone) {
		return nil // the watch brings the news
	}
	return err
}
