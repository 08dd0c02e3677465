package nodes

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

const (
	// cleanerAge is a little under the hour after which Kubernetes deletes a decided request.
	cleanerAge = 55 * time.Minute
	// askingTime is ample for a running kubelet to ask for a serving certificate that it lacks.
	askingTime = 2 * time.Minute
)

// Progress is how far one expected node has come.
type Progress struct {
	Name   string `json:"name"`
	Joined bool   `json:"joined"`
	// WaitsFor completes "waits for ...".
	WaitsFor string `json:"waitsFor,omitempty"`
	// Assumed means that the node counts as joined although no serving certificate was seen.
	Assumed bool `json:"assumed,omitempty"`
	// Replaced is when the machine that counts as the replacement made its bootstrap request.
	Replaced string `json:"replaced,omitempty"`
}

// progress says how far each of those nodes has come.
func (a *approver) progress(names []string) []Progress {
	policy := a.policy.Load()
	all := make([]Progress, 0, len(names))
	for _, name := range names {
		p := a.nodeState(policy, name).progress()
		p.Name = name
		all = append(all, p)
	}
	return all
}

func (p *Policy) namedNodes() []string { return slices.Sorted(maps.Keys(p.named)) }

// expectedNodes are those that the policy names or has a Machine for, and those that a pattern finds in the cluster.
func (a *approver) expectedNodes() []string {
	policy := a.policy.Load()
	present := sets.New(a.nodes.GetStore().ListKeys()...)
	for _, r := range a.requests.where(func(r Request) bool { return policy.covers(r.signer) && !r.failed() && !r.impostor }) {
		present.Insert(r.Node)
	}
	names := sets.KeySet(policy.named)
	for _, m := range policy.machines.all {
		// A Machine without a nodeRef counts under the name by which its node is present, if there is one.
		foundBelow := m.NodeName == "" && present.HasAny(hostnames(&m)...)
		if !m.Deleting && !foundBelow {
			names.Insert(machineNode(&m))
		}
	}
	for name := range present {
		if e := policy.expect(name); e != nil && !e.deleting() {
			names.Insert(name)
		}
	}
	return sets.List(names)
}

// nodeState is all that the cluster shows of one node, and what the policy asks of it.
type nodeState struct {
	node *corev1.Node
	// requests are the node's own, newest first.
	requests []Request
	// unserved means that a serving request was deleted during this run before it had a certificate.
	unserved bool
	now      time.Time

	serving, replace bool
	replaceAfter     time.Time
	// allows reports whether the node's rule admits a name or address.
	allows func(string) bool
}

func (a *approver) nodeState(policy *Policy, name string) nodeState {
	s := nodeState{
		node: kube.Cached[corev1.Node](a.nodes, name), requests: a.requests.of(name), now: time.Now(),
		serving: policy.covers(servingSigner), replace: policy.replaces(name), replaceAfter: a.replaceAfter(policy, name),
	}
	s.unserved = a.requests.wentUnserved(name) // read after the requests, so that one being deleted shows in either
	s.requests = slices.DeleteFunc(s.requests, func(r Request) bool {
		// With no Node there is nothing to hold up, and the refusal tells people whom to add as a bootstrap user.
		if r.Kind == Bootstrap && !r.approved() && s.node != nil {
			csr := kube.Cached[certificatesv1.CertificateSigningRequest](a.csrs, r.Name)
			r.impostor = csr != nil && !policy.mayBootstrap(csr.Spec.Username, csr.Spec.Groups)
		}
		uncovered := r.open() && !policy.covers(r.signer)
		return r.impostor || uncovered
	})
	c := &candidate{cluster: clusterState{node: s.node, apiService: a.apiService}, name: name, expected: policy.expect(name)}
	s.allows = func(address string) bool {
		if c.expected == nil {
			return false
		}
		_, refused := c.ruleOn(address)
		return refused == nil
	}
	return s
}

func (a *approver) expectedState(name string) (_ nodeState, expected bool) {
	policy := a.policy.Load()
	return a.nodeState(policy, name), policy.expect(name) != nil
}

func readyCondition(node *corev1.Node) *corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue {
			return &c
		}
	}
	return nil
}

func (s nodeState) progress() Progress {
	missing := s.waitsForNode()
	assumed := missing == "" && s.serving && s.mayAssume()
	if missing == "" && s.serving && !assumed {
		missing = s.waitsForServing()
	}
	if missing == "" {
		missing = s.waitsForNewerClient()
	}
	if missing != "" {
		return Progress{WaitsFor: missing}
	}
	p := Progress{Joined: true, Assumed: assumed}
	if s.replace {
		p.Replaced = stamp(s.arrived())
	}
	return p
}

// replacing is true until the Node has an annotation that the replacement asked for has joined.
func (s nodeState) replacing() bool {
	return s.replace && !annotatedReplacement(s.node).After(s.replaceAfter)
}

// waitsForNode returns "" once the Node is Ready, and is the expected machine's.
func (s nodeState) waitsForNode() string {
	if s.replacing() {
		s.requests = slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !r.Created.After(s.replaceAfter) })
		if s.last(Bootstrap) == nil && !s.replaceAfter.IsZero() {
			return "its replacement: there is no bootstrap request after " + stamp(s.replaceAfter) +
				"; if it has come already, give a time before that"
		}
	}
	bootstrapped := s.lastIssued(Bootstrap)
	if s.node == nil || s.replacing() {
		if missing := s.waitsForCertificate(Bootstrap, bootstrapped); missing != "" {
			return missing
		}
	}
	if s.node == nil {
		return "its kubelet to register the Node"
	}
	ready := readyCondition(s.node)
	// The Node of a machine that is being replaced can still read Ready from the old one.
	if ready != nil && s.replacing() && later(s.node.CreationTimestamp.Time, ready.LastHeartbeatTime.Time).Before(bootstrapped.Created) {
		ready = nil
	}
	if ready == nil {
		if last := s.last(Bootstrap); last != nil && last.Outcome == Refused {
			return "its Node to be Ready; " + last.String()
		}
		return "its Node to be Ready"
	}
	return ""
}

// waitsForNewerClient finds a client request that came after the node got in: the Node may be another machine's.
func (s nodeState) waitsForNewerClient() string {
	in := later(s.node.CreationTimestamp.Time, annotatedReplacement(s.node))
	if r := s.find(func(r Request) bool { return r.Kind != Serving && r.Issued }); r != nil {
		in = later(in, r.Created)
	}
	if r := s.find(func(r Request) bool {
		waiting := r.Outcome == Pending || r.Outcome == Refused
		return r.Kind != Serving && waiting && r.Created.After(in)
	}); r != nil {
		return "its client certificate: " + r.String()
	}
	return ""
}

// mayAssume is true for an old Node with no trace of a serving request or certificate. A kubelet that lacks its
// certificate always has a request open, so this one's was cleaned up.
func (s nodeState) mayAssume() bool {
	if s.last(Serving) != nil || s.unserved || s.replacing() || s.node.Annotations[CertificateKey] != "" {
		return false
	}
	if r := s.lastIssued(Bootstrap); r != nil && readyCondition(s.node).LastHeartbeatTime.Sub(r.Created) < askingTime {
		return false
	}
	ips := s.reportedIPs()
	atItsAddress := len(ips) == 0 || slices.ContainsFunc(ips, s.allows)
	return s.now.Sub(s.node.CreationTimestamp.Time) > cleanerAge && atItsAddress
}

func (s nodeState) waitsForServing() string {
	issued, annotated := s.lastIssued(Serving), annotatedCertificate(s.node)
	annotationIsNewer := issued == nil || annotated.asked.After(issued.Created)
	if s.flaw(annotated) == "" && annotationIsNewer {
		issued = &Request{Created: annotated.asked}
	}
	missing := s.waitsForCertificate(Serving, issued)
	unissued := s.find(func(r Request) bool { return r.Kind == Serving && !r.Issued })
	if issued != nil || unissued != nil {
		return missing
	}
	if last := s.last(Serving); last != nil {
		return "its serving certificate: the last one " + s.flawOfIssued(*last)
	}
	if annotated != (certificate{}) {
		return missing + ", and the last certificate " + s.flaw(annotated)
	}
	return missing
}

// waitsForCertificate returns "" if issued is the newest request of that kind that matters.
func (s nodeState) waitsForCertificate(kind Kind, issued *Request) string {
	certificate := map[Kind]string{Bootstrap: "its client certificate", Serving: "its serving certificate"}[kind]
	for _, r := range s.requests {
		if r.Kind != kind || r.Issued {
			continue
		}
		if issued != nil {
			// Times are in whole seconds. Within one, a success outweighs a failure, and work under way is awaited.
			alive, blocked := r.Outcome == Pending || r.approved(), r.failed() || r.Outcome == Refused
			underWay := alive && !r.Created.Before(issued.Created)
			stuck := blocked && r.Created.After(issued.Created)
			if !underWay && !stuck {
				continue
			}
		}
		if r.approved() {
			return certificate + ": the signer has yet to answer " + r.title()
		}
		return certificate + ": " + r.String()
	}
	if issued == nil {
		return certificate + ": there is no " + string(kind) + " request"
	}
	return ""
}

func (s nodeState) last(kind Kind) *Request {
	return s.find(func(r Request) bool { return r.Kind == kind })
}

// lastIssued returns the newest request whose certificate still counts.
func (s nodeState) lastIssued(kind Kind) *Request {
	return s.find(func(r Request) bool {
		if r.Kind != kind || !r.Issued {
			return false
		}
		return kind != Serving || s.flawOfIssued(r) == ""
	})
}

func (s nodeState) find(match func(Request) bool) *Request {
	if i := slices.IndexFunc(s.requests, match); i >= 0 {
		return &s.requests[i]
	}
	return nil
}

// arrived is when the present machine made its bootstrap request, as far as is known. One that is younger than the Node
// shows no new machine unless a replacement is awaited: a kubelet whose client certificate ran out makes one too.
func (s nodeState) arrived() time.Time {
	arrived := annotatedReplacement(s.node)
	if r := s.find(func(r Request) bool {
		newMachine := s.replacing() || !r.Created.After(s.node.CreationTimestamp.Time)
		return r.Kind == Bootstrap && r.Issued && newMachine
	}); r != nil {
		return later(arrived, r.Created)
	}
	return arrived
}

// flawOfIssued is flaw for a request that is still there. A kubelet forgets its open requests when it bootstraps.
func (s nodeState) flawOfIssued(r Request) string {
	if s.find(func(b Request) bool {
		return b.Kind == Bootstrap && b.Issued && b.Created.After(r.Created) && b.Created.Before(r.approvedAt)
	}) != nil {
		return "was asked for before the node bootstrapped"
	}
	return s.flaw(r.certificate)
}

// flaw says why a serving certificate does not count, or returns "" if it does.
func (s nodeState) flaw(c certificate) string {
	altNames, ips := strings.Split(c.altNames, ","), s.reportedIPs()
	switch outside := slices.IndexFunc(altNames, func(a string) bool { return !s.allows(a) }); {
	case !c.until.After(s.now):
		return "has expired"
	case c.asked.Before(s.arrived()):
		return "went to an earlier machine"
	case outside >= 0:
		return fmt.Sprintf("holds %.100q, which the node's rule does not allow", altNames[outside])
	case len(ips) > 0 && slices.ContainsFunc(altNames, isIP) && !sets.New(altNames...).HasAny(ips...):
		return "holds none of the Node's IP addresses"
	}
	return ""
}

func (s nodeState) reportedIPs() []string {
	return slices.DeleteFunc(reportedAddresses(s.node), func(a string) bool { return !isIP(a) })
}
