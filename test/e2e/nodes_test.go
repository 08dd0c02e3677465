package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/nodes"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

// kubelets plays the cluster's kubelets, and leaves no Node or request behind for the next test.
func (m *member) kubelets() (kubelet.Cluster, context.Context) {
	ctx, cancel := context.WithTimeout(m.f.Context(), kubetest.Patience)
	cluster, err := kubelet.Connect(ctx, m.config)
	must(m.f, err)
	m.f.Cleanup(func() {
		cancel()
		must(m.f, cluster.DeleteAllOf(context.Background(), &corev1.Node{}))
		must(m.f, cluster.DeleteAllOf(context.Background(), &kubelet.CSR{}))
	})
	return cluster, ctx
}

func (m *member) setNodePolicy(policy string) {
	cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: m.id}}
	must(m.f, m.f.kube.Patch(m.f.Context(), cluster, mergePatch(`{"spec":{"nodes":`+policy+`}}`)))
}

// awaitNodes waits until the Cluster's status on nodes, printed, has each part.
func (m *member) awaitNodes(parts ...string) {
	m.f.Helper()
	eventually(m.f, func() error {
		var cluster v1alpha1.Cluster
		must(m.f, m.f.kube.Get(m.f.Context(), client.ObjectKey{Name: m.id}, &cluster))
		return contains(fmt.Sprintf("%+v", cluster.Status.Nodes), parts...)
	})
}

func TestTheAgentApprovesNodesOnlyOnceConfigured(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	kubelets, ctx := m.kubelets()
	early := kubelet.Bootstrap("w1")
	must(t, kubelets.Ask(ctx, early))
	f.deliver(m.configMap("proof-of-work", "1"))
	equal(t, m.wire.Writes("certificatesigningrequests"), []string{})
	m.awaitNodes("<nil>")

	m.setNodePolicy(`{"expected":[{"name":"w1","addresses":["10.0.0.1"]},{"name":"w2"}]}`)
	must(t, kubelets.AwaitCertificate(ctx, early))
	must(t, kubelets.Join(ctx, "w1", "10.0.0.1"))
	must(t, kubelets.Obtain(ctx, kubelet.Renewal("w1")))
	m.awaitNodes("Joined:1 Waiting:1 JoinedNodes:[w1]", "Name:w2 WaitsFor:its client certificate")

	// The REST API knows nothing of the policy, and must not drop it.
	f.call("PATCH", "/clusters/"+m.id, `{"displayName":"A"}`).want(200)
	must(t, kubelets.Obtain(ctx, kubelet.Serving("w1", "10.0.0.1")))

	m.setNodePolicy(`{"patterns":[{"name":"w(","ranges":["10.0.0.0/8"]}]}`)
	m.awaitNodes("Problem:pattern", "RE2")
	m.setNodePolicy("null")
	m.awaitNodes("<nil>")
}

func TestNodeApprovalIsQuietAcrossRestartsAndStopsWithTheLink(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	kubelets, ctx := m.kubelets()
	m.setNodePolicy(`{"patterns":[{"name":"w[0-9]","ranges":["10.0.0.0/24"]}]}`)
	must(t, kubelets.Join(ctx, "w1", "10.0.0.1"))
	must(t, kubelets.Register(ctx, "w2"))
	refused := kubelet.Serving("w2", "10.9.9.9")
	must(t, kubelets.Ask(ctx, refused))
	f.awaitEvent(m.kube, refused.Name, nodes.ReasonRefused)
	m.awaitNodes("Joined:1 Waiting:1", "10.9.9.9 lies outside")
	eventually(t, func() error {
		var node corev1.Node
		return errors.Join(m.kube.Get(ctx, client.ObjectKey{Name: "w1"}, &node), contains(fmt.Sprint(node.Annotations), nodes.CertificateKey))
	})

	m.stop()
	f.stop()
	m.wire.Forget()
	f.wire.Forget()
	f.start()
	m.start()
	// A renewal shows that the approver is at work, and a delivery that hub and agent have been through their reports.
	renewal := kubelet.Renewal("w1")
	must(t, kubelets.Obtain(ctx, renewal))
	equal(t, m.wire.Writes(), []string{"PUT /apis/certificates.k8s.io/v1/certificatesigningrequests/" + renewal.Name + "/approval"})
	f.deliver(m.configMap("proof-of-work", "1"))
	equal(t, f.wire.Writes("/clusters/"), []string{})

	f.stop()
	m.awaitTrouble("hub")
	waiting := kubelet.Bootstrap("w3")
	must(t, kubelets.Ask(ctx, waiting))
	m.awaitRepair(m.configMap("proof-of-work", "1"))
	equal(t, m.wire.Writes(waiting.Name), []string{})
	f.start()
	must(t, kubelets.AwaitCertificate(ctx, waiting))
}
