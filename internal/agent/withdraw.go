package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
)

// prune deletes what the content has dropped, once all that it still has is applied.
func (p *pass) prune(ctx context.Context) {
	dropped := p.record.Inventory.Without(p.d.content.set)
	switch {
	case len(dropped) == 0, p.outcome.Unsettled > 0:
	case p.mustWaitToDelete():
		p.outcome.Wait(fmt.Sprintf("about to prune %s", dropped[0].ID()))
	default:
		p.objects().Remove(ctx, dropped, p.d.content.set, "prune %s")
	}
}

// withdraw deletes all of the delivery's objects and then its record. A replacement follows in the same pass.
func (p *pass) withdraw(ctx context.Context) error {
	p.record.Withdrawing = true
	if err := p.save(ctx); err != nil {
		return err
	}
	p.hold(p.d, holding{content: p.d.content})
	step := "delete %s"
	if p.offer != nil {
		step = "delete the previous %s before creating its replacement"
	}
	blocked := p.objects().Remove(ctx, slices.Clone(p.record.Inventory), &apply.Set{}, step)
	switch {
	case p.offer != nil && !blocked:
		// What other Bundles need passes on to the successor, which must not wait for them.
		p.outcome = apply.Outcome{}
		return p.deliver(ctx)
	case len(p.record.Inventory) > 0:
		return p.save(ctx)
	}
	if err := p.store.forget(ctx, p.d.stored); err != nil {
		return err
	}
	p.log.Info("withdrew", "source", p.d.source, "uid", p.record.UID)
	p.record = nil
	p.hold(p.d, holding{})
	return nil
}
