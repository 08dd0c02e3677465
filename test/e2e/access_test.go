package e2e

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func may(verbs, resource string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{v1alpha1.Group}, Verbs: strings.Fields(verbs), Resources: []string{resource}, ResourceNames: names}
}

func TestEveryRouteNeedsATokenAndARight(t *testing.T) {
	f := newFleet(t)
	f.register("c-a")
	f.call("POST", "/tenants", `{"id":"t-empty"}`).want(201)
	otherTenant := kubetest.Token(t, f.kube, may("get use", "tenants", "t-empty"))
	f.call("GET", "/tenants/t-empty", "", as(otherTenant)...).want(200)
	f.wire.Forget()
	for _, route := range []string{
		"GET /clusters", "POST /clusters", "GET /clusters/c-a", "GET /clusters/c-missing", "PUT /clusters/c-a", "PUT /clusters/c-missing",
		"PATCH /clusters/c-a", "DELETE /clusters/c-a", "POST /clusters/c-a/reissue", "POST /clusters/c-a/revoke", "POST /clusters/c-a/release",
		"POST /clusters/c-a/retry", "POST /clusters/c-a/suspend?bundle=a/b&for=1h", "POST /clusters/c-a/resume",
		"POST /clusters/c-a/compileMeta", "GET /clusters/c-a/deliveries", "GET /bundles/fairlead-system/base",
		"GET /tenants", "POST /tenants", "GET /tenants/t-lab", "PUT /tenants/t-lab", "PATCH /tenants/t-lab", "DELETE /tenants/t-lab",
	} {
		method, path, _ := strings.Cut(route, " ")
		for token, code := range map[string]int{"": 400, "wrong": 401, otherTenant: 403} {
			if err := f.call(method, path, `{}`, as(token)...).is(code); err != nil {
				t.Errorf("%s: %v", route, err)
			}
		}
	}
	equal(t, f.wire.Writes("/clusters"), []string{})
}

func TestAnInstallURLIsForTheCreatorAndUpdatersOnly(t *testing.T) {
	f := newFleet(t)
	creator := append(as(kubetest.Token(t, f.kube, may("create get list", "clusters"), may("use", "tenants", "t-lab"))), "Idempotency-Key", "k")
	updater := as(kubetest.Token(t, f.kube, may("get update", "clusters", "c-a")))
	const body = `{"id":"c-a","tenant":"t-lab"}`
	f.call("POST", "/clusters", body, creator...).want(201, "installURL")
	f.call("GET", "/clusters/c-a", "", updater...).want(200, "installURL")
	f.call("POST", "/clusters", body, "Idempotency-Key", "k").want(409) // another caller's key
	f.call("POST", "/clusters/c-a/reissue", "", updater...).want(200, "installURL")
	for _, r := range []response{
		f.call("GET", "/clusters/c-a", "", creator...).want(200), f.call("GET", "/clusters", "", creator...).want(200),
		f.call("POST", "/clusters", body, creator...).want(201),
	} {
		if contains(string(r.body), "installURL") == nil {
			t.Errorf("shown to one who may not update: %s", r.body)
		}
	}
}

func TestEnteringATenantNeedsUse(t *testing.T) {
	f := newFleet(t)
	f.call("POST", "/tenants", `{"id":"t-other"}`).want(201)
	token := kubetest.Token(t, f.kube, may("create get update patch", "clusters"), may("use", "tenants", "t-lab"))

	f.call("POST", "/clusters", `{"id":"c-a","tenant":"t-other"}`, as(token)...).want(403, "may not use tenants.fairlead.io 't-other'")
	f.call("POST", "/clusters", `{"id":"c-a","tenant":"t-lab"}`, as(token)...).want(201)
	f.call("PUT", "/clusters/c-a", `{"tenant":"t-other"}`, as(token)...).want(403, "may not use")

	cfg := f.plane.Config()
	cfg.BearerToken = token
	kubectl, err := client.New(cfg, client.Options{Scheme: scheme.All})
	must(t, err)
	create := func(tenant string, opts ...client.CreateOption) string {
		cluster := clusterNamed(kubetest.Name("c"))
		cluster.Spec.Tenant = tenant
		return fmt.Sprint(kubectl.Create(t.Context(), cluster, opts...))
	}
	// The API server takes a moment to load a new policy.
	eventually(t, func() error {
		return contains(create("t-other", client.DryRunAll), "into Tenant t-other needs the verb use")
	})
	must(t, contains(create(""), "use on all Tenants"))
	equal(t, create("t-lab"), "<nil>")
	for _, move := range []string{`"t-other"`, "null"} {
		must(t, contains(fmt.Sprint(kubectl.Patch(t.Context(), clusterNamed("c-a"), mergePatch(`{"spec":{"tenant":`+move+`}}`))), "verb use"))
	}
	// An edit that leaves the tenant alone needs no use.
	f.call("PUT", "/clusters/c-a", `{"tenant":"t-other"}`).want(200)
	must(t, kubectl.Patch(t.Context(), clusterNamed("c-a"), mergePatch(`{"spec":{"displayName":"A"}}`)))
	f.call("PATCH", "/clusters/c-a", `{"displayName":"B"}`, as(token)...).want(200)
}
