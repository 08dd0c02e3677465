package nodes

import (
	"fmt"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

func machine(name, node string) v1alpha1.Machine {
	return v1alpha1.Machine{Name: name, NodeName: node, Created: metav1.NewTime(time.Now().Add(-time.Minute)),
		Addresses: []v1alpha1.MachineAddress{
			{Type: v1alpha1.InternalDNS, Address: "A.internal."}, {Type: v1alpha1.ExternalDNS, Address: "a.example.com"},
			{Type: v1alpha1.InternalIP, Address: "10.0.0.1"}, {Type: v1alpha1.ExternalIP, Address: "2001:DB8:0::1"},
		}}
}

func fromMachines(machines ...v1alpha1.Machine) *link.NodePolicy {
	return &link.NodePolicy{Spec: v1alpha1.NodePolicy{FromMachines: true}, Machines: machines}
}

func TestAMachineVouchesForWhatItListsAndNoMore(t *testing.T) {
	s := newStage(t)
	four := []string{"a.internal", "a.example.com", "10.0.0.1", "2001:db8::1"}
	s.service(fromMachines(machine("m", "a.internal")))
	equal(t, s.issued(s.ask(kubelet.Serving("a.internal", four...))).Annotations[RuleKey], "Machine m")
	s.refused(s.ask(kubelet.Serving("a.internal", append(four, "10.0.0.5")...)), "check addresses: Machine m does not list 10.0.0.5")
}

func TestAServingRequestWaitsForItsMachinesNodeRef(t *testing.T) {
	s := newStage(t)
	policy := fromMachines(machine("m", ""))
	policy.Spec.Deny = true
	service, _ := s.service(policy)
	s.status(service, "Waiting:1", "a.internal", "there is no bootstrap request")
	s.issued(s.ask(kubelet.Bootstrap("a.internal")))
	s.register("a.internal")
	csr := s.ask(kubelet.Serving("a.internal", "a.internal", "10.0.0.1"))
	s.refused(csr, "check machine: Machine m has no nodeRef yet")
	s.status(service, "Waiting:1", "has no nodeRef yet")

	service.SetPolicy(fromMachines(machine("m", "a.internal")))
	s.issued(csr)
	s.status(service, "Joined:1 Waiting:0")
}

func TestARequestThatCameBeforeItsMachineWasKnownIsApprovedThen(t *testing.T) {
	s := newStage(t)
	service, _ := s.service(fromMachines())
	csr := s.ask(kubelet.Bootstrap("a.internal"))
	s.refused(csr, "check expected")
	service.SetPolicy(fromMachines(machine("m", "")))
	s.issued(csr)
}

func TestRenewalsAreApprovedAndARestartIsQuiet(t *testing.T) {
	s := newStage(t)
	policy := &link.NodePolicy{
		Spec: v1alpha1.NodePolicy{Patterns: []v1alpha1.NodePattern{{Name: "w[0-9]", Ranges: []string{"10.0.0.0/24"}}}},
	}
	service, stop := s.service(policy)
	must(t, s.Join(t.Context(), "w1", "10.0.0.1"))
	s.issued(s.ask(kubelet.Renewal("w1")))
	s.issued(s.ask(kubelet.Serving("w1", "w1", "10.0.0.1")))
	s.register("w2")
	s.refused(s.ask(kubelet.Serving("w2", "10.0.1.2")), "outside the pattern's ranges")
	before := s.status(service, "Joined:1 Waiting:1", "outside")
	stop()
	// A short run does its follow-ups before it ends, so it leaves none over and shows all that a restart would write.
	policy.Spec.Expected = expecting("w1=10.0.0.1").Spec.Expected
	s.await(*policy).joined()
	s.wire.Forget()
	s.await(*policy).joined()
	service, _ = s.service(policy)
	equal(t, s.status(service, "Joined:"), before)
	equal(t, s.wire.Writes(), []string{})
}

func TestAMistakeInThePolicyStopsAllApproval(t *testing.T) {
	s := newStage(t)
	good, bad := expecting("a"), expecting("a")
	bad.Spec.Patterns = []v1alpha1.NodePattern{{Name: "w(", Ranges: []string{"10.0.0.0/8"}}}
	service, stop := s.service(&good)
	s.status(service, "Waiting:1")
	service.SetPolicy(&bad)
	csr := s.ask(kubelet.Bootstrap("a"))
	s.status(service, "Problem:pattern", "RE2")
	stop()
	s.wantPending(csr)
}

func TestTheStatusIsBounded(t *testing.T) {
	s := newStage(t)
	var many []string
	for i := range MaxNodes {
		many = append(many, fmt.Sprint("n", i))
	}
	service, _ := s.service(new(expecting(many...)))
	equal(t, len(s.status(service, "Waiting:5000").WaitingNodes), link.MaxNamedNodes)
}

func TestARightThatIsTakenAwayEndsTheRun(t *testing.T) {
	s := newStage(t)
	certificates := []string{"certificates.k8s.io"}
	signers := rbacv1.PolicyRule{
		APIGroups: certificates, Resources: []string{"signers"}, ResourceNames: []string{"kubernetes.io/*"}, Verbs: []string{"approve"},
	}
	s.opts.Config.BearerToken = kubetest.Token(t, s.Cluster, signers,
		rbacv1.PolicyRule{APIGroups: certificates, Resources: []string{"certificatesigningrequests"}, Verbs: []string{"list", "watch"}},
		rbacv1.PolicyRule{APIGroups: certificates, Resources: []string{"certificatesigningrequests/approval"}, Verbs: []string{"update"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get", "list", "watch"}})
	r := s.await(expecting("a", "b"))
	must(t, s.Join(t.Context(), "a"))

	var roles rbacv1.ClusterRoleList
	must(t, s.List(t.Context(), &roles))
	for _, role := range roles.Items {
		if len(role.Rules) > 0 && role.Rules[0].String() == signers.String() {
			before := role.DeepCopy()
			role.Rules = role.Rules[1:]
			must(t, s.Patch(t.Context(), &role, client.MergeFrom(before)))
		}
	}
	eventually(t, func() error {
		return contains(fmt.Sprint(NewService(s.opts, nil).Check(t.Context(), compile(t, expecting("b")))), "lack")
	})
	s.ask(kubelet.Bootstrap("b"))
	<-r.ended
	must(t, contains(fmt.Sprint(r.err), "approve on signers named "+clientSigner))
}
