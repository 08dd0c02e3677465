package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func answerWith(code int, body string) kubetest.Fault {
	return func(req *http.Request, _ func() (*http.Response, error)) (*http.Response, error) {
		return &http.Response{StatusCode: code, Status: http.StatusText(code), Request: req, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func TestErrorsAndASlowCacheDeleteNothing(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	manifests := append(m.stateful(), m.configMap("a", "1"))
	b := f.bundle(manifests...)
	b.Spec.AlsoDelete = []v1alpha1.SparedKind{"CustomResourceDefinition", "PersistentVolumeClaim"}
	b = f.create(b)
	objects := m.awaitAll(manifests)

	f.stop()
	for trouble, fault := range map[string]kubetest.Fault{
		"Internal Server Error": answerWith(500, ""), "Not Found": answerWith(404, ""), "Unauthorized": answerWith(401, ""),
		"did not answer as a Fairlead hub": answerWith(200, "<html>"),
	} {
		m.link.Set(fault)
		m.awaitTrouble(trouble)
		m.awaitRepair(m.configMap("a", "1"))
	}
	m.link.Set(nil)
	release := f.wire.HoldWatches("bundles")
	f.launch()
	m.awaitTrouble("not delivering")
	release()
	m.awaitLinked()
	m.awaitDelivery(b, link.Progressing, "PersistentVolumeClaim")
	m.wantSame(objects...)
	m.wantNoDeletes()
}

func TestAnIndexFromALaggingCacheDeletesNothing(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	f.call("PATCH", "/clusters/c-one", `{"labels":{"tier":"old"}}`).want(200)
	b := f.bundle(m.configMap("a", "1"))
	b.Spec.ClusterSelector.MatchLabels["tier"] = "old"
	b = f.create(b)
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	// The cluster matches the selector at every moment, but the hub sees the new selector with the old labels.
	release := f.wire.HoldWatches("clusters")
	f.call("PATCH", "/clusters/c-one", `{"labels":{"ring":"new"}}`).want(200)
	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.ClusterSelector.MatchLabels = map[string]string{"ring": "new"} })
	m.awaitDelivery(b, link.Progressing, "not withdrawn")
	release()
	m.awaitDelivery(b, link.Ready)
	m.wantNoDeletes()
}

func TestADeposedLeadersIndexIsIgnored(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	var mu sync.Mutex
	var lastIndex string
	m.stop()
	b := f.create(f.bundle(m.configMap("a", "1")))
	// So that the first index to name it travels whole.
	eventually(t, func() error { return f.call("GET", "/clusters/"+m.id+"/deliveries", "").is(200, b.Name) })
	m.link.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		resp, err := send()
		if err != nil || !strings.HasSuffix(req.URL.Path, "/poll") {
			return resp, err
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		mu.Lock()
		defer mu.Unlock()
		if lastIndex == "" && strings.Contains(string(body), b.Name) {
			lastIndex = string(body)
		}
		return answerWith(resp.StatusCode, string(body))(req, nil)
	})
	m.start()
	m.awaitDelivery(b, link.Ready)
	f.stop()
	f.start()
	f.edit(b, m.configMap("a", "2"), m.configMap("b", "2"))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	m.stop()
	m.link.Set(answerWith(200, lastIndex))
	m.start()
	m.awaitTrouble("older than one already seen")
	m.awaitRepair(m.configMap("a", "2"))
	m.wantNoDeletes()
}

func TestALeaderWhoseSwapFailsStartsANewTerm(t *testing.T) {
	f := newFleet(t)
	c := f.enrolled("c-a")
	for _, fault := range []kubetest.Fault{kubetest.LoseReply, kubetest.LoseRequest} {
		before := f.index(c)
		fired := f.wire.Once(http.MethodPut, "fairlead-ledger", fault)
		b := f.create(f.bundle())
		<-fired
		var after *link.Index
		eventually(t, func() error { after = f.index(c); return contains(fmt.Sprint(after.Entries), b.Name) })
		equal(t, []any{after.Timeline.Term == before.Timeline.Term, before.Timeline.Relate(after.Timeline)}, []any{false, link.Continues})
	}
}

func TestDeletingATenantOrItsNamespaceHoldsUntilReleased(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	deliver := func(name string) *v1alpha1.Bundle {
		b := f.bundle(m.configMap(name, "1"))
		b.Namespace = f.tenantNamespace()
		b = f.create(b)
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		return b
	}
	first := deliver("a")
	f.remove(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: first.Namespace}})
	f.remove(first) // as the namespace controller would, some seconds later
	m.awaitDelivery(first, link.Held, "Namespace "+first.Namespace+" was deleted")
	second := deliver("b")
	f.call("PATCH", "/tenants/t-lab", `{"annotations":{"fairlead.io/abandon-clusters":"true"}}`).want(200)
	f.call("DELETE", "/tenants/t-lab", "").want(204)
	m.awaitDelivery(second, link.Held, "Tenant t-lab was deleted")
	eventually(t, func() error { return f.call("GET", "/clusters/c-one", "").is(200, `"heldDeliveries":2`) })
	f.awaitEvent(f.kube, m.id, v1alpha1.ReasonHeld)
	m.awaitRepair(m.configMap("a", "1"))
	m.wantNoDeletes()

	f.call("POST", "/clusters/c-one/release?bundle="+first.Namespace+"/"+first.Name, "").want(200, first.Name)
	m.awaitGone(m.configMap("a", ""))
	m.awaitDelivery(second, link.Held)
	f.call("POST", "/tenants", fmt.Sprintf(`{"id":"t-lab","namespaces":[%q]}`, second.Namespace)).want(201)
	m.awaitDelivery(second, link.Ready)
	equal(t, len(m.wire.Writes(http.MethodDelete, m.ns)), 1)
}
