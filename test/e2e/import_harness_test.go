package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// installClusterAPI serves one version. It uses the upstream CRDs if FAIRLEAD_UPSTREAM_CRDS names their directory.
func installClusterAPI(t *testing.T, c client.Client, version string) {
	for _, kind := range []string{"Cluster", "Machine"} {
		plural := strings.ToLower(kind) + "s"
		manifest := fmt.Appendf(nil, `{metadata: {name: %s.cluster.x-k8s.io}, spec: {group: cluster.x-k8s.io, scope: Namespaced, names: {plural: %[1]s, kind: %s},
			versions: [{name: %s, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, plural, kind, version)
		if dir := os.Getenv("FAIRLEAD_UPSTREAM_CRDS"); dir != "" {
			var err error
			manifest, err = os.ReadFile(filepath.Join(dir, "cluster.x-k8s.io_"+plural+".yaml"))
			must(t, err)
		}
		var crd apiextensionsv1.CustomResourceDefinition
		must(t, yaml.Unmarshal(manifest, &crd))
		for i, v := range crd.Spec.Versions {
			crd.Spec.Versions[i].Served, crd.Spec.Versions[i].Storage = v.Name == version, v.Name == version
		}
		must(t, client.IgnoreAlreadyExists(c.Create(t.Context(), &crd)))
		eventually(t, func() error { return c.List(t.Context(), capiList(version, kind)) })
	}
}

func capiList(version, kind string) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("cluster.x-k8s.io/" + version)
	list.SetKind(kind + "List")
	return list
}

var noFinalizers = mergePatch(`{"metadata":{"finalizers":null}}`)

// newImportFleet starts a hub on a management cluster with Cluster API and no source or record.
func newImportFleet(t *testing.T, configure ...func(*hub.Options)) *fleet {
	plane := kubetest.Shared(t, "management")
	c := kubetest.Client(t, plane)
	installClusterAPI(t, c, "v1beta2")
	records := &unstructured.UnstructuredList{}
	records.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ClusterList"))
	for _, list := range []*unstructured.UnstructuredList{capiList("v1beta2", "Cluster"), records} {
		if err := c.List(t.Context(), list); !meta.IsNoMatchError(err) {
			must(t, err)
		}
		for _, obj := range list.Items {
			must(t, client.IgnoreNotFound(c.Patch(t.Context(), &obj, noFinalizers)))
			must(t, client.IgnoreNotFound(c.Delete(t.Context(), &obj)))
		}
	}
	return newFleetOn(t, emptied(t, plane), configure...)
}

// capiCluster is a Cluster API Cluster.
type capiCluster struct {
	f               *fleet
	version         string
	namespace, name string
}

// source names a Cluster in a new namespace of t-lab. It is not created yet.
func (f *fleet) source() capiCluster { return capiCluster{f, "v1beta2", f.tenantNamespace(), "edge"} }

const optIn = "labels: {fairlead.io/import: 'true'}"

func (s capiCluster) object(metadata string) *unstructured.Unstructured {
	return kubetest.Object(s.f, fmt.Sprintf("{apiVersion: cluster.x-k8s.io/%s, kind: Cluster, spec: {paused: false}, metadata: {namespace: %s, name: %s, %s}}",
		s.version, s.namespace, s.name, metadata))
}

func (s capiCluster) create(metadata string) capiCluster {
	s.f.Helper()
	must(s.f, s.f.kube.Create(s.f.Context(), s.object(metadata)))
	return s
}

func (s capiCluster) patch(patch string) {
	s.f.Helper()
	must(s.f, s.f.kube.Patch(s.f.Context(), s.object(""), mergePatch(patch)))
}

func (s capiCluster) setStatus(status string) capiCluster {
	s.f.Helper()
	must(s.f, s.f.kube.Status().Patch(s.f.Context(), s.object(""), mergePatch(`{"status":`+status+`}`)))
	return s
}

func (s capiCluster) initialize() capiCluster {
	return s.setStatus(`{"initialization":{"controlPlaneInitialized":true}}`)
}

func (s capiCluster) live() *unstructured.Unstructured {
	s.f.Helper()
	obj := s.object("")
	must(s.f, s.f.kube.Get(s.f.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

func (s capiCluster) setKubeconfig(kubeconfig []byte) capiCluster {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name + "-kubeconfig"}, Type: "cluster.x-k8s.io/secret"}
	must(s.f, client.IgnoreNotFound(s.f.kube.Delete(s.f.Context(), secret)))
	secret.Data = map[string][]byte{"value": kubeconfig}
	must(s.f, s.f.kube.Create(s.f.Context(), secret))
	return s
}

// runsAs points the source's kubeconfig at a shared cluster.
func (s capiCluster) runsAs(name string) capiCluster {
	kubeconfig, err := os.ReadFile(kubetest.Shared(s.f, name).Kubeconfig)
	must(s.f, err)
	return s.setKubeconfig(kubeconfig)
}

// await waits until the hub says that about the import.
func (s capiCluster) await(reason string, parts ...string) (state v1alpha1.ImportState) {
	s.f.Helper()
	eventually(s.f, func() error {
		r := s.f.call("GET", "/imports", "")
		if err := r.is(200); err != nil {
			return err
		}
		for _, state = range decoded[[]v1alpha1.ImportState](r) {
			if state.Origin == s.namespace+"/"+s.name && state.Reason == reason {
				return contains(state.Message, parts...)
			}
		}
		return fmt.Errorf("%s is not %s in %s", s.name, reason, r.body)
	})
	return state
}

// record waits until the import's Cluster has that reason in its Imported condition.
func (s capiCluster) record(reason string, parts ...string) *v1alpha1.Cluster {
	s.f.Helper()
	record := clusterNamed(s.await(reason).ID)
	s.f.awaitCondition(record, &record.Status.Conditions, v1alpha1.ConditionImported, reason, parts...)
	return record
}

// enrol runs the agent that the hub installed on a shared cluster.
func (s capiCluster) enrol(m *member) *v1alpha1.Cluster {
	s.f.Helper()
	m.id = s.record(v1alpha1.ReasonInstallingAgent, "has yet to enrol").Name
	m.start()
	return s.record(v1alpha1.ReasonImported)
}

// imported returns a source whose agent runs on cluster one.
func (f *fleet) imported() (capiCluster, *member, *v1alpha1.Cluster) {
	m := f.workload("one")
	s := f.source().runsAs("one").create("labels: {fairlead.io/import: 'true', env: prod}").initialize()
	return s, m, s.enrol(m)
}

func (s capiCluster) awaitUnheld() {
	s.f.Helper()
	eventually(s.f, func() error {
		obj := s.live()
		if _, blocked := obj.GetAnnotations()["clusterctl.cluster.x-k8s.io/block-move"]; blocked || slices.Contains(obj.GetFinalizers(), v1alpha1.ImportFinalizer) {
			return fmt.Errorf("the hub still holds %v", obj)
		}
		return nil
	})
}

// vanish deletes an object and strips its finalizers.
func (f *fleet) vanish(obj client.Object) {
	f.Helper()
	f.remove(obj)
	must(f, client.IgnoreNotFound(f.kube.Patch(f.Context(), obj, noFinalizers)))
}

// moveAway does to the source what clusterctl move does, and returns the copy that the target would get.
func (s capiCluster) moveAway() *unstructured.Unstructured {
	s.patch(`{"spec":{"paused":true}}`)
	s.awaitUnheld()
	copied := s.live()
	s.patch(`{"metadata":{"annotations":{"clusterctl.cluster.x-k8s.io/delete-for-move":""}}}`)
	s.f.vanish(s.object(""))
	return copied
}

func (f *fleet) wantRecords(n int) {
	f.Helper()
	var records v1alpha1.ClusterList
	must(f, f.kube.List(f.Context(), &records))
	equal(f.T, len(records.Items), n)
}

func (m *member) installedToken() string {
	var secret corev1.Secret
	must(m.f, m.kube.Get(m.f.Context(), client.ObjectKey{Namespace: link.AgentNamespace, Name: link.SettingsSecret}, &secret))
	return string(secret.Data[link.SettingToken])
}
