package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func tenantNamed(id string) *v1alpha1.Tenant {
	return &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: id}}
}

func (f *fleet) tenantToken(id string) restapi.TenantToken {
	f.Helper()
	return decoded[restapi.TenantToken](f.call("POST", "/tenants/"+id+"/tokens", "").want(201))
}

// ids lists those of a reply's clusters or tenants.
func ids(r response) (all []string) {
	r.t.Helper()
	for _, one := range decoded[[]struct{ ID string }](r.want(200)) {
		all = append(all, one.ID)
	}
	return all
}

func (f *fleet) awaitAbsent(obj client.Object) {
	f.Helper()
	eventually(f, func() error {
		if err := f.kube.Get(f.Context(), client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
			return errors.Join(err, errors.New(obj.GetName()+" is still there"))
		}
		return nil
	})
}

// awaitRefusal waits, since the API server takes a moment to load a new policy.
func (f *fleet) awaitRefusal(obj client.Object, reason string) {
	f.Helper()
	eventually(f, func() error { return contains(fmt.Sprint(f.kube.Delete(f.Context(), obj, client.DryRunAll)), reason) })
}

func TestATenantsTokenManagesItsClustersAndSeesNoOthers(t *testing.T) {
	f := newFleet(t)
	f.call("POST", "/tenants", `{"id":"t-shop"}`).want(201)
	f.register("c-lab")
	shop := as(f.tenantToken("t-shop").Token)
	f.call("GET", "/clusters/c-lab", "", shop...).want(403)
	equal(t, string(f.call("GET", "/clusters", "", shop...).want(200).body), "[]\n")

	f.call("GET", f.call("POST", "/clusters", `{"id":"c-shop","tenant":"t-shop"}`, shop...).want(201).cluster().InstallURL, "").want(200)
	f.call("PUT", "/clusters/c-shop2", `{"tenant":"t-shop"}`, shop...).want(201)
	equal(t, ids(f.call("GET", "/clusters", "", shop...).want(200, "installURL")), []string{"c-shop", "c-shop2"})
	equal(t, ids(f.call("GET", "/clusters?tenant=t-lab", "", shop...)), []string{})
	equal(t, ids(f.call("GET", "/tenants", "", shop...)), []string{"t-shop"})
	f.call("PUT", "/clusters/c-shop", `{"tenant":"t-lab"}`, shop...).want(403)
	f.call("PUT", "/clusters/c-lab", `{"tenant":"t-shop"}`, shop...).want(403)
	f.call("DELETE", "/tenants/t-shop", "", shop...).want(403, "may not delete")

	f.call("PATCH", "/clusters/c-shop", `{"annotations":{"claim.fairlead.io/a":"a hook's"}}`).want(200)
	f.call("PUT", "/clusters/c-shop", `{"tenant":"t-shop","annotations":{"own":"1"}}`, shop...).want(200, "a hook's", `"own"`)
	for _, forged := range []string{`{"claim.fairlead.io/a":null}`, `{"claim.fairlead.io/a":"ours"}`, `{"fairlead.io/b":"ours"}`} {
		f.call("PATCH", "/clusters/c-shop", `{"annotations":`+forged+`}`, shop...).want(403, "annotations under fairlead.io")
	}

	// Selectors see labels and facts alike, so neither may stand in for a grant.
	for _, field := range []string{"labels", "facts"} {
		grant := fmt.Sprintf(`%q:{"grant.fairlead.io/backup":"true"}}`, field)
		f.call("POST", "/clusters", `{"tenant":"t-shop",`+grant, shop...).want(403, "under fairlead.io")
		f.call("PATCH", "/clusters/c-shop", `{`+grant, shop...).want(403, "under fairlead.io")
		f.call("PATCH", "/clusters/c-shop", `{`+grant).want(200)
		f.call("PATCH", "/clusters/c-shop", fmt.Sprintf(`{%q:{"own":"1"}}`, field), shop...).want(200)
	}

	// The check holds for the version that is written, not only for the one that was read.
	for id, method := range map[string]string{"c-shop": "PATCH", "c-shop2": "DELETE"} {
		f.wire.Once(strings.Replace(method, "PATCH", "PUT", 1), "/clusters/"+id, kubetest.Before(func() {
			if err := f.kube.Patch(t.Context(), clusterNamed(id), mergePatch(`{"spec":{"tenant":"t-lab"}}`)); err != nil {
				t.Error(err)
			}
		}))
		f.call(method, "/clusters/"+id, `{"displayName":"ours"}`, shop...).want(403)
		equal(t, f.call("GET", "/clusters/"+id, "").want(200).cluster().DisplayName, "")
	}
}

func TestATenantsTokenEnds(t *testing.T) {
	f := newFleet(t)
	list := func(token string) response { return f.call("GET", "/clusters", "", as(token)...) }
	fired := f.wire.Once(http.MethodPut, "/tenants/t-lab", kubetest.LoseReply)
	revoked, kept := f.tenantToken("t-lab"), f.tenantToken("t-lab")
	<-fired
	brief := decoded[restapi.TenantToken](f.call("POST", "/tenants/t-lab/tokens?ttl=1s", "").want(201))
	f.call("POST", "/tenants/t-lab/tokens?ttl=1y", "").want(400, "ttl")
	eventually(t, func() error { return list(brief.Token).is(401, "expired") })
	f.call("PUT", "/tenants/t-lab", `{}`).want(200)
	list(revoked.Token).want(200)
	f.call("DELETE", "/tenants/t-lab/tokens/"+revoked.ID, "").want(204)
	list(revoked.Token).want(401)
	f.call("DELETE", "/tenants/t-lab/tokens/"+revoked.ID, "").want(404)
	equal(t, ids(f.call("GET", "/tenants/t-lab/tokens", "")), []string{kept.ID})

	tenant := tenantNamed("t-lab")
	must(t, f.kube.Get(t.Context(), client.ObjectKeyFromObject(tenant), tenant))
	if strings.Contains(fmt.Sprint(tenant)+f.logs.String(), strings.TrimSuffix(kept.Token, ".t-lab")) {
		t.Error("the token was stored or logged")
	}
	list(kept.Token).want(200)
	f.call("DELETE", "/tenants/t-lab", "").want(204)
	f.call("POST", "/tenants", `{"id":"t-lab"}`).want(201)
	list(kept.Token).want(401)
}

func TestMakingATenantsTokenNeedsUse(t *testing.T) {
	f := newFleet(t)
	f.tenantToken("t-lab")
	cfg := f.plane.Config()
	cfg.BearerToken = kubetest.Token(t, f.kube, may("get update patch", "tenants"))
	f.call("POST", "/tenants/t-lab/tokens", "", as(cfg.BearerToken)...).want(403, "may not use")
	kubectl, err := client.New(cfg, client.Options{Scheme: scheme.All})
	must(t, err)
	own := mergePatch(fmt.Sprintf(`{"spec":{"tokens":[{"id":"a","digest":%q,"expires":"2100-01-01T00:00:00Z"}]}}`, v1alpha1.DigestOf("mine")))
	eventually(t, func() error {
		return contains(fmt.Sprint(kubectl.Patch(t.Context(), tenantNamed("t-lab"), own, client.DryRunAll)), "needs the verb use")
	})
	must(t, kubectl.Patch(t.Context(), tenantNamed("t-lab"), mergePatch(`{"spec":{"displayName":"Lab"}}`)))
}

func TestProtectionRefusesADeleteUpFront(t *testing.T) {
	f := newFleet(t, func(o *hub.Options) { o.Syn.ProtectClusters = true })
	protect := func(path, value string) {
		f.call("PATCH", path, fmt.Sprintf(`{"annotations":{%q:%q}}`, v1alpha1.ProtectedAnnotation, value)).want(200)
	}
	f.register("c-a")
	f.call("PUT", "/clusters/c-a", `{"tenant":"t-lab"}`).want(200, `"syn.tools/protected-delete":"true"`)
	for _, value := range []string{"true", "yes", "", "fALSE"} {
		protect("/clusters/c-a", value)
		f.call("DELETE", "/clusters/c-a", "").want(403, "cluster 'c-a' is protected")
		f.awaitRefusal(clusterNamed("c-a"), "protected from deletion")
	}
	for _, value := range []string{"0", "False", "false"} {
		protect("/clusters/c-a", value)
		must(t, f.kube.Delete(t.Context(), clusterNamed("c-a"), client.DryRunAll))
	}
	f.call("DELETE", "/clusters/c-a", "").want(204)

	protect("/tenants/t-lab", "true")
	f.call("DELETE", "/tenants/t-lab", "").want(403, "tenant 't-lab' is protected")
	f.awaitRefusal(tenantNamed("t-lab"), "protected from deletion")
	protect("/tenants/t-lab", "false")
}

func TestProtectionCannotHoldUpAClusterAPICluster(t *testing.T) {
	f := newImportFleet(t)
	s := f.source().create(optIn).initialize()
	record := s.record(v1alpha1.ReasonInstallingAgent)
	const protect = `{"annotations":{"syn.tools/protected-delete":"true"}}`
	eventually(t, func() error {
		return contains(fmt.Sprint(f.kube.Patch(t.Context(), record, mergePatch(`{"metadata":`+protect+`}`), client.DryRunAll)), "cannot be protected")
	})
	f.call("PATCH", "/clusters/"+record.Name, protect, as(f.tenantToken("t-lab").Token)...).want(422, "cannot be protected")
	f.remove(s.object(""))
	f.awaitAbsent(s.object(""))
}

func TestATenantWithClustersCannotBeDeleted(t *testing.T) {
	f := newFleet(t)
	tenant := tenantNamed("t-shop")
	must(t, f.kube.Create(t.Context(), tenant))
	eventually(t, func() error {
		return errors.Join(f.kube.Get(t.Context(), client.ObjectKeyFromObject(tenant), tenant), contains(fmt.Sprint(tenant.Finalizers), v1alpha1.TenantFinalizer))
	})
	f.register("c-lab")
	f.call("POST", "/clusters", `{"id":"c-shop","tenant":"t-shop"}`).want(201)
	f.call("DELETE", "/tenants/t-shop", "").want(403, "tenant 't-shop' still has clusters, such as 'c-shop'")
	f.awaitRefusal(tenant, "still has clusters, such as c-shop")
	f.call("DELETE", "/clusters/c-shop", "").want(204)
	eventually(t, func() error { return f.kube.Delete(t.Context(), tenant) })
	f.awaitAbsent(tenant)
}

func TestATenantIsDeletedThoughThePolicyStillSeesItsLastCluster(t *testing.T) {
	f := newFleet(t)
	f.register("c-a")
	var refusal error
	eventually(t, func() error {
		refusal = f.kube.Delete(t.Context(), tenantNamed("t-lab"), client.DryRunAll)
		return contains(fmt.Sprint(refusal), "still has clusters")
	})
	f.call("DELETE", "/clusters/c-a", "").want(204)
	fired := f.wire.Once(http.MethodDelete, "/tenants/t-lab", refuse("DELETE", "", 403, refusal.Error()))
	f.call("DELETE", "/tenants/t-lab", "").want(204)
	<-fired
}

// Each case stops one call just ahead of a request to Kubernetes, and runs the other call to its end.
func TestOfATenantsDeleteAndAClustersCreateExactlyOneWins(t *testing.T) {
	f := newFleet(t, func(o *hub.Options) { o.Syn.ProtectClusters = true })
	const create = `{"id":"c-a","tenant":"t-shop","displayName":"new"}`
	var rival response
	deleteTenant := kubetest.Before(func() { rival = f.call("DELETE", "/tenants/t-shop", "") })
	newTenant := func() {
		eventually(t, func() error { return f.call("POST", "/tenants", `{"id":"t-shop"}`).is(201) })
		tenant := tenantNamed("t-shop")
		f.awaitCondition(tenant, &tenant.Status.Conditions, v1alpha1.ConditionReady, v1alpha1.ReasonAccepted)
	}

	newTenant()
	f.wire.Once(http.MethodPost, "/clusters", deleteTenant)
	f.call("POST", "/clusters", create).want(422, "tenant 't-shop' does not exist")
	rival.want(204)
	f.call("GET", "/clusters/c-a", "").want(404)

	newTenant()
	f.call("POST", "/clusters", `{"id":"c-a","tenant":"t-lab","annotations":{"syn.tools/protected-delete":"false"}}`).want(201)
	f.wire.Once(http.MethodPut, "/clusters/c-a", deleteTenant)
	f.call("PUT", "/clusters/c-a", create).want(422)
	rival.want(204)
	back := f.call("GET", "/clusters/c-a", "").want(200).cluster()
	equal(t, []string{back.Tenant, back.DisplayName}, []string{"t-lab", ""})
	f.call("DELETE", "/clusters/c-a", "").want(204)

	newTenant()
	for _, method := range []string{http.MethodPut, http.MethodDelete} {
		f.wire.Once(method, "/tenants/t-shop", kubetest.Before(func() {
			rival = f.call("POST", "/clusters", `{"annotations":{"syn.tools/protected-delete":"false"},`+create[1:])
		}))
		// In the hub's own words: the admission policy would refuse too, but only once its cache has the cluster.
		f.call("DELETE", "/tenants/t-shop", "").want(403, "tenant 't-shop' still has clusters")
		rival.want(201)
		f.call("DELETE", "/clusters/c-a", "").want(204)
	}

	// The hub cannot finish taking the cluster back, so the caller's repeat does.
	f.wire.Once(http.MethodPost, "/clusters", func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		defer f.wire.Set(refuse("GET", "/tenants/t-shop", 500, ""))
		return deleteTenant(req, send)
	})
	f.call("POST", "/clusters", create, "Idempotency-Key", "k").want(503)
	f.wire.Set(nil)
	f.call("POST", "/clusters", create, "Idempotency-Key", "another").want(422)
	f.call("GET", "/clusters/c-a", "").want(200)
	f.call("POST", "/clusters", create, "Idempotency-Key", "k").want(422)
	f.call("GET", "/clusters/c-a", "").want(404)
}

func TestAFailedCreateDeletesNoClusterThatIsInUse(t *testing.T) {
	f := newFleet(t)
	create := func(id string) response {
		return f.call("POST", "/clusters", fmt.Sprintf(`{"id":%q,"tenant":"t-shop"}`, id), "Idempotency-Key", id)
	}
	const shop = `{"id":"t-shop","annotations":{"fairlead.io/abandon-clusters":"true"}}`
	f.call("POST", "/tenants", shop).want(201)
	create("c-moved").want(201)
	create("c-edited").want(201)
	f.call("PUT", "/clusters/c-moved", `{"tenant":"t-lab"}`).want(200)
	f.call("PATCH", "/clusters/c-edited", `{"displayName":"kept"}`).want(200)

	// This one is moved at the very moment that the hub takes it back.
	f.wire.Once(http.MethodPost, "/clusters", kubetest.Before(func() {
		f.call("DELETE", "/tenants/t-shop", "")
		f.wire.Once(http.MethodDelete, "/clusters/c-saved", kubetest.Before(func() { f.call("PUT", "/clusters/c-saved", `{"tenant":"t-lab"}`) }))
	}))
	for _, id := range []string{"c-saved", "c-moved", "c-edited"} {
		create(id).want(422, "tenant 't-shop' does not exist")
	}
	equal(t, ids(f.call("GET", "/clusters", "")), []string{"c-edited", "c-moved", "c-saved"})
}

func TestACallDoesNotShareAnOlderReadOfItsTenant(t *testing.T) {
	f := newFleet(t)
	token := f.tenantToken("t-lab")
	read, answer := make(chan struct{}), make(chan struct{})
	var arrived atomic.Bool
	f.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		resp, err := send()
		if req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, "/tenants/t-lab") && !arrived.Swap(true) {
			close(read)
			<-answer
		}
		return resp, err
	})
	var calls sync.WaitGroup
	var early, late response
	calls.Go(func() { early = f.call("GET", "/clusters", "", as(token.Token)...) })
	<-read
	f.call("DELETE", "/tenants/t-lab/tokens/"+token.ID, "").want(204)
	calls.Go(func() { late = f.call("GET", "/clusters", "", as(token.Token)...) })
	f.call("GET", "/clusters", "").want(200) // gives the late call time to arrive, and the test holds either way
	close(answer)
	calls.Wait()
	early.want(200)
	late.want(401)
}

func TestATenantsFinalizerHoldsWithoutThePolicyAndIsNeverStuck(t *testing.T) {
	f := newFleetOn(t, kubetest.Start(t, localkube.Options{NoControllers: true, APIServerFlags: []string{"--disable-admission-plugins=ValidatingAdmissionPolicy"}}))
	f.register("c-lab")
	for _, id := range []string{"t-emptied", "t-later"} {
		f.call("POST", "/tenants", fmt.Sprintf(`{"id":%q}`, id)).want(201)
	}
	f.call("POST", "/clusters", `{"id":"c-a","tenant":"t-emptied"}`).want(201)
	f.remove(tenantNamed("t-emptied"))
	f.remove(tenantNamed("t-later"))
	f.awaitAbsent(tenantNamed("t-later"))
	f.call("GET", "/tenants/t-emptied", "").want(200)
	f.call("POST", "/clusters", `{"tenant":"t-emptied"}`).want(422)
	f.call("PUT", "/clusters/c-a", `{"tenant":"t-lab"}`).want(200)
	f.awaitAbsent(tenantNamed("t-emptied"))

	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "tenants.fairlead.io"}}
	f.remove(crd)
	f.awaitAbsent(tenantNamed("t-lab"))
}
