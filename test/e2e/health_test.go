package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// setPodStatus plays the kubelet for the namespace's only pod. The pod gets no address.
func (m *member) setPodStatus(status string) {
	m.f.Helper()
	eventually(m.f, func() error {
		var pods corev1.PodList
		must(m.f, m.kube.List(m.f.Context(), &pods, client.InNamespace(m.ns)))
		if len(pods.Items) != 1 {
			return fmt.Errorf("there are %d pods", len(pods.Items))
		}
		return m.kube.Status().Patch(m.f.Context(), &pods.Items[0], mergePatch(`{"status":`+status+`}`))
	})
}

func TestAStuckDeploymentGivesItsCauseUntilItRecovers(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.create(f.bundle(m.configMap("a", "1"), fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment,
		metadata: {namespace: %s, name: web}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: "web:2"}]}}}}`, m.ns)))
	m.setPodStatus(`{"containerStatuses":[{"name":"app","state":{"waiting":{"reason":"ErrImagePull"}}}]}`)
	m.awaitDelivery(b, link.Progressing, "Deployment "+m.ns+"/web is not ready: container app cannot pull image web:2")
	f.awaitBundle(b, v1alpha1.ReasonProgressing, "cannot pull image web:2")

	// The Deployment does not change with this, so only a later look can notice.
	m.setPodStatus(`{"phase":"Running","containerStatuses":[{"name":"app","state":{"waiting":{"reason":"CrashLoopBackOff"}}}]}`)
	m.awaitDelivery(b, link.Progressing, "container app keeps crashing")

	m.setPodStatus(`{"conditions":[{"type":"Ready","status":"True"}],
		"containerStatuses":[{"name":"app","ready":true,"state":{"running":{}}}]}`)
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
}

func TestAClaimThatWaitsForItsFirstPodIsHealthy(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	claim := fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: data},
		spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, m.ns)
	b := f.create(f.bundle(claim))
	m.awaitDelivery(b, link.Progressing, "its StorageClass "+m.ns+" does not exist")

	must(t, m.kube.Create(t.Context(), kubetest.Object(t, fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass,
		metadata: {name: %s}, provisioner: disks.example/csi, volumeBindingMode: WaitForFirstConsumer}`, m.ns))))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	must(t, m.kube.Patch(t.Context(), m.find(claim), mergePatch(`{"metadata":{"annotations":{"volume.kubernetes.io/selected-node":"n"}}}`)))
	m.awaitDelivery(b, link.Progressing, "it waits for a volume from disks.example/csi")
}

func TestASuspendedJobIsHealthyOnlyIfItsManifestSaysSo(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	job := func(suspend string) string {
		return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {namespace: %s, name: j},
			spec: {%s template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}`, m.ns, suspend)
	}
	b := f.deliver(job("suspend: true,"))
	f.edit(b, job(""))
	m.awaitDelivery(b, link.Progressing, "it has not finished")
	must(t, m.kube.Patch(t.Context(), m.find(job("")), mergePatch(`{"spec":{"suspend":true}}`)))
	m.awaitDelivery(b, link.Progressing, "someone has suspended it")
}

func TestHealthChecksJudgeCustomResources(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	database, crd := m.stateful()[0], m.stateful()[1]
	b := f.bundle(database, crd, m.configMap("a", "1"))
	b.Spec.HealthChecks = []v1alpha1.HealthCheck{{
		APIVersion: m.ns + ".example/v2", Kind: "Database", Failed: "status.phase == 'Broken'", Current: "status.phase == 'Up'",
	}}
	b = f.create(b)
	m.awaitDelivery(b, link.Progressing, "Database "+m.ns+"/orders is not ready", "cannot be evaluated", "status")
	must(t, m.kube.Patch(t.Context(), m.find(database), mergePatch(`{"status":{"phase":"Broken"}}`)))
	f.awaitBundle(b, v1alpha1.ReasonFailed, "orders has failed: the health check's failed is true")
	must(t, m.kube.Patch(t.Context(), m.find(database), mergePatch(`{"status":{"phase":"Up"}}`)))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	// A verdict stands until the object or the check changes.
	var reads atomic.Int32
	m.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, "/databases/orders") {
			reads.Add(1)
		}
		return send()
	})
	m.awaitRepair(m.configMap("a", "1"))
	m.awaitRepair(m.configMap("a", "1"))
	equal(t, reads.Load(), int32(0))
	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.HealthChecks[0].Current = "status.phase == 'Open'" })
	m.awaitDelivery(b, link.Progressing, "the health check's current is false")
	equal(t, reads.Load(), int32(1))

	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.HealthChecks[0].Current = "status.phase = 'Up'" })
	f.awaitBundle(b, v1alpha1.ReasonInvalidCheck, "spec.healthChecks[0].current does not compile: line 1, column 14")
	m.awaitDelivery(b, link.Failed, "does not compile")
}
