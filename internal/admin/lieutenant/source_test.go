package lieutenant

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

func export(t *testing.T) (string, Objects) {
	data, err := os.ReadFile("testdata/export.yaml")
	if err != nil {
		t.Fatal(err)
	}
	objects, err := Parse(data)
	if err != nil || len(objects) != 6 {
		t.Fatalf("got %d objects, %v", len(objects), err)
	}
	return string(data), objects
}

func TestEveryFormOfAnExportReadsAlike(t *testing.T) {
	list, want := export(t)
	var documents, stream string
	for _, obj := range want {
		asYAML, _ := yaml.Marshal(obj)
		asJSON, _ := json.Marshal(obj)
		documents, stream = documents+"---\n# empty\n---\n"+string(asYAML), stream+string(asJSON)+"\n"
	}
	array, _ := json.Marshal(want)
	for name, text := range map[string]string{
		"Windows": "\ufeff" + strings.ReplaceAll(list, "\n", "\r\n"), "documents": documents + "---\n", "JSON stream": stream,
		"JSON array": string(array),
	} {
		got, err := Parse(textfile.Clean([]byte(text)))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestADamagedExportIsReadOrRefusedWithoutQuotingASecret(t *testing.T) {
	text, _ := export(t)
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		to := min(len(text), from+rapid.IntRange(0, 12).Draw(t, "length"))
		objects, err := Parse([]byte(text[:from] + rapid.StringOfN(rapid.RuneFrom([]rune("{}[]\":,*&!- \n0a")), 0, 3, -1).Draw(t,
			"junk") + text[to:]))
		var byKind map[string]Objects
		if err == nil {
			byKind, err = objects.byKind("lieutenant")
		}
		var c converter
		if err == nil {
			c.secrets, err = readSecrets(byKind["Secret"])
		}
		for _, obj := range byKind["Tenant"] {
			_, _ = c.tenant(obj)
		}
		for _, obj := range byKind["Cluster"] {
			_, _ = c.cluster(obj)
		}
		if err != nil && strings.Contains(err.Error(), "LXN0ZXdhcmQ") {
			t.Fatal(err)
		}
	})
}

func TestASourceThatIsUnclearIsRefused(t *testing.T) {
	list, _ := export(t)
	for want, text := range map[string]string{
		"found no Tenant or Cluster":  "",
		"choose one with --namespace": list + "---\n{apiVersion: syn.tools/v1alpha1, kind: Tenant, metadata: {name: t, namespace: other}}",
		"in the source twice":         list + "---\n" + list,
		"only the kinds of":           strings.Replace(list, "syn.tools/v1alpha1", "syn.tools/v2", 1),
		"document 2 holds something":  list + "---\nNAME AGE",
		"near its line 2":             "a: b\n c: d",
		"perhaps in its base64":       strings.Replace(list, "a2V5cw==", "'%'", 1),
	} {
		objects, err := Parse([]byte(text))
		if err == nil {
			_, err = Import(t.Context(), nil, objects, "")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
