package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestCreateAnswersInLieutenantsShape(t *testing.T) {
	f := newFleet(t)
	got := decoded[map[string]any](f.call("POST", "/clusters", `{"id":"c-edge-7","displayName":"Edge 7!","annotations":{},"tenant":"t-lab",`+
		`"facts":{"cloud":"c","service_level":"best_effort"},"gitRepo":{"type":"auto"}}`).want(201))
	f.call("GET", got["installURL"].(string), "", "Authorization", "").want(200, `"kind":"List"`)
	delete(got, "installURL")
	delete(got, "status")
	equal(t, got, map[string]any{
		"id": "c-edge-7", "displayName": "Edge 7!", "tenant": "t-lab", "facts": map[string]any{"cloud": "c", "service_level": "best_effort"},
		"gitRepo": map[string]any{"type": "auto"}, "compileMeta": map[string]any{"global": map[string]any{}, "tenant": map[string]any{}},
	})
	f.call("POST", "/clusters", `{"id":"edge-7","tenant":"t-lab"}`).want(409, "c-edge-7")
	if id := f.call("POST", "/clusters/", `{"tenant":"t-lab"}`).want(201).cluster().ID; !regexp.MustCompile(`^c-[a-z]+-[a-z]+-\d+$`).MatchString(id) {
		t.Errorf("generated id %q", id)
	}
}

func TestEveryCreateIsOneWriteWithAWorkingURLWhileAControllerAnnotates(t *testing.T) {
	const n = 300
	f := newFleet(t)
	appearing, err := f.kube.Watch(t.Context(), &v1alpha1.ClusterList{})
	must(t, err)
	defer appearing.Stop()
	var annotated atomic.Int32
	go func() {
		for event := range appearing.ResultChan() {
			if event.Type == watch.Added && f.kube.Patch(t.Context(), event.Object.(*v1alpha1.Cluster), mergePatch(`{"metadata":{"annotations":{"seen":"yes"}}}`)) == nil {
				annotated.Add(1)
			}
		}
	}()
	f.wire.Forget()
	inParallel(t, n, func(i int) error {
		created := f.call("POST", "/clusters", fmt.Sprintf(`{"id":"c-%d","tenant":"t-lab"}`, i))
		return cmp.Or(created.is(201), f.call("GET", created.cluster().InstallURL, "").is(200))
	})
	eventually(t, func() error { return contains(fmt.Sprint(annotated.Load()), fmt.Sprint(n)) })
	// A later status shows that the hub has seen all of them, and found nothing to write.
	f.call("POST", "/clusters/c-299/revoke", "").want(200)
	f.awaitCluster("c-299", v1alpha1.ReasonRevoked)
	writes := slices.DeleteFunc(f.wire.Writes("/clusters"), func(w string) bool { return contains(w, "c-299") == nil })
	equal(t, len(writes), n)
	equal(t, f.wire.Writes("fairlead-ledger"), []string{})
}

func TestALostReplyFromKubernetesStillGivesOneClusterAndA201(t *testing.T) {
	f := newFleet(t)
	for i, fault := range []kubetest.Fault{kubetest.LoseReply, kubetest.LoseRequest} {
		fired := f.wire.Once(http.MethodPost, "/clusters", fault)
		f.call("GET", f.call("POST", "/clusters", `{"tenant":"t-lab"}`).want(201).cluster().InstallURL, "").want(200)
		<-fired
		equal(t, len(decoded[[]restapi.Cluster](f.call("GET", "/clusters", ""))), i+1)
	}
}

func TestARepeatedIdempotencyKeyGivesTheSameCluster(t *testing.T) {
	f := newFleet(t)
	for i, body := range []string{`{"tenant":"t-lab"}`, `{"tenant":"t-lab","id":"c-named"}`} {
		key := []string{"Idempotency-Key", kubetest.Name("key")}
		urls := make([]string, 8)
		inParallel(t, len(urls), func(n int) error {
			r := f.call("POST", "/clusters", body, key...)
			urls[n] = r.cluster().InstallURL
			return r.is(201, "installURL")
		})
		f.stop()
		f.start()
		urls = append(urls, f.call("POST", "/clusters", body, key...).want(201).cluster().InstallURL)
		equal(t, len(slices.Compact(urls)), 1)
		f.call("POST", "/clusters", `{"displayName":"other",`+body[1:], key...).want(422, "Idempotency-Key")
		equal(t, len(decoded[[]restapi.Cluster](f.call("GET", "/clusters", ""))), i+1)
	}
	f.call("POST", "/clusters", `{"tenant":"t-lab","id":"c-named"}`, "Idempotency-Key", "another").want(409)
}

func TestTheClientRepeatsACreateWhoseReplyWasLost(t *testing.T) {
	f := newFleet(t)
	var wire kubetest.Wire
	fired := wire.Once(http.MethodPost, "/clusters", kubetest.LoseReply)
	api := restapi.Client{Hub: f.url, Token: f.plane.Token, Transport: wire.Transport(httpClient.Transport)}
	var created restapi.Cluster
	must(t, api.Create(t.Context(), "/clusters", restapi.ClusterInput{Tenant: "t-lab"}, &created))
	<-fired
	equal(t, decoded[[]restapi.Cluster](f.call("GET", "/clusters", "")), []restapi.Cluster{created})
}

func TestAListByTenantHasExactlyItsClustersAtOnce(t *testing.T) {
	f := newFleet(t)
	f.call("POST", "/tenants", `{"id":"other"}`).want(201, `"id":"t-other"`)
	defer f.wire.HoldWatches("clusters")()
	inParallel(t, 32, func(i int) error {
		id, tenant := fmt.Sprint("c-", i), []string{"t-lab", "t-other"}[i%2]
		if err := f.call("POST", "/clusters", fmt.Sprintf(`{"id":%q,"tenant":%q}`, id, tenant)).is(201); err != nil {
			return err
		}
		listed := decoded[[]restapi.Cluster](f.call("GET", "/clusters?tenant="+tenant, ""))
		if !slices.ContainsFunc(listed, func(c restapi.Cluster) bool { return c.ID == id }) ||
			slices.ContainsFunc(listed, func(c restapi.Cluster) bool { return c.Tenant != tenant }) {
			return fmt.Errorf("after creating %s, %s has %v", id, tenant, listed)
		}
		return nil
	})
	equal(t, string(f.call("GET", "/clusters?tenant=t-lab,spec.tenant!=x", "").want(200).body), "[]\n")
	sorted := decoded[[]restapi.Cluster](f.call("GET", "/clusters?sort_by=tenant", ""))
	equal(t, []string{sorted[0].ID, sorted[15].ID, sorted[16].ID}, []string{"c-0", "c-8", "c-1"})
}

func TestAClusterMadeWithKubectlHasAnInstallURL(t *testing.T) {
	f := newFleet(t)
	must(t, f.kube.Create(t.Context(), kubetest.Object(t, "{apiVersion: fairlead.io/v1alpha1, kind: Cluster, metadata: {name: plain.example}}")))
	f.call("GET", f.call("GET", "/clusters/plain.example", "").want(200).cluster().InstallURL, "").want(200)
	f.awaitCluster("plain.example", v1alpha1.ReasonNotEnrolled)
}

func TestTheAgentsPodPassesTheRestrictedLevel(t *testing.T) {
	f := newFleet(t)
	m := f.workload("one")
	m.install(f.register(m.id).InstallURL)
	// The namespace enforces that level, so the ReplicaSet gets no Pod unless it passes.
	eventually(t, func() error {
		var pods corev1.PodList
		if err := m.kube.List(t.Context(), &pods, client.InNamespace(link.AgentNamespace)); err != nil || len(pods.Items) > 0 {
			return err
		}
		return errors.New("there is no Pod")
	})
	lax := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: link.AgentNamespace, Name: "lax"}}
	lax.Spec.ServiceAccountName, lax.Spec.Containers = "fairlead-agent", []corev1.Container{{Name: "c", Image: "i"}}
	must(t, contains(fmt.Sprint(m.kube.Create(t.Context(), lax)), `violates PodSecurity "restricted`))
}
