package restapi

import "github.com/fairlead-io/fairlead/api/v1alpha1"

// FleetRow is one cluster of an overview, as delivery hands it to the registry.
type FleetRow struct {
	// Cluster is what Member was made from, and what rights are judged by.
	Cluster *v1alpha1.Cluster
	Member  FleetMember
	// Fingerprint changes whenever Member does.
	Fingerprint []byte
	State       FleetState
}
