package hooks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/hooks/webhook"
)

// The condition that reports a rollout, and its reasons.
const (
	conditionUpdated  = "Updated"
	reasonOnLatest    = "OnLatestRevision"
	reasonProgressing = "RolloutProgressing"
	reasonWaiting     = "RolloutWaiting"
)

// rollout says which revision each rolling child follows after this sync.
type rollout struct {
	latest *revision
	older  []*revision
	// reason and message are those of the Updated condition.
	reason, message string
	// err, if set, means that no child may be touched.
	err error
}

// askRevisions calls the hook for each revision in turn. The latest comes last, so that its status, the only one that
// is kept, is not lost to another's failure.
func (p *pass) askRevisions(ctx context.Context) (*plan, error) {
	latest, older, err := p.revisions.load(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(p.memory.history.etags, func(slot etagSlot, _ *webhook.Cached) bool {
		return slot.revision != "" && !slices.ContainsFunc(older, func(r *revision) bool { return r.name == slot.revision })
	})
	for _, rev := range older {
		parent := p.parent.obj.DeepCopy()
		overlay(parent.Object, rev.patch, p.def.fieldPaths)
		if rev.plan, err = p.call(ctx, parent, rev.name); err != nil {
			return nil, fmt.Errorf("for ControllerRevision %s, %w", rev.name, err)
		}
	}
	result, err := p.call(ctx, p.parent.obj, "")
	if err != nil {
		return nil, err
	}
	// The message is Metacontroller's, so that a takeover rewrites no status.
	r := &rollout{latest: latest, older: older, reason: reasonOnLatest, message: "latest ControllerRevision: " + latest.name}
	result.rollout = r
	if len(older) > 0 {
		r.err = result.refusal // the older revisions may not be finalized yet
	}
	if r.err == nil {
		r.err = r.advance(ctx, p.children, p.parent.obj.GetNamespace(), result.wanted)
	}
	if r.err != nil {
		r.reason, r.message = reasonWaiting, r.err.Error()
	}
	for _, rev := range older {
		answer, old := result.answer, rev.plan.answer
		if old.ResyncAfter > 0 {
			answer.ResyncAfter = min(old.ResyncAfter, cmp.Or(answer.ResyncAfter, old.ResyncAfter))
		}
		if emptied := r.err == nil && rev.has.Len() == 0; !emptied && !old.Finalized {
			answer.Finalized = false
		}
		rev.keepOnRevision(result.wanted)
	}
	return result, nil
}

// advance moves to the latest revision every child that it would not change, and one more if all there are healthy.
func (r *rollout) advance(ctx context.Context, children *childWriter, namespace string, wanted []wantedChild) error {
	var moved, behind []wantedChild
	from := map[childID]*revision{}
	for _, w := range wanted {
		if w.kind == nil || !rolling(w.kind.strategy) || w.in == nil || w.id.key.Namespace != namespace {
			continue
		}
		i := slices.IndexFunc(r.older, func(rev *revision) bool { return rev.had.Has(w.id) })
		stays := i >= 0 && !r.latest.had.Has(w.id)
		if stays {
			live, differs, err := children.compare(ctx, w)
			if err != nil {
				return err
			}
			stays = live == nil || differs
		}
		if stays {
			from[w.id], behind = r.older[i], append(behind, w)
			r.older[i].has.Insert(w.id)
		} else {
			moved = append(moved, w)
			r.latest.has.Insert(w.id)
		}
	}
	if i := slices.IndexFunc(wanted, func(w wantedChild) bool { return w.in == nil }); i >= 0 {
		// It may misspell a child that exists. Forgotten by the revisions, that child would later skip its turn.
		r.keepUnnamed()
		if len(r.older) > 0 {
			r.reason, r.message = reasonWaiting, store.Describe(wanted[i].desired)+" cannot be written"
		}
		return nil
	}
	if len(behind) == 0 {
		return nil
	}
	for _, w := range moved {
		live, differs, err := children.compare(ctx, w)
		if err != nil {
			return err
		}
		if problem := unhealthy(live, differs, w.kind.strategy); problem != "" {
			r.reason, r.message = reasonWaiting, store.Describe(w.desired)+" "+problem
			return nil
		}
	}
	next := behind[0]
	from[next.id].has.Delete(next.id)
	r.latest.has.Insert(next.id)
	r.reason, r.message = reasonProgressing, "updating "+store.Describe(next.desired)
	return nil
}

// keepUnnamed leaves each child that advance has not placed with the revision that lists it.
func (r *rollout) keepUnnamed() {
	all := append([]*revision{r.latest}, r.older...)
	for _, rev := range all {
		for id := range rev.had {
			if !slices.ContainsFunc(all, func(other *revision) bool { return other.has.Has(id) }) {
				rev.has.Insert(id)
			}
		}
	}
}

// unhealthy says why a child on the latest revision holds up the rest, or nothing.
func unhealthy(live *store.Object, differs bool, strategy mc.UpdateStrategy) string {
	switch {
	case live == nil:
		return "does not exist yet"
	case differs:
		return "is not updated yet"
	}
	status, _ := live.Object["status"].(protocol.JSON)
	seen, _, _ := unstructured.NestedInt64(status, "observedGeneration")
	if strategy.Method == mc.RollingInPlace && seen > 0 && seen < live.GetGeneration() {
		return "has not observed its latest generation"
	}
	for _, check := range strategy.StatusChecks.Conditions {
		conditions, i := findCondition(status, check.Type)
		if i < 0 {
			return "has no condition " + check.Type
		}
		if check.Status != nil && conditions[i].(protocol.JSON)["status"] != *check.Status {
			return fmt.Sprintf("needs condition %s with status %s", check.Type, *check.Status)
		}
		if check.Reason != nil && conditions[i].(protocol.JSON)["reason"] != *check.Reason {
			return fmt.Sprintf("needs condition %s with reason %s", check.Type, *check.Reason)
		}
	}
	return ""
}

// keepOnRevision replaces the children that still follow an older revision by that revision's answer.
func (rev *revision) keepOnRevision(wanted []wantedChild) {
	own := map[childID]wantedChild{}
	for _, w := range rev.plan.wanted {
		own[w.id] = w
	}
	for i, w := range wanted {
		if !rev.has.Has(w.id) {
			continue
		}
		if old, answered := own[w.id]; answered {
			wanted[i] = old
		} else {
			wanted[i].frozen = true
		}
	}
}

// report adds the Updated condition, unless the hook has its own. A hook that echoes the parent's status sends ours
// back, which is told by its reason.
func (r *rollout) report(status protocol.JSON) {
	if conditions, i := findCondition(status, conditionUpdated); i >= 0 {
		reason := conditions[i].(protocol.JSON)["reason"]
		if reason != reasonOnLatest && reason != reasonProgressing && reason != reasonWaiting {
			return
		}
	}
	done := "False"
	if r.reason == reasonOnLatest {
		done = "True"
	}
	condition := protocol.JSON{"type": conditionUpdated, "status": done, "reason": r.reason, "message": r.message}
	maps.Copy(status, withCondition(status, condition))
}
