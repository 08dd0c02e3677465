package nodes

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// Annotations that are written together with a decision.
const (
	// RuleKey has the rule that allowed an approval.
	RuleKey = v1alpha1.Group + "/approval-rule"
	// RunKey tells a run's own decisions from a rival's, even when the reply was lost.
	RunKey = v1alpha1.Group + "/approver-run"
)

// Kind is what a request is for.
type Kind string

// The kinds.
const (
	Bootstrap Kind = "bootstrap"
	Renewal   Kind = "renewal"
	Serving   Kind = "serving"
)

func kindOf(csr *certificatesv1.CertificateSigningRequest) Kind {
	switch {
	case csr.Spec.SignerName == servingSigner:
		return Serving
	case strings.HasPrefix(csr.Spec.Username, nodePrefix):
		return Renewal
	}
	return Bootstrap
}

// Outcome is what became of a request.
type Outcome string

// The outcomes. After the first three the request is still pending.
const (
	// Pending means that it is not judged yet, or that the decision could not be written yet.
	Pending           Outcome = "pending"
	Refused           Outcome = "refused"
	WouldApprove      Outcome = "would-approve"
	Approved          Outcome = "approved"
	ApprovedByAnother Outcome = "approved-by-another"
	Denied            Outcome = "denied"
	SigningFailed     Outcome = "signing-failed"
	Gone              Outcome = "gone"
	Replaced          Outcome = "replaced"
)

// Request is one kubelet certificate request. Other people's words in it are escaped, but for its name.
type Request struct {
	Name    string    `json:"name"`
	UID     types.UID `json:"uid"`
	Node    string    `json:"node"`
	Kind    Kind      `json:"kind"`
	Created time.Time `json:"created"`
	Outcome Outcome   `json:"outcome"`
	// Issued is true once it has its certificate.
	Issued bool `json:"issued"`
	// Rule is the rule that allowed it, and Check the check that did not.
	Rule    string `json:"rule,omitempty"`
	Check   string `json:"check,omitempty"`
	Message string `json:"message,omitempty"`

	signer string
	// impostor is true for a serving or renewal request that the node itself did not make.
	impostor    bool
	approvedAt  time.Time
	certificate certificate
}

// certificate is what progress needs to know of one.
type certificate struct {
	// asked tells which machine has the key. The time of approval does not, since a request can outlive its machine.
	asked, until time.Time
	// altNames has the names and addresses, joined by commas so that a Request stays comparable.
	altNames string
}

func newCertificate(asked time.Time, from *x509.Certificate) certificate {
	var altNames []string
	for _, name := range from.DNSNames {
		altNames = append(altNames, cmp.Or(dnsName(name), "?"))
	}
	for _, ip := range from.IPAddresses {
		altNames = append(altNames, ip.String())
	}
	return certificate{asked, from.NotAfter.UTC(), strings.Join(altNames, ",")}
}

func newRequest(csr *certificatesv1.CertificateSigningRequest) Request {
	content, _ := parseContent(csr.Spec.Request) // the signature check says what is wrong with it
	node := nodeOf(content)
	return Request{
		Name: csr.Name, UID: csr.UID, Node: node, Kind: kindOf(csr), Created: csr.CreationTimestamp.UTC(),
		Outcome: Pending, signer: csr.Spec.SignerName, impostor: kindOf(csr) != Bootstrap && csr.Spec.Username != nodePrefix+node,
	}
}

func (r Request) open() bool {
	return r.Outcome == Pending || r.Outcome == Refused || r.Outcome == WouldApprove
}

func (r Request) approved() bool { return r.Outcome == Approved || r.Outcome == ApprovedByAnother }
func (r Request) failed() bool   { return r.Outcome == Denied || r.Outcome == SigningFailed }
func (r Request) judged() bool   { return r.Outcome != Pending || r.Message != "" }

// with returns r with another outcome, and nothing left of the last one's reasons.
func (r Request) with(outcome Outcome, rule, check, message string) Request {
	r.Outcome, r.Rule, r.Check, r.Message = outcome, rule, check, message
	return r
}

// seen returns r as the stored object shows it.
func (r Request) seen(csr *certificatesv1.CertificateSigningRequest, run string) Request {
	var approval *certificatesv1.CertificateSigningRequestCondition
	for _, c := range csr.Status.Conditions {
		why := escaped(strings.Trim(c.Reason+": "+c.Message, ": "))
		switch c.Type {
		case certificatesv1.CertificateDenied:
			return r.with(Denied, "", "", why)
		case certificatesv1.CertificateFailed:
			return r.with(SigningFailed, r.Rule, "", why)
		case certificatesv1.CertificateApproved:
			approval = &c
		}
	}
	switch {
	case approval == nil:
		return r
	case r.approved(): // a careless rival can overwrite the reason and the annotations later
	case csr.Annotations[RunKey] == run:
		r = r.with(Approved, escaped(csr.Annotations[RuleKey]), "", "")
	default:
		r = r.with(ApprovedByAnother, "", "", escaped(approval.Reason))
	}
	if chain, err := cert.ParseCertsPEM(csr.Status.Certificate); err == nil && !r.Issued {
		r.Issued, r.approvedAt, r.certificate = true, approval.LastUpdateTime.UTC(), newCertificate(r.Created, chain[0])
	}
	return r
}

// escaped makes other people's words short and safe to print.
func escaped(s string) string {
	quoted := fmt.Sprintf("%.300q", s)
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(quoted[1 : len(quoted)-1])
}

// String says what became of the request, in one line.
func (r Request) String() string {
	var what string
	switch r.Outcome {
	case Pending:
		what = strings.TrimSuffix("is pending: "+r.Message, ": ")
	case Refused:
		what = fmt.Sprintf("stays pending: check %s: %s", r.Check, r.Message)
	case WouldApprove:
		what = "would be approved for " + r.Rule
	case Approved:
		what = "was approved for " + r.Rule
	case ApprovedByAnother:
		what = "was approved by another: " + r.Message
	case Denied:
		what = "was denied: " + r.Message
	case SigningFailed:
		what = "was approved, but signing failed: " + r.Message
	case Gone:
		what = "is gone: it was deleted before it had a certificate"
	case Replaced:
		what = "was replaced by another request of the same name"
	}
	return r.title() + " " + what
}

// title quotes the name, which may contain nearly any character.
func (r Request) title() string { return fmt.Sprintf("%s request %.100q", r.Kind, r.Name) }
