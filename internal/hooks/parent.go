package hooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/claim"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// errOvertaken means that the parent or a child changed in a way that calls for a new decision.
var errOvertaken = errors.New("the parent or a child changed during the sync")

// patience is how many syncs fail to write an answer before an edit or deletion of the parent may displace it.
const patience = 8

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

// edit writes to the parent, and after a conflict to whatever the same object has become.
func (p *pass) edit(ctx context.Context, action string, verb store.Verb, change func(*store.Object) bool) (err error) {
	var undisturbed bool
	p.parent, err = p.key.kind.cache.Edit(ctx, verb, p.parent, func(obj *store.Object) bool {
		undisturbed = p.intentOf(obj) == p.intent
		return change(obj)
	})
	if errors.Is(err, guard.ErrGone) {
		if _, readErr := p.key.kind.cache.Confirm(ctx, p.parent); readErr == nil {
			return fmt.Errorf("%s: the server answers 404 though the parent exists: check that its CRD has the status subresource", action)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", action, kube.Redact(p.parent, err))
	}
	if undisturbed {
		p.intent = p.intentOf(p.parent) // an answer's own changes do not outdate it
	}
	return nil
}

// writeAnswer keeps an answer that the server could not take just now, so that no call is made without it.
func (p *pass) writeAnswer(ctx context.Context, change *parentChange) error {
	setMetadata := func(obj *store.Object) bool { return patchMetadata(obj, change.labels, change.annotations) }
	var err error
	if change.status != nil {
		err = p.writeStatus(ctx, func(current any) any { return apply.Rebase(change.base, change.status, current) }, setMetadata)
	}
	if err == nil && len(change.labels)+len(change.annotations) > 0 {
		err = p.edit(ctx, "write labels and annotations", p.client.Update, setMetadata)
	}
	p.memory.history.unwritten, change.version = nil, p.parent.GetResourceVersion()
	switch {
	case tooLarge(err):
	case guard.OutcomeUnknown(err):
		change.failures++
		p.memory.history.unwritten = change
	case errors.Is(err, guard.ErrStale), apierrors.IsTooManyRequests(err), apierrors.IsUnauthorized(err):
		p.memory.history.unwritten = change
	}
	return err
}

// tooLarge recognises the refusals of etcd and of its client, which the server passes on as a bare 500.
func tooLarge(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) &&
		(strings.Contains(status.Status().Message, "request is too large") || strings.Contains(status.Status().Message, "message larger than max"))
}

// writeKeptAnswer gives up an answer that keeps failing once the parent has moved on, or the edit or deletion that
// would cure it could never be served.
func (p *pass) writeKeptAnswer(ctx context.Context, change *parentChange) error {
	err := p.writeAnswer(ctx, change)
	if p.memory.history.unwritten == nil || !guard.OutcomeUnknown(err) || change.failures < patience {
		return err
	}
	// While reads fail too, the fault is not the answer's. And if the write did land, the next call carries it.
	live, readErr := p.key.kind.cache.Confirm(ctx, p.parent)
	if readErr != nil || live.GetDeletionTimestamp() == nil && p.intentOf(live) == change.intent {
		return err
	}
	p.parent, p.memory.history.unwritten = live, nil
	p.backoff.Forget(p.key)
	p.warn("SyncError", "an earlier answer is given up, since the parent has changed or is being deleted: "+err.Error())
	return nil
}

// writeStatus stores what next makes of the current status. Where the status is no subresource, the edit that also
// makes is part of the same write.
func (p *pass) writeStatus(ctx context.Context, next func(current any) any, also func(*store.Object) bool) error {
	verb := p.client.Update
	if p.key.kind.cache.Resource.HasStatus {
		verb, also = p.client.UpdateStatus, nil
	}
	var sent any
	err := p.edit(ctx, "write the status", verb, func(obj *store.Object) bool {
		current := obj.Object["status"]
		wanted := next(current)
		if sent = nil; apply.DigestOf(wanted) == apply.DigestOf(current) || apply.DigestOf(wanted, current) == p.memory.history.pruned {
			return false
		}
		sent, obj.Object["status"] = wanted, runtime.DeepCopyJSONValue(wanted)
		if also != nil {
			also(obj)
		}
		return true
	})
	if err == nil && sent != nil {
		p.memory.history.pruned = apply.DigestOf(sent, p.parent.Object["status"])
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

// enlist adds the finalizer, and annotations with it.
func (p *pass) enlist(ctx context.Context, annotations map[string]*string) error {
	if p.held() && maps.Equal(p.parent.GetAnnotations(), protocol.Patch(p.parent.GetAnnotations(), annotations)) {
		return nil
	}
	err := p.edit(ctx, "add the finalizer", p.client.Update, func(obj *store.Object) bool {
		if !controllerutil.ContainsFinalizer(obj, p.finalizer) && (obj.GetDeletionTimestamp() != nil || !p.key.kind.selects(obj)) {
			return false
		}
		added := controllerutil.AddFinalizer(obj, p.finalizer)
		return patchMetadata(obj, nil, annotations) || added
	})
	if err == nil && !p.held() {
		return errOvertaken
	}
	return err
}

// release removes the finalizer, and the receipt of a claim with it.
func (p *pass) release(ctx context.Context) error {
	if !p.held() {
		return nil
	}
	return p.edit(ctx, "remove the finalizer", p.client.Update, func(obj *store.Object) bool {
		patchMetadata(obj, nil, map[string]*string{claim.Annotation(p.id()): nil})
		return controllerutil.RemoveFinalizer(obj, p.finalizer)
	})
}

// confirmParent comes before each deletion. An answer about a parent that has since been edited, deleted or replaced
// is no ground for one.
func (p *pass) confirmParent(ctx context.Context) error {
	if p.confirmed {
		return nil
	}
	live, err := p.key.kind.cache.Confirm(ctx, p.shown)
	if errors.Is(err, guard.ErrGone) || err == nil && p.intentOf(live) != p.intent {
		return errOvertaken
	}
	p.confirmed = err == nil
	return err
}

// intentOf covers a parent's labels and annotations but for our receipt, whether it is selected, and its generation or,
// for kinds that have none, its content.
func (p *pass) intentOf(parent *store.Object) apply.Digest {
	annotations := map[string]string{}
	maps.Copy(annotations, parent.GetAnnotations())
	delete(annotations, claim.Annotation(p.id()))
	var content protocol.JSON
	if parent.GetGeneration() == 0 {
		content = maps.Clone(parent.Object)
		delete(content, "metadata")
		delete(content, "status")
	}
	return apply.DigestOf(parent.GetGeneration(), parent.GetDeletionTimestamp() != nil, parent.GetLabels(), annotations, p.key.kind.selects(parent), content)
}

func (p *pass) ownerReference() metav1.OwnerReference {
	return *metav1.NewControllerRef(p.parent, p.parent.GroupVersionKind())
}
