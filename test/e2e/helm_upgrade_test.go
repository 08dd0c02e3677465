package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/chartrepo"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// releasedChartDir has a chart with a random password, and the data directory of a local hub of version 0.1 whose own
// cluster is a member. That version's agent delivered the chart twice, each time as release web in a namespace of the
// Bundle's name: "plain" with default settings, and "skip" with a hook and hooks: Skip. Never write either again.
const releasedChartDir = "testdata/released-chart"

// openReleasedChart starts this version's hub on that data directory, and serves the chart to it.
func openReleasedChart(t *testing.T) (f *fleet, plain, skip *v1alpha1.Bundle) {
	packed, err := os.ReadFile(filepath.Join(releasedChartDir, fixtureDataDir))
	must(t, err)
	plane := kubetest.Start(t, localkube.Options{Dir: unpackDataDir(t, packed), NoControllers: true})
	charts, err := chartrepo.Handler(os.DirFS(releasedChartDir), "chart")
	must(t, err)
	repository := httptest.NewServer(charts)
	t.Cleanup(repository.Close)
	// With another URL, a Bundle is ready only once the hub has fetched and packed the chart anew.
	repoint := func(name string) *v1alpha1.Bundle {
		b := &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.HubNamespace, Name: name}}
		must(t, kubetest.Client(t, plane).Patch(t.Context(), b, mergePatch(`{"spec":{"chart":{"repository":"`+repository.URL+`"}}}`)))
		return b
	}
	plain, skip = repoint("plain"), repoint("skip")
	return newFleetOn(t, plane), plain, skip
}

func TestUpgradingFairleadLeavesADeliveredChartAlone(t *testing.T) {
	f, plain, skip := openReleasedChart(t)
	m := f.ownCluster()
	m.ns = skip.Name
	password := m.secret("db").Data["password"]
	// A render needs the revision's number, and so begins with a look at Helm's records.
	var rendered atomic.Bool
	m.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.Contains(req.URL.Query().Get("labelSelector"), "owner=helm") {
			rendered.Store(true)
		}
		return send()
	})
	m.pointAtHub()
	m.start()
	for _, b := range []*v1alpha1.Bundle{plain, skip} {
		m.awaitDelivery(b, link.Ready)
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		equal(t, len(decoded[[]restapi.PastRevision](f.call("GET", bundleURL(b)+"/history", "").want(200))), 1)
	}
	for _, write := range m.wire.Writes() {
		must(t, contains(write, "/configmaps/fairlead-past")) // the agent's place in the ledger, and nothing else
	}
	m.awaitRepair(m.configMap("app", "one 1 false"))
	equal(t, rendered.Load(), false)

	// Its first change is an upgrade. This chart makes a new password at each, as it does under Helm.
	f.change(skip, func(spec *v1alpha1.BundleSpec) {
		spec.Helm.Values = &runtime.RawExtension{Raw: []byte(`{"migrate":true,"v":"two"}`)}
	})
	m.awaitHistory("1 superseded", "2 deployed")
	m.await(m.configMap("app", "two 2 true"))
	equal(t, rendered.Load(), true)
	if string(m.secret("db").Data["password"]) == string(password) {
		t.Fatal("the upgrade kept the password, so a rollback would prove nothing")
	}

	f.call("POST", bundleURL(skip)+"/rollback", "").want(200)
	m.awaitHistory("1 superseded", "2 superseded", "3 deployed")
	m.await(m.configMap("app", "one 1 false"))
	equal(t, m.secret("db").Data["password"], password)
	equal(t, m.jobsMade(), []string{})
	equal(t, m.wire.Writes("/namespaces/"+plain.Name), []string{})
}
