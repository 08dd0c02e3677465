package e2e

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/agent"
	"github.com/fairlead-io/fairlead/internal/agent/uplink"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/nodes"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// member is a workload cluster and its agent. Each test has a namespace of its own there.
type member struct {
	f      *fleet
	id, ns string
	kube   client.WithWatch
	config *rest.Config
	// wire lies between the agent and its API server, and link between the agent and the hub.
	wire, link *kubetest.Wire
	pruneDelay time.Duration
	agent      *agent.Agent
	stop       func()
}

// workload returns a shared cluster with no trace of an earlier agent.
func (f *fleet) workload(name string) *member {
	return f.workloadOn(kubetest.Shared(f, name), name)
}

func (f *fleet) workloadOn(plane *localkube.ControlPlane, name string) *member {
	m := &member{
		f: f, id: "c-" + name, ns: kubetest.Name("test"), kube: kubetest.Client(f, plane), config: plane.Config(),
		wire: &kubetest.Wire{}, link: &kubetest.Wire{},
	}
	for _, kind := range []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Event{}, &coordinationv1.Lease{}} {
		must(f, m.kube.DeleteAllOf(f.Context(), kind, client.InNamespace(link.AgentNamespace)))
	}
	must(f, m.kube.Create(f.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.ns}}))
	return m
}

// join registers a shared cluster and returns once its agent is linked.
func (f *fleet) join(name string) *member {
	m := f.workload(name)
	m.install(f.register(m.id).InstallURL)
	m.start()
	m.awaitLinked()
	return m
}

func (m *member) install(installURL string) {
	m.f.Helper()
	for _, item := range decoded[restapi.InstallDocument](m.f.call("GET", installURL, "").want(200)).Items {
		obj := &unstructured.Unstructured{Object: item.(map[string]any)}
		must(m.f, m.kube.Apply(m.f.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("kubectl")))
	}
}

func (m *member) start() {
	var err error
	opts := agent.Options{Config: m.wire.Config(m.config), Log: m.f.logs.logger(m.id), PruneDelay: m.pruneDelay, Transport: m.transport}
	opts.Nodes = nodes.NewService(nodes.Options{Config: opts.Config, Log: opts.Log}, nil)
	m.agent, err = agent.New(opts)
	must(m.f, err)
	m.stop = background(m.f.T, m.agent.Run)
}

// transport reaches the hub across the member's link.
func (m *member) transport(roots *x509.CertPool) uplink.Transport {
	pool := uplink.Network(roots)
	return wiredTransport{m.link.Transport(pool), pool}
}

type wiredTransport struct {
	http.RoundTripper
	pool uplink.Transport
}

func (t wiredTransport) CloseIdleConnections() { t.pool.CloseIdleConnections() }

func (m *member) awaitLinked() {
	m.f.Helper()
	eventually(m.f, func() error { return m.agent.Ready(m.f.Context()) })
}

// awaitTrouble waits until the agent says that about its link.
func (m *member) awaitTrouble(part string) {
	m.f.Helper()
	eventually(m.f, func() error { return contains(fmt.Sprint(m.agent.Ready(m.f.Context())), part) })
}

func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from %.2000q", part, text)
		}
	}
	return nil
}

// configMap is a manifest in the test's namespace.
func (m *member) configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {key: %q}}", m.ns, name, value)
}

// find returns the live object that a manifest names, or nil.
func (m *member) find(manifest string) *unstructured.Unstructured {
	m.f.Helper()
	obj := kubetest.Object(m.f, manifest)
	err := m.kube.Get(m.f.Context(), client.ObjectKeyFromObject(obj), obj)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	must(m.f, err)
	return obj
}

// await returns the live object once it exists, with the manifest's data.
func (m *member) await(manifest string) (obj *unstructured.Unstructured) {
	m.f.Helper()
	want := fmt.Sprint(kubetest.Object(m.f, manifest).Object["data"])
	eventually(m.f, func() error {
		if obj = m.find(manifest); obj == nil || fmt.Sprint(obj.Object["data"]) != want {
			return fmt.Errorf("waiting for %.300s, got %.600s", manifest, fmt.Sprint(obj))
		}
		return nil
	})
	return obj
}

func (m *member) awaitGone(manifest string) {
	m.f.Helper()
	eventually(m.f, func() error {
		if m.find(manifest) != nil {
			return fmt.Errorf("%s is still there", manifest)
		}
		return nil
	})
}

// wantSame fails unless the objects still live, under the same UIDs.
func (m *member) wantSame(objects ...*unstructured.Unstructured) {
	m.f.Helper()
	for _, before := range objects {
		now := before.DeepCopy()
		must(m.f, m.kube.Get(m.f.Context(), client.ObjectKeyFromObject(now), now))
		if now.GetUID() != before.GetUID() || now.GetDeletionTimestamp() != nil {
			m.f.Fatalf("%s %s was deleted", now.GetKind(), now.GetName())
		}
	}
}

// wantNoDeletes fails if the agent has tried to delete anything but its own records.
func (m *member) wantNoDeletes() {
	m.f.Helper()
	for _, write := range m.wire.Writes(http.MethodDelete) {
		if !strings.Contains(write, "/namespaces/"+link.AgentNamespace+"/") {
			m.f.Fatalf("the agent sent %s", write)
		}
	}
}

// awaitRepair breaks a delivered ConfigMap and waits for its repair, which also shows that a whole pass has run.
func (m *member) awaitRepair(manifest string) {
	m.f.Helper()
	must(m.f, m.kube.Patch(m.f.Context(), kubetest.Object(m.f, manifest), mergePatch(`{"data":{"key":"tampered"}}`)))
	m.await(manifest)
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}

// awaitDelivery waits until the hub shows that state for a Bundle on the cluster, with each part in its message.
func (m *member) awaitDelivery(bundle *v1alpha1.Bundle, state link.State, parts ...string) (found restapi.Delivery) {
	m.f.Helper()
	eventually(m.f, func() error {
		r := m.f.call("GET", "/clusters/"+m.id+"/deliveries", "")
		if err := r.is(200); err != nil {
			return err
		}
		for _, found = range decoded[[]restapi.Delivery](r) {
			if found.Source == string(link.BundleSource(bundle.Namespace, bundle.Name)) && string(found.State) == string(state) {
				return contains(found.Message, parts...)
			}
		}
		return fmt.Errorf("%s is not %s in %s", bundle.Name, state, r.body)
	})
	return found
}

// awaitNoDelivery waits until the agent has forgotten a Bundle.
func (m *member) awaitNoDelivery(bundle *v1alpha1.Bundle) {
	m.f.Helper()
	eventually(m.f, func() error {
		var left corev1.SecretList
		err := m.kube.List(m.f.Context(), &left, client.InNamespace(link.AgentNamespace),
			client.MatchingLabels{"fairlead.io/delivery": link.Fingerprint(link.BundleSource(bundle.Namespace, bundle.Name))})
		if err == nil && len(left.Items) > 0 {
			return fmt.Errorf("the content of %s is still stored", bundle.Name)
		}
		return err
	})
}

// bundle returns a Bundle in the hub's namespace for clusters labelled env=prod. It is not created yet.
func (f *fleet) bundle(manifests ...string) *v1alpha1.Bundle {
	b := &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.HubNamespace, Name: kubetest.Name("bundle")}}
	b.Spec.ClusterSelector.MatchLabels = map[string]string{"env": "prod"}
	b.Spec.Resources = f.resources(manifests)
	return b
}

func (f *fleet) resources(manifests []string) []runtime.RawExtension {
	resources := []runtime.RawExtension{}
	for _, manifest := range manifests {
		raw, err := yaml.YAMLToJSON([]byte(manifest))
		must(f, err)
		resources = append(resources, runtime.RawExtension{Raw: raw})
	}
	return resources
}

// create makes the Bundle, or a namesake of it.
func (f *fleet) create(b *v1alpha1.Bundle) *v1alpha1.Bundle {
	f.Helper()
	fresh := &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: b.Name}, Spec: *b.Spec.DeepCopy()}
	must(f, f.kube.Create(f.Context(), fresh))
	return fresh
}

func (f *fleet) remove(obj client.Object) {
	f.Helper()
	must(f, f.kube.Delete(f.Context(), obj))
}

// replace deletes the Bundle and makes a namesake with other manifests.
func (f *fleet) replace(b *v1alpha1.Bundle, manifests ...string) *v1alpha1.Bundle {
	f.Helper()
	f.remove(b)
	b.Spec.Resources = f.resources(manifests)
	return f.create(b)
}

// change stores an edit of the Bundle's spec.
func (f *fleet) change(b *v1alpha1.Bundle, edit func(*v1alpha1.BundleSpec)) {
	f.Helper()
	before := b.DeepCopy()
	edit(&b.Spec)
	must(f, f.kube.Patch(f.Context(), b, client.MergeFrom(before)))
}

func (f *fleet) edit(b *v1alpha1.Bundle, manifests ...string) {
	f.Helper()
	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.Resources = f.resources(manifests) })
}

// deliver creates a Bundle and waits until it is ready.
func (f *fleet) deliver(manifests ...string) *v1alpha1.Bundle {
	f.Helper()
	b := f.create(f.bundle(manifests...))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	return b
}

// awaitBundle waits for the stored Ready condition of the Bundle's current generation.
func (f *fleet) awaitBundle(b *v1alpha1.Bundle, reason string, parts ...string) {
	f.Helper()
	f.awaitCondition(b, &b.Status.Conditions, v1alpha1.ConditionReady, reason, parts...)
}

func (f *fleet) awaitCluster(id, reason string) *v1alpha1.Cluster {
	f.Helper()
	c := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: id}}
	f.awaitCondition(c, &c.Status.Conditions, v1alpha1.ConditionConnected, reason)
	return c
}

func (f *fleet) awaitCondition(obj client.Object, conditions *[]metav1.Condition, conditionType, reason string, parts ...string) {
	f.Helper()
	eventually(f, func() error {
		if err := f.kube.Get(f.Context(), client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		c := meta.FindStatusCondition(*conditions, conditionType)
		if c == nil || c.Reason != reason || c.ObservedGeneration != obj.GetGeneration() {
			return fmt.Errorf("%s: want %s at generation %d, got %+v", obj.GetName(), reason, obj.GetGeneration(), c)
		}
		return contains(c.Message, parts...)
	})
}

// awaitEvent waits for an Event of that reason about an object of that name.
func (f *fleet) awaitEvent(c client.Client, name, reason string) {
	f.Helper()
	eventually(f, func() error {
		var events corev1.EventList
		err := c.List(f.Context(), &events, client.MatchingFields{"involvedObject.name": name, "reason": reason})
		if err == nil && len(events.Items) == 0 {
			return fmt.Errorf("%s has no Event %s", name, reason)
		}
		return err
	})
}

// tenantNamespace makes a hub namespace that t-lab lists.
func (f *fleet) tenantNamespace() string {
	name := kubetest.Name("team")
	must(f, f.kube.Create(f.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	f.call("PATCH", "/tenants/t-lab", fmt.Sprintf(`{"namespaces":[%q]}`, name)).want(200)
	return name
}

// stateful returns a custom resource, its CRD and a PVC: what a wrong deletion would hurt most.
func (m *member) stateful() []string {
	return []string{
		fmt.Sprintf("{apiVersion: %s.example/v1, kind: Database, metadata: {namespace: %[1]s, name: orders}}", m.ns),
		fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.%s.example}, spec: {
			group: %[1]s.example, scope: Namespaced, names: {kind: Database, plural: databases}, versions: [
			{name: v1, served: true, storage: true,
			schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, m.ns),
		fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: data},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, m.ns),
	}
}

func (m *member) awaitAll(manifests []string) (objects []*unstructured.Unstructured) {
	m.f.Helper()
	for _, manifest := range manifests {
		objects = append(objects, m.await(manifest))
	}
	return objects
}
