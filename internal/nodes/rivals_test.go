package nodes

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

const (
	approve = certificatesv1.CertificateApproved
	deny    = certificatesv1.CertificateDenied
	fail    = certificatesv1.CertificateFailed
)

func (s *stage) decide(csr *kubelet.CSR, decisions ...certificatesv1.RequestConditionType) {
	s.Helper()
	for _, decision := range decisions {
		must(s, s.Decide(s.Context(), s.live(csr), decision))
	}
}

func (s *stage) label(csr *kubelet.CSR) {
	must(s, s.Patch(s.Context(), csr.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"seen":"yes"}}}`))))
}

func (s *stage) remove(csr *kubelet.CSR) { must(s, s.Delete(s.Context(), csr)) }

func (s *stage) swap(csr, namesake *kubelet.CSR) {
	s.remove(csr)
	namesake.Name = csr.Name
	s.ask(namesake)
}

// beforeApproval runs a rival between the approver's check of csr and its write. The function that it returns waits
// until that write has been answered.
func (s *stage) beforeApproval(csr *kubelet.CSR, rival func()) (wait func()) {
	fired := s.wire.Once(http.MethodPut, csr.Name+"/approval", kubetest.Before(rival))
	return func() {
		s.Helper()
		eventually(s, func() error {
			select {
			case <-fired:
				return nil
			default:
				return errors.New("no approval was sent")
			}
		})
	}
}

// TestWhatTheServerEnforces pins the answers that approval relies on, and those that make the usual ways unsafe.
func TestWhatTheServerEnforces(t *testing.T) {
	s := newStage(t)
	bodies := []string{"uid and version", "version", "uid", "neither", "read again"}
	for _, row := range []struct {
		meanwhile string
		prepare   func(*kubelet.CSR)
		rival     func(*kubelet.CSR)
		want      []int32
	}{
		{"untouched", nil, func(*kubelet.CSR) {}, []int32{200, 200, 200, 200, 200}},
		{"approved", func(c *kubelet.CSR) { c.Spec.SignerName = "example.com/never-signs" },
			func(c *kubelet.CSR) { s.decide(c, approve) }, []int32{409, 409, 200, 200, 422}},
		{"approved and issued", nil, func(c *kubelet.CSR) { s.decide(c, approve); s.issued(c) }, []int32{409, 409, 200, 200, 422}},
		{"approved, signer failed", func(c *kubelet.CSR) { c.Spec.Usages = append(c.Spec.Usages, certificatesv1.UsageCodeSigning) },
			func(c *kubelet.CSR) {
				s.decide(c, approve)
				eventually(s, func() error { return contains(fmt.Sprint(s.live(c).Status.Conditions), "SignerValidationFailure") })
			}, []int32{409, 409, 422, 422, 422}},
		{"denied", nil, func(c *kubelet.CSR) { s.decide(c, deny) }, []int32{409, 409, 422, 422, 422}},
		{"labelled", nil, s.label, []int32{409, 409, 200, 200, 200}},
		{"deleted", nil, s.remove, []int32{404, 404, 404, 404, 404}},
		{"made again", nil, func(c *kubelet.CSR) { s.swap(c, kubelet.Bootstrap("stranger")) }, []int32{409, 409, 409, 200, 200}},
	} {
		for i, sent := range bodies {
			csr := kubelet.Bootstrap("a")
			if row.prepare != nil {
				row.prepare(csr)
			}
			row.rival(s.ask(csr))
			body := &kubelet.CSR{ObjectMeta: metav1.ObjectMeta{Name: csr.Name}}
			var err error
			switch sent {
			case "uid and version":
				body.UID, body.ResourceVersion = csr.UID, csr.ResourceVersion
			case "version":
				body.ResourceVersion = csr.ResourceVersion
			case "uid":
				body.UID = csr.UID
			case "read again":
				err = s.Get(t.Context(), client.ObjectKeyFromObject(csr), body)
			}
			if err == nil {
				err = s.Decide(t.Context(), body, approve)
			}
			code := int32(http.StatusOK)
			if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
				code = status.Status().Code
			} else {
				must(t, err)
			}
			if code != row.want[i] {
				t.Errorf("%s, sending %s: got %d, want %d (%v)", row.meanwhile, sent, code, row.want[i], err)
			}
			if erased := sent == "uid" || sent == "neither"; row.meanwhile == "labelled" && (len(s.live(csr).Labels) == 0) != erased {
				t.Errorf("labelled, sending %s: the labels are %v", sent, s.live(csr).Labels)
			}
		}
	}
}

func TestEachChangeBetweenCheckAndWriteHasItsOwnOutcome(t *testing.T) {
	for _, row := range []struct {
		meanwhile string
		rival     func(*stage, *kubelet.CSR)
		want      Outcome
		says      string
	}{
		{"untouched", func(*stage, *kubelet.CSR) {}, Approved, "for node a"},
		{"approved", func(s *stage, c *kubelet.CSR) { s.decide(c, approve) }, ApprovedByAnother, "RivalApproved"},
		{"approved and issued", func(s *stage, c *kubelet.CSR) { s.decide(c, approve); s.issued(c) }, ApprovedByAnother, "RivalApproved"},
		{"approved, signer failed", func(s *stage, c *kubelet.CSR) { s.decide(c, fail, approve) }, SigningFailed, "RivalFailed"},
		{"denied", func(s *stage, c *kubelet.CSR) { s.decide(c, deny) }, Denied, "RivalDenied"},
		{"labelled", (*stage).label, Approved, "for node a"},
		{"deleted", (*stage).remove, Gone, "deleted"},
		{"made again", func(s *stage, c *kubelet.CSR) { s.swap(c, kubelet.Serving("a", "a", "10.9.9.9")) }, Replaced, "replaced"},
	} {
		t.Run(row.meanwhile, func(t *testing.T) {
			s := newStage(t)
			s.register("a")
			csr := s.ask(kubelet.Serving("a", "a", "10.0.0.1"))
			answered := s.beforeApproval(csr, func() { row.rival(s, csr) })
			r := s.await(expecting("a=10.0.0.1"))
			answered()
			if row.want == Replaced {
				s.wantPending(csr)
				s.refused(s.live(csr), "check addresses", "10.9.9.9")
			}
			r.sees(csr, row.want, row.says)

			if row.want != Approved && row.want != ApprovedByAnother {
				// It is no success, until a later request is.
				r.waitsFor("a", "its serving certificate")
				equal(t, r.giveUp().outcome(csr), row.want)
				later := s.ask(kubelet.Serving("a", "a", "10.0.0.1"))
				equal(t, s.await(expecting("a=10.0.0.1")).joined().outcome(later), Approved)
				return
			}
			equal(t, r.joined().outcome(csr), row.want)
			live := s.issued(csr)
			if row.want == Approved {
				equal(t, []string{live.Status.Conditions[0].Reason, live.Annotations[RuleKey]}, []string{ReasonApproved, "node a"})
			} else {
				equal(t, []string{live.Status.Conditions[0].Reason, live.Annotations[RuleKey]}, []string{"RivalApproved", ""})
			}
			equal(t, live.Labels["seen"] == "yes", row.meanwhile == "labelled")
		})
	}
}

func TestBothNodesJoinWhenARivalApprovesTheFirst(t *testing.T) {
	s := newStage(t)
	first, second := s.ask(kubelet.Bootstrap("a")), s.ask(kubelet.Bootstrap("b"))
	answered := s.beforeApproval(first, func() { s.decide(first, approve) })
	r := s.await(expecting("a=10.0.0.1", "b=10.0.0.2"))
	answered()
	s.issued(first)
	s.issued(second)
	s.register("a")
	s.register("b")
	s.ask(kubelet.Serving("a", "a", "10.0.0.1"))
	s.ask(kubelet.Serving("b", "b", "10.0.0.2"))
	result := r.joined()
	equal(t, []Outcome{result.outcome(first), result.outcome(second)}, []Outcome{ApprovedByAnother, Approved})
}

func TestANamesakeThatPassesIsApprovedOnItsOwnMerits(t *testing.T) {
	s := newStage(t)
	csr, namesake := s.ask(kubelet.Bootstrap("a")), kubelet.Bootstrap("b")
	answered := s.beforeApproval(csr, func() { s.swap(csr, namesake) })
	r := s.await(expecting("a", "b"))
	answered()
	r.sees(csr, Replaced)
	r.sees(namesake, Approved, "for node b")
}

func TestAConflictRunsTheWholePolicyAgain(t *testing.T) {
	s := newStage(t)
	csr := s.ask(kubelet.Bootstrap("a"))
	s.beforeApproval(csr, func() { s.label(csr); s.register("a") })
	s.await(expecting("a")).sees(csr, Refused, "check existing-node")
	s.wantPending(csr)
}

func TestTheRealSignersFailureIsReported(t *testing.T) {
	s := newStage(t)
	s.register("a")
	csr := kubelet.Serving("a", "a")
	csr.Spec.Usages = append(csr.Spec.Usages, certificatesv1.UsageCodeSigning)
	s.ask(csr)
	r := s.await(expecting("a"))
	r.sees(csr, Refused, "check usages")
	s.decide(csr, approve)
	r.waitsFor("a", "signing failed", "SignerValidationFailure")
	s.ask(kubelet.Serving("a", "a"))
	equal(t, r.joined().outcome(csr), SigningFailed)
}

func TestA404AboutARequestThatExistsIsReported(t *testing.T) {
	s := newStage(t)
	csr := s.ask(kubelet.Bootstrap("a"))
	s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		req.URL.Path = strings.Replace(req.URL.Path, "/approval", "/elsewhere", 1)
		return send()
	})
	s.await(expecting("a=10.0.0.1")).sees(csr, Pending, "trying again after")
}

func TestALostReplyIsStillOurApproval(t *testing.T) {
	for name, fault := range map[string]kubetest.Fault{"reply": kubetest.LoseReply, "request": kubetest.LoseRequest} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.register("a")
			csr := s.ask(kubelet.Serving("a", "a"))
			s.wire.Once(http.MethodPut, "/approval", fault)
			equal(t, s.await(expecting("a")).joined().outcome(csr), Approved)
		})
	}
}

func TestALaggingCacheDoesNotHideAnExistingNode(t *testing.T) {
	s := newStage(t)
	r := s.await(expecting("a"))
	r.waitsFor("a", "there is no bootstrap request")
	defer s.wire.HoldWatches("nodes")()
	s.register("a")
	csr := s.ask(kubelet.Bootstrap("a"))
	eventually(t, func() error {
		s.wantPending(csr)
		return contains(fmt.Sprint(s.events(csr)), "check existing-node")
	})
}
