package argocd

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy"
)

func tenant(name string, namespaces ...string) *v1alpha1.Tenant {
	return &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TenantSpec{Namespaces: namespaces}}
}

var twoTenants = newRules("argocd", []*v1alpha1.Tenant{tenant("t-a", "team-a", "both"), tenant("t-b", "team-b", "prod-b", "both")})

func clusterOfA(name, mapping string) target {
	return target{name, "t-a", v1alpha1.ArgoCD{Mode: v1alpha1.ArgoCDManaged, Mapping: mapping, Namespace: "gitops"}}
}

func TestRoutes(t *testing.T) {
	const byName, byAim = v1alpha1.ArgoCDByNamespace, v1alpha1.ArgoCDByDestination
	const app, project, aimed = argo.Application, argo.Project, `{destination: {name: c-1}}`
	for _, c := range []struct {
		why, cluster, mapping string
		kind                  argo.Kind
		namespace, spec       string
		want                  tenancy.Answer
	}{
		{"the namespace of its name", "c-1", byName, app, "c-1", `{}`, tenancy.Yes},
		{"a destination means nothing by default", "c-1", byName, app, "team-a", aimed, tenancy.No},
		{"named like another Tenant's namespace", "team-b", byName, app, "team-b", `{}`, tenancy.No},
		{"named like the hub's Argo CD", "argocd", byName, app, "argocd", `{}`, tenancy.No},
		{"named like the hub", "fairlead-system", byName, app, "fairlead-system", `{}`, tenancy.No},
		{"its Tenant's namespace", "c-1", byAim, app, "team-a", aimed, tenancy.Yes},
		{"another Tenant's", "c-1", byAim, app, "team-b", aimed, tenancy.No},
		{"nobody's", "c-1", byAim, app, "other", aimed, tenancy.No},
		{"two Tenants'", "c-1", byAim, app, "both", aimed, tenancy.Frozen},
		{"the administrators'", "c-1", byAim, app, "argocd", aimed, tenancy.Yes},
		{"another destination", "c-2", byAim, app, "argocd", aimed, tenancy.No},

		{"globs", "c-1", byName, project, "argocd", `{destinations: [{name: "c-{1,2}"}], sourceNamespaces: [c-*]}`, tenancy.Yes},
		{"any server, and an expression", "c-1", byName, project, "argocd", `{destinations: [{server: "*"}], sourceNamespaces: ["/^c-\\d$/"]}`, tenancy.Yes},
		{"the proxy's URL", "c-1", byAim, project, "argocd", `{destinations: [{server: "https://proxy:9090?agentName=c-*"}]}`, tenancy.Yes},
		{"a name outranks the server", "c-1", byAim, project, "argocd", `{destinations: [{name: c-2, server: "*"}]}`, tenancy.No},
		{"a denial wins", "c-1", byAim, project, "argocd", `{destinations: [{name: "*"}, {name: "!c-?"}]}`, tenancy.No},
		{"no source namespace", "c-1", byName, project, "argocd", `{destinations: [{name: "*"}]}`, tenancy.No},
		{"a malformed denial", "c-1", byAim, project, "argocd", `{destinations: [{name: "*"}, {name: "![c"}]}`, tenancy.Frozen},
		{"another Tenant's project", "c-1", byAim, project, "argocd", `{destinations: [{name: "*"}], sourceNamespaces: [team-b]}`, tenancy.No},
		{"the project of a Tenant that left", "c-1", byAim, project, "argocd", `{destinations: [{name: "*"}], sourceNamespaces: [argocd, team-c]}`, tenancy.No},
		{"the administrators' project", "c-1", byAim, project, "argocd", `{destinations: [{name: "*"}], sourceNamespaces: [argocd]}`, tenancy.Yes},
		{"a project of both", "c-1", byAim, project, "argocd", `{destinations: [{name: "*"}], sourceNamespaces: [team-*]}`, tenancy.Yes},
		{"named to fit another Tenant's glob", "prod-a", byName, project, "argocd", `{destinations: [{name: "*"}], sourceNamespaces: [prod-*]}`, tenancy.No},
		{"named like its source namespace", "team-b", byAim, project, "argocd", `{destinations: [{name: "*"}], sourceNamespaces: [team-b]}`, tenancy.No},
	} {
		obj := argo.Key{Kind: c.kind, Namespace: c.namespace, Name: "x"}.New()
		if err := yaml.Unmarshal([]byte("spec: "+c.spec), &obj.Object); err != nil {
			t.Fatal(err)
		}
		if got := twoTenants.route(sourceOf(obj, &refreshes{}), clusterOfA(c.cluster, c.mapping)); got != c.want {
			t.Errorf("%s: got %d, want %d", c.why, got, c.want)
		}
	}
}

func TestNoPatternOverridesADenial(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[c1*?{},!/\\\[\]-]{0,12}`).Draw(t, "pattern")
		p := newProject(&argo.Content{Body: map[string]any{"sourceNamespaces": []any{text}, "destinations": []any{
			map[string]any{"name": text}, map[string]any{"name": "!" + text}, map[string]any{"server": text, "name": "!c-1"},
		}}})
		if p.goesTo(clusterOfA("c-1", v1alpha1.ArgoCDByDestination), twoTenants) == tenancy.Yes {
			t.Fatal("the project goes to a cluster that it denies")
		}
	})
}

func TestAMirroredPolicyStaysInItsProject(t *testing.T) {
	part := func(options ...string) *rapid.Generator[string] { return rapid.SampledFrom(options) }
	rapid.Check(t, func(t *rapid.T) {
		line := strings.Join([]string{
			part("p", "p", "g").Draw(t, "type"), part("proj:shop:ci", "proj:shop:ci", "role:admin", "proj:shop2:ci").Draw(t, "subject"),
			part("applications", "logs", "repositories", "*", "app*").Draw(t, "resource"), part("get", "get\np", "get, x").Draw(t, "action"),
			part("shop/*", "shop/other/web", "*/*", "shop*/web").Draw(t, "object"), "allow",
		}, ", ")
		renamed, kept := renamePolicy(line, "c-1", "shop")
		parts := strings.Split(renamed, ", ")
		if kept && (len(parts) != 6 || parts[0] != "p" || parts[1] != "proj:c-1-shop:ci" || strings.Contains(renamed, "\n") ||
			!strings.HasPrefix(parts[4], "c-1-shop/") || parts[2] != "repositories" && !strings.HasPrefix(parts[4], "c-1-shop/c-1/")) {
			t.Fatalf("%q became %q", line, renamed)
		}
	})
}

func TestAMirroredRoleAddsNoLineOfPolicy(t *testing.T) {
	spec := map[string]any{"roles": []any{
		map[string]any{"name": "ci", "groups": []any{"org:team", `"CN=a,OU=b"`, "me, role:admin", "me\ng"}, "policies": []any{"p, proj:shop:ci, *, *, shop/*, allow"}},
		map[string]any{"name": "x, applications, *, */*, allow\np, y"},
	}}
	renameProject(spec, "c-1", "shop")
	if got, want := string(argo.Encode(spec["roles"]).Data), `[{"groups":["org:team","\"CN=a,OU=b\""],"name":"ci"}]`; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}
