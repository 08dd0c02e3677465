package render

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-io/fairlead/internal/testing/sourcetest"
)

func chartOf(name string, lines ...string) string {
	return "apiVersion: v2\nversion: 1.0.0\nname: " + name + "\n" + strings.Join(lines, "\n")
}

func chartWith(template string) files {
	return files{"Chart.yaml": chartOf("app"), "templates/a.yaml": template}
}

func cluster(version string, apis ...string) func(context.Context) (Capabilities, error) {
	return func(context.Context) (Capabilities, error) { return Capabilities{version, apis}, nil }
}

func TestAChartWithSubchartsCRDsAndValues(t *testing.T) {
	t.Parallel()
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dbs.example.com},
 spec: {group: example.com, scope: Cluster, names: {kind: DB}, versions: [{name: v1, served: true}]}}`
	db := sourcetest.Archive(t, "db", "1.0.0", files{
		"values.yaml": "size: 1\nexports: {data: {port: 5432}}", "crds/db.yaml": crd,
		"values.schema.json": `{"properties": {"size": {"type": "integer"}}}`,
		"templates/db.yaml":  "{apiVersion: example.com/v1, kind: DB, metadata: {name: {{ .Chart.Name }}}, data: {size: {{ .Values.size }}}}",
	})
	f := files{
		"app/Chart.yaml": chartOf("app", "kubeVersion: '>=1.30.0'", "dependencies:",
			"- {name: db, version: 1.x, alias: first, import-values: [data]}",
			"- {name: db, version: 1.x, alias: second, condition: second.enabled}",
			"- {name: db, version: 1.x, alias: third, tags: [extra]}", "- {name: lib, version: 1.0.0, repository: 'file://../lib'}"),
		"app/charts/db-1.0.0.tgz": string(db),
		"app/values.yaml":         "dropped: default\ntags: {extra: false}\nsecond: {enabled: false}",
		"app/.helmignore":         "private/\r\n*.bak\r\n", "app/private/key": "x", "app/templates/a.bak": "{{", "app/script": "${facts.cloud}",
		"app/templates/NOTES.txt": "Thanks: for: installing",
		"app/templates/a.yaml": configMap("{{ include `lib.name` . }}",
			"values: {{ .Values.cloud }} {{ .Values.port }} {{ hasKey .Values `dropped` }}",
			"cluster: {{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has `example.com/v1/DB` }} {{ "+
				".Capabilities.APIVersions.Has `batch/v1` }}",
			"files: {{ .Files.Get `script` }}{{ .Files.Get `private/key` }}{{ getHostByName `localhost` }}") +
			"---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: own, annotations: {helm.sh/resource-policy: keep}}}" +
			"\n---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r}}" +
			"\n---\n{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}",
		"lib/Chart.yaml": chartOf("lib", "type: library"), "lib/templates/_name.tpl": "{{ define `lib.name` }}{{ .Release.Name }}{{ end }}",
	}
	helm := Helm{
		ReleaseName: "web", Namespace: "ns", CreateNamespace: true,
		Values: values(t, "cloud: ${facts.cloud}\nunused: ${facts.overridden}\ndropped: null"),
	}
	result, err := Pack(t.Context(), f.bytes(), helm, PackOptions{Path: "app"})
	content, isChart := result.Content, result.IsChart
	if err != nil || !isChart || !slices.Equal(Variables(content), []string{"facts.cloud", "facts.overridden"}) {
		t.Fatalf("got %v, %v", Variables(content), err)
	}
	if !bytes.Equal(content, pack(t, f.and(files{"app/private/key": "y", "other": "x"}), "app", helm)) {
		t.Error("an unrelated change gave other content")
	}
	in := Input{
		Variables: map[string]string{"facts.cloud": "aws"}, Values: values(t, "unused: x\nsecond: {enabled: true, size: 2}"),
		Capabilities: cluster("v1.33.4-gke.1", "v1"),
	}
	expect(t, content, in, "Namespace /ns", "CustomResourceDefinition /dbs.example.com", "Secret own/s",
		`ConfigMap ns/web {"cluster":"v1.33.4-gke.1 true false","files":"${facts.cloud}","values":"aws 5432 false"}`,
		"ClusterRole /r", `DB /first {"size":1}`, `DB /second {"size":2}`)
	if list, _ := Render(t.Context(), content, in); !bytes.Contains(list, []byte(`"helm.sh/resource-policy":"keep"`)) {
		t.Error("the resource policy is gone")
	}
	in.Values = values(t, "unused: x\nfirst: {size: hunter2}")
	_, err = Render(t.Context(), content, in)
	wantError(t, err, "app/charts/first/values.schema.json: /size is of type string, not integer")
	in.Capabilities = cluster("v1.29.0")
	_, err = Render(t.Context(), content, in)
	wantError(t, err, "kubeVersion is >=1.30.0, and this cluster runs v1.29.0")
	in.Capabilities = func(context.Context) (Capabilities, error) { return Capabilities{}, errors.New("down") }
	if _, err = Render(t.Context(), content, in); !errors.Is(err, ErrInterrupted) {
		t.Errorf("got %v", err)
	}
}

func TestAChartEndsABlockScalarAsHelmDoesAndSparesBuiltInNamespaces(t *testing.T) {
	t.Parallel()
	content := pack(t, chartWith(strings.TrimSpace(configMap("a", "k: |", "  text"))), "",
		Helm{Namespace: "kube-system", CreateNamespace: true})
	expect(t, content, Input{}, `ConfigMap kube-system/a {"k":"text\n"}`)
}

func TestHooksAndLookupCanBeRefusedOrWaived(t *testing.T) {
	t.Parallel()
	f := chartWith(configMap("a", "found: '{{ if .Values.look }}{{ tpl `{{ len (lookup \"v1\" \"Secret\" \"\" \"\") }}` . }}{{ end }}'") +
		"{{ with .Values.hook }}---\n{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {helm.sh/hook: '{{ . }}'}}}{{ end }}")
	strict := pack(t, f, "", Helm{Hooks: "Refuse", Lookup: "Refuse"})
	expect(t, strict, Input{}, `ConfigMap default/a {"found":""}`)
	for text, want := range map[string]string{
		"look: true":              "calls lookup for a Secret",
		"hook: test, pre-install": "app/templates/a.yaml: Job j is a test, pre-install hook",
		"hook: crd-install":       "set helm.hooks to Skip",
	} {
		_, err := Render(t.Context(), strict, Input{Values: values(t, text)})
		wantError(t, err, want)
	}
	expect(t, pack(t, f, "", Helm{Hooks: "Skip", Lookup: "Empty"}), Input{Values: values(t, "{look: true, hook: pre-install}")},
		`ConfigMap default/a {"found":"0"}`)
}

func TestAFactCannotChangeAChartsStructure(t *testing.T) {
	t.Parallel()
	content := pack(t, chartWith(configMap("a", "k: {{ tpl .Values.k . }}")), "",
		Helm{Values: values(t, "{k: '${facts.k:-}${vars.k:-}', password: hunter2}")})
	for _, fact := range []string{"x\n  added: y", "{{ .Values.password }}", "a: b", "[a]", "*a", "a #b", `a", "b`} {
		_, err := Render(t.Context(), content, Input{Variables: map[string]string{"facts.k": fact}})
		wantError(t, err, "the value of ${facts.k} could change the structure")
	}
	expect(t, content, Input{Variables: map[string]string{"vars.k": "{{ .Release.Name }}, b"}}, `ConfigMap default/a {"k":"app, b"}`)
}

func TestAFailedChartSaysWhereAndQuotesNoValue(t *testing.T) {
	t.Parallel()
	for want, f := range map[string]files{
		"(app/templates/a.yaml:1:3): bad ***":             chartWith("{{ fail (print `bad ` .Values.password) }}"),
		"(app/templates/a.yaml:1:3): ***":                 chartWith("{{ fail (b64enc .Values.password) }}"),
		"cannot parse template":                           chartWith("{{ tpl .Values.text . }}"),
		"a.yaml, rendered document 1:1: not valid YAML":   chartWith("a: *{{ .Values.password }}"),
		"app/templates/a.yaml (Pod): metadata.name is mi": chartWith("{apiVersion: v1, kind: Pod, spec: {{ .Values.password }}}"),
		"renders to nothing":                              chartWith("{{ if .Values.enabled }}a: b{{ end }}"),
		"larger than the limit of 32 MiB":                 chartWith("{{ repeat 34000000 `x` }}"),
		"/ lacks size; /password breaks the rule pattern": chartWith("").and(files{
			"values.schema.json": `{"required": ["size"], "properties": {"password": {"$ref": "#/$defs/p"}}, "$defs": {"p": {"pattern": "^x"}}}`,
		}),
	} {
		content := pack(t, f, "", Helm{Values: values(t, `{password: hunter2, name: templates, text: "a\n{{ hunter2"}`)})
		_, err := Render(t.Context(), content, Input{})
		wantError(t, err, want)
	}
}

func TestARunawayChartIsStopped(t *testing.T) {
	t.Parallel()
	const forever = "{{ range until 99999 }}{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}{{ end }}"
	for template, c := range map[string]struct {
		limits
		want string
	}{
		forever: {limits{time.Second, 1 << 30}, "longer than the limit of 1s"},
		"{{ $s := repeat 200000000 `x` }}" + forever + "{{ $s }}":    {limits{time.Minute, 128 << 20}, "more memory than the limit of 128 MiB"},
		"{{ $d := dict }}{{ $_ := set $d `d` $d }}{{ toString $d }}": {limits{time.Minute, 128 << 20}, "more memory than the limit"},
	} {
		content := OpenChart(pack(t, chartWith(template), "", Helm{})).content
		_, err := runChild(t.Context(), job{Limits: c.limits, Chart: content.Chart, Revision: []byte("{}")}, content.Helm, parent{})
		wantError(t, err, c.want)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := Render(ctx, pack(t, chartWith(forever), "", Helm{}), Input{}); !errors.Is(err, ErrInterrupted) {
		t.Errorf("got %v", err)
	}
}

// It is not parallel, since it changes what the whole process may do.
func TestAProgramThatCannotBeTheChildSaysSo(t *testing.T) {
	canBeChild.Store(false)
	defer canBeChild.Store(true)
	_, err := Pack(t.Context(), chartWith("").bytes(), Helm{}, PackOptions{})
	wantError(t, err, "call render.RunIfChild")
}
