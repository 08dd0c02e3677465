package argocd

import (
	"context"
	"errors"
	"fmt"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/agent/bundle/hold"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
)

// reasonGone is the outcome of a terminating source that has no copy any more.
const reasonGone = "Gone"

var (
	errUnconfirmed = errors.New("ask the hub what became of the source")

	delivered = outcome{state: link.Ready, reason: v1alpha1.ReasonDelivered}
)

func progressing(format string, args ...any) outcome {
	return outcome{state: link.Progressing, reason: v1alpha1.ReasonProgressing, message: fmt.Sprintf(format, args...)}
}

func (o outcome) polled() outcome {
	o.again = true
	return o
}

// copy syncs one name on a managed cluster.
func (w *work) copy(ctx context.Context) (outcome, error) {
	stamp, err := argo.StampOf(w.obj)
	if err != nil {
		return outcome{}, fmt.Errorf("leave %s alone: %w", w.key, err)
	}
	isMirror := stamp != nil && stamp.Cluster != ""
	isSource := w.obj != nil && w.entry != nil && w.obj.GetUID() == w.entry.offer.UID
	switch {
	case isMirror, isSource, w.obj != nil && argo.Ignored(w.obj):
		if w.item.forget(); w.entry == nil {
			return outcome{}, nil
		}
		return outcome{}, fmt.Errorf("leave %s alone: it has the label %s, or is the hub's own object", w.key, argo.IgnoreKey)
	case stamp != nil:
	case w.obj == nil, w.obj.GetUID() == w.item.uid:
		stamp = w.item.stamp // someone deleted the copy, or its stamp
	}
	concernsUs := stamp != nil || w.entry != nil
	if concernsUs && w.obj != nil && argo.Terminating(w.obj) {
		return w.awaitDeletion(ctx, stamp)
	}
	if stamp == nil {
		if w.item.forget(); !w.leftTerminating() {
			return w.begin(ctx)
		}
		stamp = new(w.stampFor())
	}
	w.recall(*stamp)
	return w.act(ctx, situation{stamp: *stamp, missing: w.obj == nil, linked: w.linked, epoch: w.plan.view.Epoch, entry: w.entry})
}

// leftTerminating reports whether argocd-agent made the copy, and its source was deleted before we took it over.
func (w *work) leftTerminating() bool {
	cascading := w.linked && w.entry != nil && w.entry.offer.Cascade
	return cascading && w.obj != nil && argo.Annotation(w.obj, argo.SourceUIDKey) == w.entry.identity()
}

func (w *work) act(ctx context.Context, s situation) (outcome, error) {
	// Nearly always nothing is released, and then no id needs computing.
	s.released = len(w.plan.view.Released) > 0 && w.isReleased(w.plan, s.holdID())
	todo := s.decide()
	if todo == hold.Ask {
		verdict, err := w.ask(ctx, s)
		if err != nil && !s.missing {
			_ = w.keep(ctx, s.stamp) // it is tried again with the question
		}
		if err != nil {
			return outcome{}, err
		}
		s.verdict = &verdict
		todo = s.decide()
	}
	var result outcome
	var err error
	switch todo {
	case hold.Apply:
		if result, err = w.apply(ctx); err == nil && w.entry.offer.Cascade {
			result = progressing("the source is being deleted").polled()
		}
	case hold.Withdraw:
		result, err = w.withdraw(ctx)
	case hold.Cascade:
		result, err = w.cascade(ctx)
	case hold.Wait:
		result = progressing("waiting for the hub's next index").polled()
	case hold.Hold:
		s.stamp.HeldAt = s.heldAt()
		result = outcome{state: link.Held, reason: v1alpha1.ReasonHeld, message: s.holdMessage(), hold: s.holdID()}
		err = w.keep(ctx, s.stamp)
	default:
		if result, err = progressing("waiting for the hub"), w.keep(ctx, s.stamp); s.verdict != nil {
			result = progressing("kept: %s", s.verdict.Reason).polled()
		}
	}
	if s.released && result.state != link.Ready && result.state != "" {
		result.hold = s.holdID()
	}
	return result, err
}

func (w *work) ask(ctx context.Context, s situation) (link.Verdict, error) {
	q := link.Confirmation{Source: s.stamp.Source, UID: s.stamp.UID, Term: w.plan.view.Term, ClusterUID: w.plan.view.ClusterUID}
	if s.deletedSinceHeld() {
		q.Source, q.UID, q.Scope = s.entry.offer.Source, s.entry.offer.UID, &s.entry.scope
	} else if s.entry != nil || !s.released {
		q.Scope = &s.stamp.Scope
	}
	about := link.Fingerprint(q)
	if about == w.item.goneAbout {
		return w.item.gone, nil
	}
	verdict, err := w.plan.view.Hub.ArgoConfirm(ctx, q)
	if err != nil {
		return verdict, fmt.Errorf("%w of %s: %w", errUnconfirmed, w.key, err)
	}
	if verdict.Finding == link.ScopeGone {
		w.item.gone, w.item.goneAbout = verdict, about
	}
	return verdict, nil
}

// begin handles a name that has no copy: it is free, or someone else's.
func (w *work) begin(ctx context.Context) (outcome, error) {
	switch {
	case w.entry == nil:
		return outcome{}, nil
	case !w.linked || w.entry.content == nil:
		return progressing("waiting for the hub"), nil
	case w.entry.offer.Cascade:
		return w.confirmGone(ctx)
	case !w.store.Serves(w.key.Kind):
		return outcome{}, fmt.Errorf("the cluster lacks CustomResourceDefinition %s: install Argo CD there", w.key.Kind.CRD())
	case w.obj == nil:
	case argo.Label(w.obj, v1alpha1.SourceUIDKey) != "":
		return outcome{}, fmt.Errorf("%s belongs to a Bundle: remove it there, or rename one of the two", w.key)
	case w.key.Kind == argo.Secret && !argo.IsRepository(w.obj):
		return outcome{}, fmt.Errorf("%s exists and is not a repository Secret: rename one of the two", w.key)
	// A source UID without a stamp is argocd-agent's. It may be of another hub, so a difference means nothing.
	case argo.Annotation(w.obj, argo.SourceUIDKey) == "" && !w.entry.content.Adopts():
		return outcome{}, fmt.Errorf("%s exists on the cluster, and %s is never: delete it there, or allow its adoption",
			w.key, argo.AdoptionPolicyKey)
	}
	return w.apply(ctx)
}

// confirmGone reads live, since the hub will release its finalizer on our report.
func (w *work) confirmGone(ctx context.Context) (outcome, error) {
	if w.store.Serves(w.key.Kind) {
		live, err := w.store.Live(ctx, w.key)
		if err != nil {
			return outcome{}, err
		}
		if live != nil && argo.Annotation(live, argo.SourceUIDKey) == w.entry.identity() {
			return progressing("waiting for the copy to go").polled(), nil
		}
	}
	return outcome{state: link.Progressing, reason: reasonGone, message: "the copy is gone"}, nil
}

// awaitDeletion leaves a terminating object's finalizers as they are: whoever deleted it chose them.
func (w *work) awaitDeletion(ctx context.Context, stamp *argo.Stamp) (outcome, error) {
	replaced := stamp != nil && w.entry != nil && stamp.UID != w.entry.offer.UID
	if stamp == nil || replaced {
		return progressing("delete the previous %s before creating its replacement: waiting for its finalizers", w.key), nil
	}
	var err error
	if w.linked && w.entry != nil { // Argo CD waits for a running operation
		err = w.write(ctx, *stamp, nil, link.ArgoRequests{Terminate: w.entry.offer.Requests.Terminate})
		if err == nil && w.entry.content != nil && stamp.Epoch == w.plan.view.Epoch {
			err = w.passApproval(ctx)
		}
	}
	return progressing("%s is being deleted: waiting for its finalizers", w.key), err
}

// passApproval lets Argo CD go on with a deletion that waits for someone to approve it on the hub.
func (w *work) passApproval(ctx context.Context) error {
	next := argo.Editable(w.obj)
	argo.PassApproval(next, w.entry.content, w.entry.offer.Requests.DeletionApproved)
	if argo.Annotation(next, argo.DeletionApprovedKey) == argo.Annotation(w.obj, argo.DeletionApprovedKey) {
		return nil
	}
	if err := w.store.Save(ctx, next, false); err != nil {
		return fmt.Errorf("approve the deletion of %s: %w", w.key, err)
	}
	w.obj = next
	return nil
}

func (w *work) withdraw(ctx context.Context) (outcome, error) {
	if w.obj != nil {
		if app, busy := w.cascadingIn(w.key); busy {
			return progressing("waiting for Argo CD to delete %s, for which it needs this project", app).polled(), nil
		}
		if err := w.store.DeleteAlone(ctx, w.obj); err != nil && w.entry != nil {
			return outcome{}, fmt.Errorf("delete the previous %s before creating its replacement: %w", w.key, err)
		} else if err != nil {
			return outcome{}, fmt.Errorf("delete %s: %w", w.key, err)
		}
	}
	return w.afterDeletion(ctx)
}

// cascadingIn finds an Application of a project that is being deleted with its workloads, or is about to be.
func (w *work) cascadingIn(project argo.Key) (argo.Key, bool) {
	if project.Kind != argo.Project {
		return argo.Key{}, false
	}
	for _, key := range w.store.Keys() {
		app, entry := w.store.Cached(key), w.plan.entries[key]
		if key.Kind != argo.Application || app == nil || argo.ProjectOf(argo.Field[map[string]any](app.Object, "spec")) != project.Name {
			continue
		}
		due, begun := entry != nil && entry.offer.Cascade, argo.Terminating(app) && argo.Cascades(app)
		if due || begun {
			return key, true
		}
	}
	return argo.Key{}, false
}

func (w *work) cascade(ctx context.Context) (outcome, error) {
	// The finalizer may have been added just before the deletion, as Argo CD's own API does.
	if err := w.write(ctx, w.stampFor(), w.entry.content, link.ArgoRequests{}); err != nil {
		return outcome{}, err
	}
	if err := w.store.Delete(ctx, w.obj); err != nil {
		return outcome{}, fmt.Errorf("delete %s: %w", w.key, err)
	}
	return w.afterDeletion(ctx)
}

// afterDeletion goes on at once if the copy is gone already.
func (w *work) afterDeletion(ctx context.Context) (outcome, error) {
	w.item.forget()
	live, err := w.store.Get(ctx, w.key)
	if err != nil {
		return outcome{}, err
	}
	if w.obj = live; live == nil {
		return w.begin(ctx)
	}
	return progressing("waiting for %s to go", w.key).polled(), nil
}
