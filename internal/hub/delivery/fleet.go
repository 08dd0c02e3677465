package delivery

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

const (
	// overviewLife is how long all viewers share one look at the fleet.
	overviewLife = time.Second
	// A Cluster may hold a megabyte of facts, and an overview has every Cluster.
	overviewFacts, overviewFactLength = 64, 128
)

// overview is a term's last look at the fleet. It costs nothing while nobody asks.
type overview struct {
	mu    sync.Mutex
	taken time.Time
	rows  []restapi.FleetRow
}

// Overview returns every cluster with its state, in name order. The rows are shared, and up to a second old.
func (s *Service) Overview() ([]restapi.FleetRow, error) {
	t, err := s.current()
	if err != nil {
		return nil, err
	}
	o := &t.overview
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.taken) < overviewLife {
		return o.rows, nil
	}
	described := make(map[*v1alpha1.Cluster]restapi.FleetRow, len(o.rows))
	for _, row := range o.rows {
		described[row.Cluster] = row
	}
	members := t.published.Load().inOrder()
	o.rows = make([]restapi.FleetRow, len(members))
	for i, m := range members {
		row, known := described[m.cluster]
		if !known {
			row = overviewRow(m.cluster)
		}
		row.State = t.stateOf(m)
		o.rows[i] = row
	}
	o.taken = time.Now()
	return o.rows, nil
}

func overviewRow(cluster *v1alpha1.Cluster) restapi.FleetRow {
	all, facts := selectable(cluster), map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(all))[:min(len(all), overviewFacts)] {
		facts[firstRunes(key, overviewFactLength)] = firstRunes(all[key], overviewFactLength)
	}
	m := restapi.FleetMember{ID: cluster.Name, Tenant: cluster.Spec.Tenant, DisplayName: cluster.Spec.DisplayName, Facts: facts}
	return restapi.FleetRow{Cluster: cluster, Member: m, Fingerprint: []byte(link.Fingerprint(m))}
}

func firstRunes(text string, n int) string {
	for at := range text {
		if n--; n < 0 {
			return text[:at]
		}
	}
	return text
}

// StateOf returns a cluster's state as it is now.
func (s *Service) StateOf(cluster *v1alpha1.Cluster) (restapi.FleetState, error) {
	t, err := s.current()
	if err != nil {
		return "", err
	}
	switch m := t.published.Load().members[cluster.Name]; {
	case cluster.EnrolledAgent() == nil:
		return restapi.FleetStateUnenrolled, nil
	case m.credential() != credentialOf(cluster): // the cache has yet to learn of this agent
		return restapi.FleetStateProgressing, nil
	default:
		return t.stateOf(m), nil
	}
}

// stateOf sums a cluster up by the worst that is true of it.
func (t *term) stateOf(m *member) restapi.FleetState {
	p := t.agents.presence(m)
	switch {
	case m.cluster.EnrolledAgent() == nil:
		return restapi.FleetStateUnenrolled
	case p.awaited:
		return restapi.FleetStateProgressing
	case p.report == nil:
		return restapi.FleetStateOffline
	}
	var failed, held bool
	busy := p.report.Nodes != nil && p.report.Nodes.Waiting > 0
	note := func(state link.State) {
		failed, held, busy = failed || state == link.Failed, held || state == link.Held, busy || state != link.Ready
	}
	for _, source := range m.sources {
		// A cluster that waits for its turn in a rollout is as well as what it keeps.
		if kept := p.report.find(source.entry.Source); source.entry.Keep && kept != nil {
			note(kept.State)
		} else {
			note(p.status(source).State)
		}
	}
	for _, status := range p.report.Deliveries { // what is held or being withdrawn may be in no index
		if status.State != link.Ready && m.source(status.Source) == nil {
			note(status.State)
		}
	}
	switch {
	case failed, len(m.leftOut) > 0:
		return restapi.FleetStateFailed
	case held:
		return restapi.FleetStateHeld
	case busy:
		return restapi.FleetStateProgressing
	}
	return restapi.FleetStateReady
}

// Bundles returns the stored status of every Bundle, by namespace and name.
func (s *Service) Bundles() ([]restapi.FleetBundle, error) {
	t, err := s.current()
	if err != nil {
		return nil, err
	}
	all := []restapi.FleetBundle{}
	for _, bundle := range kube.Items[*v1alpha1.Bundle](t.bundles) {
		out := restapi.FleetBundle{
			Namespace: bundle.Namespace, Name: bundle.Name, Summary: bundle.Status.Summary,
			Reason: v1alpha1.ReasonProgressing, Message: "The hub has not reported on this generation yet.",
		}
		if ready := meta.FindStatusCondition(bundle.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.ObservedGeneration == bundle.Generation {
			out.Reason, out.Message = ready.Reason, ready.Message
		}
		all = append(all, out)
	}
	slices.SortFunc(all, func(a, b restapi.FleetBundle) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all, nil
}
