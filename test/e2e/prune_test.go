package e2e

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestPruningWaitsUntilTheRestApplied(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("old", "1"))
	f.edit(b, m.configMap("new", "1"), m.configMap("Not_A_Name", "1"))
	m.awaitDelivery(b, link.Failed)
	m.wantNoDeletes()
	f.edit(b, m.configMap("new", "1"))
	m.awaitGone(m.configMap("old", ""))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
}

func TestARevisionThatDoesNotRenderKeepsTheLastGoodOne(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"), m.configMap("b", "1"))
	f.edit(b, m.configMap("a", "2"), "{kind: ConfigMap}")
	m.awaitDelivery(b, link.Failed, "resources[1]")
	m.awaitRepair(m.configMap("a", "1"))
	b = f.replace(b, "{kind: Secret}")
	m.awaitDelivery(b, link.Failed, "resources[0]")
	m.wantNoDeletes()
}

// killAfter cuts the agent off from its cluster the moment that a write has taken effect, and then stops it.
func (m *member) killAfter(method, part string, trigger func()) {
	fired := m.wire.Once(method, part, func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		m.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if strings.Contains(req.URL.Path, "/leases") {
				return send() // the next agent is in this process, so it could not tell that this one is dead
			}
			return nil, kubetest.ErrReset
		})
		return kubetest.LoseReply(req, send)
	})
	trigger()
	<-fired
	m.stop()
	m.wire.Set(nil)
}

func TestAnObjectCreatedJustBeforeACrashIsStillPruned(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	var b *v1alpha1.Bundle
	m.killAfter(http.MethodPatch, "/configmaps/a", func() { b = f.create(f.bundle(m.configMap("a", "1"), m.configMap("b", "1"))) })
	m.await(m.configMap("a", "1"))
	f.edit(b, m.configMap("b", "1"))
	m.start()
	m.awaitGone(m.configMap("a", ""))
	m.await(m.configMap("b", "1"))
}

func TestAPruneSparesSomeoneElsesNamesake(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"))
	theirs := kubetest.Object(t, m.configMap("a", "theirs"))
	fired := m.wire.Once(http.MethodDelete, "/configmaps/a", kubetest.Before(func() {
		if err := errors.Join(m.kube.Delete(t.Context(), theirs), m.kube.Create(t.Context(), theirs)); err != nil {
			t.Error(err)
		}
	}))
	f.edit(b)
	<-fired
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	m.wantSame(theirs)
}

func TestAnObjectMovesBetweenBundlesWithoutBeingDeleted(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	from, to := f.deliver(m.configMap("x", "1")), f.deliver()
	x := m.await(m.configMap("x", "1"))

	// Added first, dropped later.
	f.edit(to, m.configMap("x", "2"))
	m.awaitDelivery(to, link.Failed, "belongs to Bundle/fairlead-system/"+from.Name)
	f.edit(from)
	m.await(m.configMap("x", "2"))
	f.awaitBundle(from, v1alpha1.ReasonDelivered)

	// Both at once, as an agent that was away sees it, and the old Bundle is gone.
	m.stop()
	f.remove(to)
	f.edit(from, m.configMap("x", "3"))
	f.awaitBundle(from, v1alpha1.ReasonProgressing)
	m.start()
	m.await(m.configMap("x", "3"))
	m.awaitNoDelivery(to)

	// Dropped first, added within the delay.
	m.stop()
	m.pruneDelay = time.Hour
	m.start()
	f.edit(from)
	m.awaitDelivery(from, link.Progressing, "about to prune")
	f.deliver(m.configMap("x", "4"))
	m.await(m.configMap("x", "4"))

	m.wantSame(x)
	m.wantNoDeletes()
}

func TestTwoBundlesShareAnIdenticalObject(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	first, second := f.deliver(m.configMap("x", "1")), f.deliver(m.configMap("x", "1"))
	x := m.await(m.configMap("x", "1"))
	f.remove(first)
	m.awaitNoDelivery(first)
	m.wantSame(x)
	f.remove(second)
	m.awaitGone(m.configMap("x", ""))
}

func TestWithdrawalSparesWhatHoldsDataUnlessTold(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	m.ns += "-new"
	manifests := append(m.stateful(), "{apiVersion: v1, kind: Namespace, metadata: {name: "+m.ns+"}}")
	b := f.create(f.bundle(manifests...))
	objects := m.awaitAll(manifests)
	f.remove(b)
	m.awaitNoDelivery(b)
	m.awaitGone(manifests[0])
	m.wantSame(objects[1:]...)

	b.Spec.AlsoDelete = []v1alpha1.SparedKind{"CustomResourceDefinition", "PersistentVolumeClaim"}
	b = f.create(b)
	m.await(manifests[0])
	f.remove(b)
	m.awaitGone(manifests[1])
	m.awaitGone(manifests[2])
	m.wantSame(objects[3])
}

func TestANamespaceStaysWhileAnotherBundleLivesInIt(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	m.ns += "-new"
	owner := f.bundle("{apiVersion: v1, kind: Namespace, metadata: {name: " + m.ns + "}}")
	owner.Spec.AlsoDelete = []v1alpha1.SparedKind{"Namespace"}
	owner = f.create(owner)
	lodger := f.deliver(m.configMap("a", "1"))
	f.remove(owner)
	m.awaitDelivery(owner, link.Progressing, "it stays, since Bundle/fairlead-system/"+lodger.Name+" needs it")
	m.wantNoDeletes()
}

func TestAWithdrawalIsNotUndoneByARestart(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b, other := f.deliver(m.configMap("a", "1")), m.configMap("other", "1")
	f.deliver(other)
	m.killAfter(http.MethodDelete, "/configmaps/a", func() { f.remove(b) })
	f.stop()
	m.wire.Forget()
	m.start()
	m.awaitRepair(other)
	f.start()
	m.awaitNoDelivery(b)
	equal(t, m.wire.Writes("/configmaps/a"), []string{})
}

func TestASourceDeletedWhileTheHubIsDownIsWithdrawnEverywhere(t *testing.T) {
	f := newFleet(t)
	members := []*member{f.join("one"), f.join("two")}
	const manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: while-down}}"
	b := f.deliver(manifest)
	equal(t, b.Status.Summary, v1alpha1.BundleSummary{Clusters: 2, Ready: 2})
	f.stop()
	f.remove(b)
	f.start()
	for _, m := range members {
		m.awaitGone(manifest)
	}
}

func TestCorrectingTheSpellingOfAKindDeletesNothing(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	pvc := m.stateful()[2]
	b := f.create(f.bundle(pvc, m.configMap("a", "1")))
	objects := m.awaitAll([]string{pvc, m.configMap("a", "1")})
	f.edit(b, strings.Replace(pvc, "PersistentVolumeClaim", "persistentvolumeclaim", 1), strings.Replace(m.configMap("a", "1"), "ConfigMap", "configmap", 1))
	m.awaitDelivery(b, link.Failed, "the kind is spelled")
	f.edit(b, pvc, m.configMap("a", "1"))
	m.awaitDelivery(b, link.Progressing, "is not ready")
	m.wantSame(objects...)
	m.wantNoDeletes()
}

func TestABadManifestStillClaimsItsObject(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	from := f.deliver(m.configMap("x", "1"))
	to := f.create(f.bundle(strings.Replace(m.configMap("x", "1"), "name: x", "name: x, labels: {version: 2}", 1)))
	m.awaitDelivery(to, link.Failed)
	f.edit(from)
	m.awaitDelivery(from, link.Progressing, "it stays")
	m.wantNoDeletes()
}

func TestAUsersCopyOfADeliveredObjectIsNotOurs(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"))
	copied := m.await(m.configMap("a", "1"))
	copied.SetName("copy")
	copied.SetResourceVersion("")
	must(t, m.kube.Create(t.Context(), copied))
	f.edit(b, m.configMap("copy", "2"))
	m.awaitDelivery(b, link.Failed, "someone else made it")
	f.remove(b)
	m.awaitNoDelivery(b)
	m.wantSame(copied)
}

func TestTakingBackAlsoDeleteCountsEvenIfThatEditIsNeverApplied(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	var objects []*unstructured.Unstructured
	deliver := func() *v1alpha1.Bundle {
		namespace := "{apiVersion: v1, kind: Namespace, metadata: {name: " + kubetest.Name("kept") + "}}"
		b := f.bundle(namespace)
		b.Spec.AlsoDelete = []v1alpha1.SparedKind{"Namespace"}
		b = f.create(b)
		objects = append(objects, m.await(namespace))
		return b
	}
	broken, deselected := deliver(), deliver()
	f.change(broken, func(spec *v1alpha1.BundleSpec) {
		spec.AlsoDelete, spec.Resources = nil, f.resources([]string{"{kind: Pod}"})
	})
	m.awaitDelivery(broken, link.Failed)
	m.stop()
	f.remove(broken)
	f.change(deselected, func(spec *v1alpha1.BundleSpec) {
		spec.AlsoDelete, spec.ClusterSelector.MatchLabels["env"] = nil, "none"
	})
	f.awaitBundle(deselected, v1alpha1.ReasonNoClusters)
	m.start()
	m.awaitNoDelivery(broken)
	m.awaitNoDelivery(deselected)
	m.wantSame(objects...)
}

func TestAWithdrawalFollowsItsKindToAnotherVersion(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	resource, crd := m.stateful()[0], m.stateful()[1]
	must(t, m.kube.Create(t.Context(), kubetest.Object(t, crd)))
	b := f.deliver(resource)
	const schema = `"schema":{"openAPIV3Schema":{"type":"object"}}`
	must(t, m.kube.Patch(t.Context(), kubetest.Object(t, crd), mergePatch(
		`{"spec":{"versions":[{"name":"v1","served":false,"storage":true,`+schema+`},{"name":"v2","served":true,"storage":false,`+schema+`}]}}`)))
	resource = strings.Replace(resource, "/v1", "/v2", 1)
	m.await(resource)
	f.remove(b)
	m.awaitGone(resource)
}
