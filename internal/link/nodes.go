package link

import (
	"strings"
	"unicode"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// Limits on node approval.
const (
	// MaxMachines bounds a policy's Machines. An agent approves nothing under a policy with more.
	MaxMachines = 5000
	// MaxNamedNodes bounds each list in a report's NodesStatus.
	MaxNamedNodes = 20
	maxNodeName   = 253
	maxWaitsFor   = 512
)

// NodePolicy is a Cluster's spec.nodes, with the Machines that it may refer to.
type NodePolicy struct {
	Spec v1alpha1.NodePolicy `json:"spec"`
	// Machines count only if Spec.FromMachines is set. Keep their order stable, since it goes into the index's tag.
	Machines []v1alpha1.Machine `json:"machines,omitempty"`
}

// boundNodes returns a copy that is within the limits and holds plain text only.
func boundNodes(s *v1alpha1.NodesStatus) *v1alpha1.NodesStatus {
	if s == nil {
		return nil
	}
	bounded := &v1alpha1.NodesStatus{Joined: max(s.Joined, 0), Waiting: max(s.Waiting, 0), Problem: plain(s.Problem, maxMessage)}
	for _, name := range s.JoinedNodes[:min(len(s.JoinedNodes), MaxNamedNodes)] {
		bounded.JoinedNodes = append(bounded.JoinedNodes, plain(name, maxNodeName))
	}
	for _, node := range s.WaitingNodes[:min(len(s.WaitingNodes), MaxNamedNodes)] {
		bounded.WaitingNodes = append(bounded.WaitingNodes,
			v1alpha1.WaitingNode{Name: plain(node.Name, maxNodeName), WaitsFor: plain(node.WaitsFor, maxWaitsFor)})
	}
	return bounded
}

func plain(s string, limit int) string {
	return clip(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, s), limit)
}
