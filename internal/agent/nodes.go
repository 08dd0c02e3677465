package agent

import (
	"context"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

// NodeApprover approves kubelet certificate requests. It has a policy only while the agent is linked to its hub.
type NodeApprover interface {
	// Run works until ctx ends, and calls changed whenever Status may have.
	Run(ctx context.Context, changed func())
	SetPolicy(*link.NodePolicy)
	// Pause stops approval while the policy is unknown.
	Pause()
	// Status is nil while there is nothing to say.
	Status() *v1alpha1.NodesStatus
}

// noApprover says so in the Cluster's status, if that asks for approval.
type noApprover struct{}

func (noApprover) Run(context.Context, func()) {}
func (noApprover) SetPolicy(*link.NodePolicy)  {}
func (noApprover) Pause()                      {}
func (noApprover) Status() *v1alpha1.NodesStatus {
	return &v1alpha1.NodesStatus{Problem: "this agent was started without node approval"}
}
