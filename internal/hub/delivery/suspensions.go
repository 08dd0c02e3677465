package delivery

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

// Offered returns the UID of a source in the cluster's index, and none if the index lacks it.
func (s *Service) Offered(cluster *v1alpha1.Cluster, key link.Source) (types.UID, error) {
	t, err := s.current()
	if err != nil {
		return "", err
	}
	m := t.published.Load().members[cluster.Name]
	if m == nil || m.cluster.UID != cluster.UID || m.source(key) == nil {
		return "", nil
	}
	return m.source(key).entry.UID, nil
}

// suspensions returns the suspensions that were made for the very Bundles that the cluster is offered. Those that have
// run out are among them: the agent goes by its own clock, so an index never changes with the time.
func (m *member) suspensions() map[link.Source]time.Time {
	var until map[link.Source]time.Time
	for _, suspension := range m.cluster.Spec.Suspensions {
		key := link.Source("Bundle/" + suspension.Bundle)
		if s := m.source(key); s == nil || s.entry.UID != suspension.UID {
			continue
		}
		if until == nil {
			until = map[link.Source]time.Time{}
		}
		until[key] = suspension.Until.UTC()
	}
	return until
}
