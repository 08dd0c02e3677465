package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// stories are told on one cluster, each in a namespace of its own.
type stories map[string]func(t *testing.T, f *fleet, m *member)

// TestOrdinaryWorkloads runs beside all of Kubernetes' own controllers that need no node.
func TestOrdinaryWorkloads(t *testing.T) {
	f := newFleet(t)
	m := f.workloadOn(kubetest.Start(t, localkube.Options{Controllers: []string{
		"namespace", "garbagecollector", "serviceaccount", "pvc-protection", "pv-protection", "persistentvolume-binder", "deployment",
		"replicaset", "statefulset", "job", "ttl-after-finished", "horizontalpodautoscaling", "resourcequota",
	}}), "busy")
	m.install(f.register(m.id).InstallURL)
	m.start()
	m.awaitLinked()
	for _, group := range []stories{deletions, repetitions, changes, inputs} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			t.Run(name, func(t *testing.T) {
				own, here := &fleet{T: t, plane: f.plane, kube: f.kube, wire: f.wire, logs: f.logs, url: f.url}, *m
				here.f, here.ns = own, kubetest.Name("story")
				must(t, m.kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: here.ns}}))
				group[name](t, own, &here)
			})
		}
	}
}

// in is a manifest in the test's namespace. The rest follows its metadata.
func (m *member) in(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, %s}", apiVersion, kind, m.ns, name, rest)
}

// web is a Deployment. Spec and container add to those parts of it, and end with a comma.
func (m *member) web(spec, container string) string {
	return m.in("apps/v1", "Deployment", "web", fmt.Sprintf(`spec: {%s selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{%s name: app, image: app}]}}}`, spec, container))
}

func (m *member) batchJob(spec, image string) string {
	return m.in("batch/v1", "Job", "migrate", fmt.Sprintf(`spec: {%s template: {spec: {restartPolicy: Never, containers: [{name: app, image: %s}]}}}`, spec, image))
}

// awaitField waits until a field of the live object prints as want.
func (m *member) awaitField(manifest, want string, path ...string) (obj *unstructured.Unstructured) {
	m.f.Helper()
	eventually(m.f, func() error {
		if obj = m.find(manifest); obj == nil {
			return fmt.Errorf("%.100s is missing", manifest)
		}
		if value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...); fmt.Sprint(value) != want {
			return fmt.Errorf("%v is %v, want %s", path, value, want)
		}
		return nil
	})
	return obj
}

// setPods plays the kubelet for the pods that have no status yet, once there is one. They get no address.
func (m *member) setPods(status string) {
	m.f.Helper()
	eventually(m.f, func() error {
		var pods corev1.PodList
		must(m.f, m.kube.List(m.f.Context(), &pods, client.InNamespace(m.ns), client.MatchingFields{"status.phase": "Pending"}))
		if len(pods.Items) == 0 {
			return fmt.Errorf("no pod is pending in %s", m.ns)
		}
		for _, pod := range pods.Items {
			must(m.f, client.IgnoreNotFound(m.kube.Status().Patch(m.f.Context(), &pod, mergePatch(`{"status":`+status+`}`))))
		}
		return nil
	})
}

const (
	podServing   = `{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}`
	podSucceeded = `{"phase":"Succeeded"}`
)

// byHand changes a live object, as kubectl edit would.
func (m *member) byHand(manifest, patch string) {
	m.f.Helper()
	must(m.f, m.kube.Patch(m.f.Context(), kubetest.Object(m.f, manifest), mergePatch(patch), client.FieldOwner("kubectl-edit")))
}
