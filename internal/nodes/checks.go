package nodes

import (
	"crypto/x509"
	"fmt"
	"net/netip"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
)

// checks is the policy. Each may rely on those before it.
var checks = []struct {
	name string
	run  func(*candidate) *refusal
}{
	{"signer", checkSigner},
	{"requester", checkRequester},
	{"signature", checkSignature},
	{"subject", checkSubject},
	{"usages", checkUsages},
	{"lifetime", checkLifetime},
	{"expected", checkExpected},
	{"machine", checkMachine},
	{"existing-node", checkExistingNode},
	{"names", checkNames},
	{"addresses", checkAddresses},
	{"stale", checkStale},
	{"dns", checkDNS},
}

// clusterState is what a judgement needs to know besides the policy and the request.
type clusterState struct {
	// node is the Node that the request names, or nil.
	node *corev1.Node
	// reporters names the Nodes that have a name or address.
	reporters func(address string) []string
	// resolve returns errLookingUp until it has an answer.
	resolve func(name string) ([]netip.Addr, error)
	// apiService has the addresses of the Service kubernetes, if they are known.
	apiService []string
	// bootstrapped is when the node's newest bootstrap request that passes or was approved was made.
	bootstrapped time.Time
	// replaceAfter parts the old machine's requests from those of its replacement.
	replaceAfter time.Time
	now          time.Time
}

// candidate is one request on its way through the checks.
type candidate struct {
	cluster clusterState
	policy  *Policy
	csr     *certificatesv1.CertificateSigningRequest
	// content is nil, and name empty, if the request cannot be read.
	content    *x509.CertificateRequest
	unreadable error
	name       string
	// expected is nil for a node that the policy does not know.
	expected *expectation
}

// refusal is why a request did not pass.
type refusal struct {
	check, message string
	// final means that only another policy could let the request pass.
	final bool
	// undecided means that the check has yet to get its answer.
	undecided bool
}

func never(format string, args ...any) *refusal {
	return &refusal{message: fmt.Sprintf(format, args...), final: true}
}

func notYet(format string, args ...any) *refusal {
	return &refusal{message: fmt.Sprintf(format, args...)}
}

func (r *refusal) String() string { return fmt.Sprintf("check %s: %s", r.check, r.message) }

// verdict has a rule or a refusal.
type verdict struct {
	rule    string
	refusal *refusal
	// restsOnNode means that the Node's absence or its addresses let the request pass.
	restsOnNode bool
	deny        bool
}

// judge runs every check, in order, up to the first that refuses.
func (p *Policy) judge(csr *certificatesv1.CertificateSigningRequest, state clusterState) verdict {
	c := &candidate{cluster: state, policy: p, csr: csr}
	c.content, c.unreadable = parseContent(csr.Spec.Request)
	c.name = nodeOf(c.content)
	c.expected = p.expect(c.name)
	for _, check := range checks {
		if r := check.run(c); r != nil {
			r.check = check.name
			// An unexpected node's request may be another approver's to approve, and a denial cannot be taken back.
			return verdict{refusal: r, deny: p.spec.Deny && r.final && c.expected != nil}
		}
	}
	trustedNode := c.serving() && c.expected.trustsNode()
	return verdict{rule: c.expected.rule, restsOnNode: c.bootstrap() || trustedNode}
}

func (c *candidate) serving() bool   { return c.csr.Spec.SignerName == servingSigner }
func (c *candidate) bootstrap() bool { return kindOf(c.csr) == Bootstrap }

func checkExpected(c *candidate) *refusal {
	switch {
	case c.expected == nil:
		return notYet("node %s is not expected", c.name)
	case c.expected.pattern != nil && reserved(c.name):
		return never("%s is a reserved name, which no pattern admits", c.name)
	}
	return nil
}

func checkExistingNode(c *candidate) *refusal {
	switch {
	case !c.bootstrap() || c.cluster.node == nil:
	case !c.expected.replace:
		return notYet("Node %s already exists: delete it, or ask for its replacement", c.name)
	case annotatedReplacement(c.cluster.node).After(c.cluster.replaceAfter):
		return notYet("Node %s has been replaced already: ask for its replacement anew", c.name)
	case !c.csr.CreationTimestamp.After(c.cluster.replaceAfter):
		return notYet("Node %s is to be replaced by a machine that asks after %s", c.name, stamp(c.cluster.replaceAfter))
	}
	return nil
}

// checkStale keeps a certificate from the key of a machine that is gone. A kubelet asks again every 15 minutes, so the
// limit on age costs it nothing, and takes over once the bootstrap request has been cleaned up.
func checkStale(c *candidate) *refusal {
	switch made := c.csr.CreationTimestamp.Time; {
	case !c.serving():
	case made.Before(c.cluster.bootstrapped):
		return notYet("it is older than the node's bootstrap request of %s, so it may be an earlier machine's",
			stamp(c.cluster.bootstrapped))
	case c.cluster.now.Sub(made) > cleanerAge:
		return never("it is more than %.0f minutes old, and a kubelet that still waited would have asked again", cleanerAge.Minutes())
	}
	return nil
}
