package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/render"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/sourcetest"
)

// offered renders what a cluster is offered of its only Bundle, and also returns all that it is sent for that.
func (f *fleet) offered(agent *link.Client) (manifests, sent string) {
	entries := f.index(agent).Entries
	if len(entries) == 0 || entries[0].Digest == "" {
		return "", ""
	}
	content, err := agent.Content(f.Context(), entries[0].Digest)
	if err != nil { // the index has moved on
		return "", ""
	}
	list, err := render.ForCluster(f.Context(), content, entries[0].Values, nil)
	must(f, err)
	return string(list), fmt.Sprintf("%s %s", content, entries[0].Values)
}

func (f *fleet) awaitOffered(agent *link.Client, parts ...string) {
	f.Helper()
	eventually(f.T, func() error {
		manifests, _ := f.offered(agent)
		return contains(manifests, parts...)
	})
}

func (f *fleet) enrolledWith(id, fact string) *link.Client {
	agent := f.enrolled(id)
	f.call("PATCH", "/clusters/"+id, fmt.Sprintf(`{"facts":{"tier":%q}}`, fact)).want(200)
	return agent
}

func TestAGitChartGetsItsDependenciesAndEachClusterItsValuesFile(t *testing.T) {
	f, git, repository := newFleet(t), sourcetest.NewGit(t), sourcetest.NewHelmRepository(t)
	plain, gold := f.enrolled("c-plain"), f.enrolledWith("c-gold", "gold")
	db := map[string]string{"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {key: "{{ .Chart.Version }} {{ .Values.size }}"}}`}
	repository.Push("db", "1.0.0", db)
	repository.Push("db", "1.1.0", db)
	dependency := "dependencies: [{name: db, version: %s, repository: '" + repository.PlainURL + "'}]"
	git.Commit(map[string]string{
		"app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n" + fmt.Sprintf(dependency, "1.x"), "app/Chart.lock": fmt.Sprintf(dependency, "1.0.0"),
		"common.yaml": "db: {size: small}", "app/gold.yaml": "db: {size: golden}",
	})
	b := f.gitBundle(git, "app")
	b.Spec.Helm = &v1alpha1.HelmOptions{HelmValues: v1alpha1.HelmValues{ValuesFiles: []string{"../common.yaml"}}}
	b.Spec.Overrides = []v1alpha1.Override{{ClusterSelector: selecting("tier", "gold"), Helm: &v1alpha1.HelmValues{ValuesFiles: []string{"gold.yaml"}}}}
	b = f.create(b)
	f.awaitOffered(plain, "1.0.0 small")
	f.awaitOffered(gold, "1.0.0 golden")
	_, sent := f.offered(plain)
	equal(t, strings.Contains(sent, "gold"), false)

	// A locked dependency is neither downloaded again nor asked about.
	repository.Server.SetDown(true)
	git.Commit(map[string]string{"app/gold.yaml": "db: {size: huge}"})
	f.awaitOffered(gold, "1.0.0 huge")
	equal(t, repository.Server.Downloads(), 1)

	git.Commit(map[string]string{"app/Chart.lock": ""})
	f.awaitBundle(b, v1alpha1.ReasonFetchFailed, "dependencies", "503")
	repository.Server.SetDown(false)
	f.awaitOffered(plain, "1.1.0 small")
	repository.Push("db", "1.2.0", db)
	f.awaitOffered(plain, "1.2.0 small")
	git.Commit(map[string]string{"app/gold.yaml": ""})
	f.awaitBundle(b, v1alpha1.ReasonFetchFailed, "overrides[0]", "gold.yaml")
	equal(t, repository.Server.Downloads(), 3)
}

func TestAnOverrideGivesItsClustersAnotherPath(t *testing.T) {
	f, git := newFleet(t), sourcetest.NewGit(t)
	plain, gold := f.enrolled("c-plain"), f.enrolledWith("c-gold", "gold")
	git.Commit(map[string]string{"plain/a.yaml": revisionOf("plain-1"), "gold/a.yaml": revisionOf("gold-1"), "gold/renovate.json": `{"extends": []}`})
	b := f.gitBundle(git, "plain")
	b.Spec.Overrides = []v1alpha1.Override{{ClusterSelector: selecting("tier", "gold"), Git: &v1alpha1.GitOverride{Path: "gold"}}}
	b = f.create(b)
	f.awaitBundle(b, v1alpha1.ReasonAwaitingAgents, "passed over", "gold/renovate.json")
	f.awaitOffered(plain, "plain-1")
	f.awaitOffered(gold, "gold-1")
	equal(t, git.Server.Downloads(), 1)
	_, err := plain.Content(t.Context(), f.index(gold).Entries[0].Digest)
	must(t, contains(fmt.Sprint(err), "does not name that content"))

	before := f.index(plain).Entries[0]
	git.Commit(map[string]string{"gold/a.yaml": revisionOf("gold-2")})
	f.awaitOffered(gold, "gold-2")
	equal(t, f.index(plain).Entries[0], before)
	preview := fmt.Sprintf(`{"cluster":"c-gold","spec":{"clusterSelector":{},"git":{"url":%q,"path":"gold"},
		"overrides":[{"clusterSelector":{},"git":{"path":"plain"}}]}}`, git.PlainURL)
	f.call("POST", bundleURL(b)+"/preview", preview).want(200, "gold-2", "plain-1")

	// Both contents come back from what the hub stored.
	git.Server.SetDown(true)
	f.stop()
	f.start()
	f.call("POST", bundleURL(b)+"/rollback", `{}`).want(200)
	f.awaitOffered(gold, "gold-1")
	f.awaitOffered(plain, "plain-1")
}

func TestAnOverrideGivesItsClustersAnotherVersionOfTheChart(t *testing.T) {
	f, registry := newFleet(t), sourcetest.NewRegistry(t)
	plain, gold := f.enrolled("c-plain"), f.enrolledWith("c-gold", "gold")
	push := func(version string) {
		registry.Push("web", version, map[string]string{
			"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: "{{ .Chart.Version }} {{ .Values.size }}"}}`,
			"large.yaml":       "size: large for " + version,
		})
	}
	push("1.0.0")
	push("2.0.0")
	b := f.bundle()
	b.Spec.Resources, b.Spec.Chart = nil, &v1alpha1.ChartSource{Repository: registry.URL, Name: "web", Version: "1.x", Polling: f.polling(registry.Server.Secret)}
	b.Spec.Overrides = []v1alpha1.Override{
		{ClusterSelector: metav1.LabelSelector{}, Helm: &v1alpha1.HelmValues{ValuesFiles: []string{"large.yaml"}}},
		{ClusterSelector: selecting("tier", "gold"), Chart: &v1alpha1.ChartOverride{Version: "2.x"}},
	}
	b = f.create(b)
	f.awaitOffered(gold, "2.0.0 large for 2.0.0")
	push("2.1.0")
	f.awaitOffered(gold, "2.1.0 large for 2.1.0")
	f.awaitOffered(plain, "1.0.0 large for 1.0.0")
	equal(t, registry.Server.Downloads(), 3)
	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.Overrides[1].Chart.Version = "3.x" })
	f.awaitBundle(b, v1alpha1.ReasonFetchFailed, `an override's chart.version "3.x"`)
}

func TestInlineResourcesAreMovedAndPatchedForEachCluster(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	set := func(value string) []v1alpha1.Patch {
		return []v1alpha1.Patch{{Target: &v1alpha1.PatchTarget{Kind: "ConfigMap", Namespace: m.ns}, Patch: fmt.Sprintf("data: {key: %q}", value)}}
	}
	b := f.bundle(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: unpatched}}`)
	b.Spec.TargetNamespace, b.Spec.Patches = m.ns, set("for ${cluster.name}")
	b.Spec.Overrides = []v1alpha1.Override{{ClusterSelector: selecting("tier", "gold"), Patches: set("${facts.tier}")}}
	b = f.create(b)
	m.await(m.configMap("a", "for c-one"))
	f.call("PATCH", "/clusters/c-one", `{"facts":{"tier":"gold"}}`).want(200)
	m.await(m.configMap("a", "gold"))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.Patches[0].Patch = "- {op: remove, path: /nothing}" })
	m.awaitDelivery(b, link.Failed, "patches[0]: ConfigMap a", "nothing")
	m.awaitRepair(m.configMap("a", "gold"))
	m.wantNoDeletes()
}

func TestANullThatKubectlApplyDroppedIsReported(t *testing.T) {
	f, registry := newFleet(t), sourcetest.NewRegistry(t)
	agent := f.enrolled("c-a")
	registry.Push("web", "1.0.0", map[string]string{
		"values.yaml":      "limits: {cpu: 1, memory: 2}",
		"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: "{{ .Values.limits }}"}}`,
	})
	b := f.bundle()
	b.Spec.Resources, b.Spec.Chart = nil, &v1alpha1.ChartSource{Repository: registry.PlainURL, Name: "web", PlainHTTP: true}
	b.Spec.Helm = &v1alpha1.HelmOptions{HelmValues: v1alpha1.HelmValues{Values: &runtime.RawExtension{Raw: []byte(`{"limits":{}}`)}}}
	// This is what kubectl apply sends.
	const spec = `{"helm":{"values":{"limits":{"cpu":null}}}}`
	b.Annotations = map[string]string{"kubectl.kubernetes.io/last-applied-configuration": `{"spec":` + spec + `}`}
	must(t, f.kube.Create(t.Context(), b))
	f.awaitBundle(b, v1alpha1.ReasonAwaitingAgents, "helm.values.limits.cpu", "--server-side")

	remedy := kubetest.Object(t, fmt.Sprintf(`{apiVersion: fairlead.io/v1alpha1, kind: Bundle, metadata: {namespace: %s, name: %s}, spec: %s}`, b.Namespace, b.Name, spec))
	must(t, f.kube.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(remedy), client.FieldOwner("kubectl"), client.ForceOwnership))
	f.awaitOffered(agent, "map[memory:2]")
	equal(t, strings.Contains(string(f.call("GET", bundleURL(b), "").want(200).body), "--server-side"), false)
}
