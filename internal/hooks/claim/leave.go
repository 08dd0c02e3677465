package claim

import (
	"context"
	"errors"
	"fmt"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
)

// BeginLeaving prepares a finalize call, from live reads. It returns nil if the parent holds nothing, and so must get
// no call. For the last holder it closes the Claim.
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
			c.Spec.Holders, c.Spec.Closing = []v1alpha1.ClaimHolder{c.Spec.Holders[p.place(c)]}, true
			if err := p.save(ctx, c); err != nil {
				return err
			}
		}
		granted = &protocol.Claim{Key: c.Spec.Key, ID: c.Spec.ID, Last: c.Spec.Closing}
		return nil
	})
	return granted, err
}

// heldLive returns the Claim that lists the parent. A parent from before its controller took claims, or restored
// without its Claim, may have made the resource all the same, so it takes the Claim now if it can.
func (p *Party) heldLive(ctx context.Context) (*v1alpha1.Claim, error) {
	r := receiptOf(p.Parent, p.Controller)
	name := r.Claim
	if cached := p.held(); cached != nil {
		name = cached.Name
	} else if name == "" || r.ID != "" && r.UID != p.Parent.GetUID() {
		granted, err := p.Hold(ctx)
		if denied := (*Denied)(nil); errors.As(err, &denied) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		name = Name(granted.Key)
	}
	c, err := p.readSucceeding(ctx, name)
	if c == nil || p.place(c) < 0 {
		return nil, err
	}
	return c, nil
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
	return guard.Retry(ctx, func() error {
		c, err := p.readSucceeding(ctx, Name(granted.Key))
		if c == nil || p.place(c) < 0 {
			return err
		}
		if granted.Last && c.Spec.Closing {
			if err := p.Claims.Delete(ctx, encode(c)); err != nil {
				return fmt.Errorf("delete Claim %s: %w", c.Name, err)
			}
			return nil
		}
		if c.Spec.Holders, err = p.others(ctx, c); err != nil {
			return err
		}
		if len(c.Spec.Holders) == 0 {
			return ErrNowLast
		}
		return p.save(ctx, c)
	})
}
