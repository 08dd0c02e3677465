package hooks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/claim"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// claimRecheck is how often a waiting parent looks for a holder whose end no watch of ours would show.
const claimRecheck = 30 * time.Second

func (p *pass) party() *claim.Party {
	var kinds []*store.Store
	for _, kind := range p.parents {
		kinds = append(kinds, kind.cache)
	}
	return &claim.Party{
		Policy: p.policy, Controller: p.id(), Finalizer: p.finalizer, Client: p.client, Claims: p.claims, Parents: p.key.kind.cache, Parent: p.parent,
		Kinds: kinds,
		Staying: func(obj *store.Object) bool {
			return obj.GetDeletionTimestamp() == nil && p.parentKindOf(obj.GroupVersionKind().GroupKind()).selects(obj)
		},
		Enlist: func(ctx context.Context, key, value string) error {
			return p.enlist(ctx, map[string]*string{key: &value})
		},
	}
}

// holdClaim sets p.claim, or says on the parent why it must wait.
func (p *pass) holdClaim(ctx context.Context) error {
	granted, err := p.party().Hold(ctx)
	var denied *claim.Denied
	if errors.As(err, &denied) {
		p.recheckAt = time.Now().Add(claimRecheck)
		p.warn(denied.Reason, denied.Message)
	} else if err != nil {
		return err
	}
	if err := p.showDenial(ctx, denied); err != nil {
		return err
	}
	// Adding the finalizer may have met an edit of the key.
	if granted != nil {
		if key, err := p.policy.Key(p.parent); err != nil || key != granted.Key {
			return errOvertaken
		}
	}
	p.claim = granted
	return nil
}

// admitLeaver chooses the finalize hook for a holder, and lets any other parent go without a call.
func (p *pass) admitLeaver(ctx context.Context) (err error) {
	if !p.held() {
		return nil
	}
	p.claim, err = p.party().BeginLeaving(ctx)
	if denied := (*claim.Denied)(nil); errors.As(err, &denied) {
		p.recheckAt = time.Now().Add(claimRecheck)
		p.warn(denied.Reason, denied.Message)
		return p.showDenial(ctx, denied)
	} else if err != nil {
		return err
	}
	if p.claim == nil || p.finalizeHook == nil {
		return p.letGo(ctx)
	}
	p.hook = p.finalizeHook
	return nil
}

// letGo leaves the claim before the finalizer goes, so that the Claim never lists a parent that left in good order.
func (p *pass) letGo(ctx context.Context) error {
	if p.claim != nil {
		if err := p.party().Leave(ctx, p.claim); err != nil {
			return err
		}
	}
	if p.policy != nil && !p.deleting() {
		if err := p.showDenial(ctx, nil); err != nil {
			return err
		}
	}
	return p.release(ctx)
}

// showDenial sets the Claimed condition, or removes it. It leaves alone one that another controller has set.
func (p *pass) showDenial(ctx context.Context, denied *claim.Denied) error {
	prefix := p.id() + ": "
	// Remembered, so that a schema which prunes the condition meets the same status each time.
	if denied == nil {
		p.memory.history.deniedAt = ""
	} else if p.memory.history.deniedAt == "" {
		p.memory.history.deniedAt = time.Now().UTC().Format(time.RFC3339)
	}
	return p.writeStatus(ctx, func(current any) any {
		status, _ := current.(protocol.JSON)
		conditions, i := findCondition(status, v1alpha1.ConditionClaimed)
		var since any = p.memory.history.deniedAt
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
