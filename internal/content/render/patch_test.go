package render

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

const workloads = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop, labels: {tier: front}},
 spec: {replicas: 1, template: {spec: {containers: [{name: web, image: a, env: [{name: A, value: "on"}]}, {name: proxy, image: b}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web-db, annotations: {team: data}}, spec: {replicas: 1}}
---
{apiVersion: example.com/v1, kind: Thing, metadata: {name: web}, spec: {list: [{name: a}], big: 9007199254740993}}
---
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: hunter2}}
`

func patches(t *testing.T, text string) (list []v1alpha1.Patch) {
	t.Helper()
	kubetest.Must(t, yaml.UnmarshalStrict([]byte(text), &list))
	return list
}

// byName renders content, and returns its objects by kind and name.
func byName(t *testing.T, content []byte, in Input) map[string]any {
	t.Helper()
	list, err := Render(t.Context(), content, in)
	kubetest.Must(t, err)
	objects, err := manifest.Parse(list)
	kubetest.Must(t, err)
	named := map[string]any{}
	for _, obj := range objects {
		named[obj.GetKind()+" "+obj.GetName()] = obj.Object
	}
	return named
}

func TestPatchesDoWhatTheyDoInAKustomization(t *testing.T) {
	t.Parallel()
	f := files{"a.yaml": workloads}
	unpatched := byName(t, pack(t, f, "", Helm{}), Input{})
	for name, text := range map[string]string{
		"merge keys": `[{patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop},
			spec: {template: {spec: {containers: [{name: web, env: [{name: B, value: "1"}]}, {name: proxy, $patch: delete}]}}}}'}]`,
		"a custom kind": `[{target: {group: example.com}, patch: '{apiVersion: x/v1, kind: Thing, metadata: {name: any}, spec: {list: ` +
			`[{name: b}]}}'}]`,
		"in order": `[{target: {kind: Deploy.*, name: web}, patch: '- {op: add, path: /metadata/labels/tier, value: back}'},
			{target: {labelSelector: tier=back}, patch: '- {op: replace, path: /spec/replicas, value: 3}'}]`,
		"selectors": `[{target: {annotationSelector: team, namespace: default}, patch: '- {op: remove, path: /spec/replicas}'},
			{target: {name: nothing}, patch: '- {op: remove, path: /spec}'}]`,
		"delete": `[{patch: '{apiVersion: v1, kind: Secret, metadata: {name: s}, $patch: delete}'}]`,
		"rename": `[{target: {kind: Thing}, options: {allowNameChange: true, allowKindChange: true},
			patch: '{apiVersion: example.com/v1, kind: Other, metadata: {name: new}}'}]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text = strings.ReplaceAll(text, "\t", " ")
			want := byName(t, pack(t, f.and(files{"kustomization.yaml": "resources: [a.yaml]\npatches: " + text}), "", Helm{}), Input{})
			got := byName(t, packWith(t, f, Helm{}, PackOptions{Patching: Patching{Patches: patches(t, text)}}).Content, Input{})
			if diff := cmp.Diff(want, got); diff != "" || cmp.Equal(got, unpatched) {
				t.Errorf("nothing was patched, or:\n%s", diff)
			}
		})
	}
}

func TestABadPatchFailsTheRenderAndQuotesNoValue(t *testing.T) {
	t.Parallel()
	content := packWith(t, files{"a.yaml": workloads}, Helm{}, PackOptions{Patching: Patching{PerCluster: true}}).Content
	for want, text := range map[string]string{
		"patch 1 of this cluster's overrides: patch:1: not valid YAML": `[{patch: 'k: a: hunter2'}]`,
		"the patch is empty":           `[{patch: '# hunter2'}]`,
		"neither a map":                `[{patch: hunter2}]`,
		"a JSON patch needs a target":  `[{patch: '[{op: remove, path: /a}]'}]`,
		"operation 1 needs op":         `[{target: {}, patch: '[hunter2]'}]`,
		"has one document":             `[{target: {}, patch: "a: b\n---\nc: d"}]`,
		"target: error parsing regexp": `[{target: {name: '('}, patch: 'a: b'}]`,
		"no Secret t to patch":         `[{patch: '{apiVersion: v1, kind: Secret, metadata: {name: t}}'}]`,
		"/data/k":                      `[{target: {kind: Secret}, patch: '[{op: replace, path: /data/k, value: hunter2}]'}]`,
		"Secret s: ":                   `[{target: {kind: Secret}, patch: 'stringData: [hunter2]'}]`,
		"delete every object":          `[{target: {}, patch: '$patch: delete'}]`,
		"after the patches":            `[{target: {kind: Secret}, patch: '[{op: remove, path: /kind}]'}]`,
		"${vars.a} has no value":       `[{target: {}, patch: 'a: ${vars.a}'}]`,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, err := Render(t.Context(), content, Input{Patches: patches(t, text)})
			wantError(t, err, want)
		})
	}
}

func TestTextStaysTextThroughAPatch(t *testing.T) {
	t.Parallel()
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"yes", "on", "0644", "1e3", "null", "~", "", "2001-01-01", "1:30", "a: b\n", "0x1F", "<<",
	}))
	both := patches(t,
		`[{target: {}, patch: 'data: {merged: "${vars.a}"}'}, {target: {}, patch: '[{op: add, path: /data/added, value: "${vars.a}"}]'}]`)
	rapid.Check(t, func(t *rapid.T) {
		old, given := text.Draw(t, "old"), text.Draw(t, "given")
		list, _ := json.Marshal([]any{map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"}, "data": map[string]any{"kept": old, "merged": old},
		}})
		list, err := patchManifests(list, "", patcher{Patches: both, Variables: map[string]string{"vars.a": given}})
		var got []struct {
			Data map[string]any `json:"data"`
		}
		if err != nil || utiljson.Unmarshal(list, &got) != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(map[string]any{"kept": old, "merged": given, "added": given}, got[0].Data); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAChartsRecordHoldsItsPatchedObjectsAndHooks(t *testing.T) {
	t.Parallel()
	f := chartWith(configMap("a", "k: old") + "---\n# as written\n" + configMap("b") + "---\n" + configMap("gone")).and(files{
		"templates/hook.yaml": `{apiVersion: batch/v1, kind: Job, metadata: {generateName: j-, annotations: {helm.sh/hook: pre-install}}}`,
		"crds/a.yaml":         `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: as.example.com}}`,
	})
	shared := patches(t, `
- patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: "${facts.cloud}"}}'
- patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: gone, namespace: ns}, $patch: delete}'
- patch: '{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: as.example.com}, data: patched}'`)
	content := packWith(t, f, Helm{Namespace: "ns"}, PackOptions{Patching: Patching{Patches: shared}}).Content
	if got := Variables(content); !slices.Equal(got, []string{"facts.cloud"}) {
		t.Errorf("got %v", got)
	}
	in := Input{
		Variables: map[string]string{"facts.cloud": "aws"},
		Patches:   patches(t, `[{target: {kind: Job, namespace: ns}, patch: 'metadata: {annotations: {helm.sh/hook-weight: "7"}}'}]`),
	}
	want := []string{`CustomResourceDefinition /as.example.com "patched"`, `ConfigMap ns/a {"k":"aws"}`, "ConfigMap ns/b"}
	expect(t, content, in, want...)
	data, err := OpenChart(content).Render(t.Context(), in)
	kubetest.Must(t, err)
	release, err := ParseRelease(data)
	kubetest.Must(t, err)
	record := release.Record
	if !strings.Contains(record.Manifest, "k: aws") || !strings.Contains(record.Manifest, "# as written") ||
		strings.Contains(record.Manifest, "gone") {
		t.Errorf("got the manifest %s", record.Manifest)
	}
	if release.Hooks[0].Weight != 7 || !strings.Contains(record.Hooks[0].Manifest, `hook-weight: "7"`) {
		t.Errorf("got the hook %+v", record.Hooks[0])
	}
	in.Revision.Stored = &record // patching that again would not find what the patches deleted
	expect(t, content, in, want...)
}

func TestOnlyContentThatNeedsMoreOfTheAgentHasANewFormat(t *testing.T) {
	t.Parallel()
	list, some := inline(configMap("a")), patches(t, `[{target: {}, patch: 'a: b'}]`)
	for _, patching := range []Patching{{}, {Patches: some}, {PerCluster: true}} {
		options, want := PackOptions{Patching: patching}, []byte(`{"format":2,`)
		inlined, err := PackInline(list, "", patching)
		kubetest.Must(t, err)
		if patching.Patches == nil && !patching.PerCluster {
			want = []byte(`{"format":1,`)
			if !bytes.Equal(inlined, list) {
				t.Errorf("got %s", inlined)
			}
		} else if !bytes.HasPrefix(inlined, want) {
			t.Errorf("%+v: got %s", patching, inlined)
		}
		for _, f := range []files{{"a.yaml": configMap("a")}, chartWith(configMap("a"))} {
			if content := packWith(t, f, Helm{}, options).Content; !bytes.HasPrefix(content, want) {
				t.Errorf("%+v: got %s", patching, content)
			}
		}
	}
}
