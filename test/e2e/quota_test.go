package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/sourcetest"
)

// setQuota takes the fields of t-lab's quota, as JSON.
func (f *fleet) setQuota(fields string) {
	f.Helper()
	must(f, f.kube.Patch(f.Context(), untyped("Tenant", "", "t-lab"), mergePatch(`{"spec":{"quota":{`+fields+`}}}`)))
}

func (f *fleet) createIn(namespace string, b *v1alpha1.Bundle) *v1alpha1.Bundle {
	f.Helper()
	b.Namespace = namespace
	return f.create(b)
}

func TestATenantGetsNoMoreClustersThanItsQuota(t *testing.T) {
	f := newFleet(t)
	f.setQuota(`"clusters":5`)
	var made atomic.Int32
	inParallel(t, 16, func(i int) error {
		r := f.call("POST", "/clusters", fmt.Sprintf(`{"id":"c-%d","tenant":"t-lab"}`, i))
		if r.code == 201 {
			made.Add(1)
			return nil
		}
		return r.is(403, "quota of 5 clusters")
	})
	equal(t, made.Load(), int32(5))

	f.setQuota(`"clusters":6`)
	for range 2 {
		f.call("POST", "/clusters", `{"id":"c-last","tenant":"t-lab"}`, "Idempotency-Key", "k").want(201)
	}
	f.call("POST", "/tenants", `{"id":"t-other"}`).want(201)
	f.call("POST", "/clusters", `{"id":"c-moved","tenant":"t-other"}`).want(201)
	f.call("PUT", "/clusters/c-moved", `{"tenant":"t-lab"}`).want(403, "quota of 6 clusters")
	f.call("DELETE", "/clusters/c-last", "").want(204)
	f.call("PUT", "/clusters/c-moved", `{"tenant":"t-lab"}`).want(200)

	f.setQuota(`"clusters":1`)
	f.awaitText(untyped("Tenant", "", "t-lab"), v1alpha1.ReasonQuotaExceeded, "It has 6 clusters")
}

func TestABundleBeyondItsTenantsQuotaIsFrozen(t *testing.T) {
	f := newFleet(t)
	p, namespace := f.puppets("c-a")[0], f.tenantNamespace()
	f.setQuota(`"bundles":1`)
	first, second := f.bundle(revisionOf("1")), f.bundle(revisionOf("1"))
	first.Name, second.Name = "z", "a"
	first = f.createIn(namespace, first)
	p.offered(first)
	second = f.createIn(namespace, second)
	f.awaitBundle(second, v1alpha1.ReasonQuotaExceeded, "quota of 1 Bundles")
	f.awaitText(untyped("Tenant", "", "t-lab"), "It has 2 Bundles")
	must(t, f.wantParts(second, 0))

	f.setQuota(`"bundles":2`)
	entries := []link.Entry{p.offered(first), p.offered(second)}
	// A lower quota withdraws nothing.
	f.setQuota(`"bundles":1`)
	f.awaitText(untyped("Tenant", "", "t-lab"), v1alpha1.ReasonQuotaExceeded)
	for _, entry := range entries {
		p.wantFinding(entry, link.Wanted)
	}
}

func TestATenantStoresAndFetchesNoMoreThanItsQuota(t *testing.T) {
	f, git := newFleet(t), sourcetest.NewGit(t)
	p, namespace := f.puppets("c-a")[0], f.tenantNamespace()
	sized := func(mark string) string { return revisionOf(strings.Repeat(mark, 10_000)) }
	f.setQuota(`"storedBytes":25000`)

	// A Bundle's own old revisions make room for its new one.
	inline := f.createIn(namespace, f.bundle(sized("a")))
	for i, mark := range []string{"b", "c", "d"} {
		eventually(t, func() error {
			return f.call("GET", bundleURL(inline)+"/history", "").is(200, fmt.Sprintf(`"number":%d`, i+1))
		})
		f.edit(inline, sized(mark))
	}
	eventually(t, func() error { return f.call("GET", bundleURL(inline)+"/history", "").is(200, `"number":4`) })
	eventually(t, func() error { return f.wantParts(inline, 3) })

	git.Commit(map[string]string{"a.yaml": sized("e")})
	fetched := f.createIn(namespace, f.gitBundleIn(namespace, git))
	f.awaitBundle(fetched, v1alpha1.ReasonQuotaExceeded, "quota of 25000 stored bytes")
	must(t, f.wantParts(fetched, 1))
	f.remove(inline)
	f.awaitFirstRevision(fetched)

	f.setQuota(`"fetchesPerMinute":1`)
	f.awaitBundle(fetched, v1alpha1.ReasonQuotaExceeded, "quota of 1 fetches a minute")
	f.call("POST", bundleURL(fetched)+"/preview", `{"cluster":"c-a"}`).want(429, "quota of 1 fetches")
	equal(t, p.offered(fetched).Keep, false)
}

func TestEqualLargeRevisionsAreStoredOnceAndGoWithTheirLastBundle(t *testing.T) {
	f := newFleet(t)
	p, namespace := f.puppets("c-a")[0], f.tenantNamespace()
	p.stop()
	large := func(mark string) string { return revisionOf(strings.Repeat(mark, 300<<10)) }
	awaitPooled := func(want int) {
		t.Helper()
		eventually(t, func() error {
			var secrets corev1.SecretList
			must(t, f.kube.List(t.Context(), &secrets, client.MatchingLabels{v1alpha1.HubPartLabel: "pooled"}))
			if len(secrets.Items) != want {
				return fmt.Errorf("%d Secrets are pooled, want %d", len(secrets.Items), want)
			}
			return nil
		})
	}
	f.setQuota(`"storedBytes":700000`) // equal revisions count once too
	var all []*v1alpha1.Bundle
	for range 6 {
		all = append(all, f.createIn(namespace, f.bundle(large("a"))))
	}
	for _, b := range all {
		f.awaitFirstRevision(b)
		must(t, f.wantParts(b, 1))
	}
	awaitPooled(1)

	// The last Bundle alone still names the first revision, and only in its history.
	last := all[5]
	digest := p.offered(last).Digest
	f.edit(last, large("b"))
	awaitPooled(2)
	for _, b := range all[:5] {
		f.remove(b)
		eventually(t, func() error { return f.wantParts(b, 0) })
	}
	f.stop()
	f.start()
	f.call("POST", bundleURL(last)+"/rollback", "").want(200)
	eventually(t, func() error { return contains(p.offered(last).Digest, digest) })

	f.remove(last)
	awaitPooled(0)
}

func TestANamespaceWithNoTenantGetsNoFetchAndNoStorage(t *testing.T) {
	f, git := newFleet(t), sourcetest.NewGit(t)
	git.Commit(map[string]string{"a.yaml": revisionOf("1")})
	namespace := kubetest.Name("stray")
	must(t, f.kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	inline, fetched := f.createIn(namespace, f.bundle(revisionOf("1"))), f.createIn(namespace, f.gitBundleIn(namespace, git))
	for _, b := range []*v1alpha1.Bundle{inline, fetched} {
		f.awaitBundle(b, v1alpha1.ReasonNoTenant)
	}
	// By the time that a later Bundle is stored, these have had their turn.
	f.awaitFirstRevision(f.create(f.bundle(revisionOf("1"))))
	for _, b := range []*v1alpha1.Bundle{inline, fetched} {
		must(t, f.wantParts(b, 0))
		equal(t, len(decoded[[]any](f.call("GET", bundleURL(b)+"/history", "").want(200))), 0)
	}
	equal(t, git.Server.Downloads(), 0)

	f.call("PATCH", "/tenants/t-lab", fmt.Sprintf(`{"namespaces":[%q]}`, namespace)).want(200)
	f.awaitFirstRevision(fetched)
}

// gitBundleIn is gitBundle with the Secret in another namespace.
func (f *fleet) gitBundleIn(namespace string, git *sourcetest.Git) *v1alpha1.Bundle {
	b := f.gitBundle(git, "")
	meta := metav1.ObjectMeta{Namespace: namespace, Name: b.Spec.Git.SecretRef.Name}
	must(f, f.kube.Create(f.Context(), &corev1.Secret{ObjectMeta: meta, Data: git.Server.Secret}))
	return b
}

func TestABundleThatDoesNotFitIntoAClustersIndexFailsAlone(t *testing.T) {
	f := newFleet(t)
	p, namespace := f.puppets("c-a")[0], f.tenantNamespace()
	p.stop()
	// Four such entries fit, and the fifth does not. The limit on their number is in the tests of package delivery.
	heavy := func() *v1alpha1.Bundle {
		b := f.bundle(revisionOf("${vars.a}"))
		b.Spec.Variables = map[string]string{"a": strings.Repeat("x", 900<<10)}
		return b
	}
	var fitting []*v1alpha1.Bundle
	for range 4 {
		fitting = append(fitting, f.createIn(namespace, heavy()))
	}
	p.offered(fitting[3])
	last := f.createIn(namespace, heavy())
	f.awaitBundle(last, v1alpha1.ReasonFailed, "c-a", "limit of 24 MiB")
	f.call("GET", bundleURL(last), "").want(200, v1alpha1.ReasonClusterFull)
	f.call("GET", "/clusters/c-a/deliveries", "").want(200, v1alpha1.ReasonClusterFull)
	p.offered(f.createIn(namespace, f.bundle(revisionOf("small"))))
	equal(t, len(f.index(p.hub).Entries), 5)

	f.remove(fitting[0])
	p.offered(last)
}
