package nodes

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhatANodeWaitsFor(t *testing.T) {
	now := time.Now()
	ago := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
	node := func(age, heartbeat int, note string) *corev1.Node {
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{
				CreationTimestamp: metav1.NewTime(ago(age)), Annotations: map[string]string{CertificateKey: note},
			},
			Status: corev1.NodeStatus{
				Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True", LastHeartbeatTime: metav1.NewTime(ago(heartbeat))}},
			},
		}
	}
	note := func(from, until int) string {
		return ago(from).Format(time.RFC3339) + "/" + ago(until).Format(time.RFC3339) + "/10.0.0.1"
	}
	is := func(kind Kind, outcome Outcome, age int) Request {
		return Request{Kind: kind, Outcome: outcome, Created: ago(age)}
	}
	issued := func(kind Kind, age int) Request {
		return Request{
			Kind: kind, Outcome: Approved, Created: ago(age), Issued: true, approvedAt: ago(age),
			certificate: certificate{ago(age), ago(-1000), "10.0.0.1"},
		}
	}
	at := func(node *corev1.Node, ip string) *corev1.Node {
		node.Status.Addresses = []corev1.NodeAddress{{Address: ip}}
		return node
	}
	late, outside := issued(Serving, 30), issued(Serving, 1)
	late.approvedAt, outside.certificate.altNames = ago(1), "10.9.9.9"
	replaced := node(600, 0, note(90, -1000))
	replaced.Annotations[ReplacedKey] = stamp(ago(91))
	young, old := node(5, 0, ""), node(600, 0, "")
	const joined, assumed, noServing = "joined", "assumed", "there is no serving request"
	for story, row := range map[string]struct {
		node     *corev1.Node
		requests []Request
		replace  bool
		want     string
	}{
		"nothing yet":                      {nil, nil, false, "there is no bootstrap request"},
		"approved is not issued":           {nil, []Request{is(Bootstrap, Approved, 1)}, false, "the signer has yet to answer"},
		"no Node":                          {nil, []Request{issued(Bootstrap, 1)}, false, "to register the Node"},
		"not Ready":                        {&corev1.Node{}, []Request{issued(Serving, 1)}, false, "its Node to be Ready"},
		"Ready is not joined":              {young, nil, false, noServing},
		"issued":                           {young, []Request{issued(Serving, 1)}, false, joined},
		"denied, then issued":              {young, []Request{issued(Serving, 1), is(Serving, Denied, 2)}, false, joined},
		"issued, then denied":              {young, []Request{is(Serving, Denied, 1), issued(Serving, 2)}, false, "was denied"},
		"issued, then one that is refused": {young, []Request{is(Serving, Refused, 1), issued(Serving, 2)}, false, "stays pending"},
		"a stale one issued first":         {young, []Request{is(Serving, Pending, 1), issued(Serving, 2)}, false, "is pending"},
		"the last machine's certificate": {
			young, []Request{issued(Bootstrap, 6), issued(Serving, 30)}, false, "went to an earlier machine",
		},
		"cleaned up long ago":              {old, nil, false, assumed},
		"old, and never approved":          {old, []Request{is(Serving, Refused, 1)}, false, "stays pending"},
		"old, and bootstrapped again":      {old, []Request{issued(Bootstrap, 1)}, false, noServing},
		"annotated":                        {node(5, 0, note(4, -1000)), nil, false, joined},
		"annotated, and expired":           {node(30, 0, note(20, 1)), nil, false, noServing},
		"annotated for the last machine":   {node(600, 0, note(500, -1000)), []Request{issued(Bootstrap, 1)}, true, noServing},
		"the replacement has not asked":    {old, []Request{issued(Serving, 30)}, true, "there is no bootstrap request"},
		"Ready from the last machine":      {node(600, 3, ""), []Request{issued(Bootstrap, 1)}, true, "its Node to be Ready"},
		"refused, then issued":             {young, []Request{issued(Serving, 1), is(Serving, Refused, 2)}, false, joined},
		"refused before the annotated one": {node(600, 0, note(90, -1000)), []Request{is(Serving, Refused, 100)}, false, joined},
		"another machine asks":             {young, []Request{is(Bootstrap, Refused, 1), issued(Serving, 2)}, false, "stays pending"},
		"a backlog from before it got in": {
			young, []Request{issued(Serving, 2), issued(Bootstrap, 6), is(Bootstrap, Refused, 7)}, false, joined,
		},
		"a refused renewal":                 {young, []Request{is(Renewal, Refused, 1), issued(Serving, 2)}, false, "stays pending"},
		"a stale one that a rival approved": {old, []Request{issued(Bootstrap, 6), late}, false, "before the node bootstrapped"},
		"outside the rule":                  {young, []Request{outside}, false, "does not allow"},
		"made again at another address": {
			at(node(5, 0, ""), "10.0.0.2"), []Request{issued(Serving, 30)}, false, "none of the Node's IP",
		},
		"old, at an address outside the rule": {at(node(600, 0, ""), "10.9.9.9"), nil, false, noServing},
		"the same machine bootstraps again":   {old, []Request{issued(Bootstrap, 1), issued(Serving, 30)}, false, joined},
		"the same, with a note":               {node(600, 0, note(500, -1000)), []Request{issued(Bootstrap, 1)}, false, joined},
		"the same, and asks for nothing":      {old, []Request{issued(Bootstrap, 5)}, false, assumed},
		"old, annotated and expired":          {node(600, 0, note(500, 1)), nil, false, "has expired"},
		"replaced over an hour ago":           {replaced, nil, true, joined},
		"replaced":                            {old, []Request{issued(Serving, 1), issued(Bootstrap, 2)}, true, joined},
	} {
		p := nodeState{
			node: row.node, requests: row.requests, now: now, serving: true, replace: row.replace, replaceAfter: ago(100),
			allows: func(a string) bool { return a != "10.9.9.9" },
		}.progress()
		got := p.WaitsFor
		if p.Joined {
			got = map[bool]string{false: joined, true: assumed}[p.Assumed]
		}
		if err := contains(got, row.want); err != nil {
			t.Errorf("%s: %v", story, err)
		}
	}
}
