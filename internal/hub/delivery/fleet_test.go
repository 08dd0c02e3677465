package delivery

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// reporting returns a term whose clusters are all offered these Bundles, and report all as ready.
func reporting(clusters, bundles int) (*term, *report) {
	t := &term{Service: &Service{}, agents: newAgents(time.Hour)}
	r := &report{}
	var sources []*source
	for i := range bundles {
		key := link.BundleSource(v1alpha1.HubNamespace, fmt.Sprintf("bundle-%03d", i))
		sources = append(sources, &source{entry: link.Entry{Source: key}, id: link.Fingerprint(key)})
		r.Deliveries = append(r.Deliveries, &link.Status{Source: key, Entry: link.Fingerprint(key), State: link.Ready})
	}
	var members []*member
	for i := range clusters {
		m := &member{sources: sources, cluster: &v1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("c-%05d", i)},
			Spec:       v1alpha1.ClusterSpec{Enrolment: &v1alpha1.Enrolment{Agent: &v1alpha1.AgentIdentity{PublicKey: "key"}}},
		}}
		members, t.agents.byName[m.cluster.Name] = append(members, m), &agent{credential: m.credential(), polls: 1, report: r}
	}
	t.published.Store(&snapshot{inOrder: func() []*member { return members }})
	t.term.Store(t)
	return t, r
}

func TestAClusterHasItsWorstState(t *testing.T) {
	unoffered := func(r *report, state link.State) {
		r.Deliveries = append(r.Deliveries, &link.Status{Source: "Bundle/gone/gone", State: state})
	}
	for name, c := range map[string]struct {
		change func(*agent, *report)
		want   restapi.FleetState
	}{
		"all is delivered":           {func(*agent, *report) {}, restapi.FleetStateReady},
		"silent":                     {func(a *agent, _ *report) { a.polls = 0 }, restapi.FleetStateOffline},
		"yet to report":              {func(a *agent, _ *report) { a.report = nil }, restapi.FleetStateProgressing},
		"an old failure":             {func(_ *agent, r *report) { r.Deliveries[0].Entry, r.Deliveries[0].State = "old", link.Failed }, restapi.FleetStateProgressing},
		"a node waits":               {func(_ *agent, r *report) { r.Nodes = &v1alpha1.NodesStatus{Waiting: 1} }, restapi.FleetStateProgressing},
		"holds a Bundle that's gone": {func(_ *agent, r *report) { unoffered(r, link.Held) }, restapi.FleetStateHeld},
		"held and failed":            {func(_ *agent, r *report) { r.Deliveries[0].State = link.Failed; unoffered(r, link.Held) }, restapi.FleetStateFailed},
	} {
		term, r := reporting(1, 2)
		c.change(term.agents.byName["c-00000"], r)
		if rows, err := term.Overview(); err != nil || rows[0].State != c.want {
			t.Errorf("%s: got %v and %v, want %s", name, rows, err, c.want)
		}
	}
}

// BenchmarkOverview is the look that all viewers share, at 10,000 clusters with 50 Bundles each.
func BenchmarkOverview(b *testing.B) {
	t, _ := reporting(10_000, 50)
	for b.Loop() {
		t.overview.taken = time.Time{}
		if _, err := t.Overview(); err != nil {
			b.Fatal(err)
		}
	}
}
