package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func released(t *testing.T, f files, helm Helm, in Input) *Release {
	t.Helper()
	data, err := OpenChart(pack(t, f, "", helm)).Render(t.Context(), in)
	kubetest.Must(t, err)
	release, err := ParseRelease(data)
	kubetest.Must(t, err)
	return release
}

func TestOutputIsReadAsHelmReadsIt(t *testing.T) {
	t.Parallel()
	f := chartWith(configMap("a", "k: first") + "---\n# only a comment\n---\n" + configMap("a", "k: last") +
		"---apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n  labels:\n    version: {{ .Chart.AppVersion }}\n" +
		"  ownerReferences: [{uid: u}]\ndata: {k: }").
		and(files{"values.schema.json": `{"$ref": "https://schemas.example/values.json"}`})
	expect(t, pack(t, f, "", Helm{}), Input{}, `Secret default/s {"k":""}`, `ConfigMap default/a {"k":"last"}`)
	if got := fmt.Sprint(released(t, f, Helm{}, Input{}).Objects[0]); !strings.Contains(got, "labels:map[version:]") ||
		!strings.Contains(got, "uid:u") {
		t.Errorf("got %s", got)
	}
}

func TestBlankLinesBeforeASeparatorAreNoPartOfABlock(t *testing.T) {
	t.Parallel()
	block := func(name, annotations string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, annotations: {%s}}\ndata:\n  k: |+\n    text\n\n",
			name, annotations)
	}
	f := chartWith(block("first", "") + "---\n" + block("hook", "helm.sh/hook: pre-install") + "---\n" + block("last", ""))
	expect(t, pack(t, f, "", Helm{}), Input{}, `ConfigMap default/first {"k":"text\n"}`, `ConfigMap default/last {"k":"text\n\n\n"}`)
	if hook := released(t, f, Helm{}, Input{}).Record.Hooks[0].Manifest; !strings.HasSuffix(hook, "text") {
		t.Errorf("the hook is %q", hook)
	}
}

func TestHooksAreKeptApartAndTestsOnlyOnRequest(t *testing.T) {
	t.Parallel()
	f := chartWith(`{apiVersion: batch/v1, kind: Job, metadata: {generateName: j-, annotations: {helm.sh/hook: ` +
		`'pre-install,test', helm.sh/hook-weight: '-3'}}}`)
	for want, helm := range map[string]Helm{"[pre-install]": {}, "[pre-install test]": {Test: true}, "[test]": {Test: true, Hooks: "Skip"}} {
		hook := released(t, f, helm, Input{Revision: Revision{MayBeEmpty: true}}).Hooks[0]
		name := hook.Object["metadata"].(map[string]any)["name"].(string)
		if fmt.Sprint(hook.Events) != want || hook.Weight != -3 || len(name) != len("j-123456") {
			t.Errorf("%+v: got %+v", helm, hook)
		}
	}
}

func TestARevisionIsTrueToLifeAndCanBeReplayed(t *testing.T) {
	t.Parallel()
	f := chartWith(configMap("a",
		"k: {{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ .Capabilities.APIVersions.Has `x/v1` }}",
		"{{ if not .Release.IsUpgrade }}a/b: once{{ end }}"))
	first := released(t, f, Helm{}, Input{Capabilities: cluster("v1.34.0", "v1")})
	if diff := cmp.Diff([]v1alpha1.IgnoredFields{{Kind: "ConfigMap", Name: "a", Paths: []string{"/data/a~1b"}}},
		first.InstallOnly); diff != "" {
		t.Error(diff)
	}
	for _, c := range []struct {
		now  Capabilities
		want bool
	}{
		{Capabilities{"v1.34.0", []string{"y/v1"}}, false}, {Capabilities{"v1.34.0", []string{"x/v1"}}, true},
		{Capabilities{"v1.35.0", nil}, true},
	} {
		if first.Basis.Outdated(c.now) != c.want {
			t.Errorf("outdated by %v: want %v", c.now, c.want)
		}
	}
	back := released(t, f, Helm{}, Input{Revision: Revision{Number: 3, Upgrade: true, Stored: &first.Record, Secrets: []string{"hunter2"}}})
	if !cmp.Equal(back.InstallOnly, first.InstallOnly) || len(back.Secrets) != 1 {
		t.Errorf("a rollback has %v and %d secrets", back.InstallOnly, len(back.Secrets))
	}
	content := pack(t, f, "", Helm{})
	expect(t, content, Input{Revision: Revision{Number: 2, Upgrade: true}}, `ConfigMap default/a {"k":"2 false true false"}`)
	expect(t, content, Input{Revision: Revision{Number: 3, Upgrade: true, Stored: &first.Record}},
		`ConfigMap default/a {"a/b":"once","k":"1 true false false"}`)
}

func TestOnlyWhatTheClusterChangesAffectsAChart(t *testing.T) {
	t.Parallel()
	f := chartWith(configMap("a",
		"k: {{ randAlphaNum 9 }} {{ now | date `05.000000` }} {{ (genCA `a` 1).Cert | sha1sum }} {{ .Release.Revision }}",
		"minor: {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `x/v1` }}"))
	was := Basis{"v1.34.0", map[string]bool{"x/v1": false}}
	for _, c := range []struct {
		version, api string
		want         bool
	}{{"v1.34.1", "y/v1", true}, {"v1.35.0", "y/v1", false}, {"v1.34.0", "x/v1", false}} {
		r := released(t, f, Helm{}, Input{Capabilities: cluster(c.version, c.api), Revision: Revision{Number: 2, Upgrade: true, Since: &was}})
		if r.Unaffected != c.want || r.Basis.Outdated(Capabilities{c.version, []string{c.api}}) {
			t.Errorf("%+v: got %v, %+v", c, r.Unaffected, r.Basis)
		}
	}
}

func TestLookupReadsTheClusterAndLetsNoSecretOut(t *testing.T) {
	t.Parallel()
	kube := kubetest.Client(t, kubetest.Shared(t, "only"))
	kubetest.Must(t, kube.Create(t.Context(),
		kubetest.Object(t, `{apiVersion: v1, kind: Secret, metadata: {namespace: kube-public, name: db}, stringData: {p: hunter2}}`)))
	in := Input{Cluster: kube}
	const password = "(lookup `v1` `Secret` `kube-public` `db`).data.p"
	for text, want := range map[string]string{
		password + " | b64dec":                                             "hunter2",
		"len (lookup `v1` `Secret` `kube-public` ``).items":                "1",
		"(lookup `v1` `Namespace` `ignored` `default`).metadata.name":      "default",
		"lookup `v1` `Secret` `kube-public` `other`":                       "map[]",
		"lookup `v1` `Secret` `` `db`":                                     "map[]",
		"lookup `absent.example/v1` `Thing` `` ``":                         "map[]",
		"kindOf (lookup `v1` `Service` `default` `kubernetes`).spec.ports": "slice",
	} {
		expect(t, pack(t, chartWith(configMap("a", "k: '{{ "+text+" }}'")), "", Helm{}), in, `ConfigMap default/a {"k":"`+want+`"}`)
	}
	for template, want := range map[string]string{
		"{{ fail (print `got ` (b64dec " + password + ")) }}":                            "got ***",
		"{apiVersion: v1, kind: Pod, metadata: {name: a/{{ b64dec " + password + " }}}}": "(Pod a/***)",
		"{{ range until 2000 }}{{ lookup `v1` `Secret` `default` (print .) }}{{ end }}":  "limit of 1000 different lookups",
	} {
		_, err := Render(t.Context(), pack(t, chartWith(template), "", Helm{}), in)
		wantError(t, err, want)
	}

	for n := range maxLookupBytes>>20 + 3 {
		big := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-node-lease", Name: fmt.Sprint("big-", n)}}
		big.Data = map[string]string{"k": strings.Repeat("x", 1_000_000)}
		kubetest.Must(t, kube.Create(t.Context(), big))
	}
	_, err := Render(t.Context(), pack(t, chartWith("{{ lookup `v1` `ConfigMap` `` `` }}"), "", Helm{}), in)
	wantError(t, err, `lookup "v1" "ConfigMap" "" "": the chart's lookups find more than the limit of 32 MiB`)
}
