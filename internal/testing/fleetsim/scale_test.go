package fleetsim_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/fleetsim"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestOneHubAtScale(t *testing.T) {
	t.Parallel()
	site := newSite(t, 1, "--agent-rate=1", "--admit-rate=500")
	t.Run("an agent that reports too much slows only itself", func(t *testing.T) { noisyAgent(t, site) })
	t.Run("100 objects fail on 1000 clusters", func(t *testing.T) { failuresEverywhere(t, site) })
}

func noisyAgent(t *testing.T, site *fleetsim.Site) {
	ctx, agents := t.Context(), enrol(t, site, "pair", 2)
	noisy, neighbour := agents[0].Link, agents[1:]
	defer fleetsim.Run(ctx, neighbour...)()
	id := link.ReportID{Run: "noisy"}
	report := func(round int) error {
		id.Seq++
		statuses := make([]link.Status, 500)
		for i := range statuses {
			statuses[i] = link.Status{
				Source: link.BundleSource("gone", fmt.Sprint(i)), State: link.Progressing, Message: fmt.Sprint("round ", round),
			}
		}
		return noisy.Report(ctx, link.Report{ID: id, Deliveries: statuses})
	}
	for round := range 10 {
		kubetest.Eventually(t, func() error { return report(round) }) // the hub may be slow, or its cache lack the enrolment
	}
	var kept []restapi.Delivery
	must(t, site.API.Do(ctx, http.MethodGet, "/clusters/"+noisy.Credentials.Cluster+"/deliveries", nil, &kept))
	if len(kept) != 500 || slices.ContainsFunc(kept, func(d restapi.Delivery) bool { return d.Message != "round 9" }) {
		t.Fatalf("the hub has %d statuses, and should have just the 500 final ones", len(kept))
	}

	var err error
	for round := 10; !httperr.Refused(err, http.StatusTooManyRequests) && round < 5000; round++ {
		err = report(round)
	}
	if !httperr.Refused(err, http.StatusTooManyRequests) {
		t.Fatalf("a flood of reports got %v", err)
	}
	bundle, err := site.Deliver(ctx, "pair", "pair", fleetsim.ConfigMap("a", "1"))
	must(t, err)
	eventually(t, func() error { return site.ReadyOn(ctx, bundle, 1) })
}

func failuresEverywhere(t *testing.T, site *fleetsim.Site) {
	const clusters, objects, causes = 1000, 100, 40
	ctx, agents := t.Context(), enrol(t, site, "many", clusters)
	for i, agent := range agents {
		agent.Judge = func(s *link.Status) {
			s.State, s.Reason, s.Message = link.Failed, "ApplyFailed", fmt.Sprintf("denied by policy %d", i%causes)
			s.Objects, s.ReadyObjects, s.FailedObjects = objects, 0, objects
			for object := range objects {
				s.Details = append(s.Details, fmt.Sprintf("ConfigMap default/o-%d: %s", object, s.Message))
			}
		}
	}
	bundle, err := site.Deliver(ctx, "refused", "many", fleetsim.ConfigMap("a", "1"))
	must(t, err)
	defer fleetsim.Run(ctx, agents...)()
	eventually(t, func() error {
		if err := site.Kube.Get(ctx, client.ObjectKeyFromObject(bundle), bundle); err != nil || bundle.Status.Summary.Failed == clusters {
			return err
		}
		return fmt.Errorf("the summary is %+v", bundle.Status.Summary)
	})
	if stored, _ := json.Marshal(bundle.Status); bundle.Status.Summary.Clusters != clusters || len(bundle.Status.Problems) != 10 ||
		len(stored) > 4<<10 {
		t.Errorf("the status is not exact, or not bounded: %.5000s", stored)
	}
	for _, problem := range bundle.Status.Problems {
		if problem.Count != clusters/causes {
			t.Errorf("%q is counted %d times", problem.Message, problem.Count)
		}
	}

	var listed []restapi.Delivery
	for after, more := "", true; more; more = after != "" {
		var page restapi.BundleStatus
		must(t, site.API.Do(ctx, http.MethodGet, "/bundles/fairlead-system/refused?limit=300&after="+after, nil, &page))
		if listed, after = append(listed, page.Clusters...), page.Next; len(page.Clusters) > 300 {
			t.Fatalf("a page has %d clusters", len(page.Clusters))
		}
	}
	if len(listed) != clusters {
		t.Fatalf("the pages have %d clusters", len(listed))
	}
	for i, d := range listed {
		cause := fmt.Sprintf("ConfigMap default/o-0: denied by policy %d", i%causes)
		if d.Cluster != agents[i].Link.Credentials.Cluster || d.FailedObjects != objects || len(d.Details) != link.MaxDetails ||
			d.Details[0] != cause {
			t.Fatalf("row %d is %+v", i, d)
		}
	}
}
