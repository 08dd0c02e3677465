package e2e

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestASourceReplacedWhileTheAgentIsDown(t *testing.T) {
	for name, c := range map[string]struct {
		policy              v1alpha1.ReplacePolicy
		thirdParty, inPlace bool
	}{
		"the old copy goes":        {policy: v1alpha1.ReplaceRecreate},
		"the old copy was deleted": {policy: v1alpha1.ReplaceRecreate, thirdParty: true},
		"Adopt keeps the old copy": {policy: v1alpha1.ReplaceAdopt, inPlace: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			m := f.join("one")
			b := f.deliver(m.configMap("a", "1"), m.configMap("only-old", "1"))
			old := m.await(m.configMap("a", "1"))
			m.stop()
			if c.thirdParty {
				must(t, m.kube.Delete(t.Context(), old))
			}
			b.Spec.OnSourceReplaced = c.policy
			b = f.replace(b, m.configMap("a", "1")) // even the same manifest makes a new object
			m.start()
			f.awaitBundle(b, v1alpha1.ReasonDelivered)
			now := m.await(m.configMap("a", "1"))
			equal(t, []any{now.GetAnnotations()[v1alpha1.SourceUIDKey], now.GetUID() == old.GetUID(), m.find(m.configMap("only-old", "")) == nil},
				[]any{string(b.UID), c.inPlace, true})
			if contains(f.logs.String(), "state=Failed") == nil {
				t.Error("an error was reported on the way")
			}
		})
	}
}

func TestAFrozenBundleWithdrawsNothingAndStillAdopts(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"))
	old := m.await(m.configMap("a", "1"))
	m.stop()
	b.Spec.OnSourceReplaced = v1alpha1.ReplaceAdopt
	b = f.replace(b, m.configMap("a", "2"))
	must(t, f.kube.Patch(t.Context(), b, mergePatch(
		`{"spec":{"clusterSelector":{"matchLabels":{"no":"cluster"}},"overrides":[{"clusterSelector":{"matchLabels":{}}}]}}`)))
	f.awaitBundle(b, v1alpha1.ReasonInvalidSelector)
	m.start()
	m.awaitDelivery(b, link.Progressing, "not withdrawn")
	must(t, f.kube.Patch(t.Context(), b, mergePatch(`{"spec":{"clusterSelector":{"matchLabels":{"no":null}},"overrides":null}}`)))
	equal(t, m.await(m.configMap("a", "2")).GetUID(), old.GetUID())
}

func TestAReplacementWaitsUntilTheOldCopyIsGone(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "old"))
	must(t, m.kube.Patch(t.Context(), m.await(m.configMap("a", "old")), mergePatch(`{"metadata":{"finalizers":["test.example/slow"]}}`)))
	b = f.replace(b, m.configMap("a", "new"), m.configMap("b", "new"))
	m.awaitDelivery(b, link.Progressing, "before creating its replacement: waiting for its finalizers")
	if m.find(m.configMap("b", "")) != nil {
		t.Fatal("the new source began before the old was gone")
	}
	must(t, m.kube.Patch(t.Context(), m.await(m.configMap("a", "old")), mergePatch(`{"metadata":{"finalizers":null}}`)))
	m.await(m.configMap("a", "new"))
}

func TestAReplacementThatMayNotDeleteSaysSo(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "old"))
	m.stop()
	b = f.replace(b, m.configMap("a", "new"))
	m.config.BearerToken = kubetest.Token(t, m.kube,
		rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch", "create", "update", "patch"}})
	m.start()
	f.awaitBundle(b, v1alpha1.ReasonFailed, "delete the previous ConfigMap "+m.ns+"/a before creating its replacement: forbidden")
	m.await(m.configMap("a", "old"))
}

func TestTheOldSourcesReportDoesNotMakeItsNamesakeReady(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"))
	m.stop()
	b = f.replace(b, m.configMap("a", "1"))
	f.awaitBundle(b, v1alpha1.ReasonProgressing, "0/1")
}

func TestAReplacementDoesNotWaitForWhatOthersNeed(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	x, y := m.configMap("x", "1"), m.configMap("why", "1")
	first, second := f.deliver(x), f.deliver(x, y)
	f.edit(first, x, y)
	f.awaitBundle(first, v1alpha1.ReasonDelivered)
	m.stop()
	first, second = f.replace(first, x, y, m.configMap("first", "2")), f.replace(second, x, y, m.configMap("second", "2"))
	f.awaitBundle(second, v1alpha1.ReasonProgressing)
	m.start()
	f.awaitBundle(first, v1alpha1.ReasonDelivered)
	f.awaitBundle(second, v1alpha1.ReasonDelivered)
}
