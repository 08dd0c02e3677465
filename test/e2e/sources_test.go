package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/sourcetest"
)

// polling stores a Secret in the hub's namespace, and refers to it.
func (f *fleet) polling(secret map[string][]byte) v1alpha1.Polling {
	stored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.HubNamespace, Name: kubetest.Name("source")}, Data: secret}
	must(f, f.kube.Create(f.Context(), stored))
	return v1alpha1.Polling{Interval: &metav1.Duration{Duration: time.Second}, SecretRef: &v1alpha1.LocalReference{Name: stored.Name}}
}

func (f *fleet) gitBundle(git *sourcetest.Git, path string) *v1alpha1.Bundle {
	b := f.bundle()
	b.Spec.Resources, b.Spec.Git = nil, &v1alpha1.GitSource{URL: git.URL, Path: path, Polling: f.polling(git.Server.Secret)}
	return b
}

func TestAGitBundleFollowsItsBranchAndOutlastsItsServer(t *testing.T) {
	f, git := newFleet(t), sourcetest.NewGit(t)
	m := f.join("one")
	commit := git.Commit(map[string]string{
		"base/kustomization.yaml": "resources: [a.yaml, b.yaml]", "base/a.yaml": m.configMap("a", "1"), "base/b.yaml": m.configMap("b", "${cluster.name}"),
		"prod/kustomization.yaml": "resources: [../base]",
	})
	b := f.create(f.gitBundle(git, "prod"))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	must(t, contains(b.Status.Revision.Origin, "main", commit[:12]))
	objects := m.awaitAll([]string{m.configMap("a", "1"), m.configMap("b", "c-one")})

	git.Commit(map[string]string{"base/a.yaml": "kind: ConfigMap\n\tdata: broken"})
	f.awaitBundle(b, v1alpha1.ReasonFetchFailed, "a.yaml")
	git.Commit(map[string]string{"base/a.yaml": m.configMap("a", "2")})
	m.await(m.configMap("a", "2"))

	// A restarted hub has the last revision for a new cluster, though the server is away.
	git.Server.SetDown(true)
	f.stop()
	f.start()
	f.awaitBundle(b, v1alpha1.ReasonFetchFailed)
	newcomer := f.enrolled("c-new")
	content, err := newcomer.Content(t.Context(), f.index(newcomer).Entries[0].Digest)
	must(t, err)
	must(t, contains(string(content), `"key":"2"`))
	m.awaitDelivery(b, link.Ready)

	// A mistyped path is no reason to prune.
	git.Server.SetDown(false)
	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.Git.Path = "pord" })
	f.awaitBundle(b, v1alpha1.ReasonFetchFailed, "pord")
	m.awaitRepair(m.configMap("a", "2"))
	m.wantSame(objects...)
	m.wantNoDeletes()
	equal(t, len(decoded[[]any](f.call("GET", bundleURL(b)+"/history", "").want(200))), 2)
}

func TestATenMegabyteBundleArrivesAndIsRestoredFromItsChunks(t *testing.T) {
	f, git := newFleet(t), sourcetest.NewGit(t)
	m := f.join("one")
	git.Commit(sourcetest.Large("big", m.ns))
	b := f.create(f.gitBundle(git, "big"))
	equal(t, m.awaitDelivery(b, link.Ready).ReadyObjects, 20)
	git.Stop()
	f.stop()
	m.stop()
	last := m.configMap("large-19", "")
	want := m.find(last)
	must(t, m.kube.Delete(t.Context(), want))
	f.start()
	m.start()
	m.awaitDelivery(b, link.Ready)
	equal(t, m.find(last).Object["data"], want.Object["data"])
	f.remove(b)
	m.awaitNoDelivery(b)
}

func TestAChartIsRenderedOnceWithTheClustersAPIsAndValues(t *testing.T) {
	f, registry := newFleet(t), sourcetest.NewRegistry(t)
	m := f.join("one")
	chart := map[string]string{
		"values.yaml": "size: small\ncolour: red\nshape: round",
		"templates/a.yaml": fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: "{{ .Values.size }} {{ .Values.colour }} `+
			`{{ .Values.shape }} {{ .Capabilities.APIVersions.Has "%s.example/v1/Database" }}"}}`, m.ns),
		"templates/random.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: random, annotations: {helm.sh/resource-policy: keep}}, data: {key: "{{ randAlphaNum 20 }}"}}`,
	}
	registry.Push("web", "1.0.0", chart)
	values := f.polling(map[string][]byte{"values.yaml": []byte("size: large\ncolour: green")}).SecretRef
	crd, b := f.bundle(m.stateful()[1]), f.bundle()
	b.Spec.Resources, b.Spec.Chart = nil, &v1alpha1.ChartSource{Repository: registry.URL, Name: "web", Version: "1.x", Polling: f.polling(registry.Server.Secret)}
	b.Spec.Helm = &v1alpha1.HelmOptions{Namespace: m.ns, HelmValues: v1alpha1.HelmValues{
		ValuesFrom: []v1alpha1.ValuesReference{{Kind: "Secret", LocalReference: *values}}, Values: &runtime.RawExtension{Raw: []byte(`{"colour":"blue"}`)},
	}}
	b.Spec.Overrides = []v1alpha1.Override{
		{ClusterSelector: selecting("env", "prod"), Helm: &v1alpha1.HelmValues{Values: &runtime.RawExtension{Raw: []byte(`{"shape":"${cluster.name}"}`)}}},
		{ClusterSelector: selecting("env", "test"), Helm: &v1alpha1.HelmValues{Values: &runtime.RawExtension{Raw: []byte(`{"shape":"flat"}`)}}},
	}
	b.Spec.DependsOn = []v1alpha1.Dependency{{LocalReference: v1alpha1.LocalReference{Name: crd.Name}}}
	b = f.create(b)
	m.awaitDelivery(b, link.Progressing, "depends on")
	f.create(crd)
	m.awaitDelivery(b, link.Ready)
	a := m.configMap("a", "large blue c-one true")
	m.await(a)
	random := m.find(m.configMap("random", ""))

	f.stop()
	m.stop()
	f.start()
	m.start()
	f.call("PATCH", "/clusters/c-one", `{"facts":{"unrelated":"x"}}`).want(200)
	m.awaitDelivery(b, link.Ready)
	m.awaitRepair(a)
	equal(t, m.find(m.configMap("random", "")).GetResourceVersion(), random.GetResourceVersion())

	chart["templates/a.yaml"] = `{{ if .Capabilities.APIVersions.Has "` + m.ns + `.example/v1" }}{{ fail "not on this cluster" }}{{ end }}`
	registry.Push("web", "1.1.0", chart)
	m.awaitDelivery(b, link.Failed, "not on this cluster")
	m.awaitRepair(a)
	m.wantNoDeletes()

	f.remove(b)
	m.awaitNoDelivery(b)
	m.awaitGone(a)
	m.wantSame(random)
}

func TestAnEditOfHowToFetchTakesEffect(t *testing.T) {
	f, registry := newFleet(t), sourcetest.NewRegistry(t)
	registry.Push("web", "1.0.0", map[string]string{"templates/a.yaml": revisionOf("1")})
	b := f.bundle()
	b.Spec.Resources, b.Spec.Chart = nil, &v1alpha1.ChartSource{Repository: registry.PlainURL, Name: "web"}
	b = f.create(b)
	f.awaitBundle(b, v1alpha1.ReasonFetchFailed, "set plainHTTP")
	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.Chart.PlainHTTP = true })
	f.awaitBundle(b, v1alpha1.ReasonNoClusters)
}

func TestACommitNeverOutrunsAPause(t *testing.T) {
	f, git := newFleet(t), sourcetest.NewGit(t)
	all := f.puppets("c-a")
	git.Commit(map[string]string{"a.yaml": revisionOf("1")})
	b := f.create(f.gitBundle(git, ""))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	release := f.wire.HoldWatches("bundles")
	f.call("POST", bundleURL(b)+"/pause", "").want(204)
	git.Commit(map[string]string{"a.yaml": revisionOf("2")})
	// Each look reads the credentials, so by the third the commit has had its chance.
	var reads atomic.Int32
	f.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, "/secrets/"+b.Spec.Git.SecretRef.Name) {
			reads.Add(1)
		}
		return send()
	})
	f.awaitCount(&reads, 3)
	release()
	eventually(t, func() error { return f.call("GET", bundleURL(b)+"/history", "").is(200, `"number":2`) })
	f.awaitRollout(b, v1alpha1.RolloutPaused, "", all, "1")
}
