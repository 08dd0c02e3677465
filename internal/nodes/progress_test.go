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
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(ago(age)), Annotations: map[string]string{CertificateKey: note}},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True", LastHeartbeatTime: metav1.NewTime(ago(heartbeat))}}},
		}
	}
	note := func(from, until int) string {
		return ago(from).Format(time.RFC3339) + "/" + ago(until).Format(time.RFC3339)
	}
	is := func(kind Kind, outcome Outcome, age int) Request {
		return Request{Kind: kind, Outcome: outcome, Created: ago(age)}
	}
	issued := func(kind Kind, age int) Request {
		return Request{Kind: kind, Outcome: Approved, Created: ago(age), Issued: true, certificate: validity{ago(age), ago(-1000)}}
	}
	young, old := node(5, 0, ""), node(600, 0, "")
	const joined, noServing = "", "there is no serving request"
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
		"issued, then one that is refused": {young, []Request{is(Serving, Refused, 1), issued(Serving, 2)}, false, joined},
		"a stale one issued first":         {young, []Request{is(Serving, Pending, 1), issued(Serving, 2)}, false, "is pending"},
		"the last machine's certificate":   {young, []Request{issued(Bootstrap, 6), issued(Serving, 30)}, false, noServing},
		"cleaned up long ago":              {old, nil, false, joined},
		"old, and never approved":          {old, []Request{is(Serving, Refused, 1)}, false, "stays pending"},
		"old, and bootstrapped again":      {old, []Request{issued(Bootstrap, 1)}, false, noServing},
		"noted":                            {node(5, 0, note(4, -1000)), nil, false, joined},
		"noted, and expired":               {node(30, 0, note(20, 1)), nil, false, noServing},
		"noted for the last machine":       {node(600, 0, note(500, -1000)), []Request{issued(Bootstrap, 1)}, true, noServing},
		"the replacement has not asked":    {old, []Request{issued(Serving, 30)}, true, "there is no bootstrap request"},
		"Ready from the last machine":      {node(600, 3, ""), []Request{issued(Bootstrap, 1)}, true, "its Node to be Ready"},
		"replaced":                         {old, []Request{issued(Serving, 1), issued(Bootstrap, 2)}, true, joined},
	} {
		got := standing{row.node, row.requests, now}.waitsFor(true, row.replace)
		if contains(got, row.want) != nil || (got == joined) != (row.want == joined) {
			t.Errorf("%s: waits for %q, want %q", story, got, row.want)
		}
	}
}
