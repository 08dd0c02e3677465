package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

func TestSlowDeliveriesAndOneThatPanicsDelayOnlyThemselves(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	quiet := f.deliver(m.configMap("quiet", "1"))
	var stuck atomic.Int32
	m.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		switch {
		case strings.Contains(req.URL.Path, "/configmaps/slow-"): // as behind an admission web hook that hangs
			stuck.Add(1)
			<-t.Context().Done()
		case strings.HasSuffix(req.URL.Path, "/configmaps/cursed"):
			panic("in a library")
		}
		return send()
	})
	for n := range 6 {
		f.create(f.bundle(m.configMap(fmt.Sprint("slow-", n), "x")))
	}
	f.awaitCount(&stuck, 6)
	m.awaitDelivery(f.create(f.bundle(m.configMap("cursed", "x"))), link.Failed, "a fault of its own")
	f.edit(quiet, m.configMap("quiet", "2"))
	m.await(m.configMap("quiet", "2"))
	m.awaitRepair(m.configMap("quiet", "2"))
}

func TestAnEditOfOneBundleRetriesNoOther(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	failing, b := f.create(f.bundle(m.in("v1", "ConfigMap", "bad", "data: {'no spaces': x}"))), f.deliver(m.configMap("a", "0"))
	m.awaitDelivery(failing, link.Failed)
	tries := func() int { return m.writes("PATCH", "configmaps/bad") }
	before := tries()
	const edits = 20
	for n := range edits {
		f.edit(b, m.configMap("a", fmt.Sprint(n)))
		m.await(m.configMap("a", fmt.Sprint(n)))
	}
	// Its back-off allows 10 tries in the first minute.
	if more := tries() - before; more >= edits {
		t.Fatalf("the failing Bundle was tried %d times during %d edits", more, edits)
	}
}

func TestDeletedRecordsAreWrittenAgainOrRebuilt(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	deleteRecords := func() {
		for _, kind := range []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}} {
			must(t, m.kube.DeleteAllOf(t.Context(), kind, client.InNamespace(link.AgentNamespace), client.HasLabels{link.AgentPartLabel}))
		}
	}
	a, b, c := m.configMap("a", "x"), m.configMap("b", "x"), m.configMap("c", "x")
	bundle, gone := f.deliver(a, b, c), f.deliver(m.configMap("left", "x"))
	deleteRecords()
	eventually(t, func() error {
		var records corev1.ConfigMapList
		var contents corev1.SecretList
		for _, list := range []client.ObjectList{&records, &contents} {
			must(t, m.kube.List(t.Context(), list, client.InNamespace(link.AgentNamespace), client.HasLabels{link.AgentPartLabel}))
		}
		return contains(fmt.Sprintf("%d records, %d contents", len(records.Items), len(contents.Items)), "2 records, 2 contents")
	})
	f.edit(bundle, a, b)
	m.awaitGone(c)

	m.stop()
	deleteRecords()
	f.edit(bundle, a)
	f.remove(gone)
	m.start()
	m.awaitGone(b)
	f.awaitBundle(bundle, v1alpha1.ReasonDelivered)
	// Nothing tells any more whether this Bundle was deleted or went with its namespace.
	m.awaitDelivery(gone, link.Held, "the agent's record of it was lost")
	f.call("POST", "/clusters/"+m.id+"/release?bundle="+gone.Namespace+"/"+gone.Name, "").want(200)
	m.awaitGone(m.configMap("left", ""))
}
