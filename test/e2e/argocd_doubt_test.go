package e2e

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/argotest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func (f *fleet) storedLedger() *corev1.ConfigMap {
	var ledger corev1.ConfigMap
	must(f, f.kube.Get(f.Context(), client.ObjectKey{Namespace: v1alpha1.HubNamespace, Name: "fairlead-ledger"}, &ledger))
	return &ledger
}

func (f *fleet) loseLedger() { f.remove(f.storedLedger()) }

func (f *fleet) awaitHeld(id string, n int32) {
	f.Helper()
	eventually(f, func() error {
		if held := f.awaitCluster(id, v1alpha1.ReasonAgentConnected).Status.HeldDeliveries; held != n {
			return fmt.Errorf("%d deliveries are held, want %d", held, n)
		}
		return nil
	})
}

func applicationCRD() *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: argo.Application.CRD()}}
}

func TestARestoredHubDeletesNothingOfArgoCDs(t *testing.T) {
	m := newArgoMember(t, managed)
	f, edge := m.f, m.edge
	var copies []*unstructured.Unstructured
	for _, name := range []string{"same", "edited", "released", "missing"} {
		copies = append(copies, edge.app(name).awaitCopyOf(m.hub.app(name).create(withFinalizer, atPath("v2"))))
	}
	copies = append(copies, edge.project("shop").awaitCopyOf(m.hub.project("shop").create()), edge.secret("repo").awaitCopyOf(m.hub.secret("repo").create()))
	cluster := f.awaitCluster(m.id, v1alpha1.ReasonAgentConnected)

	// The new hub starts with no Argo CD CRDs at all.
	f.stop()
	f.moveTo(kubetest.Start(t, localkube.Options{NoControllers: true}))
	f.start()
	m.hub.kube = f.kube
	hub := m.hub
	must(t, f.kube.Create(t.Context(), &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: cluster.Name}, Spec: cluster.Spec}))
	m.awaitSource(hub.app("same").source(), link.Held, "the source is missing", "restored")
	must(t, argotest.Install(t.Context(), f.plane.Config()))
	f.makeNamespace(hub.apps)
	f.makeNamespace(hub.projects)
	edge.app("same").awaitCopyOf(hub.app("same").create(withFinalizer, atPath("v2"), `{"metadata":{"labels":{"velero.io/restore-name":"r"}}}`))
	edge.project("shop").awaitCopyOf(hub.project("shop").create())
	edge.secret("repo").awaitCopyOf(hub.secret("repo").create())
	hub.app("edited").create()
	hub.app("released").create()
	hub.app("edited").await("AgentWarning", "the source differs")
	m.awaitSource(hub.app("released").source(), link.Held, "the source differs")
	edge.app("released").patch(atPath("mine"))
	edge.app("released").await(`"path":"v2"`)

	// An edit ends its hold even if the agent is away when it is made.
	m.stop()
	hub.app("edited").patch(atPath("v3"))
	m.start()
	edge.app("edited").await(`"path":"v3"`)
	hub.app("edited").await("!AgentWarning")
	f.awaitHeld(m.id, 2)
	m.wantSame(copies...)
	m.wantNoDeletes()
	m.awaitSource("ArgoCD/"+m.ns, link.Progressing, " 4/6 ", "2 held")
	f.call("POST", "/clusters/"+m.id+"/release", "").want(200)
	edge.app("released").await(`"path":"v1"`)
	edge.app("missing").awaitGone() // so without its finalizer, since no controller runs

	// Deleting the CRD makes each Application terminate, finalizer and all.
	m.wire.Forget()
	f.remove(applicationCRD())
	f.awaitGone(applicationCRD())
	m.awaitSource(hub.app("same").source(), link.Held, "the source is missing", "CustomResourceDefinition applications.argoproj.io was deleted")
	f.awaitHeld(m.id, 3)
	m.wantSame(copies[:3]...)
	m.wantNoDeletes()
}

func TestALedgerFromBeforeAnApplicationHoldsIt(t *testing.T) {
	m := newArgoMember(t, managed)
	f := m.f
	m.hub.app("older").create()
	m.awaitInStep(1)
	snapshot := f.storedLedger()
	newer := m.edge.app("newer").awaitCopyOf(m.hub.app("newer").create())

	// This is all that an etcd snapshot changes. The agent has only what it saved.
	m.stop()
	f.stop()
	m.hub.app("newer").remove()
	snapshot.ResourceVersion = ""
	must(t, f.kube.Update(t.Context(), snapshot))
	f.start()
	m.start()
	m.awaitSource(m.hub.app("newer").source(), link.Held, "the source is missing")
	m.awaitSource("ArgoCD/"+m.ns, link.Progressing, " 1/2 ")
	m.wantSame(newer)
	m.wantNoDeletes()
}

func TestAHeldApplicationStaysHeldWhenItsNamespaceGoes(t *testing.T) {
	m := newArgoMember(t, managed)
	f, hub, edge := m.f, m.hub, m.edge
	for _, name := range []string{"web", "deleted"} {
		hub.app(name).create(withFinalizer, atPath("new"))
	}
	m.awaitInStep(2)
	f.stop()
	f.loseLedger()
	hub.app("web").patch(atPath("old"))
	hub.app("deleted").patch(atPath("old"))
	f.start()
	f.awaitHeld(m.id, 2)
	hub.app("deleted").remove()
	edge.app("deleted").await("deletionTimestamp", argo.ResourcesFinalizer)

	// The hub is kept from releasing the finalizer before the agent has seen the source terminate.
	f.wire.Set(refuse("PUT", "/applications/", http.StatusForbidden, "not yet"))
	f.remove(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: hub.apps}})
	must(t, client.IgnoreNotFound(f.kube.Delete(t.Context(), hub.app("web").New())))
	m.awaitSource(hub.app("web").source(), link.Held, "the source is being deleted")
	edge.app("web").await(`"path":"new"`, "!deletionTimestamp")
	f.wire.Set(nil)
	hub.app("web").awaitGone()
	hub.app("deleted").awaitGone()
}

func TestAnAilingHubDeletesNothingOfArgoCDs(t *testing.T) {
	m := newArgoMember(t, managed)
	f, hub, edge := m.f, m.hub, m.edge
	copies := []*unstructured.Unstructured{
		edge.app("web").awaitCopyOf(hub.app("web").create(withFinalizer)),
		edge.project("shop").awaitCopyOf(hub.project("shop").create()), edge.secret("repo").awaitCopyOf(hub.secret("repo").create()),
	}
	f.stop()
	f.wire.Set(refuse("GET", "/namespaces/"+hub.projects+"/secrets", http.StatusForbidden, "not yours"))
	f.start()
	m.awaitSource("ArgoCD/"+m.ns, link.Failed, "the hub cannot list each Secret", "not yours")
	f.deliver(m.configMap("bundles", "go on"))
	f.stop()
	f.wire.Set(nil)
	f.start()
	m.awaitInStep(3)

	// The cache has a project that stopped matching for a moment. The live one matches.
	asked, proceed := make(chan struct{}, 100), make(chan struct{})
	m.link.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.URL.Path == "/link/v1/argocd/confirm" {
			asked <- struct{}{}
			<-proceed
		}
		return send()
	})
	hub.project("shop").patch(`{"spec":{"sourceNamespaces":["elsewhere"]}}`)
	<-asked
	release := f.wire.HoldWatches("appprojects")
	hub.project("shop").patch(`{"spec":{"sourceNamespaces":["*"]}}`)
	close(proceed)
	m.awaitSource(hub.secret("repo").source(), link.Progressing, "kept")
	m.link.Set(nil)
	release()
	m.awaitInStep(3)

	// A source that the hub cannot read was not removed.
	hub.app("web").patch(annotated(argo.StampKey, `{"format":99}`))
	m.awaitSource(hub.app("web").source(), link.Progressing, "kept", "a newer Fairlead")
	hub.app("web").patch(annotated(argo.StampKey, ""))
	m.awaitInStep(3)

	// Whatever goes with a namespace was not removed on purpose, and does not keep the namespace waiting.
	for _, namespace := range []string{hub.apps, hub.projects} {
		f.remove(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	}
	// The namespace controller would begin only after five seconds.
	for _, source := range []thing{hub.app("web"), hub.project("shop")} {
		must(t, client.IgnoreNotFound(f.kube.Delete(t.Context(), source.New())))
	}
	hub.app("web").awaitGone()
	m.awaitSource(hub.app("web").source(), link.Held, "the source is missing", "Namespace "+hub.apps+" was deleted")
	f.awaitHeld(m.id, 3)
	m.wantSame(copies...)
	m.wantNoDeletes()
}

func TestANamesakeClusterGetsTheApplications(t *testing.T) {
	m := newArgoMember(t, managed)
	before := m.edge.app("web").awaitCopyOf(m.hub.app("web").create(withFinalizer))
	m.f.call("DELETE", "/clusters/"+m.id, "").want(204)
	next := &argoMember{member: m.f.workload("two"), hub: m.hub}
	next.id, next.edge = m.id, argoSide{t, next.kube, next.ns, next.ns}
	must(t, argotest.Install(t.Context(), next.config))
	t.Cleanup(next.edge.empty)
	next.enrol(managed)
	next.start()
	next.edge.app("web").await()
	m.hub.app("web").patch(atPath("v2"))
	next.edge.app("web").await(`"path":"v2"`)
	equal(t, m.edge.app("web").get(), before)
}
