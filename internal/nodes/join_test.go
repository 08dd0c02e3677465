package nodes

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

func TestABacklogAndAStrangerStopNobody(t *testing.T) {
	s := newStage(t)
	var expected []string
	for i := range 12 {
		expected = append(expected, fmt.Sprintf("n%d=10.0.0.%d", i, i+1))
	}
	ctx, cancel := context.WithTimeout(t.Context(), kubetest.Patience)
	defer cancel()
	var kubelets errgroup.Group
	kubelets.SetLimit(12)
	for i := range 200 {
		stale := kubelet.Bootstrap(fmt.Sprint("n", i%12))
		if i%5 == 0 {
			stale = kubelet.Serving(fmt.Sprint("n", i%12), "10.0.9.9") // from a lease that has run out
		}
		kubelets.Go(func() error { return s.Ask(ctx, stale) })
	}
	must(t, kubelets.Wait())
	stranger := s.ask(kubelet.Bootstrap("stranger"))

	r := s.await(expecting(expected...))
	for i := range 12 {
		kubelets.Go(func() error { return s.Join(ctx, fmt.Sprint("n", i), fmt.Sprint("10.0.0.", i+1)) })
	}
	must(t, kubelets.Wait())
	result := r.joined()
	equal(t, []any{len(result.Nodes), result.outcome(stranger)}, []any{12, Refused})
	s.wantPending(stranger)
}

func TestOneRequestsTroubleStopsNoOther(t *testing.T) {
	for _, code := range []int{http.StatusForbidden, http.StatusConflict, http.StatusUnprocessableEntity, http.StatusInternalServerError} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			s := newStage(t)
			troubled, other := s.ask(kubelet.Bootstrap("a")), s.ask(kubelet.Bootstrap("b"))
			s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
				if strings.HasSuffix(req.URL.Path, troubled.Name+"/approval") {
					return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader("a web hook says no"))}, nil
				}
				return send()
			})
			r := s.await(expecting("a", "b"))
			r.sees(other, Approved)
			r.waitsFor("a", "trying again after")
			s.wire.Set(nil)
			s.label(troubled) // spares the test the back-off
			r.sees(troubled, Approved)
		})
	}
}

func TestASecondRunWritesNothingEvenOnceTheRequestsAreGone(t *testing.T) {
	s := newStage(t)
	stranger := s.ask(kubelet.Bootstrap("stranger"))
	first := s.await(expecting("a=10.0.0.1"))
	must(t, s.Join(t.Context(), "a", "10.0.0.1"))
	first.joined()
	equal(t, s.events(stranger), []string{"check expected: node stranger is not expected"})

	s.wire.Forget()
	s.await(expecting("a=10.0.0.1")).joined()
	must(t, s.DeleteAllOf(t.Context(), &kubelet.CSR{}))
	s.await(expecting("a=10.0.0.1")).joined()
	equal(t, s.wire.Writes(), []string{})
}

func TestAnExistingNodeIsBootstrappedOnlyAsAReplacement(t *testing.T) {
	s := newStage(t)
	s.register("a")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	setReady := func(ready string) {
		patch := fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":%q,"lastHeartbeatTime":"2999-01-01T00:00:00Z"}]}}`, ready)
		must(t, s.Status().Patch(t.Context(), node, client.RawPatch(types.MergePatchType, []byte(patch))))
	}
	setReady("Unknown")
	csr, policy := s.ask(kubelet.Bootstrap("a")), expecting("a=10.0.0.1")
	r := s.await(policy)
	r.waitsFor("a", "its Node to be Ready", "check existing-node")
	s.refused(csr, "Node a already exists")
	r.giveUp()

	policy.Spec.Expected[0].Replace = true
	r = s.await(policy)
	s.issued(csr)
	setReady("True")
	r.waitsFor("a", "its serving certificate")
	s.ask(kubelet.Serving("a", "10.0.0.1"))
	r.joined()
}

func TestDeletingTheOldNodeLetsItsSuccessorIn(t *testing.T) {
	s := newStage(t)
	s.register("a")
	csr := s.ask(kubelet.Bootstrap("a"))
	r := s.await(expecting("a"))
	r.sees(csr, Refused)
	must(t, s.DeleteAllOf(t.Context(), &corev1.Node{}))
	r.sees(csr, Approved)
}

func TestWithNoAddressTheNodesReportIsAwaited(t *testing.T) {
	s := newStage(t)
	s.register("other", "10.0.0.2")
	taken, own := s.ask(kubelet.Serving("a", "10.0.0.2")), s.ask(kubelet.Serving("a", "a", "10.0.0.1"))
	r := s.await(expecting("a"))
	r.sees(own, Refused, "no Node yet")
	s.register("a", "10.0.0.1", "10.0.0.2")
	r.joined()
	equal(t, s.live(own).Annotations[RuleKey], "node a with the addresses that its Node reports")
	s.refused(taken, "10.0.0.2 also belongs to node other")
}

func TestDenyingIsOptInAndSparesWhatMayYetPass(t *testing.T) {
	s := newStage(t)
	s.register("a")
	wrong, early, stranger := s.ask(kubelet.Serving("a", "10.9.9.9")), s.ask(kubelet.Bootstrap("a")), s.ask(kubelet.Renewal("stranger"))
	policy := expecting("a=10.0.0.1")
	r := s.await(policy)
	s.refused(wrong, "check addresses")
	r.giveUp()

	policy.Spec.Deny = true
	r = s.await(policy)
	r.sees(wrong, Denied, ReasonDenied, "check addresses")
	r.sees(early, Refused)
	r.sees(stranger, Refused)
	s.wantPending(early)
	s.wantPending(stranger)
}

func TestOtherSignersAreLeftAlone(t *testing.T) {
	s := newStage(t)
	foreign := kubelet.Bootstrap("a")
	foreign.Spec.SignerName = "kubernetes.io/kube-apiserver-client"
	s.ask(foreign)
	serving, bootstrap := s.ask(kubelet.Serving("a", "a")), s.ask(kubelet.Bootstrap("a"))
	policy := expecting("a")
	policy.Spec.Serving = new(false)
	r := s.await(policy)
	s.issued(bootstrap)
	s.register("a")
	equal(t, len(r.joined().Requests), 1)
	equal(t, len(s.wire.Writes()), 1)
	s.wantPending(foreign)
	s.wantPending(serving)
}

func TestADryRunWritesNothing(t *testing.T) {
	s := newStage(t)
	good, bad := s.ask(kubelet.Bootstrap("a")), s.ask(kubelet.Serving("a", "10.9.9.9"))
	policy := expecting("a=10.0.0.1")
	policy.Spec.Deny, s.opts.DryRun = true, true
	r := s.await(policy)
	<-r.ended
	must(t, r.err)
	equal(t, []Outcome{r.result.outcome(good), r.result.outcome(bad)}, []Outcome{WouldApprove, Refused})
	equal(t, s.wire.Writes(), []string{})
}
