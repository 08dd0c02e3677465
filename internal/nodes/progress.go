package nodes

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// cleanerAge is a little under the hour after which Kubernetes deletes a decided request.
const cleanerAge = 55 * time.Minute

// Progress is how far one expected node has come.
type Progress struct {
	Name   string `json:"name"`
	Joined bool   `json:"joined"`
	// WaitsFor completes "waits for ...".
	WaitsFor string `json:"waitsFor,omitempty"`
}

// progress says how far each of those nodes has come.
func (a *approver) progress(names []string) []Progress {
	policy, now := a.policy.Load(), time.Now()
	all := make([]Progress, 0, len(names))
	for _, name := range names {
		s := standing{node: cached[corev1.Node](a.nodes, name), requests: a.requests.of(name), now: now}
		s.requests = slices.DeleteFunc(s.requests, func(r Request) bool { return r.open() && !policy.covers(r.signer) })
		missing := s.waitsFor(policy.covers(servingSigner), policy.named[name] != nil && policy.named[name].replace)
		all = append(all, Progress{Name: name, Joined: missing == "", WaitsFor: missing})
	}
	return all
}

func (p *Policy) namedNodes() []string { return slices.Sorted(maps.Keys(p.named)) }

// expectedNodes are those that the policy names or has a Machine for, and those that a pattern finds in the cluster.
func (a *approver) expectedNodes() []string {
	policy := a.policy.Load()
	present := sets.New(a.nodes.GetStore().ListKeys()...)
	for _, r := range a.requests.where(func(r Request) bool { return policy.covers(r.signer) && !r.failed() }) {
		present.Insert(r.Node)
	}
	names := sets.KeySet(policy.named)
	for _, m := range policy.machines.all {
		if !m.Deleting && (m.NodeName != "" || !present.HasAny(hostnames(&m)...)) {
			names.Insert(machineNode(&m))
		}
	}
	for name := range present {
		if e := policy.expect(name); e != nil && (e.machine == nil || !e.machine.Deleting) {
			names.Insert(name)
		}
	}
	return sets.List(names)
}

// standing is all that the cluster shows of one node.
type standing struct {
	node *corev1.Node
	// requests come newest first.
	requests []Request
	now      time.Time
}

func readyCondition(node *corev1.Node) *corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue {
			return &c
		}
	}
	return nil
}

// waitsFor returns what the node lacks, or "" once it has joined.
func (s standing) waitsFor(serving, replace bool) string {
	bootstrapped := s.lastIssued(Bootstrap)
	if s.node == nil || replace {
		if missing := s.waitsForCertificate(Bootstrap, bootstrapped); missing != "" {
			return missing
		}
	}
	if s.node == nil {
		return "its kubelet to register the Node"
	}
	ready := readyCondition(s.node)
	// The Node of a machine that is being replaced can still read Ready from the old one.
	if ready == nil || replace && s.node.CreationTimestamp.Time.Before(bootstrapped.Created) && ready.LastHeartbeatTime.Time.Before(bootstrapped.Created) {
		if last := s.last(Bootstrap); last != nil && last.Outcome == Refused {
			return "its Node to be Ready; " + last.String()
		}
		return "its Node to be Ready"
	}
	if !serving {
		return ""
	}
	issued := s.lastIssued(Serving)
	if noted := notedCertificate(s.node); issued == nil && s.current(noted) {
		issued = &Request{Created: noted.from}
	}
	// A kubelet that lacks its certificate always has a request open. So an old Node with none had its own cleaned up.
	if issued == nil && s.last(Serving) == nil && s.now.Sub(s.node.CreationTimestamp.Time) > cleanerAge && bootstrapped == nil {
		return ""
	}
	return s.waitsForCertificate(Serving, issued)
}

// waitsForCertificate returns "" if issued is the last word on that kind of certificate.
func (s standing) waitsForCertificate(kind Kind, issued *Request) string {
	certificate := map[Kind]string{Bootstrap: "its client certificate", Serving: "its serving certificate"}[kind]
	for _, r := range s.requests {
		if r.Kind != kind || r.Issued {
			continue
		}
		if issued != nil {
			// Times are in whole seconds. Within one, a success outweighs a failure, and work under way is awaited.
			underWay := (r.Outcome == Pending || r.approved()) && !r.Created.Before(issued.Created)
			if !underWay && (!r.failed() || !r.Created.After(issued.Created)) {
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

func (s standing) last(kind Kind) *Request {
	return s.find(func(r Request) bool { return r.Kind == kind })
}

// lastIssued returns the newest request whose certificate still counts.
func (s standing) lastIssued(kind Kind) *Request {
	return s.find(func(r Request) bool {
		return r.Kind == kind && r.Issued && (kind != Serving || s.current(r.certificate))
	})
}

func (s standing) find(match func(Request) bool) *Request {
	if i := slices.IndexFunc(s.requests, match); i >= 0 {
		return &s.requests[i]
	}
	return nil
}

// current is false for a serving certificate that has expired, or went to an earlier machine of this name.
func (s standing) current(v validity) bool {
	bootstrapped := s.lastIssued(Bootstrap)
	return v.until.After(s.now) && (bootstrapped == nil || !v.from.Before(bootstrapped.Created))
}
