package e2e

import (
	"fmt"
	"testing"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/hub/argocd"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/argotest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestDestinationsStayWithinTheirTenant(t *testing.T) {
	m := newArgoMember(t, managed+`,"mapping":"Destination","createNamespace":true`)
	f, hub, edge := m.f, m.hub, m.edge
	ours, theirs := f.tenantNamespace(), f.makeNamespace(kubetest.Name("theirs"))
	f.call("POST", "/tenants", fmt.Sprintf(`{"id":"t-other","namespaces":[%q]}`, theirs)).want(201)
	here := fmt.Sprintf(`{"spec":{"destination":{"name":%q}}}`, m.id)
	m.stop()
	hub.in(theirs).app("intruder").create(here)
	hub.app("unlisted").create(here)
	hub.project("shop").create(fmt.Sprintf(`{"spec":{"sourceNamespaces":[%q]}}`, theirs))
	hub.secret("repo").create()
	hub.project("labelled").create(`{"metadata":{"labels":{"` + argocd.TenantLabel + `":"t-other"}}}`)
	hub.project("ours").create(fmt.Sprintf(`{"spec":{"sourceNamespaces":[%q]}}`, ours))
	hub.in(ours).app("web").create(here, withFinalizer)
	hub.in(ours).app("stays").create(here)
	hub.in(hub.projects).app("platform").create(here)
	f.awaitHubSees()
	m.start()
	m.awaitInStep(4)
	edge.project("ours").await(ours)
	edge.app("platform").await(argo.RemappedKey)
	edge.secret("repo").wantAbsent()
	edge.in(ours).app("web").patch(health("Healthy"))
	hub.in(ours).app("web").await("Healthy")

	// A move leaves the workloads: with no controller here, a copy that kept its finalizer would never go.
	hub.in(ours).app("web").patch(`{"spec":{"destination":{"name":"c-elsewhere"}}}`)
	edge.in(ours).app("web").awaitGone()

	f.call("PATCH", "/tenants/t-lab", `{"annotations":{"fairlead.io/abandon-clusters":"true"}}`).want(200)
	f.call("DELETE", "/tenants/t-lab", "").want(204)
	m.awaitSource(hub.in(ours).app("stays").source(), link.Held, "Tenant t-lab was deleted")
}

func TestAnAutonomousClusterIsMirrored(t *testing.T) {
	m := newArgoMember(t, autonomous)
	f, hub, edge := m.f, m.hub, m.edge
	bystander := f.joinArgo("two", kubetest.Name("c-argo"), managed+`,"mapping":"Destination"`)
	project := edge.project("shop").create(`{"spec":{"roles":[{"name":"ci","policies":[
		"p, proj:shop:ci, applications, sync, shop/*, allow", "p, proj:shop:ci, applications, delete, */*, allow"]}]}}`)
	edge.secret("repo").create()
	app := edge.app("web").create(withFinalizer, fmt.Sprintf(
		`{"spec":{"destination":{"name":%q}},"status":{"resources":[{"group":"argoproj.io","kind":"Application","namespace":"argocd","name":"child"}]}}`, bystander.id))
	mirrored := hub.project(m.id + "-shop")
	mirrored.awaitCopyOf(project, fmt.Sprintf(`"spec":{"destinations":[{"name":"%[1]s","namespace":"*","server":"*"}],"roles":[{"name":"ci","policies":[`+
		`"p, proj:%[1]s-shop:ci, applications, sync, %[1]s-shop/%[1]s/*, allow"]}],"sourceNamespaces":["%[1]s"]}`, m.id))
	old := hub.app("web").awaitCopyOf(app, "!finalizers", `"project":"`+m.id+`-shop"`, `"destination":{"name":"`+m.id+`","namespace":"web"}`, `"name":"child","namespace":"`+m.id+`"`)
	m.awaitInStep(2)
	hub.secret("repo").wantAbsent()

	// Whatever is done to a mirror is undone, reaches no cluster, and leaves the ledger alone.
	f.wire.Forget()
	mirrored.patch(usual[argo.Project])
	mirrored.await(`"sourceNamespaces":["` + m.id)
	hub.app("web").patch(withFinalizer)
	hub.app("web").remove()
	hub.app("web").await("!" + string(old.GetUID()))
	edge.app("web").patch(`{"spec":{"source":{"path":"v2"}},"status":{"health":{"status":"Old"}}}`)
	old = hub.app("web").await(`"path":"v2"`, "Old")
	equal(t, [][]string{f.wire.Writes("fairlead-ledger"), m.wire.Writes("argoproj.io"), bystander.wire.Writes("argoproj.io")}, [][]string{{}, {}, {}})

	m.stop()
	f.wire.Forget()
	app = edge.app("web").replace()
	m.start()
	hub.app("web").awaitCopyOf(app, "!Old", "!"+string(old.GetUID()))
	m.awaitInStep(2)
	equal(t, f.wire.Writes("appprojects"), []string{})
	edge.project("shop").remove()
	mirrored.awaitGone()

	// Uninstalling Argo CD on the cluster removes no mirror, and the agent takes up its work when the CRD is back.
	edge.app("other").create()
	old = hub.app("web").await()
	hub.app("other").await()
	must(t, m.kube.Delete(t.Context(), applicationCRD()))
	m.awaitSource("ArgoCD/"+m.ns, link.Failed, "the cluster lacks CustomResourceDefinition")
	m.awaitSource(edge.app("web").source(), link.Held, "was deleted on the cluster")
	must(t, argotest.Install(t.Context(), m.config))
	hub.app("web").awaitCopyOf(edge.app("web").create(), string(old.GetUID()))
	m.awaitSource("ArgoCD/"+m.ns, link.Progressing, " 1/2 ", "1 held")
	f.call("POST", "/clusters/"+m.id+"/release", "").want(200)
	hub.app("other").awaitGone()
}

func TestAnAutonomousAgentWritesOnlyItsOwnMirrors(t *testing.T) {
	short := newArgoMember(t, autonomous)
	f, hub := short.f, short.hub
	long := f.joinArgo("two", short.id+"-b", autonomous)
	contested := hub.project(short.id + "-b-c")
	theirs := contested.awaitCopyOf(long.edge.project("c").create())
	original, originalApp := hub.project(short.id+"-admin").create(), hub.app("original").create()

	// Naming the other's source UID does not help.
	short.edge.project("b-c").create(annotated(argo.SourceUIDKey, argo.Annotation(theirs, argo.SourceUIDKey)))
	short.edge.project("admin").create(annotated(argo.SourceUIDKey, string(original.GetUID())))
	short.edge.app("original").create()
	for _, refused := range []thing{short.edge.project("b-c"), short.edge.project("admin"), short.edge.app("original")} {
		short.awaitSource(refused.source(), link.Failed, "is not this cluster's mirror")
		refused.remove()
	}
	short.edge.app("joiner").create(`{"spec":{"project":"b-c"}}`)
	short.awaitSource(short.edge.app("joiner").source(), link.Failed, "its project would be")
	short.edge.app("joiner").remove()
	short.awaitInStep(0)
	equal(t, []string{contested.get().GetResourceVersion(), hub.project(original.GetName()).get().GetResourceVersion(), hub.app("original").get().GetResourceVersion()},
		[]string{theirs.GetResourceVersion(), original.GetResourceVersion(), originalApp.GetResourceVersion()})

	// argocd-agent's mirror of the same source is taken over.
	short.stop()
	app := short.edge.app("web").create()
	left := hub.app("web").create(annotated(argo.SourceUIDKey, string(app.GetUID())), fmt.Sprintf(`{"spec":{"destination":{"name":%q}}}`, short.id))
	short.start()
	hub.app("web").awaitCopyOf(app, string(left.GetUID()))

	f.call("POST", "/tenants", fmt.Sprintf(`{"id":"t-other","namespaces":[%q]}`, short.id)).want(201)
	short.awaitSource("ArgoCD/"+short.ns, link.Failed, "is not this cluster's")
}
