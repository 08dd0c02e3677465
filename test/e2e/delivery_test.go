package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestObjectsArriveInDependencyOrder(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	m.ns += "-new"
	manifests := append(m.stateful()[:2], m.configMap("a", "1"), "{apiVersion: v1, kind: Namespace, metadata: {name: "+m.ns+"}}")
	m.wire.Forget()
	b := f.deliver(manifests...)
	for _, obj := range m.awaitAll(manifests) {
		equal(t, []string{obj.GetAnnotations()[v1alpha1.SourceUIDKey], obj.GetLabels()[v1alpha1.SourceUIDKey]}, []string{string(b.UID), string(b.UID)})
	}
	writes := m.wire.Writes()
	first := func(part string) int {
		return slices.IndexFunc(writes, func(w string) bool { return strings.Contains(w, part) })
	}
	order := []int{first("/secrets"), first("POST /api/v1/namespaces/fairlead-agent/configmaps"), first("/namespaces/" + m.ns), first("/configmaps/a"), first("/orders")}
	if order[0] < 0 || !slices.IsSorted(order) {
		t.Errorf("want content, record, Namespace, ConfigMap, custom resource; got %v", writes)
	}
	f.awaitEvent(f.kube, b.Name, v1alpha1.ReasonDelivered)
}

func TestAnEditGoesStraightToTheObject(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"), m.configMap("untouched", "1"))
	m.wire.Forget()
	f.wire.Forget()
	f.edit(b, strings.Replace(m.configMap("a", "2"), "key", "other", 1), m.configMap("untouched", "1"))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	equal(t, m.find(m.configMap("a", "")).Object["data"], map[string]any{"other": "2"})
	equal(t, m.wire.Writes()[0], "PATCH /api/v1/namespaces/"+m.ns+"/configmaps/a")
	equal(t, len(m.wire.Writes(m.ns)), 1)
	equal(t, len(f.wire.Writes("fairlead-ledger")), 1)
}

func TestDriftIsRepairedEvenWithNoHub(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	manifest := m.configMap("a", "1")
	secret := fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: s}, %%s}", m.ns)
	// This takes two chunks, and does not compress much.
	var noise strings.Builder
	for noise.Len() < 500<<10 {
		noise.WriteString(rand.Text())
	}
	f.deliver(manifest, fmt.Sprintf(secret, "stringData: {key: x}"), m.configMap("big1", noise.String()), m.configMap("big2", noise.String()))
	f.stop()
	m.stop()
	m.start()

	m.awaitRepair(manifest)
	m.awaitRepair(m.configMap("big2", noise.String()))
	must(t, m.kube.Patch(t.Context(), m.find(fmt.Sprintf(secret, "")), mergePatch(`{"data":{"key":"eQ=="}}`)))
	m.await(fmt.Sprintf(secret, "data: {key: eA==}"))
	for _, damage := range []string{`{"data":null}`, `{"metadata":{"labels":null,"annotations":null},"data":{"key":"x"}}`} {
		must(t, m.kube.Patch(t.Context(), m.find(manifest), mergePatch(damage)))
		m.await(manifest)
	}
	must(t, m.kube.Delete(t.Context(), m.find(manifest)))
	m.await(manifest)
}

func TestFieldsThatOthersAddAreNoDrift(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	f.deliver(m.configMap("a", "1"), m.configMap("b", "1"))
	m.wire.Forget()
	must(t, m.kube.Patch(t.Context(), m.find(m.configMap("a", "")), mergePatch(`{"data":{"theirs":"x"}}`)))
	m.awaitRepair(m.configMap("b", "1"))
	equal(t, m.wire.Writes(), []string{"PATCH /api/v1/namespaces/" + m.ns + "/configmaps/b"})
}

func TestHealthFollowsTheObjects(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	// A DaemonSet, since no controller here writes its status.
	b := f.create(f.bundle(fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: %s, name: d}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}`, m.ns),
		fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {namespace: %s, name: j},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}`, m.ns)))
	m.awaitDelivery(b, link.Progressing, "DaemonSet "+m.ns+"/d is not ready")

	ds, job := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: m.ns, Name: "d"}}, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: m.ns, Name: "j"}}
	must(t, m.kube.Status().Patch(t.Context(), ds, mergePatch(`{"status":{"observedGeneration":1,"desiredNumberScheduled":1,
		"currentNumberScheduled":1,"updatedNumberScheduled":1,"numberAvailable":1,"numberReady":1}}`)))
	must(t, m.kube.Status().Patch(t.Context(), job, mergePatch(`{"status":{"startTime":"2020-01-01T00:00:00Z"}}`)))
	m.awaitDelivery(b, link.Progressing, "Job "+m.ns+"/j is not ready: it has not finished")
	must(t, m.kube.Status().Patch(t.Context(), job, mergePatch(`{"status":{"conditions":[{"type":"FailureTarget","status":"True"},{"type":"Failed","status":"True"}]}}`)))
	f.awaitBundle(b, v1alpha1.ReasonFailed, "Job "+m.ns+"/j has failed")
	equal(t, b.Status.Summary, v1alpha1.BundleSummary{Clusters: 1, Failed: 1})
}

func TestSomeoneElsesObjectIsLeftAloneUnlessAdopted(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	theirs := kubetest.Object(t, m.configMap("a", "theirs"))
	must(t, m.kube.Create(t.Context(), theirs))
	b := f.create(f.bundle(m.configMap("a", "ours")))
	m.awaitDelivery(b, link.Failed, "someone else made it", "adoptExisting")
	f.remove(b)
	m.awaitNoDelivery(b)
	equal(t, m.find(m.configMap("a", "")).GetResourceVersion(), theirs.GetResourceVersion())

	b.Spec.AdoptExisting = true
	f.create(b)
	equal(t, m.await(m.configMap("a", "ours")).GetUID(), theirs.GetUID())
}

func TestAnObjectThatAppearsJustBeforeOurCreateIsNotTakenOver(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	m.wire.Once(http.MethodPatch, "/configmaps/a", kubetest.Before(func() {
		if err := m.kube.Create(t.Context(), kubetest.Object(t, m.configMap("a", "theirs"))); err != nil {
			t.Error(err)
		}
	}))
	m.awaitDelivery(f.create(f.bundle(m.configMap("a", "ours"))), link.Failed, "someone else made it")
	m.await(m.configMap("a", "theirs"))
}

func TestRestartsWriteOnlyTheLedgersNewTerm(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(append(m.stateful()[:2], m.configMap("a", "1"))...)
	f.awaitCluster(m.id, v1alpha1.ReasonAgentConnected)
	f.awaitEvent(f.kube, b.Name, v1alpha1.ReasonDelivered)
	eventually(t, func() error {
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		return contains(fmt.Sprintf("%+v", b.Status.Revision), "Number:1")
	})

	f.stop()
	m.stop()
	f.wire.Forget()
	m.wire.Forget()
	f.start()
	m.awaitDelivery(b, link.Unknown)
	// A new Tenant's status shows that the hub has been over all statuses: once without the agent, and once with it.
	awaitStatusPass := func() {
		tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: kubetest.Name("probe")}}
		must(t, f.kube.Create(t.Context(), tenant))
		f.awaitCondition(tenant, &tenant.Status.Conditions, v1alpha1.ConditionReady, v1alpha1.ReasonAccepted)
	}
	awaitStatusPass()
	m.start()
	m.awaitDelivery(b, link.Ready)
	awaitStatusPass()

	equal(t, m.wire.Writes(), []string{})
	writes := slices.DeleteFunc(f.wire.Writes(), func(w string) bool { return strings.Contains(w, "probe") || strings.Contains(w, "default/events") })
	equal(t, writes, []string{"PUT /api/v1/namespaces/fairlead-system/configmaps/fairlead-ledger"})
}

func TestLostContentIsFetchedAgain(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"))
	before := m.await(m.configMap("a", "1"))
	m.stop()
	must(t, m.kube.DeleteAllOf(t.Context(), &corev1.Secret{}, client.InNamespace(link.AgentNamespace), client.HasLabels{"fairlead.io/delivery"}))
	m.start()
	m.awaitRepair(m.configMap("a", "1"))
	m.awaitDelivery(b, link.Ready)
	m.wantSame(before)
}

func TestASecondAgentStandsBy(t *testing.T) {
	f := newFleet(t)
	first := f.join("one")
	second := *first
	second.wire = &kubetest.Wire{}
	second.start()
	second.awaitTrouble("standing by")
	b := f.deliver(first.configMap("a", "1"))
	equal(t, second.wire.Writes(), []string{})
	first.stop()
	f.edit(b, first.configMap("a", "2"))
	second.await(first.configMap("a", "2"))
}

func TestAFightOverAFieldShowsInTheStatus(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"))
	eventually(t, func() error {
		m.awaitRepair(m.configMap("a", "1"))
		return f.call("GET", "/bundles/fairlead-system/"+b.Name, "").is(200, "something keeps changing ConfigMap "+m.ns+"/a")
	})
}
