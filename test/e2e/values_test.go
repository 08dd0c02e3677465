package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func selecting(key, value string) metav1.LabelSelector {
	return metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func TestEachClusterGetsItsOwnValuesAndNoOthers(t *testing.T) {
	f := newFleet(t)
	m, other := f.join("one"), f.enrolled("c-other")
	const text = "${cluster.name} ${labels.env} ${facts.cloud} ${facts.zone:-none} ${vars.size} $${facts.cloud} ${HOME}"
	b := f.bundle(m.configMap("a", text))
	b.Spec.Variables = map[string]string{"size": "small"}
	b.Spec.Overrides = []v1alpha1.Override{{ClusterSelector: selecting("tier", "gold"), Variables: map[string]string{"size": "golden-size"}}}
	b = f.create(b)
	m.awaitDelivery(b, link.Failed, "facts.cloud")

	f.call("PATCH", "/clusters/c-one", `{"facts":{"cloud":"a\"\nkind: Secret","tier":"gold"}}`).want(200)
	m.await(m.configMap("a", "c-one prod a\"\nkind: Secret none golden-size ${facts.cloud} ${HOME}"))
	entry := f.index(other).Entries[0]
	content, err := other.Content(t.Context(), entry.Digest)
	must(t, err)
	equal(t, entry.Values.Variables, map[string]string{"cluster.name": "c-other", "labels.env": "prod", "vars.size": "small"})
	equal(t, strings.Contains(string(content), "golden"), false)

	// A value that goes missing keeps the last content.
	f.call("PATCH", "/clusters/c-one", `{"facts":{"cloud":null}}`).want(200)
	m.awaitDelivery(b, link.Failed, "facts.cloud")
	m.wantNoDeletes()
}

func TestADependencyComesFirstAndACycleIsReported(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	// No controller makes a Deployment available here.
	first := f.bundle(m.deployment(1, "v1"))
	second := f.bundle(m.configMap("a", "1"))
	second.Spec.DependsOn = []v1alpha1.Dependency{{LocalReference: v1alpha1.LocalReference{Name: first.Name}}}
	second = f.create(second)
	m.awaitDelivery(second, link.Progressing, first.Name, "does not exist")
	first = f.create(first)
	m.awaitDelivery(second, link.Progressing, first.Name, "not ready")
	if m.find(m.configMap("a", "")) != nil {
		t.Fatal("delivered ahead of its dependency")
	}
	f.edit(first, m.configMap("first", "1"))
	m.await(m.configMap("a", "1"))

	f.change(first, func(spec *v1alpha1.BundleSpec) {
		spec.DependsOn = []v1alpha1.Dependency{{LocalReference: v1alpha1.LocalReference{Name: second.Name}}}
	})
	f.awaitBundle(first, v1alpha1.ReasonDependencyCycle, fmt.Sprintf("%s -> fairlead-system/%s -> fairlead-system/%[1]s", first.Name, second.Name))
	f.awaitBundle(second, v1alpha1.ReasonDependencyCycle)
	m.awaitRepair(m.configMap("a", "1"))
}

func (m *member) deployment(replicas int, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: web}, spec: {replicas: %d, selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: web, image: %q}]}}}}`, m.ns, replicas, image)
}

func TestAnIgnoredFieldIsSetOnceAndThenLeftAlone(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.bundle(m.deployment(2, "v1"), m.configMap("a", "1"))
	b.Spec.IgnoreDrift = []v1alpha1.IgnoredFields{{Kind: "Deployment", Paths: []string{"/spec/replicas"}}}
	b = f.create(b)
	awaitDeployment := func(want string) {
		t.Helper()
		eventually(t, func() error {
			obj := m.await(m.deployment(0, ""))
			replicas, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
			containers, _, _ := unstructured.NestedSlice(obj.Object, "spec", "template", "spec", "containers")
			return contains(fmt.Sprint(replicas, " of ", containers[0].(map[string]any)["image"]), want)
		})
	}
	awaitDeployment("2 of v1")
	f.edit(b, m.deployment(3, "v2"), m.configMap("a", "1"))
	awaitDeployment("2 of v2")

	m.wire.Forget()
	must(t, m.kube.Patch(t.Context(), kubetest.Object(t, m.deployment(0, "")), mergePatch(`{"spec":{"replicas":7}}`)))
	m.awaitRepair(m.configMap("a", "1"))
	m.awaitRepair(m.configMap("a", "1"))
	equal(t, m.wire.Writes("deployments"), []string{})

	must(t, m.kube.Patch(t.Context(), kubetest.Object(t, m.deployment(0, "")), mergePatch(`{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"tampered"}]}}}}`)))
	awaitDeployment("7 of v2")
}

func TestAPreviewShowsAChangeAndMakesNone(t *testing.T) {
	f := newFleet(t)
	f.register("c-a")
	f.call("POST", "/tenants", `{"id":"t-other"}`).want(201)
	f.call("POST", "/clusters", `{"id":"c-foreign","tenant":"t-other","labels":{"env":"prod"}}`).want(201)
	const secret = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"s","labels":{"for":"${cluster.name}"}},"stringData":{"same":"hunter1","other":%q}}`
	b := f.bundle(fmt.Sprintf(secret, "hunter2"))
	b.Namespace = f.tenantNamespace()
	b = f.create(b)
	f.awaitBundle(b, v1alpha1.ReasonAwaitingAgents)

	f.wire.Forget()
	request := `{"cluster":%q,"spec":{"clusterSelector":{},"resources":[` + fmt.Sprintf(secret, "hunter3") + `]}}`
	reply := f.call("POST", bundleURL(b)+"/preview", fmt.Sprintf(request, "c-a")).want(200, `"for":"c-a"`)
	preview := decoded[restapi.Preview](reply)
	equal(t, preview.Offered[0]["data"], map[string]any{"same": "(hidden)", "other": "(hidden)"})
	equal(t, preview.Objects[0]["data"], map[string]any{"same": "(hidden)", "other": "(hidden, changed)"})
	equal(t, strings.Contains(string(reply.body), "hunter"), false)
	equal(t, slices.DeleteFunc(f.wire.Writes("bundles"), func(w string) bool { return strings.HasSuffix(w, "/status") }), []string{})
	f.call("POST", bundleURL(b)+"/preview", fmt.Sprintf(request, "c-foreign")).want(404, "reach")
	f.call("POST", bundleURL(b)+"/preview", `{"cluster":"c-a","spec":{"clusterSelector":{"matchLabels":{"a":"b"}}}}`).want(200, `"selected":false`)
	f.call("POST", bundleURL(b)+"/preview", `{"cluster":"c-a","spec":{"resource":[]}}`).want(400, "resource")
}

func TestAnIgnoredSecretValueMayBeNamedAsTheManifestWritesIt(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	secret := func(user string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: s}, stringData: {user: %s, password: first}}", m.ns, user)
	}
	b := f.bundle(secret("one"))
	b.Spec.IgnoreDrift = []v1alpha1.IgnoredFields{{Kind: "Secret", Paths: []string{"/stringData/password"}}}
	b = f.create(b)
	m.awaitDelivery(b, link.Ready)
	must(t, m.kube.Patch(t.Context(), kubetest.Object(t, secret("one")), mergePatch(`{"data":{"password":"bmV3"}}`)))
	f.edit(b, secret("two"))
	eventually(t, func() error {
		return contains(fmt.Sprint(m.find(secret("two")).Object["data"]), "password:bmV3", "user:dHdv")
	})
}

func TestAnOverrideOrWaveWhoseSelectorLostItsValueIsForNoCluster(t *testing.T) {
	f := newFleet(t)
	f.register("c-a")
	for field, spec := range map[string]string{
		"overrides[0]":     `{"overrides":[{"clusterSelector":{"matchLabels":{}}}]}`,
		"rollout.waves[0]": `{"rollout":{"waves":[{"clusterSelector":{"matchExpressions":[]}}]}}`,
	} {
		b := f.create(f.bundle(revisionOf("1")))
		must(t, f.kube.Patch(t.Context(), b, mergePatch(`{"spec":`+spec+`}`)))
		f.awaitBundle(b, v1alpha1.ReasonInvalidSelector, field, "is empty")
	}
}
