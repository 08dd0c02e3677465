package e2e

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

func TestSelectorsSeeLabelsAndFactsOnly(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.bundle(m.configMap("a", "1"))
	b.Spec.ClusterSelector.MatchLabels["cloud"] = "hetzner"
	f.call("PATCH", "/clusters/c-one", `{"dynamicFacts":{"cloud":"hetzner"},"annotations":{"cloud":"hetzner"}}`).want(200)
	b = f.create(b)
	f.awaitBundle(b, v1alpha1.ReasonNoClusters)
	f.call("PATCH", "/clusters/c-one", `{"facts":{"cloud":"hetzner"}}`).want(200)
	m.await(m.configMap("a", "1"))
	f.call("PATCH", "/clusters/c-one", `{"labels":{"env":"test"}}`).want(200)
	m.awaitGone(m.configMap("a", ""))
}

func TestATenantsBundleReachesOnlyItsClusters(t *testing.T) {
	f := newFleet(t)
	ours := f.enrolled("c-ours")
	theirs := f.enrolled("c-theirs")
	f.call("POST", "/tenants", `{"id":"t-other"}`).want(201)
	f.call("PUT", "/clusters/c-theirs", `{"tenant":"t-other"}`).want(200)
	must(t, f.kube.Create(t.Context(), clusterNamed("c-no-tenant")))
	b := f.bundle("{apiVersion: v1, kind: Secret, metadata: {name: s}}")
	b.Namespace, b.Spec.ClusterSelector = "default", metav1.LabelSelector{}
	f.awaitBundle(f.create(b), v1alpha1.ReasonNoTenant, "No Tenant lists namespace default")

	b.Namespace = f.tenantNamespace()
	b = f.create(b)
	f.awaitBundle(b, v1alpha1.ReasonAwaitingAgents, "0/1")
	digest := f.index(ours).Entries[0].Digest
	_, err := ours.Content(t.Context(), digest)
	must(t, err)
	equal(t, len(f.index(theirs).Entries), 0)
	_, err = theirs.Content(t.Context(), digest)
	equal(t, httperr.Refused(err, 404), true)
}

func TestAMistakeInReachFreezesABundle(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.bundle(m.configMap("a", "1"))
	b.Namespace = f.tenantNamespace()
	b = f.create(b)
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	f.call("POST", "/tenants", fmt.Sprintf(`{"id":"t-grabby","namespaces":[%q]}`, b.Namespace)).want(201)
	f.awaitBundle(b, v1alpha1.ReasonSharedNamespace, "t-grabby and t-lab")
	f.awaitEvent(f.kube, "t-grabby", v1alpha1.ReasonSharedNamespace)
	m.awaitDelivery(b, link.Progressing, "not withdrawn")
	f.call("DELETE", "/tenants/t-grabby", "").want(204)
	m.awaitDelivery(b, link.Ready)

	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.ClusterSelector.MatchLabels["not a key"] = "x" })
	f.awaitBundle(b, v1alpha1.ReasonInvalidSelector, "not a key")
	m.awaitDelivery(b, link.Progressing, "not withdrawn")
	m.wantNoDeletes()

	// Taking the namespace away from the Tenant is a decision, and withdraws.
	f.call("PATCH", "/tenants/t-lab", `{"namespaces":null}`).want(200)
	m.awaitGone(m.configMap("a", ""))
}

func TestABundlesStatusIsBoundedAndItsDetailIsPaged(t *testing.T) {
	const n = 24
	f := newFleet(t, func(o *hub.Options) { o.AgentSilence = time.Hour }) // these agents never poll again
	b := f.create(f.bundle())
	for i := range n {
		c := f.enrolled(fmt.Sprintf("c-%02d", i))
		var entries []link.Entry
		eventually(t, func() error { entries = f.index(c).Entries; return contains(fmt.Sprint(entries), b.Name) })
		status := link.Status{Source: entries[0].Source, Entry: entries[0].ID(), State: link.Failed, Reason: "Test", Message: fmt.Sprint("cause ", min(i, 12))}
		must(t, c.Report(t.Context(), link.Report{ID: link.ReportID{Run: "r", Seq: 2}, Deliveries: []link.Status{status}}))
		status.State = link.Ready
		must(t, c.Report(t.Context(), link.Report{ID: link.ReportID{Run: "r", Seq: 1}, Deliveries: []link.Status{status}})) // overtaken
	}
	eventually(t, func() error {
		f.awaitBundle(b, v1alpha1.ReasonFailed)
		return contains(fmt.Sprintf("%+v", b.Status.Summary), "Failed:24")
	})
	equal(t, len(b.Status.Problems), 10)
	equal(t, b.Status.Problems[0], v1alpha1.BundleProblem{Reason: "Test", Message: "cause 12", Count: 12, Clusters: []string{"c-12", "c-13", "c-14", "c-15", "c-16"}})

	var pages []int
	for after := "a"; after != ""; {
		page := decoded[restapi.BundleStatus](f.call("GET", "/bundles/fairlead-system/"+b.Name+"?limit=10&after="+after, "").want(200))
		pages, after = append(pages, len(page.Clusters)), page.Next
	}
	equal(t, pages, []int{10, 10, 4})
}
