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

// CertificateKey is an annotation on a Node, with when its serving certificate was asked for, its expiry and its names.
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
		what, err = "write notes on Nodes", a.note(ctx, c.node)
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

// note keeps on a Node what its requests show.
func (a *approver) note(ctx context.Context, name string) error {
	policy := a.policy.Load()
	s := a.standing(policy, name)
	if s.node == nil || readyCondition(s.node) == nil || policy.expect(name) == nil {
		return nil
	}
	if issued := s.lastIssued(Serving); s.serving && issued != nil && issued.certificate.supersedes(notedCertificate(s.node), s) {
		c := issued.certificate
		if err := a.kube.Annotate(ctx, s.node, CertificateKey, stamp(c.asked)+"/"+stamp(c.until)+"/"+c.holds); err != nil {
			return err
		}
	}
	if s.replacing() && s.progress().Joined {
		return a.kube.Annotate(ctx, s.node, ReplacedKey, stamp(s.arrived()))
	}
	return nil
}

// supersedes never goes back in time, so that approvers with different rules do not take turns at the note.
func (c certificate) supersedes(noted certificate, s standing) bool {
	return c.asked.After(noted.asked) || c.asked.Equal(noted.asked) && s.flaw(noted) != ""
}

// notedCertificate is zero unless the Node has a note that can be read.
func notedCertificate(node *corev1.Node) certificate {
	parts := strings.Split(node.Annotations[CertificateKey], "/")
	if len(parts) != 3 {
		return certificate{}
	}
	asked, err1 := time.Parse(time.RFC3339, parts[0])
	until, err2 := time.Parse(time.RFC3339, parts[1])
	if err1 != nil || err2 != nil {
		return certificate{}
	}
	return certificate{asked, until, parts[2]}
}
