package manifest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

func read(text string) (string, error) {
	documents, err := manifest.Read("f.yaml", []byte(text))
	if err != nil {
		return "", err
	}
	objects, err := manifest.Objects(documents)
	out, _ := json.Marshal(objects)
	return string(out), err
}

func TestFilesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	texts := rapid.SampledFrom([]string{"x", "é", "a\n---\nb\n", "...", "yes", "0644", "${HOME}", "%YAML 1.1", "a/b"})
	rapid.Check(t, func(t *rapid.T) {
		var objects []any
		for i, text := range rapid.SliceOfN(texts, 1, 4).Draw(t, "texts") {
			objects = append(objects, map[string]any{
				"apiVersion": "v1", "kind": "Thing", "metadata": map[string]any{"name": fmt.Sprint("n", i)}, "text": text, "number": int64(1<<53 + 1),
			})
		}
		want, _ := json.Marshal(objects)
		documents := rapid.SampledFrom([][]any{objects, {objects}, {map[string]any{"kind": "List", "items": objects}}}).Draw(t, "shape")
		var file string
		for _, document := range documents {
			text, _ := json.MarshalIndent(document, "", "\t")
			if rapid.Bool().Draw(t, "yaml") {
				text, _ = yaml.Marshal(document)
			}
			file += rapid.SampledFrom([]string{
				"---\n", "--- # why\n", "---\n---\n", "---\n# only a comment\n--- \n", "...\n%YAML 1.1\n---\n", "---\nnull\n---\n",
			}).Draw(t, "separator")
			file += strings.TrimSuffix(string(text), "\n") + "\n"
		}
		file = strings.ReplaceAll(file, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end"))
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
		if got, err := read(rapid.SampledFrom([]string{file, "\ufeff" + file, utf16}).Draw(t, "encoding")); err != nil || got != string(want) {
			t.Fatalf("got %s, %v", got, err)
		}
	})
}

func TestValuesAreThoseThatKubectlReads(t *testing.T) {
	got, err := read("apiVersion: v1\nkind: T\nmetadata: {name: a}\nx: &x {mode: 0644, flag: yes}\nz: {<<: *x, mode: 1}")
	if err != nil || !strings.Contains(got, `"x":{"flag":true,"mode":420},"z":{"flag":true,"mode":1}`) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAFilesFaultIsNamedWithItsLine(t *testing.T) {
	const first = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"
	for text, want := range map[string]string{
		first + "---\n\n# why\nkind: Pod\n":               "f.yaml:7 (Pod): apiVersion is missing",
		first + "--- {kind: Pod}":                         "f.yaml:4 (Pod)",
		first + "---\na: b\n\tc: hunter2\n":               "f.yaml:5: not valid YAML or JSON: found a tab",
		first + first:                                     `f.yaml:4: the key "apiVersion" is repeated`,
		good + "\n" + good:                                "f.yaml:1: more text follows",
		"{}\n\n{\"kind\": \"List\",\n\"items\": [{}, 7]}": "f.yaml:3 items[1] is not a manifest",
		"a:\n\tb: c":                                      "(line 2 is indented with a tab",
		"a:\u00a0b\nc: d":                                 "(line 1 has a no-break space",
		"a: .inf":                                         "has no form in JSON",
		"a: &a [*a]":                                      "deeper than the limit",
		"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300):                         "deeper than the limit of 200",
		"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 300) + "]": "aliases expand to more than the limit",
	} {
		if _, err := read(text); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}
