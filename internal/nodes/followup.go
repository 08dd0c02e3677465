package nodes

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

// CertificateKey is an annotation on a Node, with when its serving certificate was asked for, its expiry and its names.
// It outlasts the request, which Kubernetes deletes after an hour. It says who has joined, and allows nothing.
const CertificateKey = v1alpha1.Group + "/serving-certificate"

const maxFollowUpTries = 5

// followUp is a write that no approval depends on: an Event about a refused request, or else an annotation on a Node.
type followUp struct {
	request types.UID
	name    string
	why     refusal
	node    string
}

// followUpWriter serves the queue of follow-ups.
type followUpWriter struct {
	queue workqueue.TypedRateLimitingInterface[followUp]
	kube  *guard.Client
	log   *slog.Logger
	// stateOf reports false for a node that the policy does not expect.
	stateOf func(node string) (nodeState, bool)
	// warned has the kinds of write whose failure has been logged.
	warned sync.Map
}

func (w *followUpWriter) run(ctx context.Context) {
	worker.Runner[followUp]{Queue: w.queue, Pool: worker.FixedPool(followUpWorkers), Log: w.log, Sync: w.write}.Run(ctx)
}

// write returns an error only where another try may help.
func (w *followUpWriter) write(ctx context.Context, f followUp) error {
	var err error
	what := "record Events"
	if f.node != "" {
		what, err = "annotate Nodes", w.annotate(ctx, f.node)
	} else {
		csr := &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: f.name, UID: f.request}}
		err = w.kube.EventOnce(ctx, csr, corev1.EventTypeWarning, ReasonRefused, f.why.String())
	}
	if settled := err == nil || ctx.Err() != nil || errors.Is(err, guard.ErrGone) || errors.Is(err, guard.ErrStale); settled {
		return nil
	}
	if guard.OutcomeUnknown(err) && w.queue.NumRequeues(f) < maxFollowUpTries {
		return err
	}
	if _, again := w.warned.LoadOrStore(what, true); !again {
		w.log.Warn("could not "+what+"; approval goes on", "cause", err)
	}
	return nil
}

// annotate keeps on a Node what its requests show.
func (w *followUpWriter) annotate(ctx context.Context, name string) error {
	s, expected := w.stateOf(name)
	if s.node == nil || readyCondition(s.node) == nil || !expected {
		return nil
	}
	issued := s.lastIssued(Serving)
	if s.serving && issued != nil && issued.certificate.supersedes(annotatedCertificate(s.node), s) {
		c := issued.certificate
		if err := w.kube.Annotate(ctx, s.node, CertificateKey, stamp(c.asked)+"/"+stamp(c.until)+"/"+c.altNames); err != nil {
			return err
		}
	}
	if s.replacing() && s.progress().Joined {
		return w.kube.Annotate(ctx, s.node, ReplacedKey, stamp(s.arrived()))
	}
	return nil
}

// supersedes never goes back in time, so that approvers with different rules do not take turns at the annotation.
func (c certificate) supersedes(annotated certificate, s nodeState) bool {
	if c.asked.Equal(annotated.asked) {
		return s.flaw(annotated) != ""
	}
	return c.asked.After(annotated.asked)
}

// annotatedCertificate is zero unless the Node has an annotation that can be read.
func annotatedCertificate(node *corev1.Node) certificate {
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
