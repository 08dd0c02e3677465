package nodes

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

// nextSecond makes what follows younger than what came before, since the server's times are in whole seconds.
func nextSecond() time.Time {
	last := time.Now().Truncate(time.Second)
	time.Sleep(time.Until(last.Add(time.Second)))
	return last
}

func TestAnEarlierMachinesServingRequestIsRefused(t *testing.T) {
	s := newStage(t)
	stale := s.ask(kubelet.Serving("a", "a", "10.0.0.1"))
	nextSecond()
	bootstrap := s.ask(kubelet.Bootstrap("a"))
	r := s.await(expecting("a=10.0.0.1"))
	r.sees(stale, Refused, "check stale")
	s.issued(bootstrap)
	s.register("a", "10.0.0.1")

	// Nor does it count when another approves it.
	s.decide(stale, approve)
	r.waitsFor("a", "its serving certificate: the last one")
	s.ask(kubelet.Serving("a", "a", "10.0.0.1"))
	r.joined()
}

func TestOnlyANodesOwnLaterRequestsHoldItUp(t *testing.T) {
	s := newStage(t)
	policy := expecting("a=10.0.0.1")
	r := s.await(policy)
	must(t, s.Join(t.Context(), "a", "10.0.0.1"))
	r.joined()
	r = s.await(expecting("a=10.0.0.99"))
	r.waitsFor("a", `holds "10.0.0.1", which the node's rule does not allow`)
	r.giveUp()
	nextSecond()

	denied, pending, bootstrap := kubelet.Serving("a", "a"), kubelet.Serving("a", "a"), kubelet.Bootstrap("a")
	denied.Spec.Username, pending.Spec.Username, bootstrap.Spec.Username = "system:node:b", "system:node:b", "mallory"
	s.decide(s.ask(denied), deny)
	s.ask(pending)
	s.ask(bootstrap)
	s.await(policy).joined()

	s.ask(kubelet.Bootstrap("a"))
	r = s.await(policy)
	r.waitsFor("a", "check existing-node")
	r.giveUp()
}

func TestAReplacementHappensOnceAndIsRemembered(t *testing.T) {
	s := newStage(t)
	policy := expecting("a=10.0.0.1")
	r := s.await(policy)
	must(t, s.Join(t.Context(), "a", "10.0.0.1"))
	r.joined()
	retired := nextSecond()

	policy.Spec.Expected[0].Replace = true
	r = s.await(policy)
	r.waitsFor("a", "its replacement")
	bootstrap := s.issued(s.ask(kubelet.Bootstrap("a")))
	beat := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":%q}]}}`, stamp(time.Now()))
	must(t, s.Status().Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}},
		client.RawPatch(types.MergePatchType, beat)))
	r.waitsFor("a", "went to an earlier machine")
	s.ask(kubelet.Serving("a", "a", "10.0.0.1"))
	want := []Progress{{Name: "a", Joined: true, Replaced: stamp(bootstrap.CreationTimestamp.Time)}}
	equal(t, r.joined().Nodes, want)

	must(t, s.DeleteAllOf(t.Context(), &kubelet.CSR{}))
	s.opts.ReplaceAfter = map[string]time.Time{"a": retired}
	equal(t, s.await(policy).joined().Nodes, want)
	s.service(&policy)
	s.refused(s.ask(kubelet.Bootstrap("a")), "has been replaced already")
}

func TestAReplacementIsReopenedByAskingAnewAndNotByAPause(t *testing.T) {
	s := newStage(t)
	policy := expecting("a=10.0.0.1")
	s.register("a", "10.0.0.1")
	policy.Spec.Expected[0].Replace = true
	service, _ := s.service(&policy)
	s.status(service, "its replacement")
	s.issued(s.ask(kubelet.Bootstrap("a")))
	beat := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":%q}]}}`, stamp(time.Now()))
	must(t, s.Status().Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}},
		client.RawPatch(types.MergePatchType, beat)))
	s.issued(s.ask(kubelet.Serving("a", "a", "10.0.0.1")))
	eventually(t, func() error {
		var node corev1.Node
		return errors.Join(s.Get(t.Context(), client.ObjectKey{Name: "a"}, &node), contains(fmt.Sprint(node.Annotations), ReplacedKey))
	})

	service.Pause()
	service.SetPolicy(&policy)
	nextSecond()
	third := s.ask(kubelet.Bootstrap("a"))
	s.refused(third, "has been replaced already")

	service.SetPolicy(nil)
	service.SetPolicy(&policy)
	s.issued(third)
}

func TestNothingIsAssumedOfANodeWhoseRequestWasDeleted(t *testing.T) {
	s := newStage(t)
	s.register("a")
	service, _ := s.service(new(expecting("a=10.0.0.1")))
	s.status(service, "there is no serving request")
	anHourLater := func() Progress {
		a, err := service.state()
		must(t, err)
		nodeState := a.nodeState(a.policy.Load(), "a")
		nodeState.now = nodeState.now.Add(time.Hour)
		return nodeState.progress()
	}
	equal(t, anHourLater(), Progress{Joined: true, Assumed: true})
	csr := s.ask(kubelet.Serving("a", "10.9.9.9"))
	s.status(service, "check addresses")
	s.remove(csr)
	s.status(service, "there is no serving request")
	equal(t, anHourLater().Joined, false)
}

func TestTheAPIServersServiceIPIsReserved(t *testing.T) {
	s := newStage(t)
	var api corev1.Service
	eventually(t, func() error {
		return s.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "kubernetes"}, &api)
	})
	s.register("a", api.Spec.ClusterIP)
	csr := s.ask(kubelet.Serving("a", api.Spec.ClusterIP))
	s.await(expecting("a")).sees(csr, Refused, "is reserved")
}
