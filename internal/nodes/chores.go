package nodes

import (
	"context"
	"errors"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
)

// CertificateKey is an annotation on a Node, with the time from the approval of its serving certificate to its expiry.
// It outlasts the request, which Kubernetes deletes after an hour. It says who has joined, and allows nothing.
const CertificateKey = v1alpha1.Group + "/serving-certificate"

const maxChoreTries = 5

// chore is a write that no approval depends on: an Event about a refused request, or else a note on a Node.
type chore struct {
	request types.UID
	name    string
	why     refusal
	node    string
}

func (a *approver) doChore(ctx context.Context, c chore) bool {
	var err error
	what := "record Events"
	if c.node != "" {
		what, err = "note serving certificates on Nodes", a.noteCertificate(ctx, c.node)
	} else {
		csr := &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: c.name, UID: c.request}}
		err = a.kube.EventOnce(ctx, csr, corev1.EventTypeWarning, ReasonRefused, c.why.String())
	}
	if err == nil || ctx.Err() != nil || errors.Is(err, guard.ErrGone) || errors.Is(err, guard.ErrStale) {
		return true
	}
	if guard.OutcomeUnknown(err) && a.chores.NumRequeues(c) < maxChoreTries {
		return false
	}
	if _, again := a.warned.LoadOrStore(what, true); !again {
		a.Log.Warn("could not "+what+"; approval goes on", "cause", err)
	}
	return true
}

func (a *approver) noteCertificate(ctx context.Context, name string) error {
	policy, node := a.policy.Load(), cached[corev1.Node](a.nodes, name)
	if node == nil || readyCondition(node) == nil || !policy.covers(servingSigner) || policy.expect(name) == nil {
		return nil
	}
	s := standing{node: node, requests: a.requests.of(name), now: time.Now()}
	issued := s.lastIssued(Serving)
	if issued == nil || !issued.certificate.from.After(notedCertificate(node).from) {
		return nil
	}
	v := issued.certificate
	return a.kube.Annotate(ctx, node, CertificateKey, v.from.Format(time.RFC3339)+"/"+v.until.Format(time.RFC3339))
}

// notedCertificate is zero unless the Node has a note that can be read.
func notedCertificate(node *corev1.Node) validity {
	first, second, _ := strings.Cut(node.Annotations[CertificateKey], "/")
	from, err1 := time.Parse(time.RFC3339, first)
	until, err2 := time.Parse(time.RFC3339, second)
	if err1 != nil || err2 != nil {
		return validity{}
	}
	return validity{from, until}
}
