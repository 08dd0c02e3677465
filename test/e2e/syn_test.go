package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fairlead-io/fairlead/internal/hub"
	"github.com/fairlead-io/fairlead/internal/hub/registry"
	"github.com/fairlead-io/fairlead/internal/platform/version"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

const (
	// stewardsReport is a body as Steward sends it, with a shorter key.
	stewardsReport = `{"dynamicFacts":{"kubernetesVersion":{"major":"1","minor":"34","gitVersion":"v1.34.3","platform":"linux/amd64"},"rack":"<7>"},` +
		`"facts":{"cloud":"exoscale","distribution":"k3s"},"gitRepo":{"deployKey":"ssh-rsa AAAAB3NzaC1yc2E\n"}}` + "\n"
	catalogTemplate = `{"clusterTemplate":{"gitRepo":{"url":"ssh://git@git.example/{{ .Spec.TenantRef.Name }}/catalog-{{ .Name }}.git","hostKeys":"git.example ssh-ed25519 AAAA"}}}`
)

func forSyn(o *hub.Options) {
	o.Syn = registry.Syn{
		InstallSteward: true, StewardImage: "steward:test", Instance: "prod",
		OIDC:  restapi.OIDC{ClientID: "syn", DiscoveryURL: "https://id.example/.well-known/openid-configuration"},
		Vault: restapi.Vault{Addr: "https://vault.example", LoginMethod: "oidc"},
	}
}

func installToken(c restapi.Cluster) string {
	_, token, _ := strings.Cut(c.InstallURL, "token=")
	return token
}

func (r response) stewardToken() string {
	r.t.Helper()
	items := decoded[struct{ Items []corev1.Secret }](r.want(200)).Items
	return items[len(items)-1].StringData["token"]
}

// stewardToken spends a cluster's install token on a Steward.
func (f *fleet) stewardToken(c restapi.Cluster) string {
	f.Helper()
	return f.call("GET", "/install/steward.json?token="+installToken(c), "").stewardToken()
}

func (f *fleet) audits() (lines []string) {
	for _, match := range regexp.MustCompile(`msg=audit who=hub (.*?)( from=\S+)?\n`).FindAllStringSubmatch(f.logs.String(), -1) {
		lines = append(lines, match[1])
	}
	return lines
}

func TestStewardInstallsAndReports(t *testing.T) {
	f := newFleet(t, forSyn)
	f.call("PATCH", "/tenants/t-lab", catalogTemplate).want(200)
	created := f.call("POST", "/clusters", `{"id":"c-a","tenant":"t-lab","gitRepo":{"type":"auto"}}`).want(201, "/install/steward.json?token=").cluster()
	head, err := httpClient.Head(created.InstallURL)
	must(t, err)
	must(t, head.Body.Close())
	document := f.call("GET", created.InstallURL, "", "Authorization", "").want(200)
	token := document.stewardToken()
	f.call("GET", created.InstallURL, "").want(401, "already used")
	f.call("GET", "/install/agent.json?token="+installToken(created), "").want(401, "already used")

	var names []string
	var deployment appsv1.Deployment
	for _, item := range decoded[struct{ Items []unstructured.Unstructured }](document).Items {
		names = append(names, item.GetKind()+" "+item.GetNamespace()+"/"+item.GetName())
		equal(t, item.GetLabels(), map[string]string{"app.kubernetes.io/name": "steward", "app.kubernetes.io/managed-by": "syn"})
		if item.GetKind() == "Deployment" {
			must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &deployment))
		}
	}
	equal(t, names, []string{"Namespace /syn", "ClusterRole /syn-admin", "ClusterRoleBinding /syn-steward", "ServiceAccount syn/steward", "Deployment syn/steward", "Secret syn/steward"})
	container := deployment.Spec.Template.Spec.Containers[0]
	equal(t, []string{container.Image, container.Env[0].Value, container.Env[1].Value}, []string{"steward:test", f.url, "c-a"})

	f.call("POST", "/clusters/c-a/compileMeta", `{"global":{"gitSha":"abc"}}`).want(204)
	got := f.call("PATCH", "/clusters/c-a", stewardsReport, as(token)...).want(200, `"gitSha":"abc"`, `"gitVersion":"v1.34.3"`, `"steward":true`).cluster()
	equal(t, got.GitRepo, restapi.GitRepo{URL: "ssh://git@git.example/t-lab/catalog-c-a.git", Type: "auto", HostKeys: "git.example ssh-ed25519 AAAA", DeployKey: "ssh-rsa AAAAB3NzaC1yc2E\n"})
	equal(t, got.Facts, restapi.Strings{"cloud": "exoscale", "distribution": "k3s", "lieutenant-instance": "prod"})

	// The same report a minute later is no change.
	f.wire.Forget()
	audits := f.audits()
	f.call("PATCH", "/clusters/c-a", stewardsReport, as(token)...).want(200)
	equal(t, slices.DeleteFunc(f.wire.Writes("/clusters"), func(w string) bool { return strings.HasSuffix(w, "/status") }), []string{})
	equal(t, f.audits(), audits)

	f.call("PATCH", "/clusters/c-a", `{"dynamicFacts":{"kubernetesVersion":{"minor":"35"}}}`, as(token)...).want(200, `"kubernetesVersion":{"minor":"35"},"rack"`)
	f.call("POST", "/inventory", `{"cluster":"c-a","inventory":{"rack":null,"disks":[1,2]}}`, as(token)...).want(201)
	equal(t, string(f.call("GET", "/inventory?q=cloud=exoscale", "").want(200).body), `[{"cluster":"c-a","inventory":{"disks":[1,2],"kubernetesVersion":{"minor":"35"}}}]`+"\n")
	for _, body := range []string{
		`{"displayName":"x"}`, `{"labels":{"env":"prod"}}`, `{"annotations":null}`, `{"facts":{"env":"prod"}}`, `{"tenant":"t-lab"}`,
		`{"gitRepo":{"url":"ssh://git@git.example/a/b.git"}}`, `{"compileMeta":{}}`, `{"tenantGitRepoRevision":"x"}`,
	} {
		f.call("PATCH", "/clusters/c-a", body, as(token)...).want(403, "a Steward may report only")
	}
	f.call("PATCH", "/clusters/c-a", `{"gitRepo":{"deployKey":"ssh-rsa AAAA\nssh-rsa\tBBBB"}}`, as(token)...).want(400, "one key")
	large := strings.Repeat("x", 200<<10)
	f.call("PATCH", "/clusters/c-a", `{"facts":{"cloud":"`+large+`"}}`, as(token)...).want(400, "limit of 256 bytes")
	f.call("PATCH", "/clusters/c-a", `{"dynamicFacts":{"a":"`+large+`"}}`, as(token)...).want(200)
	f.call("POST", "/inventory", `{"cluster":"c-a","inventory":{"b":"`+large+`"}}`, as(token)...).want(413, "limit of 256 KiB")
	f.call("DELETE", "/clusters/c-a", "", as(token)...).want(403)
	f.call("POST", "/clusters/c-a/revoke", "", as(token)...).want(403)
	if secret, _, _ := strings.Cut(token, "."); strings.Contains(f.logs.String(), secret) || len(secret) > 72 {
		t.Error("Steward's secret was logged, or does not fit into Argo CD's password")
	}
}

func TestStewardsInstallTokenIsSpentOnce(t *testing.T) {
	f := newFleet(t, forSyn)
	for i := range 5 {
		url, answers := f.register(fmt.Sprint("c-", i)).InstallURL, make([]int, 8)
		inParallel(t, len(answers), func(n int) error { answers[n] = f.call("GET", url, "").code; return nil })
		slices.Sort(answers)
		equal(t, answers, append([]int{200}, slices.Repeat([]int{401}, 7)...))
	}

	overtaken := f.register("c-overtaken")
	var rival response
	f.wire.Once(http.MethodPut, "/clusters/c-overtaken", kubetest.Before(func() { rival = f.call("GET", overtaken.InstallURL, "") }))
	f.call("GET", overtaken.InstallURL, "").want(401, "already used")
	f.call("PATCH", "/clusters/c-overtaken", stewardsReport, as(rival.stewardToken())...).want(200)

	lost := f.register("c-lost")
	fired := f.wire.Once(http.MethodPut, "/clusters/c-lost", kubetest.LoseReply)
	f.call("PATCH", "/clusters/c-lost", stewardsReport, as(f.stewardToken(lost))...).want(200)
	<-fired
}

func TestAStewardLastsUntilItIsReplacedRevokedOrItsClusterIsGone(t *testing.T) {
	f := newFleet(t, forSyn)
	report := func(token string) response { return f.call("PATCH", "/clusters/c-a", stewardsReport, as(token)...) }
	first := f.stewardToken(f.register("c-a"))
	reissued := f.call("POST", "/clusters/c-a/reissue", "").want(200).cluster()
	equal(t, report(first).want(200).cluster().InstallURL, "")
	second := f.stewardToken(reissued)
	report(first).want(401)
	report(second).want(200)

	f.wire.Once(http.MethodPut, "/clusters/c-a", kubetest.Before(func() {
		if err := f.kube.Patch(t.Context(), clusterNamed("c-a"), mergePatch(`{"spec":{"enrolment":{"steward":null}}}`)); err != nil {
			t.Error(err)
		}
	}))
	f.call("PATCH", "/clusters/c-a", `{"dynamicFacts":{"late":1}}`, as(second)...).want(401)

	third := f.stewardToken(f.call("POST", "/clusters/c-a/reissue", "").want(200).cluster())
	f.call("POST", "/clusters/c-a/revoke", "").want(200)
	report(third).want(401)
	fourth := f.stewardToken(f.call("POST", "/clusters/c-a/reissue", "").want(200).cluster())
	f.call("DELETE", "/clusters/c-a", "").want(204)
	f.register("c-a")
	report(fourth).want(401)
}

func TestBesideFairleadsAgentAStewardCannotChooseBundles(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	token := f.stewardToken(f.call("POST", "/clusters/"+m.id+"/reissue", "").want(200).cluster())
	got := f.call("PATCH", "/clusters/"+m.id, stewardsReport, as(token)...).want(200, `"rack"`, `"enrolled":true`).cluster()
	equal(t, got.Facts, restapi.Strings{})
	eventually(t, func() error {
		return f.call("GET", "/inventory", "").is(200, `"rack"`, `"fairleadAgent":{"agentVersion":`, `"kubernetesVersion":"v1.`)
	})
}

func TestCommodoresCalls(t *testing.T) {
	f := newFleet(t, forSyn)
	type object = map[string]any
	f.call("PUT", "/tenants/t-lab", `{"displayName":"Lab","gitRepo":{"url":"ssh://git@git.example/lab/config.git"},"globalGitRepoURL":"ssh://git@git.example/syn/defaults.git"}`).want(200)
	f.call("PATCH", "/tenants/t-lab", catalogTemplate).want(200)
	f.call("POST", "/clusters", `{"id":"c-a","tenant":"t-lab","displayName":"Zurich","facts":{"cloud":"c","distribution":"d"},"dynamicFacts":{},"globalGitRepoRevision":""}`).want(201)
	f.call("POST", "/clusters", `{"id":"c-b","tenant":"t-lab","displayName":"Bern","tenantGitRepoRevision":"v2"}`).want(201)

	equal(t, decoded[object](f.call("GET", "/", "", "Authorization", "", "Accept", "*/*").want(200)), object{
		"apiVersion": version.String(), "vault": object{"addr": "https://vault.example", "loginMethod": "oidc"},
		"oidc": object{"clientId": "syn", "discoveryUrl": "https://id.example/.well-known/openid-configuration"},
	})
	// A person logs in to Kubernetes' identity provider, and a compile pipeline has the tenant's token.
	for _, token := range []string{kubetest.Token(t, f.kube, may("get list update", "clusters"), may("get", "tenants")), f.tenantToken("t-lab").Token} {
		equal(t, ids(f.call("GET", "/clusters/?sort_by=displayName&tenant=t-lab", "", as(token)...)), []string{"c-b", "c-a"})
		equal(t, ids(f.call("GET", "/clusters/?sort_by=id", "", as(token)...)), []string{"c-a", "c-b"})
		cluster := decoded[object](f.call("GET", "/clusters/c-a", "", as(token)...).want(200, "catalog-c-a.git"))
		for _, unread := range []string{"installURL", "status", "compileMeta", "gitRepo"} {
			delete(cluster, unread)
		}
		// A key that is present overrides the tenant's revision, or the facts on the command line.
		equal(t, cluster, object{"id": "c-a", "tenant": "t-lab", "displayName": "Zurich", "facts": object{"cloud": "c", "distribution": "d", "lieutenant-instance": "prod"}})
		f.call("GET", "/clusters/c-b", "", as(token)...).want(200, `"tenantGitRepoRevision":"v2"`)
		tenant := decoded[object](f.call("GET", "/tenants/t-lab", "", as(token)...).want(200))
		delete(tenant, "clusterTemplate")
		equal(t, tenant, object{
			"id": "t-lab", "displayName": "Lab", "globalGitRepoURL": "ssh://git@git.example/syn/defaults.git",
			"gitRepo": object{"type": "auto", "url": "ssh://git@git.example/lab/config.git"},
		})
		const compiled = `"commodoreBuildInfo":{"version":"v1"},"global":{"url":"u","gitSha":"1","version":"master"},"tenant":{"gitSha":"2"},` +
			`"packages":{"p":{"path":"x"}},"instances":{"i":{"gitSha":"3","component":"argocd"}}}`
		equal(t, len(f.call("POST", "/clusters/c-a/compileMeta", `{"lastCompile":"2030-01-02T04:05:06.789+01:00",`+compiled, as(token)...).want(204).body), 0)
		f.call("GET", "/clusters/c-a", "").want(200, `{"lastCompile":"2030-01-02T03:05:06Z",`+compiled)
		f.call("GET", "/clusters/c-missing", "", as(token)...).want(404, `"reason"`)
	}
	f.call("PATCH", "/clusters/c-a", `{"compileMeta":{"global":{"gitSha":"9"}}}`).want(200, `"compileMeta":{"global":{"gitSha":"9"},"tenant":{}}`)
}

func TestTheRootAndTheDocsNeedNothingElse(t *testing.T) {
	f := newFleet(t)
	for _, accept := range []string{"", "*/*", "application/json, text/html", "text/html;q=0.2, */*", "nonsense;;q=x"} {
		equal(t, decoded[map[string]string](f.call("GET", "/", "", "Accept", accept).want(200)), map[string]string{"apiVersion": version.String()})
	}
	equal(t, f.call("GET", "/", "", "Accept", "text/html,application/xhtml+xml,*/*;q=0.8").want(302).header.Get("Location"), "ui/")

	page := string(f.call("GET", "/docs", "").want(200, "<code>tokenLifeTime</code>", "<code>If-Match</code> in header").body)
	for path := range decoded[struct{ Paths map[string]json.RawMessage }](f.call("GET", "/openapi.json", "")).Paths {
		must(t, contains(page, "<code>"+path+"</code>"))
	}
	for _, link := range regexp.MustCompile(`(?:href|src)="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		if anchor, inPage := strings.CutPrefix(link[1], "#"); link[1] != "openapi.json" && (!inPage || !strings.Contains(page, `id="`+anchor+`"`)) {
			t.Errorf("the page links to %s", link[1])
		}
	}
}

func TestATemplateFillsEmptyFieldsWithinTheOneCreate(t *testing.T) {
	f := newFleet(t, forSyn)
	f.call("PATCH", "/tenants/t-lab", catalogTemplate).want(200)
	f.call("PATCH", "/tenants/t-lab", `{"displayName":"Lab","clusterTemplate":{"displayName":"{{ .Tenant.Spec.DisplayName }} on {{ index .Spec.Facts \"cloud\" }}",`+
		`"facts":{"cloud":"default","tier":"{{ slice .Name 2 3 }}"},"tokenLifeTime":"1000h"}}`).want(200)
	f.wire.Forget()
	got := f.call("POST", "/clusters", `{"id":"c-a","tenant":"t-lab","facts":{"cloud":"{{ .Name }}"}}`).want(201, "catalog-c-a.git").cluster()
	equal(t, slices.DeleteFunc(f.wire.Writes("/fairlead.io/"), func(w string) bool { return strings.HasSuffix(w, "t-lab/status") }), []string{"POST /apis/fairlead.io/v1alpha1/clusters"})
	equal(t, []any{got.DisplayName, got.Facts}, []any{"Lab on {{ .Name }}", restapi.Strings{"cloud": "{{ .Name }}", "tier": "a", "lieutenant-instance": "prod"}})

	f.call("POST", "/clusters/c-a/reissue", "").want(200)
	stored := f.awaitCluster("c-a", "NotEnrolled")
	if lasts := stored.Spec.Enrolment.Expires.Sub(stored.CreationTimestamp.Time).Hours(); lasts < 1000 {
		t.Errorf("the token lasts %v hours", lasts)
	}
	f.call("PUT", "/clusters/c-a", `{"tenant":"t-lab"}`).want(200, "catalog-c-a.git", `"lieutenant-instance":"prod"`)
	f.call("POST", "/clusters", `{"tenant":"t-lab","gitRepo":{"type":"unmanaged"}}`).want(201, `"gitRepo":{"type":"unmanaged"}`)
	f.call("POST", "/clusters", `{"tenant":"t-lab","gitRepo":{"url":"ssh://git@own.example/a/b.git"}}`).want(201, `"gitRepo":{"type":"auto","url":"ssh://git@own.example/a/b.git"}`)

	f.call("PATCH", "/tenants/t-lab", `{"clusterTemplate":{"displayName":"{{ .Nickname }}"}}`).want(422, "clusterTemplate.displayName", "Nickname")
	f.call("PATCH", "/tenants/t-lab", `{"clusterTemplate":{"displayName":"{{ slice .Name 0 9 }}"}}`).want(200)
	f.call("POST", "/clusters", `{"id":"c-b","tenant":"t-lab"}`).want(422, "template of tenant 't-lab'")
	f.call("GET", "/clusters/c-b", "").want(404)
}
