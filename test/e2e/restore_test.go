package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestARestoreIntoAFreshControlPlaneDeletesNothing(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	manifests := append(m.stateful()[:2], m.configMap("same", "1"))
	same, edited, released := f.deliver(manifests...), f.deliver(m.configMap("edited", "2")), f.deliver(m.configMap("released", "2"))
	missing := f.deliver(m.configMap("missing", "1"))
	objects := m.awaitAll(append(manifests, m.configMap("edited", "2"), m.configMap("released", "2"), m.configMap("missing", "1")))
	cluster := f.awaitCluster(m.id, v1alpha1.ReasonAgentConnected)

	f.stop()
	f.moveTo(kubetest.Start(t, localkube.Options{NoControllers: true}))
	f.start()
	must(t, f.kube.Create(t.Context(), &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: cluster.Name, Labels: cluster.Labels}, Spec: cluster.Spec}))
	m.awaitDelivery(same, link.Held, "the source is missing", "restored")

	// The backup has older content for two Bundles, and lacks one.
	edited.Spec.Resources, released.Spec.Resources = f.resources([]string{m.configMap("edited", "1")}), f.resources([]string{m.configMap("released", "1")})
	same, edited, released = f.create(same), f.create(edited), f.create(released)
	f.awaitBundle(same, v1alpha1.ReasonDelivered)
	equal(t, m.await(m.configMap("same", "1")).GetAnnotations()[v1alpha1.SourceUIDKey], string(same.UID))
	f.awaitBundle(edited, v1alpha1.ReasonHeld, "the source differs")
	f.awaitBundle(released, v1alpha1.ReasonHeld, "the source differs")
	m.awaitRepair(m.configMap("edited", "2"))

	// An edit ends its hold even if the agent is away when it is made.
	m.stop()
	f.edit(same, append(m.stateful()[:2], m.configMap("same", "3"))...)
	f.edit(edited, m.configMap("edited", "3"))
	m.start()
	m.awaitAll([]string{m.configMap("same", "3"), m.configMap("edited", "3")})
	m.awaitDelivery(released, link.Held)
	f.call("POST", "/clusters/c-one/release?bundle=fairlead-system/"+released.Name, "").want(200, released.Name)
	m.await(m.configMap("released", "1"))
	m.awaitDelivery(missing, link.Held)
	m.wantSame(objects...)
	m.wantNoDeletes()
}

func TestAnEtcdSnapshotFromBeforeABundleHoldsIt(t *testing.T) {
	dir, snapshot := filepath.Join(t.TempDir(), "hub"), filepath.Join(t.TempDir(), "snapshot")
	start := func() *localkube.ControlPlane {
		return kubetest.Start(t, localkube.Options{Dir: dir, NoControllers: true})
	}
	f := newFleetOn(t, start())
	m := f.join("one")
	older := f.deliver(m.configMap("older", "1"))
	f.rights.disturbed = true // a starting API server refuses all until it has read the roles
	f.plane.Stop()
	etcd := filepath.Join(dir, "kube", "etcd")
	must(t, os.CopyFS(snapshot, os.DirFS(etcd)))
	f.plane = start()
	newer := f.deliver(m.configMap("newer", "1"))
	objects := m.awaitAll([]string{m.configMap("older", "1"), m.configMap("newer", "1")})

	// The hub keeps running, and has to notice by itself. The agent has only what it saved.
	m.stop()
	f.plane.Stop()
	must(t, os.RemoveAll(etcd))
	must(t, os.Rename(snapshot, etcd))
	f.plane = start()
	m.start()
	m.awaitDelivery(newer, link.Held, "the source is missing")
	m.awaitDelivery(older, link.Ready)
	m.wantSame(objects...)
	m.wantNoDeletes()

	f.call("POST", "/clusters/c-one/release", "").want(200, newer.Name)
	m.awaitGone(m.configMap("newer", ""))
	m.wantSame(objects[0])
}

func TestUninstallingTheHubEmptiesNoCluster(t *testing.T) {
	f := newFleetOn(t, kubetest.Start(t, localkube.Options{}))
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"))
	before := m.await(m.configMap("a", "1"))

	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "bundles.fairlead.io"}}
	f.remove(crd)
	m.awaitDelivery(b, link.Held, "CustomResourceDefinition bundles.fairlead.io was deleted")
	f.awaitGone(crd)
	f.stop()
	f.start()
	m.awaitDelivery(b, link.Held)
	b = f.create(b)
	f.awaitBundle(b, v1alpha1.ReasonDelivered)

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.HubNamespace}}
	f.rights.disturbed = true // its Role goes along
	f.remove(namespace)
	f.awaitGone(namespace)
	f.call("GET", "/readyz", "").want(503, "restart the hub")
	f.stop()
	f.grantHub(f.plane)
	f.start()
	m.awaitDelivery(b, link.Held)
	m.wantSame(before)
	m.wantNoDeletes()
}

func (f *fleet) awaitGone(obj client.Object) {
	f.Helper()
	eventually(f, func() error {
		if err := f.kube.Get(f.Context(), client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is not gone (%v)", obj.GetName(), err) //nolint:errorlint // it may be nil
		}
		return nil
	})
}
