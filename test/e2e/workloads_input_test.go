package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

var inputs = stories{
	"what kubectl apply takes is delivered": func(_ *testing.T, f *fleet, m *member) {
		labelled := "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: " + m.ns + ", name: a, labels: {team: }, annotations: {note: }}}"
		wrapped := m.in("v1", "Secret", "wrapped", `data: {a: "aHVu\ndGVy\n", empty: }, stringData: `)
		web := m.web("replicas: 0, strategy: {}, paused: ,", "resources: {limits: {cpu: 0.5, memory: 1073741824}}, env: , args: [],")
		f.deliver(labelled, wrapped, web, m.in("v1", "ConfigMap", "empty", "data: {}, binaryData: "),
			m.in("rbac.authorization.k8s.io/v1", "Role", "'system:a b'", "rules: "),
			m.in("v1", "ConfigMap", "dollars", `data: {script: "echo ${HOME} $$ $(date) {{ x }}"}`))
		m.awaitField(labelled, "", "metadata", "labels", "team")
		m.awaitField(wrapped, "map[a:aHVudGVy empty:]", "data")
		m.awaitField(m.configMap("dollars", ""), "echo ${HOME} $$ $(date) {{ x }}", "data", "script")
	},

	"a refusal keeps its reason, however much it quotes or hides": func(t *testing.T, f *fleet, m *member) {
		long := strings.Repeat("hunter2-", 250)
		quota := m.in("v1", "ResourceQuota", "none", `spec: {hard: {secrets: "0"}}`)
		must(t, m.kube.Create(t.Context(), kubetest.Object(t, quota)))
		m.awaitField(quota, "0", "status", "used", "secrets")
		for want, manifest := range map[string]string{
			"must be no more than 63":    fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: a, labels: {a: %s}}}", m.ns, long),
			"supported values":           m.in("v1", "Service", "a", "spec: {ports: [{port: 80}], type: "+long+"}"),
			"must be no more than 253":   m.in("v1", "ConfigMap", "b", "data: {"+long[:900]+": x}"),
			"exceeded quota: none":       m.in("v1", "Secret", "a", "stringData: {a: hunter2}"),
			"data[tls.key]: FieldValueR": m.in("v1", "Secret", "b", "type: kubernetes.io/tls, stringData: {tls.crt: hunter2}"),
		} {
			b := f.create(f.bundle(manifest))
			if message := m.awaitDelivery(b, link.Failed, want).Message; strings.Contains(manifest, "Secret") && strings.Contains(message, "hunter2") {
				t.Errorf("the Secret is quoted: %s", message)
			}
			f.remove(b)
		}
	},
}
