package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestAReleaseIsTakenOverFromHelmAndHandedBack(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	theirs := m.installAsHelm(map[string]any{"v": "hunter2"},
		fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: app}, data: {key: old, dropped: x}}", m.ns),
		fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: db}, data: {password: a2VwdC1pdA==}}", m.ns), m.configMap("gone", "x"))
	b := f.create(m.chartBundle(m.configMap("app", "{{ .Release.Revision }} {{ .Release.IsUpgrade }}"), keptPassword, hookJob("first", "pre-install")))
	m.awaitDelivery(b, link.Failed, "Helm made it", "adoptExisting")
	equal(t, m.wire.Writes("/namespaces/"+m.ns), []string{})

	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.AdoptExisting = true })
	f.awaitBundle(b, v1alpha1.ReasonDelivered, "values differed from the Bundle's at v:")
	m.await(m.configMap("app", "2 true"))
	m.awaitGone(m.configMap("gone", ""))
	m.wantSame(theirs[:2]...)
	equal(t, string(m.secret("db").Data["password"]), "kept-it")
	m.awaitHistory("1 superseded", "2 deployed")

	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.DeletionPolicy = v1alpha1.DeletionOrphan })
	f.remove(b)
	m.awaitNoDelivery(b)
	m.wantSame(theirs[:2]...)
	m.awaitHistory("1 superseded", "2 deployed")
	left, _ := json.Marshal([]any{m.find(m.configMap("app", "")), m.secret("sh.helm.release.v1.web.v2").Annotations})
	if strings.Contains(string(left), "fairlead") {
		t.Fatalf("our marks are left: %s", left)
	}
	// Helm applies without force.
	must(t, m.kube.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(kubetest.Object(t, m.configMap("app", "back"))), client.FieldOwner("helm")))
}

func TestAReleaseMovesToAnotherBundleWithoutItsDeleteHooks(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	first := m.chartBundle(m.configMap("app", "{{ .Release.Revision }}"), hookJob("wipe", "pre-delete"))
	second := first.DeepCopy()
	second.Name += "-renamed"
	first = f.create(first)
	m.awaitDelivery(first, link.Ready)
	app := m.await(m.configMap("app", "1"))
	second = f.create(second)
	m.awaitDelivery(second, link.Failed, "belongs to Bundle/")
	// While the heir does not render, nobody knows what it will take.
	f.setValue(second, "${vars.typo}")
	m.awaitDelivery(second, link.Failed, "vars.typo")
	f.remove(first)
	m.awaitDelivery(first, link.Progressing, "takes the release over")
	f.setValue(second, "two")
	m.awaitNoDelivery(first)
	m.awaitDelivery(second, link.Ready)
	m.await(m.configMap("app", "2"))
	m.wantSame(app)
	equal(t, m.jobsMade(), []string{})

	// A namesake is a new release.
	f.remove(second)
	f.create(second)
	m.endHook("wipe", batchv1.JobComplete)
	m.await(m.configMap("app", "1"))
	m.awaitHistory("1 deployed")
}

func TestACorruptRecordOrALostOneLeavesTheRunningRevisionAlone(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.create(m.chartBundle(m.configMap("app", "{{ .Values.v }}"), m.configMap("random", "{{ randAlphaNum 20 }}"), hookJob("first", "pre-install")))
	m.endHook("first", batchv1.JobComplete)
	m.awaitDelivery(b, link.Ready)
	random := m.find(m.configMap("random", ""))

	// The agent's own records are lost, and Helm's has the render.
	m.stop()
	for _, kind := range []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}} {
		must(t, m.kube.DeleteAllOf(t.Context(), kind, client.InNamespace(link.AgentNamespace), client.HasLabels{link.AgentPartLabel}))
	}
	m.start()
	m.awaitRepair(m.configMap("app", "one"))
	equal(t, m.find(m.configMap("random", "")).GetResourceVersion(), random.GetResourceVersion())
	m.awaitHistory("1 deployed")
	equal(t, m.jobsMade(), []string{"first"})

	record := m.secret("sh.helm.release.v1.web.v1")
	must(t, m.kube.Patch(t.Context(), record, mergePatch(`{"stringData":{"release":"H4sIAAAA"}}`)))
	f.setValue(b, "two")
	m.awaitDelivery(b, link.Failed, record.Name+" is corrupt", "or delete it")
	m.awaitRepair(m.configMap("app", "one"))
	must(t, m.kube.Delete(t.Context(), record))
	m.await(m.configMap("app", "two"))
	m.awaitHistory("2 deployed")
}

func TestAChartIsRenderedAgainWhenItsClusterChanges(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	const seen = "{{ .Release.Revision }} {{ .Capabilities.KubeVersion.Major }} {{ .Capabilities.APIVersions.Has `%s.example/v1/Database` }}"
	b := f.create(m.chartBundle(m.configMap("app", fmt.Sprintf(seen, m.ns))))
	m.awaitDelivery(b, link.Ready)
	m.await(m.configMap("app", "1 1 false"))
	must(t, m.kube.Create(t.Context(), kubetest.Object(t, m.stateful()[1])))
	m.await(m.configMap("app", "2 1 true"))
	eventually(t, func() error {
		return f.call("POST", bundleURL(b)+"/preview", `{"cluster":"`+m.id+`"}`).is(200, `"1 1 true"`, "lookup finds nothing")
	})

	m.stop()
	m.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.URL.Path != "/version" {
			return send()
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"gitVersion":"v2.0.0"}`))}, nil
	})
	m.start()
	m.await(m.configMap("app", "3 2 true"))
}

func TestANamespaceAndCRDsThatExistAreAcceptedAndNotOwned(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	crd, namespace := kubetest.Object(t, m.stateful()[1]), m.find("{apiVersion: v1, kind: Namespace, metadata: {name: "+m.ns+"}}")
	must(t, m.kube.Create(t.Context(), crd))
	// The field is the controller's from the install on.
	handedOver := `{apiVersion: v1, kind: ConfigMap, metadata: {name: policy}, data: { {{ if not .Release.IsUpgrade }}key: Ignore{{ end }} }}`
	b := m.chartBundleOf(map[string]string{
		"crds/db.yaml": m.stateful()[1], "templates/db.yaml": m.stateful()[0], "templates/a.yaml": handedOver, "templates/b.yaml": m.configMap("app", "1"),
	})
	b.Spec.Helm.CreateNamespace, b.Spec.AlsoDelete = true, []v1alpha1.SparedKind{"Namespace", "CustomResourceDefinition"}
	b = f.create(b)
	m.awaitDelivery(b, link.Ready)
	must(t, m.kube.Patch(t.Context(), m.await(m.configMap("policy", "Ignore")), mergePatch(`{"data":{"key":"Fail"}}`)))
	m.awaitRepair(m.configMap("app", "1"))
	m.await(m.configMap("policy", "Fail"))
	f.remove(b)
	m.awaitNoDelivery(b)
	m.awaitGone(m.stateful()[0])
	m.wantSame(crd, namespace)
	equal(t, m.find(m.stateful()[1]).GetLabels(), map[string]string(nil))
}

func TestACustomResourceWaitsForTheWebHookOfItsChart(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	// Its Service has no endpoint, so the API server dials nothing.
	webhook := fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %[1]s}, webhooks: [{
		name: gate.%[1]s.example, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: %[1]s, name: gate}},
		rules: [{apiGroups: [%[1]s.example], apiVersions: [v1], resources: [databases], operations: [CREATE]}]}]}`, m.ns)
	b := f.create(m.chartBundle(m.stateful()[1], m.stateful()[0], webhook, hookJob("certify", "post-install")))
	m.awaitDelivery(b, link.Progressing, "waits for its web hook to answer")
	m.awaitHook("certify")
	if m.find(m.stateful()[0]) != nil {
		t.Fatal("the custom resource slipped past its web hook")
	}
	must(t, m.kube.Patch(t.Context(), m.find(webhook), client.RawPatch("application/json-patch+json",
		[]byte(`[{"op":"replace","path":"/webhooks/0/failurePolicy","value":"Ignore"}]`))))
	m.await(m.stateful()[0])
	m.endHook("certify", batchv1.JobComplete)
	m.awaitDelivery(b, link.Ready)
}
