package health

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestMain(m *testing.M) { os.Exit(kubetest.Main(m)) }

var workloadKinds = []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job"}

// site is a namespace on a cluster that has Kubernetes' controllers, and the test for its scheduler and kubelet.
type site struct {
	*testing.T
	kube client.Client
	ns   string
}

func newSite(t *testing.T, kube client.Client, labels map[string]string) *site {
	s := &site{T: t, kube: kube, ns: kubetest.Name("test")}
	kubetest.Must(t, kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ns, Labels: labels}}))
	return s
}

func (s *site) create(manifest string) *unstructured.Unstructured {
	s.Helper()
	obj := kubetest.Object(s, manifest)
	obj.SetNamespace(s.ns)
	kubetest.Must(s, s.kube.Create(s.Context(), obj))
	return obj
}

// workload makes one whose pods have the label app. PodSpec is empty, or ends in a comma.
func (s *site) workload(kind, app, podSpec string) *unstructured.Unstructured {
	s.Helper()
	apiVersion, selector := "apps/v1", fmt.Sprintf("selector: {matchLabels: {app: %s}},", app)
	if kind == "Job" {
		apiVersion, selector, podSpec = "batch/v1", "backoffLimit: 0,", podSpec+"restartPolicy: Never,"
	}
	return s.create(fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s template: {metadata: {labels: {app: %s}},
		spec: {%s tolerations: [{operator: Exists}], containers: [{name: c, image: "i:1"}]}}}}`,
		apiVersion, kind, strings.ToLower(kind), selector, app, podSpec))
}

// pod waits for the pod whose name starts so, and that has that image.
func (s *site) pod(prefix, image string) (found *corev1.Pod) {
	s.Helper()
	kubetest.Eventually(s, func() error {
		var pods corev1.PodList
		kubetest.Must(s, s.kube.List(s.Context(), &pods, client.InNamespace(s.ns)))
		for _, pod := range pods.Items {
			if strings.HasPrefix(pod.Name, prefix) && pod.Spec.Containers[0].Image == image {
				found = &pod
				return nil
			}
		}
		return fmt.Errorf("%s has no pod with %s", prefix, image)
	})
	return found
}

func (s *site) setStatus(obj client.Object, status string) {
	s.Helper()
	kubetest.Must(s, s.kube.Status().Patch(s.Context(), obj, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`))))
}

// awaitCause waits for a cause that starts so.
func (s *site) awaitCause(obj *unstructured.Unstructured, want string) {
	s.Helper()
	kubetest.Eventually(s, func() error {
		kubetest.Must(s, s.kube.Get(s.Context(), client.ObjectKeyFromObject(obj), obj))
		got, err := findCause(s.Context(), s.kube, obj)
		if err != nil || !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			return fmt.Errorf("%s: got %q, %v; want %q", obj.GetKind(), got, err, want) //nolint:errorlint // err may be nil
		}
		return nil
	})
}

func waiting(reason, message string) string {
	return fmt.Sprintf(`{"containerStatuses":[{"name":"c","state":{"waiting":{"reason":%q,"message":%q}}}]}`, reason, message)
}

func TestCauses(t *testing.T) {
	kube := kubetest.Client(t, kubetest.Start(t, localkube.Options{
		Controllers: []string{"serviceaccount", "deployment", "replicaset", "statefulset", "daemonset", "job"},
	}))
	kubetest.Must(t, kube.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}))
	for name, test := range map[string]func(*testing.T, client.Client){
		"refusals": testRefusals, "pods": testPodTroubles, "mounts": testMounts, "other pods": testOtherPodsDoNotCount, "reads": testReads,
	} {
		t.Run(name, func(t *testing.T) { test(t, kube) })
	}
}

func testRefusals(t *testing.T, kube client.Client) {
	guarded, full := newSite(t, kube, map[string]string{"pod-security.kubernetes.io/enforce": "baseline"}), newSite(t, kube, nil)
	quota := full.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: "3"}}}`)
	full.setStatus(quota, `{"hard":{"pods":"3"},"used":{"pods":"3"}}`)
	for _, kind := range workloadKinds {
		guarded.awaitCause(guarded.workload(kind, kind, "hostPID: true,"),
			`its pods are refused by Pod Security: they violate PodSecurity "baseline:latest": host namespaces (hostPID=true)`)
		full.awaitCause(full.workload(kind, kind, ""), "its pods are refused: exceeded quota: q, requested: pods=1, limited: pods=3")
	}
}

func testPodTroubles(t *testing.T, kube client.Client) {
	s := newSite(t, kube, nil)
	for _, kind := range workloadKinds {
		obj := s.workload(kind, kind, "")
		pod := s.pod(obj.GetName(), "i:1")
		s.awaitCause(obj, "")
		s.setStatus(pod, `{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable",
			"message":"0/1 nodes are available: 1 Insufficient cpu."}]}`)
		s.awaitCause(obj, "a pod is unschedulable: Insufficient cpu")
		s.setStatus(pod, `{"conditions":null}`)
		s.setStatus(pod, waiting("ErrImagePull", "rpc error"))
		s.awaitCause(obj, "container c cannot pull image i:1 (ImagePullBackOff)")
		s.setStatus(pod, waiting("CreateContainerConfigError", `secret "db" not found`))
		s.awaitCause(obj, `container c cannot start: secret "db" not found`)
		s.setStatus(pod, waiting("CrashLoopBackOff", "back-off 40s restarting failed container=c pod="+pod.Name))
		s.awaitCause(obj, "container c keeps crashing (CrashLoopBackOff)")
		if kind == "Job" {
			s.setStatus(pod, `{"phase":"Failed","containerStatuses":[{"name":"c","state":{"terminated":{"exitCode":3}}}]}`)
			s.awaitCause(obj, "container c ended with exit code 3")
		}
	}
}

func testMounts(t *testing.T, kube client.Client) {
	s := newSite(t, kube, nil)
	obj := s.workload("Deployment", "web", `nodeName: node,
		volumes: [{name: a, configMap: {name: extra, optional: true}}, {name: b, secret: {secretName: tls}}],`)
	s.awaitCause(obj, "a pod mounts Secret tls, which does not exist")
	s.create("{apiVersion: v1, kind: Secret, metadata: {name: tls}}")
	s.awaitCause(obj, "")

	pod := s.pod("deployment", "i:1")
	event := func(name, kind, reason, message string) {
		s.create(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: %s}, type: %s, reason: %s, message: %q,
			involvedObject: {kind: Pod, namespace: %s, name: %s, uid: %q}}`, name, kind, reason, message, s.ns, pod.Name, pod.UID))
	}
	event("first", "Warning", "FailedCreatePodSandBox", fmt.Sprintf("no network for %s(%s)", pod.Name, pod.UID))
	s.awaitCause(obj, fmt.Sprintf("a pod cannot start (FailedCreatePodSandBox): no network for %s*(*)", pod.GenerateName))
	event("second", "Normal", "Pulling", "")
	s.awaitCause(obj, "")
}

func testOtherPodsDoNotCount(t *testing.T, kube client.Client) {
	s := newSite(t, kube, nil)
	obj := s.workload("Deployment", "web", "")
	s.workload("Job", "web", "")
	s.setStatus(s.pod("job", "i:1"), waiting("ErrImagePull", ""))
	s.setStatus(s.pod("deployment", "i:1"), waiting("CrashLoopBackOff", ""))
	s.awaitCause(obj, "container c keeps crashing")

	kubetest.Must(t, kube.Patch(t.Context(), obj,
		client.RawPatch(types.JSONPatchType, []byte(`[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"i:2"}]`))))
	s.pod("deployment", "i:2")
	s.awaitCause(obj, "")
}

// countingReader counts the reads of whole objects, with which each search begins.
type countingReader struct {
	client.Reader
	gets int
}

func (r *countingReader) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	r.gets++
	return r.Reader.Get(ctx, key, obj, opts...)
}

func testReads(t *testing.T, kube client.Client) {
	s := newSite(t, kube, nil)
	job := s.workload("Job", "j", "")
	s.setStatus(s.pod("job", "i:1"), `{"phase":"Failed","containerStatuses":[{"name":"c","state":{"terminated":{"exitCode":3}}}]}`)
	var monitor Monitor
	reader := &countingReader{Reader: kube}
	judge := func(own, want Result, wantAgain bool, wantGets int) {
		t.Helper()
		subject := Subject{Kind: job.GroupVersionKind(), Key: client.ObjectKeyFromObject(job), UID: job.GetUID(), Result: own}
		got, again := monitor.Judge(t.Context(), reader, nil, subject)
		if got != want || (again > 0) != wantAgain || reader.gets != wantGets {
			t.Fatalf("for %+v: got %+v, again in %s, after %d reads", own, got, again, reader.gets)
		}
	}
	// An ordinary run costs no read.
	judge(podsMissing, podsMissing, true, 0)
	judge(healthy, healthy, false, 0)
	// A failure has its cause at once, and for good.
	judge(failed("it is over"), failed("it is over: container c ended with exit code 3"), false, 1)
	judge(failed("it is over"), failed("it is over: container c ended with exit code 3"), false, 1)
}
