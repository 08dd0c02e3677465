package delivery

import (
	"cmp"
	"slices"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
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
	if p.report != nil {
		for _, status := range p.report.Deliveries {
			if !offered[status.Source] {
				statuses = append(statuses, status)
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
	source := snap.sourceOf(bundle)
	if source == nil {
		return statusWith(bundle, v1alpha1.BundleStatus{}, fault{v1alpha1.ReasonProgressing, "The hub has not published this generation."}), nil, nil
	}
	var statuses []link.ClusterStatus
	var sum tally
	for name, m := range snap.members {
		if slices.Contains(m.sources, source) {
			status := t.agents.presence(m).status(source)
			statuses = append(statuses, link.ClusterStatus{Cluster: name, Status: status})
			sum.add(name, status)
		}
	}
	slices.SortFunc(statuses, func(a, b link.ClusterStatus) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return sum.status(bundle, source), statuses, nil
}

// sourceOf returns the source made from this very generation of the Bundle, or nil.
func (s *snapshot) sourceOf(bundle *v1alpha1.Bundle) *source {
	source := s.sources[link.BundleSource(bundle.Namespace, bundle.Name)]
	if source == nil || source.entry.UID != bundle.UID || source.entry.Generation != bundle.Generation {
		return nil
	}
	return source
}
