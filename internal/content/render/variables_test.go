package render

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func TestSubstitution(t *testing.T) {
	in := Input{Variables: map[string]string{
		"facts.cloud": "gcp", "labels.a.io/b-c": "l", "cluster.name": "c1", "vars.empty": "", "facts.sly": "${cluster.name}\"\nk: v",
	}}
	for text, want := range map[string]string{
		"${facts.cloud}-${labels.a.io/b-c}${cluster.name}":             "gcp-lc1",
		"${facts.cloud:-aws} ${facts.zone:-a b} ${vars.empty:-d}":      "gcp a b d",
		"[${vars.empty}${cluster.tenant:-}]":                           "[]",
		"$${facts.cloud} $${facts.zone:-a} ${facts.cloud}":             "${facts.cloud} ${facts.zone:-a} gcp",
		"${HOME} $$ $${HOME} ${X:-y} ${cluster.id} ${X:-${vars.b:-b}}": "${HOME} $$ $${HOME} ${X:-y} ${cluster.id} ${X:-b}",
		"${facts.sly}": "${cluster.name}\"\nk: v",
	} {
		data, _ := json.Marshal(map[string]string{"${facts.cloud}": want})
		expect(t, inline(configMap("a", fmt.Sprintf("${facts.cloud}: %q", text))), in, "ConfigMap /a "+string(data))
	}
	_, err := Render(t.Context(), inline(configMap("${facts.zone}")), in)
	wantError(t, err, "${facts.zone} has no value for this cluster: give the Cluster the fact zone, or write a default")
	_, err = Render(t.Context(), inline(configMap("${vars.empty}")), in)
	wantError(t, err, "metadata.name is missing")
	_, err = Render(t.Context(), inline(configMap("a", "k: "+strings.Repeat("${vars.big}", 40))),
		Input{Variables: map[string]string{"vars.big": strings.Repeat("x", 1<<20)}})
	wantError(t, err, "limit of 32 MiB")
	if got := VariablesIn(values(t, "${vars.key}: ['$${vars.escaped}', {k: '${vars.b:-x} ${facts.a} ${vars.b}'}]")); !cmp.Equal(got,
		[]string{"facts.a", "vars.b"}) {
		t.Errorf("got %v", got)
	}
	if good, bad := Check(inline(configMap("${labels.a.io/b}"))), Check(inline(configMap("${labels.a}/b"))); good != nil || bad == nil {
		t.Errorf("got %v and %v", good, bad)
	}
}

func TestInlineContentWithoutVariablesIsTheSameBytes(t *testing.T) {
	for _, content := range []string{`[]`, `[ {"data": {"${vars.key}": "${HOME} $$ \u003c", "n": 1.0}} ]`} {
		if got, err := Render(t.Context(), []byte(content), Input{}); err != nil || string(got) != content || !IsInline(got) {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestAnInertValueIsOneScalarHoweverAChartPrintsIt(t *testing.T) {
	for _, usual := range []string{"", "eu-west-1", "São Paulo (2)", "https://example.com:8443/a?b=c&d", "10.0.0.0/8", "2001:db8::1",
		"me@example.com", "-1"} {
		if !inert(usual) {
			t.Errorf("%q is refused", usual)
		}
	}
	pieces := rapid.SampledFrom(append(strings.Split("aaaaab1 :-.?&*!|>%@#,[]{}'\"\\\n\r\t\u2028\u0085=~()/", ""), ": ", "- ", "---",
		"...", " #"))
	rapid.Check(t, func(t *rapid.T) {
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(pieces, 1, 4), 30, 30).Draw(t, "values") {
			value := strings.Join(parts, "")
			if !inert(value) {
				continue
			}
			for _, form := range []string{"k:\n- %s\n", "k:\n- \"%s\"\n", "k:\n- '%s'\n", "k: [%s]\n", "k:\n- |\n  %s\n"} {
				var got map[string][]any
				if yaml.Unmarshal(fmt.Appendf(nil, form, value), &got) != nil {
					continue // a failed render changes nothing
				}
				if kind := fmt.Sprintf("%T", append(got["k"], nil)[0]); len(got) != 1 || len(got["k"]) != 1 ||
					strings.Contains(kind, "[") || strings.Contains(value, "{") {
					t.Fatalf("%q in %q gives %v", value, form, got)
				}
			}
		}
	})
}

func TestValuesFilesMergeAsInHelm(t *testing.T) {
	base, over := values(t, "\ufeffa: {b: 1, c: [1, 2]}\r\n---\r\n---\r\na: {d: x}\r\n"), values(t, `{"a": {"b": null, "c": [3]}}`)
	want := map[string]any{"a": map[string]any{"b": nil, "c": []any{3.0}, "d": "x"}}
	if got := MergeValues(base, over); !cmp.Equal(got, want) || !cmp.Equal(base, values(t, "a: {b: 1, c: [1, 2], d: x}")) {
		t.Errorf("got %v from %v", got, base)
	}
	for text, want := range map[string]string{
		"hunter2":                    "v.yaml:1: values must be a map",
		"a: b\nc: *hunter2":          "not valid YAML",
		"a: !!int hunter2":           "not valid YAML",
		"? [hunter2]\n: b":           "not valid YAML",
		"~: hunter2":                 "not valid YAML",
		strings.Repeat("#", 1<<20+1): "limit of 1 MiB",
	} {
		_, err := ParseValues("v.yaml", []byte(text))
		wantError(t, err, want)
	}
}

func FuzzVariables(f *testing.F) {
	f.Add("${facts.cloud}", "aws")
	f.Add("$${vars.a} $$${labels.a/b:-x}${cluster.name}", "${vars.a}")
	f.Add("${X:-${vars.b:-b}} ${vars.a:-\"}", "\"}, \"added\": {\"\n")
	f.Fuzz(func(t *testing.T, text, value string) {
		const marker = "\uf8ff"
		if !utf8.ValidString(text) || !utf8.ValidString(value) || strings.Contains(text, marker) || value == "" {
			return
		}
		listWith := func(text string) []byte {
			list, _ := encode([]any{map[string]any{
				"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"}, "data": map[string]any{"k": text},
			}})
			return list
		}
		// The hub sends an agent only the variables that Variables names.
		marked, given := map[string]string{}, map[string]string{}
		for _, name := range Variables(listWith(text)) {
			marked[name], given[name] = marker, value
		}
		places, err := (&substitution{lookup: fromMap(marked)}).expand(text)
		if err != nil {
			if !strings.Contains(err.Error(), "a default is plain text") {
				t.Fatal(err)
			}
			return
		}
		// A value goes into its places as it is: it is not expanded again, and adds no field.
		got, err := Render(t.Context(), listWith(text), Input{Variables: given})
		if want := listWith(strings.ReplaceAll(places, marker, value)); err != nil || string(got) != string(want) {
			t.Fatalf("got %s, %v, want %s", got, err, want)
		}
	})
}
