package e2e

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

var changes = stories{
	"an adopted object loses what kubectl apply would drop": func(t *testing.T, f *fleet, m *member) {
		both := m.in("v1", "ConfigMap", "a", "data: {one: x, two: x}")
		must(t, m.kube.Create(t.Context(), kubetest.Object(t, both), client.FieldOwner("kubectl-client-side-apply")))
		m.byHand(both, `{"data":{"theirs":"x"}}`)
		b := f.bundle(both)
		b.Spec.AdoptExisting = true
		b = f.create(b)
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		f.edit(b, m.in("v1", "ConfigMap", "a", "data: {one: x}"))
		m.awaitField(both, "map[one:x theirs:x]", "data")
	},

	"a default makes way for a changed type, and others keep their fields": func(_ *testing.T, f *fleet, m *member) {
		b := f.create(f.bundle(m.web("", "")))
		before := m.await(m.web("", ""))
		m.byHand(m.web("", ""), `{"spec":{"replicas":0}}`)
		f.edit(b, m.web("strategy: {type: Recreate}, minReadySeconds: 1,", ""))
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		m.awaitField(m.web("", ""), "map[type:Recreate]", "spec", "strategy")
		f.edit(b, m.web("", ""))
		m.awaitField(m.web("", ""), "RollingUpdate", "spec", "strategy", "type")
		m.awaitField(m.web("", ""), "<nil>", "spec", "minReadySeconds")
		m.awaitField(m.web("", ""), "0", "spec", "replicas")
		m.wantSame(before)
	},

	"a list key that was changed by hand returns": func(_ *testing.T, f *fleet, m *member) {
		service := m.in("v1", "Service", "web", "spec: {ports: [{name: http, port: 80}]}")
		f.deliver(service)
		m.byHand(service, `{"spec":{"ports":[{"name":"http","port":8080}]}}`)
		m.awaitField(service, "[map[name:http port:80 protocol:TCP targetPort:80]]", "spec", "ports")
	},

	"an immutable field says so, and recreate allows it": func(t *testing.T, f *fleet, m *member) {
		b := f.create(f.bundle(m.batchJob("", "one")))
		first := m.await(m.batchJob("", "one"))
		f.edit(b, m.batchJob("", "two"))
		message := m.awaitDelivery(b, link.Failed, "recreate: [{kind: Job}]", "spec.template: field is immutable").Message
		if len(message) > 300 {
			t.Errorf("the message quotes the template: %s", message)
		}
		// What could not be created anyway is not deleted for it.
		f.change(b, func(spec *v1alpha1.BundleSpec) {
			spec.Recreate, spec.Resources = []v1alpha1.ObjectMatch{{Kind: "Job"}}, f.resources([]string{m.batchJob("", "''")})
		})
		m.awaitDelivery(b, link.Failed, "image: Required value")
		m.wantSame(first)
		f.edit(b, m.batchJob("", "two"))
		m.awaitDelivery(b, link.Progressing, "is not ready")
		if m.await(m.batchJob("", "")).GetUID() == first.GetUID() {
			t.Fatal("the Job is the same")
		}
	},

	"immutable fields of other kinds are known, and data is not deleted for them": func(t *testing.T, f *fleet, m *member) {
		versions := func(v string) []string {
			return []string{
				m.in("v1", "Secret", "a", "immutable: true, stringData: {a: hunter"+v+"}"),
				m.in("rbac.authorization.k8s.io/v1", "RoleBinding", "a", "roleRef: {kind: Role, name: "+v+"}"),
				m.in("v1", "Service", "a", "spec: {ports: [{port: 80}], clusterIP: "+map[string]string{"one": "10.96.7.7", "two": "None"}[v]+"}"),
				m.in("apps/v1", "StatefulSet", "a", `spec: {replicas: 0, serviceName: `+v+`, selector: {matchLabels: {a: b}},
					template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: app}]}}}`),
				m.in("v1", "PersistentVolumeClaim", "a", "spec: {accessModes: [ReadWriteOnce], storageClassName: "+v+", resources: {requests: {storage: 1Gi}}}"),
			}
		}
		b := f.create(f.bundle(versions("one")...))
		claim := m.awaitAll(versions("one")[1:])[3]
		f.edit(b, versions("two")...)
		eventually(t, func() error {
			details := strings.Join(m.awaitDelivery(b, link.Failed).Details, "\n")
			if strings.Contains(details, "hunter") {
				t.Fatalf("the Secret is quoted: %s", details)
			}
			return contains(details, "kind: Secret}", "kind: RoleBinding}", "kind: Service}", "kind: StatefulSet}", "kind: PersistentVolumeClaim}")
		})
		f.change(b, func(spec *v1alpha1.BundleSpec) {
			for _, kind := range []string{"Secret", "RoleBinding", "Service", "StatefulSet", "PersistentVolumeClaim"} {
				spec.Recreate = append(spec.Recreate, v1alpha1.ObjectMatch{Kind: kind})
			}
		})
		m.awaitField(versions("two")[3], "two", "spec", "serviceName")
		m.awaitField(versions("two")[2], "None", "spec", "clusterIP")
		m.awaitField(versions("two")[1], "two", "roleRef", "name")
		m.awaitDelivery(b, link.Failed, "it holds data")
		m.wantSame(claim)
	},
}
