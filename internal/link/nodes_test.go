package link

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

func TestAReportOnNodesIsBoundedPlainText(t *testing.T) {
	text := strings.Repeat("\x1b[2J\u202eé", 1000)
	report := Report{Nodes: &v1alpha1.NodesStatus{
		Joined: -1, Waiting: 7, Problem: text, JoinedNodes: slices.Repeat([]string{text}, 1000),
		WaitingNodes: slices.Repeat([]v1alpha1.WaitingNode{{Name: text, WaitsFor: text}}, 1000),
	}}
	report.Bound()
	got := report.Nodes
	if got.Joined != 0 || got.Waiting != 7 || len(got.JoinedNodes) != MaxNamedNodes || len(got.WaitingNodes) != MaxNamedNodes {
		t.Fatalf("got %.200v", got)
	}
	data, err := json.Marshal(got)
	if err != nil || len(data) > 24<<10 || strings.ContainsAny(string(data), "\\\u202e") {
		t.Fatalf("%d bytes: %.200s (%v)", len(data), data, err)
	}
}
