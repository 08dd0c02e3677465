package hooks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fairlead-io/fairlead/internal/hooks/claim"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// claimRecheck is how often a waiting parent looks for a holder whose end no watch of ours would show.
const claimRecheck = 30 * time.Second

func (p *pass) party() *claim.Party {
	var kinds []*store.Store
	for _, kind := range p.caches.parents {
		kinds = append(kinds, kind.cache)
	}
	return &claim.Party{
		Policy: p.def.policy, Controller: p.def.id(), Finalizer: p.def.finalizer, Client: p.client,
		Claims: p.caches.claims, Parents: p.key.kind.cache, Parent: p.parent.obj, Kinds: kinds,
		Staying: func(obj *store.Object) bool {
			return p.caches.parentKindOf(obj.GroupVersionKind().GroupKind()).keeps(obj)
		},
		Enlist: func(ctx context.Context, key, value string) error {
			return p.parent.addFinalizer(ctx, map[string]*string{key: &value})
		},
	}
}

// acquireClaim sets p.claim, or says on the parent why it must wait.
func (p *pass) acquireClaim(ctx context.Context) error {
	granted, err := p.party().Hold(ctx)
	var denied *claim.Denied
	if errors.As(err, &denied) {
		p.recheckAt = time.Now().Add(claimRecheck)
		p.warn(ctx, denied.Reason, denied.Message)
	} else if err != nil {
		return err
	}
	if err := p.parent.showDenial(ctx, denied); err != nil {
		return err
	}
	// Adding the finalizer may have met an edit of the key.
	if granted != nil {
		if key, err := p.def.policy.Key(p.parent.obj); err != nil || key != granted.Key {
			return errOvertaken
		}
	}
	p.claim = granted
	return nil
}

// admitLeaver chooses the finalize hook for a holder, and lets any other parent go without a call.
func (p *pass) admitLeaver(ctx context.Context) (err error) {
	if !p.parent.hasFinalizer() {
		return nil
	}
	p.claim, err = p.party().BeginLeaving(ctx)
	if denied := (*claim.Denied)(nil); errors.As(err, &denied) {
		p.recheckAt = time.Now().Add(claimRecheck)
		p.warn(ctx, denied.Reason, denied.Message)
		return p.parent.showDenial(ctx, denied)
	} else if err != nil {
		return err
	}
	if p.claim == nil || p.hooks.finalize == nil {
		return p.leave(ctx)
	}
	p.hook = p.hooks.finalize
	return nil
}

// leave gives up the claim before the finalizer goes, so that the Claim never lists a parent that left in good order.
func (p *pass) leave(ctx context.Context) error {
	if p.claim != nil {
		if err := p.party().Leave(ctx, p.claim); err != nil {
			return err
		}
	}
	if p.def.policy != nil && !p.parent.deleting() {
		if err := p.parent.showDenial(ctx, nil); err != nil {
			return err
		}
	}
	return p.parent.release(ctx)
}

// findCondition returns a status's conditions, and the index of that type or -1.
func findCondition(status protocol.JSON, conditionType string) ([]any, int) {
	conditions, _ := status["conditions"].([]any)
	return conditions, slices.IndexFunc(conditions, func(c any) bool {
		condition, _ := c.(protocol.JSON)
		return condition["type"] == conditionType
	})
}

// withCondition returns a copy of status with the condition added or replaced.
func withCondition(status, condition protocol.JSON) protocol.JSON {
	conditions, i := findCondition(status, condition["type"].(string))
	if conditions = slices.Clone(conditions); i >= 0 {
		conditions[i] = condition
	} else {
		conditions = append(conditions, condition)
	}
	next := protocol.JSON{}
	maps.Copy(next, status)
	next["conditions"] = conditions
	return next
}
