package hooks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/hooks/webhook"
)

// errNotOurs ends the sync of an object that is gone, or neither selected nor marked with our finalizer.
var errNotOurs = errors.New("not a parent of this controller")

// pass is one sync of one parent. It decides the order of the steps, and leaves the writes to its parts.
type pass struct {
	def    *definition
	hooks  hookSet
	caches *caches
	queue  *parentQueue
	client *guard.Client
	log    *slog.Logger

	key    parentKey
	memory *memory
	began  time.Time

	parent   *parentWriter
	children *childWriter
	// revisions is nil unless some kind of child rolls.
	revisions *revisionHistory

	// hook is the one to call. claim and gathered are part of its request.
	hook     *webhook.Hook
	claim    *protocol.Claim
	gathered []relatedObjects

	// recheckAt asks for another sync, which need not lead to a call.
	recheckAt      time.Time
	called, warned bool
}

func (p *pass) run(ctx context.Context) (err error) {
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	if err := p.admit(ctx); err != nil || p.hook == nil {
		return err
	}
	p.parent.shown, p.parent.intent = p.parent.obj, p.parent.intentOf(p.parent.obj)
	if err := p.children.observe(ctx); err != nil {
		return err
	}
	if hook := p.hooks.customize; hook != nil {
		related := customizer{hook: hook, controller: p.def.object, parent: p.parent.obj, memory: p.memory, open: p.caches.relatedStore}
		if p.gathered, err = related.gather(ctx); err != nil {
			return err
		}
	}
	if !p.due(p.requestDigest()) {
		return nil
	}
	finalizing, manage := p.hook == p.hooks.finalize, p.parent.managesChildren()
	plan, err := p.ask(ctx)
	if err != nil {
		return err
	}
	if vanished(p.parent.obj, p.key.kind.cache.Get(p.key.name)) {
		return errOvertaken // a create has no precondition, and its child would be in a namesake's way
	}
	p.parent.confirmed = false // the call took time
	if after := plan.answer.ResyncAfter; after > 0 {
		p.memory.history.resyncBy(time.Now().Add(after))
	}
	// From a sync hook it would only have the finalizer removed and added again without end.
	finalized := plan.answer.Finalized && finalizing
	if p.def.composite {
		lastCall := finalized && p.parent.deleting()
		err = p.applyComposite(ctx, plan, manage && !lastCall)
	} else {
		err = p.applyDecorator(ctx, plan, manage)
	}
	// The finalizer goes last, so that a crash before it repeats the call. Garbage collection covers for a child
	// that could not be written, but only if the parent is being deleted.
	childrenDone := err == nil || p.parent.deleting()
	if finalized && childrenDone {
		err = errors.Join(err, p.leave(ctx))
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
			if m.history.unwritten.status = nil; p.parent.intentOf(live) != m.history.unwritten.intent {
				m.history.unwritten = nil
			}
		}
		m.inherited = false
	}
	parent := p.key.kind.cache.Get(p.key.name)
	if parent == nil {
		return errNotOurs
	}
	if p.parent.obj = parent; m.history.uid != parent.GetUID() {
		m.history = p.queue.newHistory(parent.GetUID())
		p.queue.backoff.Forget(p.key)
	}
	if m.history.unwritten != nil {
		if err := p.writeKeptAnswer(ctx, m.history.unwritten); err != nil {
			return err
		}
	}
	if !p.caches.handles(p.key.kind, p.parent.obj) {
		return errNotOurs
	}
	return p.settleDependents(ctx)
}

func (p *pass) settleDependents(ctx context.Context) error {
	if p.caches.claims != nil {
		if err := p.caches.claims.SettleNeeded(ctx, p.party().Needs); err != nil {
			return err
		}
	}
	ours := store.OwnedBy(p.parent.obj.GetUID())
	for _, kind := range p.caches.children {
		if err := kind.cache.Settle(ctx, ours); err != nil {
			return err
		}
	}
	if p.caches.revisions == nil {
		return nil
	}
	return p.caches.revisions.Settle(ctx, ours)
}

// admit sees to the finalizer and the claim, and chooses the hook to call, if any.
func (p *pass) admit(ctx context.Context) (err error) {
	// Before the finalizer, which a parent that can never be synced is better without.
	if p.children.selector, err = p.def.childSelector(p.parent.obj); err != nil && !p.parent.leaving() {
		return err
	}
	leaving, intent := p.parent.leaving(), p.parent.intentOf(p.parent.obj)
	switch {
	case p.def.policy != nil && leaving:
		return p.admitLeaver(ctx)
	case p.def.policy != nil:
		err = p.acquireClaim(ctx)
	case p.hooks.finalize == nil:
		err = p.parent.release(ctx)
	case !leaving:
		err = p.parent.addFinalizer(ctx, nil)
	}
	waiting := p.def.policy != nil && p.claim == nil
	switch {
	case err != nil || waiting:
	case p.parent.leaving() != leaving || p.parent.intentOf(p.parent.obj) != intent:
		return errOvertaken
	case leaving && p.hooks.finalize != nil:
		p.hook = p.hooks.finalize
	case p.key.kind.selects(p.parent.obj):
		p.hook = p.hooks.sync
	}
	return err
}

// requestDigest changes whenever the request would.
func (p *pass) requestDigest() apply.Digest {
	version := func(obj *store.Object) string { return string(obj.GetUID()) + "@" + obj.GetResourceVersion() }
	var versions []string
	for _, child := range p.children.observed {
		versions = append(versions, version(child))
	}
	for _, group := range p.gathered {
		for _, obj := range group.objects {
			versions = append(versions, version(obj))
		}
	}
	slices.Sort(versions)
	return apply.DigestOf(version(p.parent.obj), p.claim, versions)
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
	return p.call(ctx, p.parent.obj, "")
}

// call asks the hook about the parent, or about one of its revisions.
func (p *pass) call(ctx context.Context, parent *store.Object, revision string) (*plan, error) {
	common := protocol.Request{
		Controller: p.def.object.Object, Related: protocol.Objects{}, Finalizing: p.hook == p.hooks.finalize, Claim: p.claim,
	}
	for _, group := range p.gathered {
		common.Related.Add(p.hook.Version, p.parent.obj, group.resource, group.objects)
	}
	children := protocol.Objects{}
	for _, kind := range p.caches.children {
		var objects []*store.Object
		for id, child := range p.children.observed {
			if id.kind == kind.cache.Resource.GroupKind() {
				objects = append(objects, child)
			}
		}
		children.Add(p.hook.Version, p.parent.obj, kind.cache.Resource, objects)
	}
	var request any = protocol.DecoratorRequest{Request: common, Object: parent.Object, Attachments: children}
	parse := protocol.ParseDecorator
	if p.def.composite {
		request, parse = protocol.CompositeRequest{Request: common, Parent: parent.Object, Children: children}, protocol.ParseComposite
	}
	body, err := p.memory.history.etags.post(ctx, p.hook, revision, request)
	if err != nil {
		return nil, err
	}
	result := &plan{}
	if result.answer, err = parse(body, p.hook.Strict); err == nil {
		result.wanted, err = p.children.complete(result.answer.Children)
		if p.def.composite && common.Finalizing && result.answer.Finalized && p.parent.deleting() {
			result.refusal, err = err, nil // these children are never written, so they must not keep the finalizer
		}
	}
	if err != nil {
		return nil, refused(p.hook, err)
	}
	return result, nil
}

func (e etagCache) post(ctx context.Context, hook *webhook.Hook, revision string, request any) ([]byte, error) {
	slot := etagSlot{hook, revision}
	if e[slot] == nil {
		e[slot] = &webhook.Cached{}
	}
	body, err := hook.Call(ctx, request, e[slot])
	if err != nil {
		return nil, fmt.Errorf("the %s hook failed: %w", hook.Name, err)
	}
	return body, nil
}

// etagCache has the last answer of each hook about one parent.
type etagCache map[etagSlot]*webhook.Cached

type etagSlot struct {
	hook     *webhook.Hook
	revision string
}

func refused(hook *webhook.Hook, err error) error {
	return fmt.Errorf("the %s hook's answer was refused and nothing was changed: %w", hook.Name, err)
}

// applyComposite writes the status last, so that observedGeneration never runs ahead of the children, and writes it
// even if they failed, since it may contain the only reference to something outside.
func (p *pass) applyComposite(ctx context.Context, plan *plan, manage bool) (err error) {
	status := protocol.JSON{}
	maps.Copy(status, plan.answer.Status)
	status["observedGeneration"] = p.parent.shown.GetGeneration()
	if plan.rollout != nil {
		plan.rollout.report(status)
		if err = plan.rollout.err; err == nil && manage {
			err = p.revisions.save(ctx, plan.rollout)
		}
	}
	if err == nil && manage {
		err = p.reconcileChildren(ctx, plan.wanted)
	}
	change := &parentChange{base: p.parent.shown.Object["status"], status: status, intent: p.parent.intent}
	return errors.Join(err, p.parent.writeAnswer(ctx, change))
}

func (p *pass) applyDecorator(ctx context.Context, plan *plan, manage bool) error {
	change := &parentChange{
		base: p.parent.shown.Object["status"], intent: p.parent.intent,
		status: plan.answer.Status, labels: plan.answer.Labels, annotations: plan.answer.Annotations,
	}
	if err := p.parent.writeAnswer(ctx, change); err != nil || !manage {
		return err
	}
	return p.reconcileChildren(ctx, plan.wanted)
}

// writeKeptAnswer gives up an answer that keeps failing once the parent has moved on, or the edit or deletion that
// would cure it could never be served.
func (p *pass) writeKeptAnswer(ctx context.Context, change *parentChange) error {
	err := p.parent.writeAnswer(ctx, change)
	if p.memory.history.unwritten == nil || !guard.OutcomeUnknown(err) || change.failures < maxWriteFailures {
		return err
	}
	// While reads fail too, the fault is not the answer's. And if the write did land, the next call carries it.
	live, readErr := p.key.kind.cache.Confirm(ctx, p.parent.obj)
	if readErr != nil {
		return err
	}
	if live.GetDeletionTimestamp() == nil && p.parent.intentOf(live) == change.intent {
		return err
	}
	p.parent.obj, p.memory.history.unwritten = live, nil
	p.queue.backoff.Forget(p.key)
	p.warn(ctx, "SyncError", "an earlier answer is given up, since the parent has changed or is being deleted: "+err.Error())
	return nil
}

func (p *pass) reconcileChildren(ctx context.Context, wanted []wantedChild) error {
	taken, err := p.children.reconcile(ctx, wanted)
	p.awaitNames(ctx, taken)
	return err
}

// awaitNames reports the names that foreign objects have, and has the parent synced once one is free.
func (p *pass) awaitNames(ctx context.Context, taken []childID) {
	if len(taken) == 0 {
		p.queue.blocked.Delete(p.key)
		return
	}
	p.queue.blocked.Store(p.key, taken)
	var names []string
	for _, id := range taken {
		names = append(names, id.kind.Kind+" "+strings.TrimPrefix(id.key.String(), "/"))
		if kind := p.caches.childKindOf(id.kind); kind != nil && kind.cache.Get(id.key) == nil {
			p.queue.demand(p.key, urgent) // it went before we were listening
		}
	}
	p.warn(ctx, "SyncError", "the name is taken by an object that this parent does not control, which is left alone until it is deleted: "+
		strings.Join(names, ", "))
}
