package render

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestATargetNamespaceMovesObjectsAndReferencesToThem(t *testing.T) {
	t.Parallel()
	const objects = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: old}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: "${vars.name}"}, data: {k: "on"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b},
 subjects: [{kind: ServiceAccount, name: a, namespace: old}, {kind: ServiceAccount, name: other, namespace: elsewhere}]}`
	plain, options := files{"a.yaml": objects}, PackOptions{TargetNamespace: "new"}
	documents, err := manifest.Read("", []byte(objects))
	kubetest.Must(t, err)
	list, err := encode(valuesOf(documents))
	kubetest.Must(t, err)
	inlined, err := PackInline(list, "new", Patching{})
	kubetest.Must(t, err)
	for name, content := range map[string][]byte{
		"inline": inlined, "plain": packWith(t, plain, Helm{}, options).Content,
		"kustomization": packWith(t, plain.and(files{"kustomization.yaml": "resources: [a.yaml]"}), Helm{}, options).Content,
	} {
		got := fmt.Sprint(byName(t, content, Input{Variables: map[string]string{"vars.name": "c"}}))
		for _, want := range []string{"metadata:map[name:a namespace:new]", "data:map[k:on] kind:ConfigMap metadata:map[name:c namespace:new]",
			"metadata:map[name:b]", "kind:ServiceAccount name:a namespace:new]", "name:other namespace:elsewhere"} {
			if !strings.Contains(got, want) {
				t.Errorf("%s: %s lacks %s", name, got, want)
			}
		}
		if needsNewAgent := bytes.HasPrefix(content, []byte(`{"format":2`)); needsNewAgent != (name == "inline") {
			t.Errorf("%s: got %.20s", name, content)
		}
	}

	// It takes the place of the kustomization's own, so what is copied from there follows.
	copying := files{"base/a.yaml": configMap("a", "k: x"), "base/kustomization.yaml": "namespace: base\nresources: [a.yaml]",
		"kustomization.yaml": `
namespace: own
resources: [base]
replacements: [{source: {kind: ConfigMap, fieldPath: metadata.namespace}, targets: [{select: {kind: ConfigMap}, fieldPaths: [data.k]}]}]`}
	expect(t, packWith(t, copying, Helm{}, options).Content, Input{}, `ConfigMap new/a {"k":"new"}`)

	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: %s}, stringData: {k: hunter2}}"
	for want, f := range map[string]files{
		"set helm.namespace": chartWith(configMap("a")),
		"move the manifests to targetNamespace: namespace transformation produces ID conflict": {
			"a.yaml": fmt.Sprintf(secret, "one"), "b.yaml": fmt.Sprintf(secret, "two"),
		},
	} {
		_, err := Pack(t.Context(), f.bytes(), Helm{}, options)
		wantError(t, err, want)
	}
}
