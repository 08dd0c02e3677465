package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestArgoObjectsGoDownAndStatusesComeBack(t *testing.T) {
	m := newArgoMember(t, managed)
	f, hub, edge := m.f, m.hub, m.edge
	m.stop()
	app := hub.app("web").create(withFinalizer, `{"metadata":{"labels":{"team":"shop"},"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"{}"}}}`)
	secret := hub.secret("repo").create()
	hub.secret("unscoped").create(`{"stringData":{"project":""}}`)
	hub.app("ignored").create(`{"metadata":{"labels":{"` + argo.IgnoreKey + `":"true"}}}`)
	project := hub.project("shop").create(`{"spec":{"roles":[{"name":"ci"}],"destinations":[{"name":"c-*","namespace":"web"},{"name":"other","namespace":"db"}]}}`)
	f.stop()
	f.start()
	m.start()
	edge.app("web").awaitCopyOf(app, `"destination":{"name":"in-cluster","namespace":"web"}`, `"team":"shop"`, argo.ResourcesFinalizer, "!last-applied")
	edge.project("shop").awaitCopyOf(project, `"spec":{"destinations":[{"name":"in-cluster","namespace":"web","server":"https://kubernetes.default.svc"}]}`)
	edge.secret("repo").awaitCopyOf(secret, `"password":"aHVudGVyMg=="`)
	m.awaitInStep(3)
	writes := m.wire.Writes("/namespaces/" + m.ns + "/")
	equal(t, []any{len(writes), strings.HasSuffix(writes[len(writes)-1], "/applications")}, []any{3, true})

	f.wire.Forget()
	edge.app("web").patch(health("Healthy"))
	hub.app("web").await("Healthy")
	edge.app("web").patch(health("Missing"))
	hub.app("web").await("Missing")
	equal(t, f.wire.Writes("fairlead-ledger"), []string{})

	// A restart of either side writes nothing of Argo CD's, and fetches no content.
	m.stop()
	f.stop()
	f.wire.Forget()
	m.wire.Forget()
	m.link.Forget()
	f.start()
	m.start()
	m.awaitInStep(3)
	edge.app("web").patch(health("Healthy"))
	hub.app("web").await("Healthy")
	equal(t, []int{len(f.wire.Writes("argoproj.io")), len(m.wire.Writes("/namespaces/" + m.ns + "/")), len(m.link.Writes("argocd/content"))}, []int{1, 0, 0})

	// Repairs need no hub, and leave Argo CD's own annotations alone.
	f.stop()
	m.awaitTrouble("hub")
	edge.app("web").patch(`{"metadata":{"annotations":{"notified.notifications.argoproj.io":"sent","` + argo.StampKey + `":null}},"spec":{"source":{"path":"mine"}}}`)
	edge.app("web").awaitCopyOf(app, `"path":"v1"`, "sent")
	edge.project("shop").remove()
	edge.project("shop").awaitCopyOf(project)
	edge.secret("repo").patch(`{"metadata":{"labels":null}}`)
	edge.secret("repo").await(argo.SecretTypeKey)

	// What was deleted meanwhile is withdrawn, and a Secret goes with its project.
	hub.project("shop").remove()
	hub.app("web").patch(atPath("v2"))
	f.start()
	edge.app("web").await(`"path":"v2"`)
	edge.project("shop").awaitGone()
	edge.secret("repo").awaitGone()
	if contains(f.logs.String(), "hunter2") == nil || contains(f.logs.String(), "aHVudGVyMg") == nil {
		t.Fatal("a Secret's data was logged")
	}
}

func TestAFleetWithoutArgoCDReadsNothingOfIt(t *testing.T) {
	f := newFleet(t)
	f.stop()
	watchful := func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.Contains(req.URL.String(), "argo") {
			t.Errorf("asked for %s", req.URL)
		}
		return send()
	}
	f.wire.Set(watchful)
	f.start()
	m := f.workload("one")
	m.wire.Set(watchful)
	m.install(f.register(m.id).InstallURL)
	m.start()
	f.deliver(m.configMap("a", "1"))
}

func TestArgoRequestsRunOnce(t *testing.T) {
	for name, mode := range map[string]string{"managed": managed, "autonomous": autonomous} {
		t.Run(name, func(t *testing.T) {
			m := newArgoMember(t, mode)
			onHub, onEdge := m.hub.app("web"), m.edge.app("web")
			map[string]thing{managed: onHub, autonomous: onEdge}[mode].create()
			onHub.await()
			onEdge.await()
			controller := m.runController()

			// The agent does not learn that it passed the request on.
			lost := m.wire.Once("PUT", "/applications/web", kubetest.LoseReply)
			onHub.patch(syncTo("a"))
			onHub.await("Succeeded", "!fairlead.io/request")
			<-lost

			// The same again is a new request. The report that answers it is slow, and a third overtakes it.
			arrived, proceed := make(chan struct{}), make(chan struct{})
			hold := sync.OnceFunc(func() { close(arrived); <-proceed })
			m.link.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
				if strings.HasSuffix(req.URL.Path, "/argocd/report") && len(controller.Done()) == 2 {
					hold()
				}
				if strings.HasSuffix(req.URL.Path, "/poll") {
					resp, err := send()
					select {
					case <-arrived:
						<-proceed
					default:
					}
					return resp, err
				}
				return send()
			})
			onHub.patch(syncTo("a"))
			<-arrived
			onHub.patch(syncTo("b"))
			onHub.patch(annotated(argo.RefreshKey, "hard"))
			onHub.await(argo.RefreshNonceKey)
			close(proceed)
			onHub.await(`"revision":"b"`, "Succeeded", "!fairlead.io/request", "!refresh")
			done := controller.Done()
			slices.Sort(done)
			equal(t, done, []string{"web: refresh hard", "web: sync a", "web: sync a", "web: sync b"})

			// An operation that began on the cluster shows on the hub, and can be ended from there.
			done = controller.Done()
			controller.Slow.Store(true)
			onEdge.patch(syncTo("own"))
			onHub.await("Running", "cluster:")
			m.stop()
			onHub.patch(`{"status":{"operationState":{"phase":"Terminating"}}}`)
			onHub.patch(annotated(argo.RefreshKey, "hard"))
			onEdge.patch(health("Progressing"))
			m.start()
			onHub.await("Failed", "!fairlead.io/request", "!refresh")
			awaitDone(t, controller, append(done, "web: sync own", "web: terminate", "web: refresh hard")...)
		})
	}
}

func TestAClustersOwnOperationNeverBecomesARequest(t *testing.T) {
	m := newArgoMember(t, managed)
	m.hub.app("web").create()
	m.awaitInStep(1)
	// The hub drops a field, as it would with an older CRD.
	m.f.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method == http.MethodPut && strings.Contains(req.URL.Path, "/applications/") {
			body, _ := io.ReadAll(req.Body)
			const field = `"prune":true,`
			req.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), field, strings.Repeat(" ", len(field)))))
		}
		return send()
	})
	m.edge.app("web").patch(`{"operation":{"sync":{"prune":true,"revision":"own"}}}`)
	shown := m.hub.app("web").await(`"revision":"own"`, `!"prune"`)
	if asked := argo.AskedOf(shown, ""); asked.NeedsMark() || asked.Requests.OperationID != "" {
		t.Fatalf("the hub takes %v for a request", shown.Object["operation"])
	}
}

func refuse(method, part string, code int, message string) kubetest.Fault {
	return func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method != method || !strings.Contains(req.URL.Path, part) {
			return send()
		}
		body := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"message":%q}`, code, message)
		return &http.Response{StatusCode: code, Request: req, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func TestARefusedRepositorySecretIsNotQuoted(t *testing.T) {
	m := newArgoMember(t, managed)
	m.wire.Set(refuse("POST", "/namespaces/"+m.edge.projects+"/secrets", http.StatusUnprocessableEntity, "hunter2 is weak"))
	m.hub.project("shop").create()
	m.hub.secret("repo").create()
	m.awaitSource(m.hub.secret("repo").source(), link.Failed, "the API server answered 422")
	if told := fmt.Sprintf("%s %s", m.f.call("GET", "/clusters/"+m.id+"/deliveries", "").body, m.f.logs.String()); strings.Contains(told, "hunter2") {
		t.Fatal("the server's words reached a status or a log")
	}
}

func TestAnApplicationThatTheClusterRefusesKeepsItsLastSpec(t *testing.T) {
	m := newArgoMember(t, managed)
	m.hub.app("web").create()
	before := m.edge.app("web").await()
	m.wire.Set(refuse("PUT", "/applications/", http.StatusUnprocessableEntity, "the policy says no"))
	m.hub.app("web").patch(atPath("v2"))
	m.hub.app("web").await("AgentError", "Degraded", "the policy says no")
	m.awaitSource(m.hub.app("web").source(), link.Failed, "update Application "+m.ns+"/web")
	equal(t, m.edge.app("web").get(), before)
	m.wire.Set(nil)
	m.edge.app("web").await("v2")
	m.hub.app("web").await("!AgentError", "!Degraded")
}

func TestManyApplicationsAgainstASlowHubAndAfterARestore(t *testing.T) {
	const n, rounds = 105, 10
	m := newArgoMember(t, managed)
	f, other := m.f, m.f.joinArgo("two", kubetest.Name("c-argo"), managed)
	name := func(i int) string { return fmt.Sprint("app-", i) }
	other.hub.app("web").create()
	for i := range n {
		m.hub.app(name(i)).create()
	}
	m.awaitInStep(n)

	f.wire.Forget()
	proceed := make(chan struct{})
	f.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method == http.MethodPut && strings.Contains(req.URL.Path, "/namespaces/"+m.id+"/") {
			select {
			case <-proceed:
			case <-req.Context().Done():
			}
		}
		return send()
	})
	for round := range rounds {
		inParallel(t, n, func(i int) error {
			return m.kube.Patch(t.Context(), m.edge.app(name(i)).New(), mergePatch(health(fmt.Sprint("round-", round))))
		})
	}
	other.edge.app("web").patch(health("Healthy"))
	other.hub.app("web").await("Healthy")
	close(proceed)
	for i := range n {
		m.hub.app(name(i)).await(fmt.Sprint("round-", rounds-1))
	}
	if writes := len(f.wire.Writes("/namespaces/" + m.id + "/")); writes >= n*rounds/2 {
		t.Errorf("%d changes cost the hub %d writes", n*rounds, writes)
	}

	// More is held than a report lists. The count is exact, and one release covers it all.
	f.stop()
	f.loseLedger()
	m.hub.empty()
	f.start()
	m.awaitSource("ArgoCD/"+m.ns+"/more", link.Held, "5 more")
	f.awaitHeld(m.id, n)
	m.wantNoDeletes()
	f.call("POST", "/clusters/"+m.id+"/release", "").want(200)
	m.awaitInStep(0)
	m.edge.app(name(99)).wantAbsent()
}
