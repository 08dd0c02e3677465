package hooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/claim"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// errOvertaken means that the parent or a child changed in a way that calls for a new decision.
var errOvertaken = errors.New("the parent or a child changed during the sync")

// maxWriteFailures is how many syncs fail to write an answer before an edit or deletion of the parent may displace it.
const maxWriteFailures = 8

// parentChange is what an answer wants of the parent itself.
type parentChange struct {
	// base is the status that the hook saw, and status the one it gave, if any.
	base                any
	status              protocol.JSON
	labels, annotations map[string]*string
	// intent is that of the parent which the answer is about.
	intent apply.Digest
	// failures counts the syncs whose write met a server or network error.
	failures int
	// version is the parent's at the last attempt.
	version string
}

// parentWriter makes one sync's writes to the parent, and knows whether the parent is still what the hook was asked about.
type parentWriter struct {
	def     *definition
	kind    *parentKind
	client  *guard.Client
	history *history

	// obj follows our writes, and shown is the parent that the hook saw.
	obj, shown *store.Object
	// intent is that of shown, carried over our own writes.
	intent apply.Digest
	// confirmed is set once a live read has found that intent.
	confirmed bool
}

// edit writes to the parent, and after a conflict to whatever the same object has become.
func (w *parentWriter) edit(ctx context.Context, action string, verb store.Verb, change func(*store.Object) bool) (err error) {
	var undisturbed bool
	w.obj, err = w.kind.cache.Edit(ctx, verb, w.obj, func(obj *store.Object) bool {
		undisturbed = w.intentOf(obj) == w.intent
		return change(obj)
	})
	if errors.Is(err, guard.ErrGone) {
		if _, readErr := w.kind.cache.Confirm(ctx, w.obj); readErr == nil {
			return fmt.Errorf("%s: the server answers 404 though the parent exists: check that its CRD has the status subresource", action)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", action, kube.Redact(w.obj, err))
	}
	if undisturbed {
		w.intent = w.intentOf(w.obj) // an answer's own changes do not outdate it
	}
	return nil
}

// writeAnswer keeps an answer that the server could not take just now, so that no call is made without it.
func (w *parentWriter) writeAnswer(ctx context.Context, change *parentChange) error {
	setMetadata := func(obj *store.Object) bool { return patchMetadata(obj, change.labels, change.annotations) }
	var err error
	if change.status != nil {
		err = w.writeStatus(ctx, func(current any) any { return apply.Rebase(change.base, change.status, current) }, setMetadata)
	}
	if err == nil && len(change.labels)+len(change.annotations) > 0 {
		err = w.edit(ctx, "write labels and annotations", w.client.Update, setMetadata)
	}
	w.history.unwritten, change.version = nil, w.obj.GetResourceVersion()
	switch {
	case tooLarge(err):
	case guard.OutcomeUnknown(err):
		change.failures++
		w.history.unwritten = change
	case errors.Is(err, guard.ErrStale), apierrors.IsTooManyRequests(err), apierrors.IsUnauthorized(err):
		w.history.unwritten = change
	}
	return err
}

// tooLarge recognises the refusals of etcd and of its client, which the server passes on as a bare 500.
func tooLarge(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	message := status.Status().Message
	return strings.Contains(message, "request is too large") || strings.Contains(message, "message larger than max")
}

// writeStatus stores what next makes of the current status. Where the status is no subresource, the edit that also
// makes is part of the same write.
func (w *parentWriter) writeStatus(ctx context.Context, next func(current any) any, also func(*store.Object) bool) error {
	verb := w.client.Update
	if w.kind.cache.Resource.HasStatus {
		verb, also = w.client.UpdateStatus, nil
	}
	var sent any
	err := w.edit(ctx, "write the status", verb, func(obj *store.Object) bool {
		current := obj.Object["status"]
		wanted := next(current)
		if sent = nil; apply.DigestOf(wanted) == apply.DigestOf(current) || apply.DigestOf(wanted, current) == w.history.pruned {
			return false
		}
		sent, obj.Object["status"] = wanted, runtime.DeepCopyJSONValue(wanted)
		if also != nil {
			also(obj)
		}
		return true
	})
	if err == nil && sent != nil {
		w.history.pruned = apply.DigestOf(sent, w.obj.Object["status"])
	}
	return err
}

func patchMetadata(obj *store.Object, labels, annotations map[string]*string) (changed bool) {
	if next := protocol.Patch(obj.GetLabels(), labels); !maps.Equal(next, obj.GetLabels()) {
		obj.SetLabels(next)
		changed = true
	}
	if next := protocol.Patch(obj.GetAnnotations(), annotations); !maps.Equal(next, obj.GetAnnotations()) {
		obj.SetAnnotations(next)
		changed = true
	}
	return changed
}

// addFinalizer adds the finalizer, and annotations with it.
func (w *parentWriter) addFinalizer(ctx context.Context, annotations map[string]*string) error {
	if w.hasFinalizer() && maps.Equal(w.obj.GetAnnotations(), protocol.Patch(w.obj.GetAnnotations(), annotations)) {
		return nil
	}
	err := w.edit(ctx, "add the finalizer", w.client.Update, func(obj *store.Object) bool {
		if !controllerutil.ContainsFinalizer(obj, w.def.finalizer) && !w.kind.keeps(obj) {
			return false
		}
		added := controllerutil.AddFinalizer(obj, w.def.finalizer)
		return patchMetadata(obj, nil, annotations) || added
	})
	if err == nil && !w.hasFinalizer() {
		return errOvertaken
	}
	return err
}

// release removes the finalizer, and the receipt of a claim with it.
func (w *parentWriter) release(ctx context.Context) error {
	if !w.hasFinalizer() {
		return nil
	}
	return w.edit(ctx, "remove the finalizer", w.client.Update, func(obj *store.Object) bool {
		patchMetadata(obj, nil, map[string]*string{claim.Annotation(w.def.id()): nil})
		return controllerutil.RemoveFinalizer(obj, w.def.finalizer)
	})
}

// confirm comes before each deletion. An answer about a parent that has since been edited, deleted or replaced
// does not justify one.
func (w *parentWriter) confirm(ctx context.Context) error {
	if w.confirmed {
		return nil
	}
	live, err := w.kind.cache.Confirm(ctx, w.shown)
	edited := err == nil && w.intentOf(live) != w.intent
	if edited || errors.Is(err, guard.ErrGone) {
		return errOvertaken
	}
	w.confirmed = err == nil
	return err
}

// intentOf covers a parent's labels and annotations but for our receipt, whether it is selected, and its generation or,
// for kinds that have none, its content.
func (w *parentWriter) intentOf(parent *store.Object) apply.Digest {
	annotations := map[string]string{}
	maps.Copy(annotations, parent.GetAnnotations())
	delete(annotations, claim.Annotation(w.def.id()))
	var content protocol.JSON
	if parent.GetGeneration() == 0 {
		content = maps.Clone(parent.Object)
		delete(content, "metadata")
		delete(content, "status")
	}
	deleting := parent.GetDeletionTimestamp() != nil
	return apply.DigestOf(parent.GetGeneration(), deleting, parent.GetLabels(), annotations, w.kind.selects(parent), content)
}

func (w *parentWriter) ownerReference() metav1.OwnerReference {
	return *metav1.NewControllerRef(w.obj, w.obj.GroupVersionKind())
}

func (w *parentWriter) deleting() bool { return w.obj.GetDeletionTimestamp() != nil }

func (w *parentWriter) leaving() bool { return !w.kind.keeps(w.obj) }

func (w *parentWriter) hasFinalizer() bool {
	return controllerutil.ContainsFinalizer(w.obj, w.def.finalizer)
}

// managesChildren is false where changing them would race with garbage collection.
func (w *parentWriter) managesChildren() bool {
	if !w.deleting() {
		return true
	}
	collecting := sets.New(w.obj.GetFinalizers()...).HasAny(metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents)
	return w.def.spec.Hooks.Finalize != nil && w.hasFinalizer() && !collecting
}

// showDenial sets the Claimed condition, or removes it. It leaves alone one that another controller has set.
func (w *parentWriter) showDenial(ctx context.Context, denied *claim.Denied) error {
	prefix := w.def.id() + ": "
	// Remembered, so that a schema which prunes the condition meets the same status each time.
	if denied == nil {
		w.history.deniedAt = ""
	} else if w.history.deniedAt == "" {
		w.history.deniedAt = time.Now().UTC().Format(time.RFC3339)
	}
	return w.writeStatus(ctx, func(current any) any {
		status, _ := current.(protocol.JSON)
		conditions, i := findCondition(status, v1alpha1.ConditionClaimed)
		var since any = w.history.deniedAt
		if i >= 0 {
			old := conditions[i].(protocol.JSON)
			if message, _ := old["message"].(string); !strings.HasPrefix(message, prefix) {
				return current
			}
			since = old["lastTransitionTime"]
		}
		switch {
		case denied != nil:
			return withCondition(status, protocol.JSON{
				"type": v1alpha1.ConditionClaimed, "status": "False", "reason": denied.Reason, "message": prefix + denied.Message,
				"lastTransitionTime": since,
			})
		case i < 0:
			return current
		}
		status = maps.Clone(status)
		if status["conditions"] = slices.Delete(slices.Clone(conditions), i, i+1); len(conditions) == 1 {
			delete(status, "conditions")
		}
		return status
	}, nil)
}
