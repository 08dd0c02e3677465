package e2e

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// linkClient speaks for a cluster with a new key, and no agent behind it.
func (f *fleet) linkClient(id string) *link.Client {
	_, key, _ := ed25519.GenerateKey(nil)
	return &link.Client{Hub: f.url, Transport: httpClient.Transport, Credentials: link.Credentials{Cluster: id, KubeSystemUID: kubetest.Name("uid"), Key: key}}
}

func tokenOf(installURL string) string {
	parsed, _ := url.Parse(installURL)
	return parsed.Query().Get("token")
}

func (f *fleet) enrolled(id string) *link.Client {
	c := f.linkClient(id)
	must(f, c.Enrol(f.Context(), tokenOf(f.register(id).InstallURL)))
	return c
}

func (f *fleet) index(c *link.Client) (index *link.Index) {
	f.Helper()
	eventually(f, func() error {
		reply, err := c.Poll(f.Context(), link.Poll{})
		index = reply.Index
		return err
	})
	return index
}

func TestOfManyKeysExactlyOneEnrols(t *testing.T) {
	f := newFleet(t)
	token := tokenOf(f.register("c-a").InstallURL)
	winners := make(chan *link.Client, 16)
	inParallel(t, cap(winners), func(int) error {
		c := f.linkClient("c-a")
		if err := c.Enrol(t.Context(), token); err != nil {
			return contains(err.Error(), "already used")
		}
		winners <- c
		return nil
	})
	equal(t, len(winners), 1)
	winner := <-winners
	must(t, winner.Enrol(t.Context(), token))
	f.index(winner)
}

func TestOfTwoAgentsWithOneURLTheOtherSaysWhyNot(t *testing.T) {
	f := newFleet(t)
	installURL := f.register("c-a").InstallURL
	one, two := f.workload("one"), f.workload("two")
	one.install(installURL)
	two.install(installURL)
	one.start()
	two.start()
	f.awaitCluster("c-a", v1alpha1.ReasonAgentConnected)
	var loser *member
	eventually(t, func() error {
		if loser = one; one.agent.Ready(t.Context()) == nil {
			loser = two
		}
		return contains(fmt.Sprint(loser.agent.Ready(t.Context())), "not enrolled", "already used by another agent")
	})
	f.awaitEvent(loser.kube, link.SettingsSecret, "EnrolmentRefused")

	// A URL of its own is all that it needs.
	loser.install(f.register("c-b").InstallURL)
	f.awaitCluster("c-b", v1alpha1.ReasonAgentConnected)
}

func TestEnrolmentSurvivesAnyLostReply(t *testing.T) {
	for name, lose := range map[string]func(*member) <-chan struct{}{
		"saving the key":    func(m *member) <-chan struct{} { return m.wire.Once(http.MethodPost, "/secrets", kubetest.LoseReply) },
		"hub to agent":      func(m *member) <-chan struct{} { return m.link.Once(http.MethodPost, "/enrol", kubetest.LoseReply) },
		"Kubernetes to hub": func(m *member) <-chan struct{} { return m.f.wire.Once(http.MethodPut, "/clusters", kubetest.LoseReply) },
		"noting success":    func(m *member) <-chan struct{} { return m.wire.Once(http.MethodPut, "/secrets", kubetest.LoseRequest) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			m := f.workload("one")
			m.install(f.register(m.id).InstallURL)
			fired := lose(m)
			m.start()
			<-fired
			m.awaitLinked()
		})
	}
}

func TestASpentURLIsReplacedWithOneCall(t *testing.T) {
	f := newFleet(t)
	spent := f.register("c-a").InstallURL
	f.call("GET", spent, "").want(200)
	f.call("GET", spent, "").want(200)
	first := f.linkClient("c-a")
	must(t, first.Enrol(t.Context(), tokenOf(spent)))
	f.call("GET", spent, "").want(401, "already used")
	equal(t, f.call("GET", "/clusters/c-a", "").cluster().InstallURL, "")

	fresh := f.call("POST", "/clusters/c-a/reissue", "").want(200).cluster().InstallURL
	f.call("GET", spent, "").want(401, "no longer valid")
	f.call("GET", fresh, "").want(200)
	f.index(first)
	defer f.wire.HoldWatches("clusters")()
	must(t, f.linkClient("c-a").Enrol(t.Context(), tokenOf(fresh)))
	_, err := first.Poll(t.Context(), link.Poll{})
	equal(t, httperr.Refused(err, 401), true)
}

func TestAnExpiredURLIsReplacedWithOneCall(t *testing.T) {
	f := newFleet(t, func(o *hub.Options) { o.InstallTTL = 3 * time.Second })
	var expiring string
	eventually(t, func() error { // on a busy machine it may expire before the reply
		f.call("DELETE", "/clusters/c-a", "")
		expiring = f.register("c-a").InstallURL
		return contains(expiring, "token=")
	})
	eventually(t, func() error { return f.call("GET", expiring, "").is(401, "expired at") })
	must(t, contains(fmt.Sprint(f.linkClient("c-a").Enrol(t.Context(), tokenOf(expiring))), "expired"))
	equal(t, f.call("GET", "/clusters/c-a", "").cluster().InstallURL, "")
	f.stop()
	f.opts.InstallTTL = time.Hour // so that the rest does not depend on the machine's speed
	f.start()
	f.call("GET", f.call("POST", "/clusters/c-a/reissue", "").want(200).cluster().InstallURL, "").want(200)
	f.call("GET", expiring, "").want(401)
}

func TestRevocationCutsTheAgentOffAtOnceAndDeletesNothing(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"))
	before := m.await(m.configMap("a", "1"))

	release := f.wire.HoldWatches("clusters")
	f.call("POST", "/clusters/c-one/revoke", "").want(200, `"enrolled":false`)
	f.edit(b, m.configMap("b", "2"))
	m.awaitTrouble("not enrolled")
	release()
	f.awaitCluster(m.id, v1alpha1.ReasonRevoked)
	m.awaitRepair(m.configMap("a", "1"))
	m.wantSame(before)
	if m.find(m.configMap("b", "")) != nil {
		t.Fatal("an edit reached a revoked agent")
	}
	must(t, contains(fmt.Sprint(f.kube.Patch(t.Context(), clusterNamed(m.id), mergePatch(`{"spec":{"enrolment":null}}`))), "cannot be removed"))

	m.install(f.call("POST", "/clusters/c-one/reissue", "").want(200).cluster().InstallURL)
	m.await(m.configMap("b", "2"))
}

func TestAClustersNamesakeGetsEverythingAndTheOldAgentNothing(t *testing.T) {
	f := newFleet(t)
	old := f.join("one")
	const manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: namesake-test}, data: {key: %q}}"
	b := f.deliver(fmt.Sprintf(manifest, "1"))
	oldURL := f.call("POST", "/clusters/c-one/reissue", "").want(200).cluster().InstallURL
	f.call("DELETE", "/clusters/c-one", "").want(204)

	namesake := f.workload("two")
	namesake.id = old.id
	namesake.install(f.register(old.id).InstallURL)
	f.call("GET", oldURL, "").want(401)
	namesake.start()
	f.edit(b, fmt.Sprintf(manifest, "2"))
	namesake.await(fmt.Sprintf(manifest, "2"))
	old.awaitTrouble("not enrolled")
	old.await(fmt.Sprintf(manifest, "1"))
	old.wantNoDeletes()
}

func TestTheClusterShowsWhatItsAgentReports(t *testing.T) {
	f := newFleet(t, func(o *hub.Options) { o.AgentSilence = time.Second })
	m := f.join("one")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}
	must(t, m.kube.Create(t.Context(), node))
	defer func() { must(t, m.kube.Delete(t.Context(), node)) }()
	eventually(t, func() error {
		return f.call("GET", "/clusters/c-one", "").is(200, `"connected":true`, `"kubernetesVersion":"v1.`, `"nodeCount":1`)
	})
	b := f.deliver(m.configMap("a", "1"))
	eventually(t, func() error {
		return f.call("GET", "/metrics", "").is(200, "fairlead_clusters_connected 1", `fairlead_deliveries{state="Ready"} 1`, `route="POST /clusters"`)
	})

	m.stop()
	f.awaitCluster(m.id, v1alpha1.ReasonAgentSilent)
	f.awaitEvent(f.kube, m.id, v1alpha1.ReasonAgentSilent)
	f.awaitBundle(b, v1alpha1.ReasonAwaitingAgents, "0/1")
	m.awaitDelivery(b, link.Unknown)
}
