package agent

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fairlead-io/fairlead/internal/link"
)

// pass is one sync of one delivery.
type pass struct {
	*reconciler
	situation
	d *delivery
	// deleteAfter is when the prune delay ends.
	deleteAfter time.Time
	outcome     outcome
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
	r.mu.Unlock()

	if err := p.run(ctx); err != nil {
		// A write to the store failed. That is usually a lost race or a lost reply, which the next pass settles.
		if p.d.unsure {
			p.outcome.fail(reasonRecordFailed, err.Error())
		} else {
			p.outcome.wait(err.Error())
		}
		p.d.unsure, p.outcome.retry = true, true
	} else {
		p.d.unsure = false
	}
	if ctx.Err() == nil {
		p.finish(ctx)
	}
}

// run returns an error only for the store. Trouble with objects goes into the outcome.
func (p *pass) run(ctx context.Context) error {
	if p.d.unsure {
		stored, c, err := p.store.load(ctx, p.d.source)
		if err != nil {
			return err
		}
		p.d.stored = stored
		p.hold(p.d, holding{active: stored.record != nil && !stored.record.Withdrawing, content: c})
	}
	p.record = p.d.stored.record
	if p.record != nil && p.offer != nil {
		p.record.narrow(p.offer.Policy)
	}
	awaited := p.awaitedDependency()
	if p.offer != nil && p.offer.rendering != nil {
		p.content = p.render(ctx, awaited != "")
	}
	act := p.decide()
	if act == actAsk {
		act = p.ask(ctx)
	}
	if awaited != "" && (act == actApply || act == actRefuse || act == actWithdraw) {
		act, p.outcome.contended = actKeep, true
		p.outcome.override = &link.Status{State: link.Progressing, Reason: reasonAwaitingDependency, Message: awaited}
	}
	// A replacement does not wait, since it is its own successor.
	if act == actWithdraw && p.offer == nil && p.mustWaitToDelete() {
		p.outcome.wait("about to withdraw")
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
	act := p.decide()
	if act == actKeep {
		p.outcome.wait("not withdrawn, since the hub does not confirm the removal: " + verdict.Reason)
		p.outcome.retry = true
	}
	return act
}

func (p *pass) act(ctx context.Context, act action) error {
	switch act {
	case actApply:
		return p.deliver(ctx)
	case actWithdraw:
		return p.withdraw(ctx)
	case actRefuse:
		p.outcome.override = &link.Status{State: link.Failed, Reason: reasonInvalidManifest, Message: p.content.err.Error()}
	case actWait:
		p.outcome.override = &link.Status{State: link.Progressing, Reason: reasonAwaitingTurn, Message: "it is not this cluster's turn yet"}
	case actHold:
		p.outcome.override = p.heldStatus()
		if p.offer != nil && !p.sameHold() {
			p.record.HeldAt = &heldAt{Epoch: p.view.past.Epoch, UID: p.offer.UID, Generation: p.offer.Generation}
		}
	}
	if p.record == nil {
		return nil
	}
	if p.d.active && p.d.content != nil {
		if err := p.applyAll(ctx, false); err != nil {
			return err
		}
	}
	return p.save(ctx)
}

// deliver makes the offer the delivery's content. For an ordinary edit the objects come first and the record follows.
func (p *pass) deliver(ctx context.Context) error {
	if p.record == nil {
		p.record = &record{Format: recordFormat, Source: p.d.source}
		p.d.stored.record = p.record
	}
	rec, epoch := p.record, p.view.past.Epoch
	ordinary := rec.UID == p.offer.UID && rec.Epoch == epoch && !rec.Withdrawing
	rec.UID, rec.Epoch, rec.Withdrawing, rec.HeldAt = p.offer.UID, epoch, false, nil
	rec.Digest, rec.Input, rec.Policy, rec.Ground = p.content.digest, "", p.offer.Policy, p.offer.Ground
	if p.offer.input != rec.Digest {
		rec.Input = p.offer.input
	}
	p.hold(p.d, holding{active: true, content: p.content})
	if err := p.applyAll(ctx, !ordinary); err != nil {
		return err
	}
	// Pruning comes after this save, or a restart would repair the old content's objects back into being.
	if err := p.save(ctx); err != nil {
		return err
	}
	p.prune(ctx)
	return p.save(ctx)
}

func (p *pass) save(ctx context.Context) error { return p.store.save(ctx, p.d.stored, p.d.content) }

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
		status.Reason, cause = reasonGroundGone, p.verdict.Reason
	}
	if p.offer == nil {
		status.Message = fmt.Sprintf("the source is missing and %s; its objects stay until it is back, or until 'fairlead cluster release' withdraws them", cause)
	} else {
		status.Message = fmt.Sprintf("the source differs from what the cluster has and %s; edit the source, or run 'fairlead cluster release'", cause)
	}
	return status
}

// followKinds watches the kinds of the inventory.
func (p *pass) followKinds(ctx context.Context) {
	kinds := map[schema.GroupVersionKind]bool{}
	if rec := p.d.stored.record; rec != nil {
		for _, i := range rec.Inventory {
			kinds[i.gvk()] = true
		}
	}
	p.watches.follow(ctx, p.d.source, kinds)
}

// noteRepairs returns how long repairs must rest, and makes a fight with another controller show in the status.
func (p *pass) noteRepairs() (rest time.Duration) {
	const peace = 10 * time.Second
	if repaired := p.outcome.repaired; len(repaired) > 0 {
		p.log.Info("repaired drift", "source", p.d.source, "objects", len(repaired), "first", repaired[0])
		if rest = p.d.repairs.Reserve().Delay(); rest > 0 {
			p.d.contested, p.d.contestedUntil = repaired[0], time.Now().Add(peace)
		}
	}
	if left := time.Until(p.d.contestedUntil); left > 0 {
		p.outcome.fail(reasonContested, fmt.Sprintf("something keeps changing %s: leave that field out of the manifest, or list it under ignoreDrift", p.d.contested))
		p.queue.AddAfter(p.d.source, left)
	}
	return rest
}

// finish publishes the outcome and schedules the next pass.
func (p *pass) finish(ctx context.Context) {
	d, o := p.d, &p.outcome
	p.followKinds(ctx)
	d.troubled = o.retry
	if o.retry {
		p.queue.AddRateLimited(d.source)
	} else {
		p.queue.Forget(d.source)
	}
	rest := p.noteRepairs()
	status := o.status(d.source, p.offer.id())
	if p.view != nil && p.record != nil && (status.State == link.Held || p.released()) {
		status.Hold = p.holdID()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if rest > 0 {
		d.restUntil = time.Now().Add(rest)
	}
	if o.contended && !d.contended {
		p.queue.Add(d.source) // the other delivery may have moved before this one asked to be woken
	}
	d.contended = o.contended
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
