package e2e

import (
	"fmt"
	"testing"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

var deletions = stories{
	"what a serving pod uses is pruned after the pod": func(_ *testing.T, f *fleet, m *member) {
		uses := func(n int) []string {
			name := fmt.Sprint("settings-", n)
			return []string{
				m.web("", fmt.Sprintf("envFrom: [{configMapRef: {name: %[1]s}}], env: [{name: A, valueFrom: {secretKeyRef: {name: %[1]s, key: a}}}],", name)),
				m.configMap(name, "x"), m.in("v1", "Secret", name, "type: Opaque"),
			}
		}
		b := f.create(f.bundle(append(uses(1), m.configMap("unused", "x"))...))
		m.setPods(podServing)
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		old := m.awaitAll(uses(1)[1:])
		f.edit(b, uses(2)...)
		m.awaitGone(m.configMap("unused", ""))
		m.awaitRepair(uses(2)[1])
		m.wantSame(old...)
		m.setPods(podServing)
		m.awaitGone(uses(1)[1])
		m.awaitGone(uses(1)[2])
	},

	"no Bundle removes a part of the agent": func(t *testing.T, f *fleet, m *member) {
		parts := []string{
			"{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: fairlead-agent, name: fairlead-agent}, spec: {revisionHistoryLimit: 3}}",
			"{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: fairlead-agent, name: fairlead-agent}}",
			"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: fairlead-agent}}",
		}
		before, lodger := m.awaitAll(parts), "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: fairlead-agent, name: lodger}}"
		b := f.bundle(append(parts, lodger)...)
		b.Spec.AdoptExisting = true
		b = f.create(b)
		m.awaitField(parts[0], "3", "spec", "revisionHistoryLimit")
		f.remove(b)
		m.awaitNoDelivery(b)
		m.awaitGone(lodger)
		m.wantSame(before...)
		equal(t, m.find(parts[2]).Object["rules"], before[2].Object["rules"])
	},

	"a volume is spared with its claim, or goes after it": func(_ *testing.T, f *fleet, m *member) {
		storage := []string{
			fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
				storageClassName: %[1]s, hostPath: {path: /data}, claimRef: {namespace: %[1]s, name: data}}}`, m.ns),
			m.in("v1", "PersistentVolumeClaim", "data", "spec: {accessModes: [ReadWriteOnce], volumeName: '', storageClassName: "+m.ns+", resources: {requests: {storage: 1Gi}}}"),
		}
		b := f.deliver(storage...)
		m.awaitField(storage[1], m.ns, "spec", "volumeName") // the binder's value stands against the manifest's
		bound := m.awaitAll(storage)
		f.remove(b)
		m.awaitNoDelivery(b)
		m.wantSame(bound...)

		b.Spec.AlsoDelete = []v1alpha1.SparedKind{"PersistentVolumeClaim"}
		b = f.create(b)
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		f.remove(b)
		m.awaitGone(storage[0])
	},

	"a successor replaces what holds its port": func(_ *testing.T, f *fleet, m *member) {
		service := func(name, extra string) string {
			return m.in("v1", "Service", name, "spec: {"+extra+" type: NodePort, ports: [{port: 80, nodePort: 30011}]}")
		}
		b := f.deliver(service("old", ""), m.in("v1", "Service", "other", "spec: {ports: [{port: 80}]}"))
		old := m.find(service("old", ""))
		// One that could not be created anyway displaces nothing.
		f.edit(b, service("new", "sessionAffinity: Never,"), m.configMap("probe", "x"))
		f.awaitBundle(b, v1alpha1.ReasonFailed, "already allocated")
		m.awaitRepair(m.configMap("probe", "x"))
		m.wantSame(old, m.find(service("other", "")))
		f.edit(b, service("new", ""))
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		m.awaitGone(service("old", ""))
	},

	"a successor replaces what fills its quota, or is the default": func(t *testing.T, f *fleet, m *member) {
		quota := m.in("v1", "ResourceQuota", "room", `spec: {hard: {secrets: "1"}}`)
		must(t, m.kube.Create(t.Context(), kubetest.Object(t, quota)))
		m.awaitField(quota, "0", "status", "used", "secrets")
		named := func(name string) []string {
			return []string{
				m.in("v1", "Secret", name, "type: Opaque"),
				"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: " + name + "}, value: 0, globalDefault: true}",
			}
		}
		b := f.deliver(named("usual")...)
		f.edit(b, named("normal")...)
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		f.remove(b)
		m.awaitNoDelivery(b)
	},

	"a chart that does not render keeps only what it claims": func(_ *testing.T, f *fleet, m *member) {
		binding := func(name string) string {
			return m.in("rbac.authorization.k8s.io/v1", "RoleBinding", name, "roleRef: {kind: ClusterRole, name: admin}")
		}
		broken := f.create(m.chartBundle(`{{ fail "no admin" }}`, binding("claimed")))
		m.awaitDelivery(broken, link.Failed, "no admin")
		b := f.deliver(binding("admin"), binding("claimed"))
		f.edit(b)
		m.awaitGone(binding("admin"))
		m.awaitDelivery(b, link.Progressing, "claimed: it stays, since")
		f.remove(broken)
		m.awaitGone(binding("claimed"))
	},

	"an aggregated role goes before its parts": func(t *testing.T, f *fleet, m *member) {
		role := func(name, rest string) string {
			return fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s-%s}, %s}", m.ns, name, rest)
		}
		whole, part := role("whole", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}"), role("part", "rules: []")
		b := f.deliver(whole, part)
		m.byHand(whole, `{"metadata":{"finalizers":["example.com/slow"]}}`)
		before := m.find(part)
		f.remove(b)
		m.awaitDelivery(b, link.Progressing, "waiting for its finalizers")
		m.wantSame(before)
		m.byHand(whole, `{"metadata":{"finalizers":null}}`)
		m.awaitGone(part)
		equal(t, m.find(whole) == nil, true)
	},

	"an operator outlives its custom resources": func(_ *testing.T, f *fleet, m *member) {
		database, operator := m.stateful()[0], m.web("replicas: 0,", "")
		b := f.deliver(m.stateful()[1], database, operator)
		running := m.find(operator)
		// This Bundle claims the custom resource, and never gets to take it.
		waiting := f.bundle(database)
		waiting.Spec.DependsOn = []v1alpha1.Dependency{{LocalReference: v1alpha1.LocalReference{Name: "absent"}}}
		waiting = f.create(waiting)
		m.awaitDelivery(waiting, link.Progressing, "depends on")
		m.byHand(database, `{"metadata":{"finalizers":["example.com/backup"]}}`)
		f.remove(b)
		m.awaitDelivery(b, link.Progressing, "it stays, since")
		m.wantSame(running)
		f.remove(waiting)
		m.awaitDelivery(b, link.Progressing, "waiting for its finalizers")
		m.wantSame(running)
		m.byHand(database, `{"metadata":{"finalizers":null}}`)
		m.awaitGone(operator)
	},

	"a controller outlives a Service that it finalizes, in its own Bundle or a dependant": func(_ *testing.T, f *fleet, m *member) {
		service, controller := m.in("v1", "Service", "front", "spec: {ports: [{port: 80}]}"), m.web("replicas: 0,", "")
		base := f.deliver(m.configMap("base", "x"))
		b := f.bundle(service, controller)
		b.Spec.DependsOn = []v1alpha1.Dependency{{LocalReference: v1alpha1.LocalReference{Name: base.Name}}}
		b = f.create(b)
		f.awaitBundle(b, v1alpha1.ReasonDelivered)
		m.byHand(service, `{"metadata":{"finalizers":["example.com/balancer"]}}`)
		objects := m.awaitAll([]string{controller, m.configMap("base", "x")})
		f.remove(b)
		f.remove(base)
		m.awaitDelivery(b, link.Progressing, "waiting for its finalizers")
		m.awaitDelivery(base, link.Progressing, "is withdrawn first")
		m.wantSame(objects...)
		m.byHand(service, `{"metadata":{"finalizers":null}}`)
		m.awaitGone(m.configMap("base", ""))
	},
}
