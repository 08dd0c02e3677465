package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

// writes counts the agent's requests of a method for a resource in the test's namespace.
func (m *member) writes(method, resource string) int {
	return len(m.wire.Writes(method, "/namespaces/"+m.ns+"/"+resource))
}

var repetitions = stories{
	"a Job that clears itself away runs once for each manifest": func(t *testing.T, f *fleet, m *member) {
		job, probe := m.batchJob("ttlSecondsAfterFinished: 0, backoffLimit: 0,", "one"), m.configMap("probe", "x")
		b := f.create(f.bundle(job, probe))
		m.setPods(podSucceeded)
		m.awaitGone(job)
		m.awaitRepair(probe)
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		equal(t, m.writes("PATCH", "jobs"), 1)

		f.edit(b, m.batchJob("ttlSecondsAfterFinished: 0, backoffLimit: 0,", "two"), probe)
		m.setPods(`{"phase":"Failed"}`)
		m.awaitDelivery(b, link.Failed, "has failed and was cleared away")
		equal(t, m.writes("PATCH", "jobs"), 2)
		f.call("POST", bundleURL(b)+"/retry", "").want(204)
		m.await(job)
		// Our finalizer does not hold up a withdrawal.
		f.remove(b)
		m.awaitGone(job)
	},

	"a finished Job or Pod that someone clears away stays away": func(t *testing.T, f *fleet, m *member) {
		pod := m.in("v1", "Pod", "once", "spec: {restartPolicy: Never, containers: [{name: app, image: app}]}")
		for _, manifest := range []string{m.batchJob("", "one"), pod} {
			b := f.create(f.bundle(manifest, m.configMap("probe", "x")))
			m.setPods(podSucceeded)
			f.awaitBundle(b, v1alpha1.ReasonDelivered)
			must(t, m.kube.Delete(t.Context(), m.find(manifest), client.PropagationPolicy("Background")))
			m.awaitGone(manifest)
			m.awaitRepair(m.configMap("probe", "x"))
			m.awaitRepair(m.configMap("probe", "x"))
			if m.find(manifest) != nil {
				t.Fatalf("%s was made again", manifest)
			}
			f.remove(b)
			m.awaitNoDelivery(b)
		}
	},

	"an autoscaler's number stays, and kubectl's does not": func(t *testing.T, f *fleet, m *member) {
		web, probe := m.web("replicas: 1,", ""), m.configMap("probe", "x")
		b := f.create(f.bundle(web, probe))
		must(t, m.kube.SubResource("scale").Patch(t.Context(), m.await(web), mergePatch(`{"spec":{"replicas":2}}`)))
		m.awaitField(web, "1", "spec", "replicas")

		autoscaler := m.in("autoscaling/v2", "HorizontalPodAutoscaler", "web",
			"spec: {minReplicas: 3, maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}")
		f.edit(b, web, probe, autoscaler)
		scaled := m.awaitField(web, "3", "spec", "replicas")
		m.awaitRepair(probe)
		equal(t, m.find(web).GetGeneration(), scaled.GetGeneration())
		f.edit(b, m.web("replicas: 1, minReadySeconds: 4,", ""), autoscaler)
		edited := m.awaitField(web, "4", "spec", "minReadySeconds")
		equal(t, fmt.Sprint(edited.Object["spec"].(map[string]any)["replicas"], edited.GetGeneration()), fmt.Sprint(3, scaled.GetGeneration()+1))
		f.remove(b)
	},

	"an injected certificate stays": func(t *testing.T, f *fleet, m *member) {
		webhook := func(timeout int) string {
			return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s}, webhooks: [{
				name: a.b.example, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: %d, clientConfig: {caBundle: Cg==, service: {namespace: a, name: b}}}]}`, m.ns, timeout)
		}
		secret, probe := m.in("v1", "Secret", "tls", `data: {tls.crt: "", other: ""}`), m.configMap("probe", "x")
		b := f.deliver(webhook(5), secret, probe)
		certificate := base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----"))
		must(t, m.kube.Patch(t.Context(), m.find(webhook(5)), client.RawPatch("application/json-patch+json",
			fmt.Appendf(nil, `[{"op":"replace","path":"/webhooks/0/clientConfig/caBundle","value":%q}]`, certificate))))
		m.byHand(secret, fmt.Sprintf(`{"data":{"tls.crt":%q,"other":%[1]q}}`, certificate))
		m.awaitField(secret, fmt.Sprintf("map[other: tls.crt:%s]", certificate), "data")
		f.edit(b, webhook(6), secret, probe)
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		must(t, contains(fmt.Sprint(m.find(webhook(6)).Object["webhooks"]), certificate, "timeoutSeconds:6"))

		// A certificate in the manifest is no placeholder, whatever the annotations say.
		ours := base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE----- ours"))
		f.edit(b, strings.NewReplacer("Cg==", ours, "metadata: {", "metadata: {annotations: {cert-manager.io/inject-ca-from: none}, ").Replace(webhook(6)))
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		must(t, contains(fmt.Sprint(m.find(webhook(6)).Object["webhooks"]), ours))
	},

	"zero values that the server drops are quiet": func(t *testing.T, f *fleet, m *member) {
		web, probe := m.web("replicas: 0, minReadySeconds: 0, paused: false,", "stdin: false, env: [{name: A, value: ''}], args: [], resources: {},"), m.configMap("probe", "x")
		f.deliver(web, probe)
		m.byHand(web, `{"metadata":{"labels":{"theirs":"x"}}}`)
		m.awaitRepair(probe)
		m.awaitRepair(probe)
		equal(t, m.writes("PATCH", "deployments"), 1)
	},

	"a slow fight is reported": func(_ *testing.T, f *fleet, m *member) {
		b := f.deliver(m.configMap("a", "ours"))
		for range 5 {
			m.awaitRepair(m.configMap("a", "ours"))
		}
		f.awaitBundle(b, v1alpha1.ReasonDelivered, "something keeps changing ConfigMap "+m.ns+"/a")
	},
}
