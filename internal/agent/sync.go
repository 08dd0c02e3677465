package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/link"
)

// pass is one sync of one delivery.
type pass struct {
	*reconciler
	situation
	d *delivery
	// deleteAfter is when the prune delay ends.
	deleteAfter time.Time
	outcome     apply.Outcome
	// override replaces the state that the objects would give.
	override *link.Status
	// rendered means that the offer's content was rendered in this pass, and cleared that a predecessor was withdrawn in it.
	rendered, cleared bool
	// mayDelete means that the pass acts on the hub's word, and does not just keep what there is.
	mayDelete bool
}

func (r *reconciler) sync(ctx context.Context, source link.Source) {
	r.mu.Lock()
	p := &pass{reconciler: r, d: r.deliveries[source]}
	if p.d == nil {
		r.mu.Unlock()
		return
	}
	if r.linked {
		p.situation = situation{view: r.latest, offer: r.latest.offers[source]}
	}
	p.deleteAfter = p.d.changedAt.Add(r.opts.PruneDelay)
	p.d.stored.noteDeleted(p.d.deletedParts)
	p.d.deletedParts = nil
	r.mu.Unlock()

	if err := p.runOrRecover(ctx); err != nil {
		// A write to the store failed. That is usually a lost race or a lost reply, which the next pass settles.
		if p.d.unsure {
			p.outcome.Fail(reasonRecordFailed, err.Error())
		} else {
			p.outcome.Wait(err.Error())
		}
		p.d.unsure, p.outcome.Retry = true, true
	} else {
		p.d.unsure = false
	}
	if ctx.Err() == nil {
		p.finish(ctx)
	}
}

// runOrRecover keeps a panic from ending the other deliveries.
func (p *pass) runOrRecover(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			inner, _ := cause.(apply.Panic)
			p.log.Error("a sync has panicked", "source", p.d.source, "stack", cmp.Or(string(inner), string(debug.Stack()))) // the cause may quote an object
			p.d.unsure, err = true, errors.New("the agent has met a fault of its own: see its log")
		}
	}()
	return p.run(ctx)
}

// run returns an error only for the store. Trouble with objects goes into the outcome.
func (p *pass) run(ctx context.Context) error {
	if p.d.unsure {
		stored, h, err := p.store.load(ctx, p.d.source)
		if err != nil {
			return err
		}
		if stored.record == nil && stored.restore(p.d.stored) {
			h = p.d.matching(stored.record)
		}
		p.d.stored = stored
		p.hold(p.d, h)
	}
	p.record = p.d.stored.record
	if p.record != nil && p.offer != nil {
		p.record.narrow(p.offer.Policy)
		p.record.Orphan = p.record.Orphan || p.offer.UID == p.record.UID && p.offer.Directives.Orphan
	}
	p.heedRequests()
	awaited := p.awaitedDependency()
	if p.offer != nil && p.offer.rendering != nil {
		p.content = p.render(ctx, awaited != "")
	}
	act := p.decide()
	if act == actAsk {
		act = p.ask(ctx)
	}
	if awaited != "" && (act == actApply || act == actRefuse || act == actWithdraw) {
		act, p.outcome.Contended = actKeep, true
		p.override = &link.Status{State: link.Progressing, Reason: reasonAwaitingDependency, Message: awaited}
	}
	// A replacement does not wait, since it is its own successor.
	if act == actWithdraw && p.offer == nil && p.mustWaitToDelete() {
		p.outcome.Wait("about to withdraw")
		return nil
	}
	if err := p.act(ctx, act); err != nil || p.view == nil {
		return err
	}
	var keep []string
	if p.content != nil && p.content.digest != "" {
		keep = append(keep, p.content.digest)
	}
	if rec := p.d.stored.record; rec != nil {
		keep = append(keep, rec.Digest)
		if next := rec.next(); next != nil {
			keep = append(keep, next.Digest)
		}
	}
	return p.store.sweep(ctx, p.d.stored, keep...)
}

func (p *pass) ask(ctx context.Context) action {
	verdict, err := p.view.hub.Confirm(ctx, p.question())
	if err != nil {
		verdict = link.Verdict{Reason: err.Error()}
	}
	if p.verdict = &verdict; verdict.Policy != nil {
		p.record.narrow(*verdict.Policy)
	}
	if verdict.Finding == link.Orphaned {
		p.record.Orphan = true
	}
	act := p.decide()
	if act == actKeep {
		p.outcome.Wait("not withdrawn, since the hub does not confirm the removal: " + verdict.Reason)
		p.outcome.Retry = true
	}
	return act
}

func (p *pass) act(ctx context.Context, act action) error {
	p.mayDelete = act == actApply || act == actWithdraw
	switch act {
	case actApply:
		return p.deliver(ctx)
	case actWithdraw:
		return p.withdraw(ctx)
	case actRefuse:
		p.override = &link.Status{State: link.Failed, Reason: reasonInvalidManifest, Message: p.content.err.Error()}
	case actWait:
		p.override = &link.Status{State: link.Progressing, Reason: reasonAwaitingTurn, Message: "it is not this cluster's turn yet"}
	case actHold:
		p.override = p.heldStatus()
		if p.offer != nil && !p.sameHold() {
			p.record.HeldAt = &heldAt{Epoch: p.view.past.Epoch, UID: p.offer.UID, Generation: p.offer.Generation}
		}
	}
	return p.keep(ctx)
}

// keep repairs drift and deletes nothing. A revision that has begun goes on.
func (p *pass) keep(ctx context.Context) error {
	switch {
	case p.record == nil:
		return nil
	case !p.d.active:
	case p.record.Release != nil:
		return p.advance(ctx, false)
	case p.d.content != nil:
		if err := p.objects().Apply(ctx, p.d.content.set, false); err != nil {
			return err
		}
	}
	return p.save(ctx)
}

func (p *pass) save(ctx context.Context) error {
	return p.store.save(ctx, p.d.stored, p.d.content, p.d.next)
}

// objects hands the record to the applier.
func (p *pass) objects() *apply.Pass {
	rec := p.record
	policy := apply.Policy{
		AdoptExisting: rec.Policy.AdoptExisting, AlsoDelete: rec.Policy.AlsoDelete, IgnoreDrift: rec.Policy.IgnoreDrift,
		OwnNamespaces: []string{link.AgentNamespace, v1alpha1.HubNamespace}, NoRepair: rec.suspendedFor() > 0,
	}
	if p.offer != nil {
		policy.HealthChecks, policy.Recreate = p.offer.Directives.HealthChecks, p.offer.Directives.Recreate
	}
	return &apply.Pass{
		Applier: p.applier, Owner: apply.Owner{Name: string(rec.Source), UID: rec.UID}, Policy: policy, Inventory: &rec.Inventory,
		Memory: &p.d.memory, Neighbours: neighbours{p.reconciler, p.d.source}, Save: p.save, Outcome: &p.outcome,
		MayDelete: func() bool { return p.mayDelete && p.stillOffers(p.view, p.d.source) },
	}
}

// mustWaitToDelete reports whether the prune delay still runs, and if so has the delivery synced again at its end.
func (p *pass) mustWaitToDelete() bool {
	left := time.Until(p.deleteAfter)
	if left > 0 {
		p.queue.AddAfter(p.d.source, left)
	}
	return left > 0
}

func (p *pass) heldStatus() *link.Status {
	status := &link.Status{State: link.Held, Reason: reasonDifferentPast}
	cause := "the hub was restored or rebuilt, or this cluster was registered anew"
	if !p.differentPast() {
		status.Reason, cause = reasonScopeGone, p.verdict.Reason
	}
	if p.record.Rebuilt {
		cause = "the agent's record of it was lost"
	}
	if p.offer == nil {
		status.Message = fmt.Sprintf("the source is missing and %s; its objects stay until it is back, or until 'fairlead cluster release' withdraws them", cause)
	} else {
		status.Message = fmt.Sprintf("the source differs from what the cluster has and %s; edit the source, or run 'fairlead cluster release'", cause)
	}
	return status
}

// finish publishes the outcome and schedules the next pass.
func (p *pass) finish(ctx context.Context) {
	d, o := p.d, &p.outcome
	p.applier.Follow(ctx, string(d.source), d.stored.record.inventory(), &d.memory)
	if len(o.Repaired) > 0 {
		p.log.Info("repaired drift", "source", d.source, "objects", len(o.Repaired), "first", o.Repaired[0])
	}
	rest := d.fights.note(o)
	o.Add(apply.Result{After: d.stored.record.suspendedFor()})
	if o.After > 0 {
		p.queue.AddAfter(d.source, o.After)
	}
	d.memory.Troubled = o.Retry
	if o.Retry {
		p.queue.AddRateLimited(d.source)
	} else {
		p.queue.Forget(d.source)
	}
	status := p.status()
	if p.view != nil && p.record != nil && (status.State == link.Held || p.released()) {
		status.Hold = p.holdID()
		if status.Reason == apply.ReasonHookFailed || p.waived() {
			status.Hold = p.waiverID()
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if rest > 0 {
		d.restUntil = time.Now().Add(rest)
	}
	if o.Contended && !d.contended {
		p.queue.Add(d.source) // the other delivery may have moved before this one asked to be woken
	}
	d.contended, d.dependsOn = o.Contended, nil
	if rec := d.stored.record; rec != nil {
		d.dependsOn = rec.DependsOn
	}
	if p.view == nil {
		return // the last status stands until there is an index to relate a new one to
	}
	if d.stored.record == nil && len(d.stored.chunks) == 0 && !d.unsure && p.offered(d.source) == nil {
		delete(p.deliveries, d.source)
		p.wakeContenders(d.source)
	} else {
		if last := d.status; last == nil || last.State != status.State || last.Message != status.Message {
			p.log.Log(ctx, logLevel(status.State), "delivery", "source", d.source, "state", status.State, "message", status.Message)
		}
		if last := d.status; last == nil || last.State != status.State || last.Entry != status.Entry {
			p.wakeContenders(d.source)
		}
		d.status = &status
	}
	p.changed.Raise()
}
