package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
)

// maxListed bounds the statuses of each state in a report. The summary has the exact counts.
const maxListed = 100

// statusParcel is what the hub's Application is to show, or nil if there is none.
func (w *work) statusParcel(result outcome) *parcel {
	if w.entry == nil {
		return nil
	}
	state, status := link.ArgoState{Source: w.entry.offer.Source, UID: w.entry.offer.UID}, map[string]any{}
	if result.reason == reasonGone {
		state.Gone = true
		return newParcel(state, nil, nil, w.entry)
	}
	// The copy of an earlier source says nothing about this one.
	if stamp, _ := argo.StampOf(w.obj); stamp != nil && stamp.UID == w.entry.offer.UID {
		status = argo.StatusOf(w.obj)
		argo.Progress(w.obj, &state)
	}
	if kind := map[link.State]string{link.Failed: "AgentError", link.Held: "AgentWarning"}[result.state]; kind != "" {
		status = maps.Clone(status)
		condition := map[string]any{"type": kind, "message": fmt.Sprintf("%.1000s", result.message)}
		status["conditions"] = append(slices.Clone(argo.Field[[]any](status, "conditions")), condition)
		if result.state == link.Failed {
			status["health"] = map[string]any{"status": "Degraded"}
		}
	}
	return newParcel(state, status, nil, w.entry)
}

// sumOf is the id of some holds together.
func sumOf(holds []string) string { return link.Fingerprint(holds) }

func (e *exchange) addTo(report *link.Report) (complete bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	summary := link.Status{Source: link.Source("ArgoCD/" + e.spec.Namespace), State: link.Ready, Reason: v1alpha1.ReasonDelivered}
	byState, complete := map[link.State][]outcome{}, !e.lagging
	for key, it := range e.items {
		o := it.outcome
		switch stored, failure := e.outbox.state(key); {
		case o.state == "":
			if complete = complete && e.problem != ""; e.plan != nil && e.plan.entries[key] != nil {
				summary.Objects++
			}
			continue
		case failure != "" && o.state != link.Held:
			o.state, o.reason, o.message = link.Failed, v1alpha1.ReasonFailed, failure
		case !stored && !e.managed() && o.state == link.Ready:
			summary.Objects++
			continue
		}
		if summary.Objects++; o.state == link.Ready {
			summary.ReadyObjects++
		} else {
			byState[o.state] = append(byState[o.state], o)
		}
	}
	summary.FailedObjects = len(byState[link.Failed])
	summary.Message = fmt.Sprintf("%s: %d/%d objects in step, %d held",
		e.spec.Mode, summary.ReadyObjects, summary.Objects, len(byState[link.Held]))
	switch {
	case e.problem != "" && !e.lagging:
		summary.State, summary.Reason, summary.Message = link.Failed, v1alpha1.ReasonFailed, e.problem
	case !e.lagging && !e.store.Serves(argo.Application):
		summary.State, summary.Reason = link.Failed, v1alpha1.ReasonFailed
		summary.Message = "the cluster lacks CustomResourceDefinition " + argo.Application.CRD() + ": install Argo CD there"
	case summary.FailedObjects > 0:
		summary.State, summary.Reason = link.Failed, v1alpha1.ReasonFailed
	case summary.ReadyObjects < summary.Objects || e.lagging:
		summary.State, summary.Reason = link.Progressing, v1alpha1.ReasonProgressing
	}
	report.Deliveries = append(report.Deliveries, summary)
	for _, state := range []link.State{link.Held, link.Failed, link.Progressing} {
		outcomes := byState[state]
		slices.SortFunc(outcomes, func(a, b outcome) int {
			return cmp.Or(cmp.Compare(a.source, b.source), cmp.Compare(a.message, b.message))
		})
		listed := min(len(outcomes), maxListed)
		for _, o := range outcomes[:listed] {
			report.Deliveries = append(report.Deliveries, link.Status{
				Source: o.source, State: state, Reason: o.reason, Message: o.message, Hold: o.hold, Objects: 1,
			})
		}
		if state == link.Held {
			e.addUnlisted(report, summary.Source, outcomes[listed:])
		}
	}
	return complete
}

// addUnlisted sums up holds as one, so that one release covers any number.
func (e *exchange) addUnlisted(report *link.Report, summary link.Source, held []outcome) {
	e.unlisted = nil
	for _, o := range held {
		e.unlisted = append(e.unlisted, o.hold)
	}
	if len(held) > 0 {
		report.UnlistedHolds = int32(len(held) - 1)
		report.Deliveries = append(report.Deliveries, link.Status{
			Source: summary + "/more", State: link.Held, Reason: v1alpha1.ReasonHeld, Hold: sumOf(e.unlisted), Objects: len(held),
			Message: fmt.Sprintf("%d more objects are held, such as %s: %s", len(held), held[0].source, held[0].message),
		})
	}
}
