package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/content/filetree"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

type files map[string]string

func (f files) and(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f files) bytes() map[string][]byte {
	out := map[string][]byte{}
	for name, text := range f {
		out[name] = []byte(text)
	}
	return out
}

func configMap(name string, data ...string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  %s\n", name, strings.Join(data, "\n  "))
}

func pack(t *testing.T, f files, path string, helm Helm) []byte {
	t.Helper()
	return packWith(t, f, helm, PackOptions{Path: path}).Content
}

func packWith(t *testing.T, f files, helm Helm, options PackOptions) PackResult {
	t.Helper()
	result, err := Pack(t.Context(), f.bytes(), helm, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// expect renders content, and compares a line for each object: its kind, namespace, name and data.
func expect(t *testing.T, content []byte, in Input, want ...string) {
	t.Helper()
	list, err := Render(t.Context(), content, in)
	if err != nil {
		t.Fatal(err)
	}
	objects, err := manifest.Parse(list)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, obj := range objects {
		data, _ := json.Marshal(obj.Object["data"])
		got = append(got, strings.TrimSuffix(fmt.Sprintf("%s %s/%s %s", obj.GetKind(), obj.GetNamespace(), obj.GetName(), data), " null"))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// wantError also checks that the error does not quote hunter2, which stands for a secret.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter2") || strings.Contains(text, "aHVudGVyM") {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func values(t *testing.T, text string) map[string]any {
	t.Helper()
	parsed, err := ParseValues("values", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func inline(text string) []byte {
	content, _ := yaml.YAMLToJSON([]byte(text))
	return append(append([]byte("["), content...), ']')
}

// untouched returns the URL of a server that must get no request.
func untouched(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestPlainManifestsAreThoseBelowThePath(t *testing.T) {
	t.Parallel()
	f := files{
		"app/a.yaml": "---\n" + configMap("a", "cloud: ${facts.cloud}") + "---\n",
		"app/sub/b.JSON": `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "${labels.example.com/team}"}, "data": {"k": ` +
			`"${vars.key}"}}`,
		"app/README.md": "words", "app/.github/ci.yaml": "on: push", "other/c.yaml": "not: [yaml",
		filetree.Link("app/c.yml"): "../shared/c.yaml", "shared/c.yaml": configMap("c"),
	}
	content := pack(t, f, "/app/", Helm{})
	if got := Variables(content); IsInline(content) || !cmp.Equal(got, []string{"facts.cloud", "labels.example.com/team", "vars.key"}) {
		t.Errorf("got %v", got)
	}
	expect(t, content, Input{Variables: map[string]string{"facts.cloud": "aws", "labels.example.com/team": "b", "vars.key": "eA=="}},
		`ConfigMap /a {"cloud":"aws"}`, "ConfigMap /c", `Secret /b {"k":"eA=="}`)
	if !bytes.Equal(content, pack(t, f.and(files{"other/d.yaml": "x", "shared/c.yaml": "# why\n" + configMap("c")}), "app", Helm{})) {
		t.Error("an unrelated change gave other content")
	}
	expect(t, pack(t, f, "app/c.yml", Helm{}), Input{}, "ConfigMap /c")
	_, err := Render(t.Context(), bytes.Replace(content, []byte(`"format":1`), []byte(`"format":3`), 1), Input{})
	wantError(t, err, "unknown format")
}

func TestAFileThatHoldsNoManifestIsPassedOver(t *testing.T) {
	t.Parallel()
	f := files{"a.yaml": configMap("a"), "empty.yaml": "# nothing"}
	got := packWith(t, f.and(files{"renovate.json": `{"extends": ["config:recommended"]}`, "sub/list.yaml": "[a, b]"}), Helm{}, PackOptions{})
	if !cmp.Equal(got.PassedOver, []string{"renovate.json", "sub/list.yaml"}) || !bytes.Equal(got.Content, pack(t, f, "", Helm{})) {
		t.Errorf("got %v and %s", got.PassedOver, got.Content)
	}
	for text, want := range map[string]string{configMap("b") + "---\ndata: {}": "b.yaml:8 is not a manifest",
		"kind: ConfigMap": "apiVersion is missing"} {
		_, err := Pack(t.Context(), f.and(files{"b.yaml": text}).bytes(), Helm{}, PackOptions{})
		wantError(t, err, want)
	}
}

func TestAKustomizationGivesOnlyItsOwnOverlay(t *testing.T) {
	t.Parallel()
	f := files{
		"base/kustomization.yaml": "\ufeffresources:\r\n- my app.yaml\r\n- two.json\r\n",
		"base/my app.yaml":        "\ufeff" + strings.ReplaceAll(configMap("app", "env: base", "cloud: ${facts.cloud}"), "\n", "\r\n"),
		"base/two.json":           strings.Trim(string(inline(configMap("x"))), "[]") + strings.Trim(string(inline(configMap("z"))), "[]"),
		"prod/kustomization.yaml": `
namespace: prod
resources: [../base]
patches: [{path: patch.yaml}]
configMapGenerator: [{name: files, files: [k=raw.yaml], envs: [a.env], options: {disableNameSuffixHash: true}}]`,
		"prod/patch.yaml": configMap("app", "env: prod"), "prod/raw.yaml": "{not yaml\r\n", "prod/a.env": "\ufeffA=1\r\n",
		"test/kustomization.yaml": "resources: [../base]\nnamePrefix: testonly-",
	}
	content := pack(t, f, "prod", Helm{})
	expect(t, content, Input{Variables: map[string]string{"facts.cloud": "aws"}},
		`ConfigMap prod/app {"cloud":"aws","env":"prod"}`, `ConfigMap prod/files {"A":"1","k":"{not yaml\r\n"}`, "ConfigMap prod/x",
		"ConfigMap prod/z")
	if bytes.Contains(content, []byte("testonly")) ||
		!bytes.Equal(content, pack(t, f.and(files{"test/kustomization.yaml": "broken"}), "prod/kustomization.yaml", Helm{})) {
		t.Error("the content depends on another overlay")
	}
}

func TestABadSourceIsRefusedOnTheHub(t *testing.T) {
	t.Parallel()
	const k, chart = "app/kustomization.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n"
	const secret = "apiVersion: v1\nkind: Secret\nstringData: {k: hunter2}\n"
	url, half := untouched(t), configMap("a", "k: "+strings.Repeat("x", 12<<20))
	for want, f := range map[string]files{
		`no path "app"`:                                   {"other/a.yaml": configMap("a")},
		`"app" has no manifests`:                          {"app/a.yaml": "---\n# nothing\n---\n{kind: List, items: []}", "app/README.md": "x"},
		"app/a.yaml:9: not valid YAML":                    {"app/a.yaml": configMap("a") + "---\nk: v\nk2: a: hunter2\n"},
		"app/values.yaml:1 is not a manifest":             {"app/values.yaml": "password: hunter2"},
		"app/a.yaml:2 (Secret): metadata.name is missing": {"app/a.yaml": "---\n" + secret},
		"the same object as app/a.yaml:1":                 {"app/a.yaml": configMap("${vars.a}"), "app/b.yaml": configMap("${vars.a}")},
		"app/a.yaml:1: the default of ${vars.a}":          {"app/a.yaml": configMap("${vars.a:-${vars.b}}")},
		"app/base holds a chart or a kustomization":       {"app/base/kustomization.yaml": "resources: []"},
		"both a chart and a kustomization":                {k: "resources: []", "app/Chart.yaml": chart},
		"Git LFS":                                         {"app/a.yaml": "version https://git-lfs.github.com/spec/v1\n"},
		"limit of 16 MiB for a file":                      {"app/a.yaml": strings.Repeat("#", 16<<20+1)},
		"limit of 32 MiB of files":                        {"app/Chart.yaml": chart, "app/a": half, "app/b": half, "app/c": half},
		"a directory that contains it":                    {filetree.Link("app/self"): "."},
		"loop of symbolic links":                          {filetree.Link("app/a.yaml"): "a.yaml"},
		"kustomization.yaml:3: remote bases":              {k: "resources:\n- a.yaml\n- " + url + "/a.yaml", "app/a.yaml": configMap("a")},
		"kustomization.yaml:1: remote bases":              {k: "components: ['" + url + "/org/repo//base?ref=v1']"},
		"remote files are not loaded":                     {k: "configMapGenerator: [{name: a, files: ['k=" + url + "/a']}]"},
		"remote files are not loaded: commit": {k: "transformers: ['{apiVersion: builtin, kind: " +
			"PatchTransformer, metadata: {name: p}, path: \"" + url + "/p\"}']"},
		"kustomization.yaml:2: helmCharts is not supported": {k: "namespace: x\nhelmCharts: [{name: x}]"},
		"plugins disabled": {
			k: "generators: [g.yaml]", "app/g.yaml": "{apiVersion: example.com/v1, kind: Gen, metadata: {name: g, annotations: " +
				"{config.kubernetes.io/function: 'exec: {path: ./gen}'}}}",
		},
		"kustomization.yaml:1: a kustomization names /a.ya": {k: "resources: [../../a.yaml]", "a.yaml": configMap("a")},
		"names /a, which leads out":                         {k: "secretGenerator: [{name: a, files: [/a]}]", "a": "x"},
		"kustomization.yaml:2: app/gone.yaml: file does no": {k: "resources:\n- gone.yaml"},
		"app/s.yaml:1 is not a manifest":                    {k: "resources: [s.yaml]", "app/s.yaml": secret},
		"invalid literal source":                            {k: "secretGenerator: [{name: a, literals: [hunter2]}]"},
		"unable to parse":                                   {k: "patches: [{patch: 'stringData: {k: hunter2}'}]"},
		"has no manifests, and":                             {k: "resources: []\nnamespace: x"},
		"library chart":                                     {"app/Chart.yaml": chart + "type: library"},
		"chart.metadata.version is required":                {"app/Chart.yaml": "name: app"},
		"(app/templates/a.yaml:2): function \"env\" not":    {"app/Chart.yaml": chart, "app/templates/a.yaml": "a: b\nc: {{ env `HOME` }}"},
		"app/crds/a.yaml:1: not valid YAML":                 {"app/Chart.yaml": chart, "app/crds/a.yaml": "a: b: c"},
		"db is missing from charts/, and has no repository": {"app/Chart.yaml": chart + "dependencies: [{name: db, version: 1.0.0}]"},
		"dependency db: app/../../db leads out": {"app/Chart.yaml": chart +
			"dependencies: [{name: db, repository: 'file://../../db'}]"},
		"depends on itself": {"app/Chart.yaml": chart + "dependencies: [{name: app, repository: 'file://.'}]"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, err := Pack(t.Context(), f.bytes(), Helm{}, PackOptions{Path: "app"})
			wantError(t, err, want)
		})
	}
	_, err := Pack(t.Context(), files{"a.yaml": configMap("a")}.bytes(), Helm{}, PackOptions{Path: "../a.yaml"})
	wantError(t, err, "leads out of the source")
}
