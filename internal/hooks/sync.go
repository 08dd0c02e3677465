package hooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/hooks/webhook"
)

// errNotOurs ends the sync of an object that is gone, or neither selected nor held by our finalizer.
var errNotOurs = errors.New("not a parent of this controller")

// pass is one sync of one parent.
type pass struct {
	*controller
	key    parentKey
	memory *memory
	began  time.Time

	// parent follows our writes, and shown is the parent that the hook saw.
	parent, shown *store.Object
	hook          *webhook.Hook
	claim         *protocol.Claim
	// intent is that of shown, carried over our own writes.
	intent apply.Digest
	// selector is what a composite's children must match.
	selector labels.Selector
	observed map[childID]*store.Object
	gathered []relatedObjects
	applier  *apply.Applier

	// recheckAt asks for another sync, which need not lead to a call.
	recheckAt                 time.Time
	called, warned, confirmed bool
}

func (p *pass) deleting() bool { return p.parent.GetDeletionTimestamp() != nil }
func (p *pass) leaving() bool  { return p.deleting() || !p.key.kind.selects(p.parent) }
func (p *pass) held() bool     { return controllerutil.ContainsFinalizer(p.parent, p.finalizer) }

func (p *pass) run(ctx context.Context) error {
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	if err := p.admit(ctx); err != nil || p.hook == nil {
		return err
	}
	p.shown, p.intent = p.parent, p.intentOf(p.parent)
	if err := p.observeChildren(ctx); err != nil {
		return err
	}
	if err := p.gatherRelated(ctx); err != nil {
		return err
	}
	if !p.due(p.requestDigest()) {
		return nil
	}
	p.applier = &apply.Applier{Strategy: p.strategy, Owner: p.ownerReference(), Memory: p.memory.history.children, MayDelete: p.mayDelete}
	finalizing, manage := p.hook == p.finalizeHook, p.managesChildren()
	plan, err := p.ask(ctx)
	if err != nil {
		return err
	}
	if vanished(p.parent, p.key.kind.cache.Get(p.key.name)) {
		return errOvertaken // a create has no precondition, and its child would be in a namesake's way
	}
	p.confirmed = false // the call took time
	if at := time.Now().Add(plan.answer.ResyncAfter); plan.answer.ResyncAfter > 0 && (p.memory.history.resyncAt.IsZero() || at.Before(p.memory.history.resyncAt)) {
		p.memory.history.resyncAt = at
	}
	// From a sync hook it would only have the finalizer removed and added again without end.
	finalized := plan.answer.Finalized && finalizing
	if p.composite {
		err = p.carryOutComposite(ctx, plan, manage && (!finalized || !p.deleting()))
	} else {
		err = p.carryOutDecorator(ctx, plan, manage)
	}
	// The finalizer goes last, so that a crash before it repeats the call. Garbage collection covers for a child
	// that could not be written, but only if the parent is being deleted.
	if finalized && (err == nil || p.deleting()) {
		err = errors.Join(err, p.letGo(ctx))
	}
	return err
}

// catchUp makes sure that the stores show all that earlier syncs wrote, and finds the parent.
func (p *pass) catchUp(ctx context.Context) error {
	if err := p.key.kind.cache.Settle(ctx, store.Named(p.key.name)); err != nil {
		return err
	}
	m := p.memory
	if m.inherited {
		live, err := p.key.kind.cache.Refresh(ctx, p.key.name)
		if err != nil {
			return err
		}
		if m.history.unwritten != nil && live != nil && live.GetResourceVersion() != m.history.unwritten.version {
			// It has landed, or another leader may have written a later one. Labels and annotations show which.
			if m.history.unwritten.status = nil; p.intentOf(live) != m.history.unwritten.intent {
				m.history.unwritten = nil
			}
		}
		m.inherited = false
	}
	parent := p.key.kind.cache.Get(p.key.name)
	if parent == nil {
		return errNotOurs
	}
	if p.parent = parent; m.history.uid != parent.GetUID() {
		m.history = p.newHistory(parent.GetUID())
		p.backoff.Forget(p.key)
	}
	if m.history.unwritten != nil {
		if err := p.writeKeptAnswer(ctx, m.history.unwritten); err != nil {
			return err
		}
	}
	if !p.handles(p.key.kind, p.parent) {
		return errNotOurs
	}
	return p.settleDependents(ctx)
}

func (p *pass) settleDependents(ctx context.Context) error {
	if p.claims != nil {
		if err := p.claims.SettleNeeded(ctx, p.party().Needs); err != nil {
			return err
		}
	}
	ours := store.OwnedBy(p.parent.GetUID())
	for _, kind := range p.children {
		if err := kind.cache.Settle(ctx, ours); err != nil {
			return err
		}
	}
	if p.revisions == nil {
		return nil
	}
	return p.revisions.Settle(ctx, ours)
}

// admit sees to the finalizer and the claim, and chooses the hook to call, if any.
func (p *pass) admit(ctx context.Context) (err error) {
	// Before the finalizer, which a parent that can never be synced is better without.
	if p.selector, err = p.childSelector(p.parent); err != nil && !p.leaving() {
		return err
	}
	leaving, intent := p.leaving(), p.intentOf(p.parent)
	switch {
	case p.policy != nil && leaving:
		return p.admitLeaver(ctx)
	case p.policy != nil:
		err = p.holdClaim(ctx)
	case p.finalizeHook == nil:
		err = p.release(ctx)
	case !leaving:
		err = p.enlist(ctx, nil)
	}
	switch {
	case err != nil || p.policy != nil && p.claim == nil:
	case p.leaving() != leaving || p.intentOf(p.parent) != intent:
		return errOvertaken
	case leaving && p.finalizeHook != nil:
		p.hook = p.finalizeHook
	case p.key.kind.selects(p.parent):
		p.hook = p.syncHook
	}
	return err
}

// managesChildren is false where changing them would race with garbage collection.
func (p *pass) managesChildren() bool {
	finalizers := p.parent.GetFinalizers()
	return !p.deleting() || p.finalizeHook != nil && p.held() &&
		!slices.Contains(finalizers, metav1.FinalizerDeleteDependents) && !slices.Contains(finalizers, metav1.FinalizerOrphanDependents)
}

// requestDigest changes whenever the request would.
func (p *pass) requestDigest() apply.Digest {
	version := func(obj *store.Object) string { return string(obj.GetUID()) + "@" + obj.GetResourceVersion() }
	var versions []string
	for _, child := range p.observed {
		versions = append(versions, version(child))
	}
	for _, group := range p.gathered {
		for _, obj := range group.objects {
			versions = append(versions, version(obj))
		}
	}
	slices.Sort(versions)
	return apply.DigestOf(version(p.parent), p.claim, versions)
}

// plan is an answer whose children have been checked and completed.
type plan struct {
	answer *protocol.Answer
	// wanted is in the hook's order.
	wanted []wantedChild
	// refusal says why wanted is empty, in a last answer whose children would have been refused.
	refusal error
	// rollout is nil unless some kind of child rolls.
	rollout *rollout
}

func (p *pass) ask(ctx context.Context) (*plan, error) {
	if p.revisions != nil {
		return p.askRevisions(ctx)
	}
	return p.call(ctx, p.parent, "")
}

// call asks the hook about the parent, or about one of its revisions.
func (p *pass) call(ctx context.Context, parent *store.Object, revision string) (*plan, error) {
	common := protocol.Request{Controller: p.object.Object, Related: protocol.Objects{}, Finalizing: p.hook == p.finalizeHook, Claim: p.claim}
	for _, group := range p.gathered {
		common.Related.Add(p.hook.Version, p.parent, group.resource, group.objects)
	}
	children := protocol.Objects{}
	for _, kind := range p.children {
		var objects []*store.Object
		for id, child := range p.observed {
			if id.kind == kind.cache.Resource.GroupKind() {
				objects = append(objects, child)
			}
		}
		children.Add(p.hook.Version, p.parent, kind.cache.Resource, objects)
	}
	var request any = protocol.DecoratorRequest{Request: common, Object: parent.Object, Attachments: children}
	parse := protocol.ParseDecorator
	if p.composite {
		request, parse = protocol.CompositeRequest{Request: common, Parent: parent.Object, Children: children}, protocol.ParseComposite
	}
	body, err := p.post(ctx, p.hook, revision, request)
	if err != nil {
		return nil, err
	}
	result := &plan{}
	if result.answer, err = parse(body, p.hook.Strict); err == nil {
		result.wanted, err = p.complete(result.answer.Children)
		if p.composite && common.Finalizing && result.answer.Finalized && p.deleting() {
			result.refusal, err = err, nil // these children are never written, so they must not keep the finalizer
		}
	}
	if err != nil {
		return nil, refused(p.hook, err)
	}
	return result, nil
}

func (p *pass) post(ctx context.Context, hook *webhook.Hook, revision string, request any) ([]byte, error) {
	slot := etagSlot{hook, revision}
	if p.memory.history.etags[slot] == nil {
		p.memory.history.etags[slot] = &webhook.Cached{}
	}
	body, err := hook.Call(ctx, request, p.memory.history.etags[slot])
	if err != nil {
		return nil, fmt.Errorf("the %s hook failed: %w", hook.Name, err)
	}
	return body, nil
}

type etagSlot struct {
	hook     *webhook.Hook
	revision string
}

func refused(hook *webhook.Hook, err error) error {
	return fmt.Errorf("the %s hook's answer was refused and nothing was changed: %w", hook.Name, err)
}

// carryOutComposite writes the status last, so that observedGeneration never runs ahead of the children, and writes it
// even if they failed, since it may hold the only reference to something outside.
func (p *pass) carryOutComposite(ctx context.Context, plan *plan, manage bool) (err error) {
	status := protocol.JSON{}
	maps.Copy(status, plan.answer.Status)
	status["observedGeneration"] = p.shown.GetGeneration()
	if plan.rollout != nil {
		plan.rollout.report(status)
		if err = plan.rollout.err; err == nil && manage {
			err = p.saveRevisions(ctx, plan.rollout)
		}
	}
	if err == nil && manage {
		err = p.reconcileChildren(ctx, plan.wanted)
	}
	return errors.Join(err, p.writeAnswer(ctx, &parentChange{base: p.shown.Object["status"], status: status, intent: p.intent}))
}

func (p *pass) carryOutDecorator(ctx context.Context, plan *plan, manage bool) error {
	change := &parentChange{base: p.shown.Object["status"], status: plan.answer.Status, labels: plan.answer.Labels, annotations: plan.answer.Annotations, intent: p.intent}
	if err := p.writeAnswer(ctx, change); err != nil || !manage {
		return err
	}
	return p.reconcileChildren(ctx, plan.wanted)
}
