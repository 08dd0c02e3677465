package e2e

import (
	"net/http"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// awaitHubSees restarts the hub, whose first index then has all that was written before.
func (f *fleet) awaitHubSees() {
	f.stop()
	f.start()
}

func TestArgoSourcesReplacedWhileTheAgentIsDown(t *testing.T) {
	m := newArgoMember(t, managed)
	hub, edge, controller := m.hub, m.edge, m.runController()
	upsert := annotated(argo.MismatchPolicyKey, "upsert")
	cases := []struct {
		source, copy thing
		change       string
		inPlace      bool
		old, next    *unstructured.Unstructured
	}{
		{source: hub.app("web"), copy: edge.app("web"), change: withFinalizer},
		{source: hub.app("deleted"), copy: edge.app("deleted"), change: "{}"},
		{source: hub.project("shop"), copy: edge.project("shop"), change: "{}"},
		{source: hub.secret("repo"), copy: edge.secret("repo"), change: "{}"},
		{source: hub.app("kept"), copy: edge.app("kept"), change: upsert, inPlace: true},
		{source: hub.project("kept"), copy: edge.project("kept"), change: upsert, inPlace: true},
		{source: hub.secret("kept"), copy: edge.secret("kept"), change: upsert, inPlace: true},
	}
	for i, c := range cases {
		cases[i].old = c.copy.awaitCopyOf(c.source.create(c.change))
	}
	slow := edge.app("slow").awaitCopyOf(hub.app("slow").create(withFinalizer))
	edge.app("slow").patch(`{"metadata":{"finalizers":["test.example/slow","` + argo.ResourcesFinalizer + `"]},"status":{"health":{"status":"Old"}}}`)
	hub.app("slow").await("Old")
	m.stop()
	edge.app("deleted").remove()
	for i, c := range cases {
		cases[i].next = c.source.replace(c.change)
	}
	successor := hub.app("slow").replace()
	m.f.awaitHubSees()
	m.start()
	for _, c := range cases {
		if now := c.copy.awaitCopyOf(c.next); (now.GetUID() == c.old.GetUID()) != c.inPlace {
			t.Errorf("%s: want in place %t", c.copy.Key, c.inPlace)
		}
	}

	// The new copy waits for the old one, whose status goes nowhere.
	m.awaitSource(hub.app("slow").source(), link.Progressing, "before creating its replacement: waiting for its finalizers")
	edge.app("slow").patch(health("Older"))
	edge.app("web").patch(health("Healthy"))
	hub.app("web").await("Healthy")
	equal(t, []any{edge.app("slow").get().GetUID(), hub.app("slow").get().Object["status"]}, []any{slow.GetUID(), nil})
	edge.app("slow").patch(`{"metadata":{"finalizers":null}}`)
	edge.app("slow").awaitCopyOf(successor, "!Old")
	equal(t, controller.Done(), []string{})
	if contains(m.f.logs.String(), "state=Failed") == nil {
		t.Error("an error was reported on the way")
	}
}

func TestALateStatusDoesNotReachANamesakeApplication(t *testing.T) {
	m := newArgoMember(t, managed)
	m.hub.app("web").create()
	m.hub.app("marker").create()
	m.awaitInStep(2)
	var successor *unstructured.Unstructured
	release := m.f.wire.HoldWatches("applications")
	replaced := m.f.wire.Once("PUT", "/applications/web", kubetest.Before(func() { successor = m.hub.app("web").replace() }))
	m.edge.app("web").patch(health("Old"))
	<-replaced
	m.f.wire.Set(nil)
	// The hub takes one report at a time, so the late one is over when the next has arrived.
	m.edge.app("marker").patch(health("Healthy"))
	m.hub.app("marker").await("Healthy")
	equal(t, m.hub.app("web").get().GetResourceVersion(), successor.GetResourceVersion())
	release()
	m.edge.app("web").awaitCopyOf(successor)
}

func TestAnApplicationSaysThatItsPreviousCopyCouldNotBeDeleted(t *testing.T) {
	m := newArgoMember(t, managed)
	old := m.edge.app("web").awaitCopyOf(m.hub.app("web").create())
	m.stop()
	m.hub.app("web").replace()
	m.config.BearerToken = kubetest.Token(t, m.kube,
		rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch", "create", "update", "patch"}})
	m.start()
	m.hub.app("web").await("AgentError", "delete the previous Application "+m.ns+"/web before creating its replacement", "forbidden")
	m.wantSame(old)
}

func TestArgoCDAgentsCopiesAreTakenOver(t *testing.T) {
	m := newArgoMember(t, managed)
	hub, edge := m.hub, m.edge
	m.stop()
	var before []*unstructured.Unstructured
	for _, pair := range [][2]thing{{hub.app("web"), edge.app("web")}, {hub.project("shop"), edge.project("shop")}, {hub.secret("repo"), edge.secret("repo")}} {
		source := pair[0].create(annotated(argo.AdoptionPolicyKey, "never"))
		before = append(before, pair[1].create(annotated(argo.SourceUIDKey, string(source.GetUID()))))
	}
	failedOver, byHand := hub.app("failed-over").create(), hub.app("by-hand").create()
	hub.app("replica").create(annotated(argo.SourceUIDKey, "of-the-primary"))
	hub.app("refused").create(annotated(argo.AdoptionPolicyKey, "never"))
	hub.secret("unrelated").create()
	untouched := []*unstructured.Unstructured{
		edge.app("refused").create(), edge.secret("unrelated").create(`{"metadata":{"labels":null}}`), edge.app("orphan").create(annotated(argo.SourceUIDKey, "gone")),
	}
	before = append(before, edge.app("by-hand").create(atPath("old")), edge.app("failed-over").create(annotated(argo.SourceUIDKey, "of-another-hub")),
		edge.app("replica").create(annotated(argo.SourceUIDKey, "of-the-primary")))
	m.start()
	m.awaitSource("ArgoCD/"+m.ns, link.Failed, " 6/8 ")
	edge.app("by-hand").awaitCopyOf(byHand, `"path":"v1"`)
	edge.app("failed-over").awaitCopyOf(failedOver)
	edge.app("replica").await(argo.StampKey, `source-uid":"of-the-primary"`)
	hub.app("refused").await("AgentError", "adoption-policy is never")
	m.awaitSource(hub.secret("unrelated").source(), link.Failed, "is not a repository Secret")
	m.wantSame(before...)
	m.wantNoDeletes()
	for _, obj := range untouched {
		equal(t, thing{edge, argo.KeyOf(obj)}.get().GetResourceVersion(), obj.GetResourceVersion())
	}
}

func TestOnlyATerminatingApplicationTakesItsWorkloads(t *testing.T) {
	m := newArgoMember(t, managed)
	hub, edge := m.hub, m.edge
	hub.project("shop").create()
	for _, name := range []string{"cascaded", "forced", "hub-first", "edge-first"} {
		hub.app(name).create(withFinalizer)
	}
	hub.app("armed-late").create()
	m.awaitInStep(6)
	m.stop()
	hub.app("cascaded").remove()
	hub.app("armed-late").patch(withFinalizer)
	hub.app("armed-late").remove()
	hub.app("forced").remove()
	hub.app("forced").patch(`{"metadata":{"finalizers":null}}`)
	m.f.awaitHubSees()
	m.start()
	edge.app("forced").awaitGone()
	edge.app("cascaded").await("deletionTimestamp", argo.ResourcesFinalizer)
	edge.app("armed-late").await("deletionTimestamp", argo.ResourcesFinalizer)

	// The hub's finalizer outlasts the copy, and so does the project, which Argo CD needs to delete workloads.
	hub.project("shop").remove()
	m.awaitSource(hub.project("shop").source(), link.Progressing, "needs this project")
	hub.app("cascaded").await(argo.ResourcesFinalizer)
	controller := m.runController()
	hub.app("cascaded").awaitGone()
	hub.app("armed-late").awaitGone()
	edge.project("shop").awaitGone()
	awaitDone(t, controller, "armed-late: cascade", "cascaded: cascade")

	// Deleted on both sides at once, before the hub's cache knows, a copy is not made again even for a moment.
	m.wire.Forget()
	release := m.f.wire.HoldWatches("applications")
	hub.app("hub-first").remove()
	edge.app("hub-first").remove()
	m.awaitSource(hub.app("hub-first").source(), link.Progressing, "next index")
	release()
	hub.app("hub-first").awaitGone()
	equal(t, m.wire.Writes("POST", "/applications"), []string{})
	edge.app("edge-first").remove()
	hub.app("edge-first").remove()
	hub.app("edge-first").awaitGone()
	m.awaitInStep(0)
	edge.app("edge-first").wantAbsent()
	edge.app("hub-first").wantAbsent()
}

func TestACopyIsWithdrawnThoughTheAgentDiedCreatingIt(t *testing.T) {
	m := newArgoMember(t, managed)
	created := m.wire.Once("POST", "/applications", func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		defer m.wire.Set(kubetest.LoseRequest)
		return kubetest.LoseReply(req, send)
	})
	m.hub.app("a").create()
	<-created
	m.wire.Set(nil)
	m.stop()
	m.hub.app("a").remove()
	m.hub.app("b").create()
	m.start()
	m.edge.app("b").await()
	m.edge.app("a").awaitGone()
}
