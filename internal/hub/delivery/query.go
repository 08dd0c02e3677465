package delivery

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// OnCluster returns the state of each source that a cluster has or is to have, in name order.
func (s *Service) OnCluster(cluster *v1alpha1.Cluster) ([]link.Status, error) {
	t, err := s.current()
	if err != nil {
		return nil, err
	}
	m := t.published.Load().members[cluster.Name]
	if m == nil || m.cluster.UID != cluster.UID {
		return nil, nil
	}
	var statuses []link.Status
	p, offered := t.agents.presence(m), map[link.Source]bool{}
	for _, source := range m.sources {
		statuses = append(statuses, p.status(source))
		offered[source.entry.Source] = true
	}
	for key, status := range m.leftOut {
		statuses, offered[key] = append(statuses, status), true
	}
	if p.report != nil {
		for _, status := range p.report.Deliveries {
			if !offered[status.Source] {
				statuses = append(statuses, *status)
			}
		}
	}
	slices.SortFunc(statuses, func(a, b link.Status) int { return cmp.Compare(a.Source, b.Source) })
	return statuses, nil
}

// OfBundle returns a Bundle's status as it is now, and its state on each cluster that it selects, in name order.
func (s *Service) OfBundle(bundle *v1alpha1.Bundle) (v1alpha1.BundleStatus, []link.ClusterStatus, error) {
	t, err := s.current()
	if err != nil {
		return v1alpha1.BundleStatus{}, nil, err
	}
	snap := t.published.Load()
	p := snap.planOf(bundle)
	if p == nil {
		return statusWith(bundle, v1alpha1.BundleStatus{}, fault{v1alpha1.ReasonProgressing, "The hub has not published this generation."}), nil, nil
	}
	waves := map[string]string{}
	if p.staged() {
		for _, w := range p.waves(snap.candidates(p, t.agents.presence)) {
			for _, c := range w.clusters {
				waves[c.name] = w.name
			}
		}
	}
	var statuses []link.ClusterStatus
	var sum tally
	for _, m := range snap.inOrder() {
		status, selected := m.leftOut[p.key]
		if source := m.source(p.key); source != nil {
			status, selected = t.agents.presence(m).status(source), true
		}
		if name := m.cluster.Name; selected {
			statuses = append(statuses, link.ClusterStatus{Cluster: name, Wave: waves[name], Status: status})
			sum.add(name, status)
		}
	}
	return snap.bundleStatus(bundle, p, &sum, t.agents.presence), statuses, nil
}

// planOf returns the plan made from this very generation of the Bundle, or nil.
func (s *snapshot) planOf(bundle *v1alpha1.Bundle) *plan {
	p := s.plans[link.BundleSource(bundle.Namespace, bundle.Name)]
	if p == nil || p.bundle.UID != bundle.UID || p.bundle.Generation != bundle.Generation {
		return nil
	}
	return p
}

// History returns a Bundle's revisions. It waits a moment for the journal to catch up with an edit.
func (s *Service) History(ctx context.Context, bundle *v1alpha1.Bundle) (h link.History, err error) {
	t, err := s.current()
	if err != nil {
		return h, err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for {
		snap := t.published.Load()
		p := snap.planOf(bundle)
		if p != nil && p.dormant() && p.book == nil {
			return h, nil
		}
		if p != nil && p.book != nil && (p.dormant() || p.number != nil || p.book.fault.reason != "" || ctx.Err() != nil) {
			for _, r := range p.book.History {
				h.Revisions = append(h.Revisions, r.PastRevision)
			}
			h.Target, h.Stable = p.book.Target, p.book.Stable
			return h, nil
		}
		if ctx.Err() != nil {
			return h, httperr.Refuse(http.StatusServiceUnavailable, "the hub has not recorded this generation of the Bundle yet: try again")
		}
		select {
		case <-snap.superseded:
		case <-ctx.Done():
		}
	}
}
