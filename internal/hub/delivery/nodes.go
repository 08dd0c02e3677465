package delivery

import (
	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

// nodePolicy is what a cluster's index says about node approval.
func nodePolicy(cluster *v1alpha1.Cluster) *link.NodePolicy {
	if cluster.Spec.Nodes == nil {
		return nil
	}
	policy := &link.NodePolicy{Spec: *cluster.Spec.Nodes}
	if origin := cluster.Spec.Origin; origin != nil && policy.Spec.FromMachines {
		policy.Machines = origin.Machines
	}
	return policy
}

// nodesStatus keeps the last figures while the agent has none, so that a restart changes nothing.
func nodesStatus(cluster *v1alpha1.Cluster, r *report) *v1alpha1.NodesStatus {
	switch {
	case cluster.Spec.Nodes == nil:
		return nil
	case r == nil || r.Nodes == nil:
		return cluster.Status.Nodes
	}
	return r.Nodes
}
