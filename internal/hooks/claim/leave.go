package claim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// BeginLeaving prepares a finalize call, from live reads. It returns nil if the parent holds nothing, and so must get
// no call. For the last holder it closes the Claim. It fails with a *Denied while the parent must stay.
func (p *Party) BeginLeaving(ctx context.Context) (*protocol.Claim, error) {
	var granted *protocol.Claim
	err := guard.Retry(ctx, func() error {
		c, err := p.heldLive(ctx)
		if c == nil || err != nil {
			return err
		}
		others, err := p.others(ctx, c)
		if err != nil {
			return err
		}
		if len(others) == 0 && !c.Spec.Closing {
			if others, err = p.unlisted(ctx, c); err != nil {
				return err
			}
			if len(others) > 0 && c.Spec.Mode == v1alpha1.ClaimExclusive {
				return p.handOver(ctx, c, others[0])
			}
			if len(others) > 0 {
				c.Spec.Holders = append(others, c.Spec.Holders[p.place(c)])
				err = p.save(ctx, c)
			} else {
				err = p.closeClaim(ctx, c)
			}
			if err != nil {
				return err
			}
		}
		granted = &protocol.Claim{Key: c.Spec.Key, ID: c.Spec.ID, Last: c.Spec.Closing}
		return nil
	})
	return granted, err
}

// unlisted returns the parents that may use the resource though the Claim lacks them, such as those from before their
// controller took claims whose turn has yet to come.
func (p *Party) unlisted(ctx context.Context, c *v1alpha1.Claim) (found []v1alpha1.ClaimHolder, err error) {
	for _, other := range p.peers((*store.Store).List) {
		if !p.mayUse(other, c) || !p.names(other, c.Spec.Key) {
			continue
		}
		holder := holderOf(other, p.Controller)
		if alive, err := p.alive(ctx, holder, c); err != nil {
			return nil, fmt.Errorf("look for %s, which names %q: %w", describe(holder), c.Spec.Key, err)
		} else if alive {
			found = append(found, holder)
		}
		if len(found) == v1alpha1.MaxClaimHolders-1 {
			break
		}
	}
	return found, nil
}

// mayUse judges a parent by its receipt. One that waits for an exclusive claim has never had the resource.
func (p *Party) mayUse(other *store.Object, c *v1alpha1.Claim) bool {
	r, shared := receiptOf(other, p.Controller), c.Spec.Mode == v1alpha1.ClaimShared
	holds := r.Claim == c.Name && r.holds()
	if r.Claim == "" || holds {
		return shared || p.Staying(other)
	}
	joining := r.Claim == c.Name && r.ID == ""
	return shared && joining && p.Staying(other)
}

// handOver passes an exclusive Claim on with its id, and so spares the resource.
func (p *Party) handOver(ctx context.Context, c *v1alpha1.Claim, heir v1alpha1.ClaimHolder) error {
	if err := p.markDone(ctx, c, true); err != nil {
		return err
	}
	c.Spec.Holders = []v1alpha1.ClaimHolder{heir}
	return p.save(ctx, c)
}

// yields reports whether a parent that stays names the same exclusive key. A leaver that took the Claim first would
// turn that parent into one that waits, and then clean up its resource.
func (p *Party) yields() bool {
	key, err := p.Policy.Key(p.Parent)
	return err == nil && p.Policy.Mode == v1alpha1.ClaimExclusive &&
		slices.ContainsFunc(p.peers((*store.Store).List), func(other *store.Object) bool {
			return p.Staying(other) && p.names(other, key)
		})
}

// closeClaim makes the parent the last holder, unless a holder is missing from a Claim that was made again.
func (p *Party) closeClaim(ctx context.Context, c *v1alpha1.Claim) error {
	for _, other := range p.peers(withReceiptFor(c.Name)) {
		r := receiptOf(other, p.Controller)
		if c.Spec.Mode == v1alpha1.ClaimShared && r.holds() && r.ID == c.Spec.ID && !p.names(other, c.Spec.Key) {
			return &Denied{v1alpha1.ReasonClaimHeld, fmt.Sprintf(
				"%q is also held by %s, whose key has changed: undo that edit", c.Spec.Key, describe(holderOf(other, p.Controller)))}
		}
	}
	if receiptOf(p.Parent, p.Controller).Done {
		// It finalized as one of several, and now owes another call.
		if err := p.markDone(ctx, c, false); err != nil {
			return err
		}
	}
	c.Spec.Holders, c.Spec.Closing = []v1alpha1.ClaimHolder{c.Spec.Holders[p.place(c)]}, true
	return p.save(ctx, c)
}

func (p *Party) markDone(ctx context.Context, c *v1alpha1.Claim, done bool) error {
	// The entry's UID, by which a restored parent keeps its place.
	return p.sign(ctx, receipt{UID: c.Spec.Holders[p.place(c)].UID, Claim: c.Name, ID: c.Spec.ID, Done: done})
}

// heldLive returns the Claim that lists the parent. A parent from before its controller took claims, or whose Claim
// was lost or deleted, may have made the resource all the same, so it takes the Claim now if it can.
func (p *Party) heldLive(ctx context.Context) (*v1alpha1.Claim, error) {
	r := receiptOf(p.Parent, p.Controller)
	name := r.Claim
	if cached := p.held(); cached != nil {
		name = cached.Name
	}
	if name != "" {
		switch c, err := p.readSucceeding(ctx, name); {
		case err != nil:
			return nil, err
		case c != nil && p.place(c) >= 0:
			return c, nil
		case r.Claim != "" && !r.holds():
			return nil, nil // it only waited, or has left
		case r.Claim != "" && c != nil && c.Spec.ID != r.ID:
			return nil, nil // the key has passed to others
		}
	}
	if r.Claim == "" && p.yields() {
		return nil, nil
	}
	granted, err := p.Hold(ctx)
	if denied := (*Denied)(nil); errors.As(err, &denied) {
		keyUnknown := denied.Reason == v1alpha1.ReasonKeyChanged || denied.Reason == v1alpha1.ReasonKeyInvalid
		if r.holds() && keyUnknown {
			return nil, err // it owes a call, under a key that is not known
		}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c, err := p.read(ctx, Name(granted.Key))
	listed := c != nil && p.place(c) >= 0
	if err == nil && !listed {
		return nil, guard.ErrStale
	}
	return c, err
}

// readSucceeding reads a Claim, and stores what the parent takes over from controllers that are gone.
func (p *Party) readSucceeding(ctx context.Context, name string) (*v1alpha1.Claim, error) {
	c, err := p.read(ctx, name)
	if c == nil {
		return nil, err
	}
	if changed, err := p.succeed(ctx, c); err != nil {
		return nil, err
	} else if !changed {
		return c, nil
	}
	if err := p.save(ctx, c); err != nil {
		return nil, err
	}
	return p.read(ctx, name)
}

// Leave gives up what BeginLeaving granted, once the hook has finalized. It returns ErrNowLast if that would leave the
// resource with nobody to clean it up. A crash after it leaves a parent that holds nothing, and gets no further call.
func (p *Party) Leave(ctx context.Context, granted *protocol.Claim) error {
	marked := false
	return guard.Retry(ctx, func() error {
		c, err := p.readSucceeding(ctx, Name(granted.Key))
		if err != nil {
			return err
		}
		if c == nil && !granted.Last && !marked {
			return ErrNowLast // or may be: the Claim was deleted during the call
		}
		if c == nil || p.place(c) < 0 {
			return nil
		}
		closed := granted.Last && c.Spec.Closing
		var others []v1alpha1.ClaimHolder
		if !closed {
			if others, err = p.others(ctx, c); err != nil {
				return err
			} else if len(others) == 0 {
				return ErrNowLast
			}
		}
		if err := p.markDone(ctx, c, true); err != nil {
			return err
		}
		if marked = true; !closed {
			c.Spec.Holders = others
			return p.save(ctx, c)
		}
		if err := p.Claims.Delete(ctx, encode(c)); err != nil {
			return fmt.Errorf("delete Claim %s: %w", c.Name, err)
		}
		return nil
	})
}
