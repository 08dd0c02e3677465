package render

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlead-io/fairlead/internal/testing/sourcetest"
)

func TestValuesFilesComeFirstAndPrivateOnesStayOnTheHub(t *testing.T) {
	t.Parallel()
	f := files{
		"app/Chart.yaml": chartOf("app"), "app/.helmignore": "ignored.yaml", "app/values.yaml": "{a: chart, b: chart, c: chart, d: chart}",
		"app/templates/a.yaml": configMap("a",
			"k: {{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ hasKey .Values `d` }} {{ .Files.Get `read.yaml` | len }}"),
		"app/ignored.yaml": "\ufeffa: first\r\nb: first\r\nd: null\r\n", "env/second.yaml": "{b: '${vars.b}', c: second}",
		"app/prod.yaml": "a: hunter2", "app/read.yaml": "a: b", "app/list.yaml": "[hunter2]",
	}
	options := PackOptions{
		Path: "app", ValuesFiles: []string{"ignored.yaml", "../env/second.yaml"},
		PrivateValuesFiles: []string{"./prod.yaml", "read.yaml", "values.yaml", "elsewhere.yaml"},
	}
	result := packWith(t, f, Helm{Values: values(t, "c: inline")}, options)
	expect(t, result.Content, Input{Variables: map[string]string{"vars.b": "second"}},
		`ConfigMap default/a {"k":"first second inline false 4"}`)
	if diff := cmp.Diff([]string{"./prod.yaml", "read.yaml", "values.yaml"}, slices.Sorted(maps.Keys(result.PrivateValues))); diff != "" {
		t.Error(diff)
	}
	if OpenChart(result.Content).content.Chart["prod.yaml"] != nil {
		t.Error("every cluster gets prod.yaml")
	}
	for name, want := range map[string]string{
		"gone.yaml": `"gone.yaml", which is not in the source`, "../../a.yaml": "leads out of the source", "/env/second.yaml": "no / in front",
		"templates": "is a directory", "list.yaml": "app/list.yaml:1: values must be a map",
	} {
		_, err := Pack(t.Context(), f.bytes(), Helm{}, PackOptions{Path: "app", ValuesFiles: []string{name}})
		wantError(t, err, want)
	}
}

func TestAChartAsksForTheDependenciesThatItsLockNames(t *testing.T) {
	t.Parallel()
	const repository = "https://charts.example"
	const db = "dependencies: [{name: db, version: 1.x, repository: '" + repository + "'}]"
	const lock = "dependencies: [{name: db, version: 1.2.0, repository: '" + repository + "/'}]"
	const aliased = "dependencies: [{name: db, version: 1.x, repository: '@mine'}]"
	locked := []Dependency{{repository + "/", "db", "1.2.0"}}
	for name, c := range map[string]struct {
		files files
		want  []Dependency
		error string
	}{
		"locked":    {files: files{"Chart.yaml": chartOf("app", db), "Chart.lock": lock}, want: locked},
		"no lock":   {files: files{"Chart.yaml": chartOf("app", db)}, want: []Dependency{{repository, "db", "1.x"}}},
		"v1":        {files: files{"Chart.yaml": "name: app\nversion: 1.0.0", "requirements.yaml": db, "requirements.lock": lock}, want: locked},
		"an alias":  {files: files{"Chart.yaml": chartOf("app", aliased), "Chart.lock": lock}, want: locked},
		"committed": {files: files{"Chart.yaml": chartOf("app", db), "charts/db/Chart.yaml": chartOf("db")}},
		"nested": {want: locked, files: files{
			"Chart.yaml": chartOf("app", "dependencies: [{name: lib, repository: 'file://lib'}]"), "lib/Chart.yaml": chartOf("lib", db),
			"lib/Chart.lock": lock,
		}},
		"a stale lock": {
			files: files{"Chart.yaml": chartOf("app", db), "Chart.lock": "dependencies: [null, {name: db, version: 0.9.0}]"},
			error: "run helm dependency update",
		},
		"an alias, unlocked": {files: files{"Chart.yaml": chartOf("app", aliased)}, error: "the dependency db names its repository by an alias"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, err := Pack(t.Context(), c.files.bytes(), Helm{}, PackOptions{})
			if c.error != "" {
				wantError(t, err, c.error)
			} else if err != nil || !slices.Equal(result.Dependencies, c.want) || (result.Content == nil) != (c.want != nil) {
				t.Errorf("got %v, %v", result.Dependencies, err)
			}
		})
	}
}

func TestTwoVersionsOfOneDependencyAreKeptApart(t *testing.T) {
	t.Parallel()
	f := files{
		"Chart.yaml": chartOf("app", "dependencies:", "- {name: db, alias: old, version: 1.x, repository: 'oci://r.example'}",
			"- {name: db, alias: new, version: 2.x, repository: 'oci://r.example'}",
			"- {name: db, alias: twin, version: 2.x, repository: 'oci://r.example'}"),
	}
	archive := func(version string) []byte {
		return sourcetest.Archive(t, "db", version, files{"templates/a.yaml": configMap("{{ .Chart.Name }}", "k: v{{ .Chart.Version }}")})
	}
	first, second := Dependency{"oci://r.example", "db", "1.x"}, Dependency{"oci://r.example", "db", "2.x"}
	options := PackOptions{Archives: map[Dependency][]byte{first: archive("1.1.0"), second: archive("2.2.0")}}
	expect(t, packWith(t, f, Helm{}, options).Content, Input{},
		`ConfigMap default/new {"k":"v2.2.0"}`, `ConfigMap default/old {"k":"v1.1.0"}`, `ConfigMap default/twin {"k":"v2.2.0"}`)
	options.Archives[first] = archive("3.0.0")
	_, err := Pack(t.Context(), f.bytes(), Helm{}, options)
	wantError(t, err, "the dependency db came as the chart db 3.0.0")
}
