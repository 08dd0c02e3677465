package v1alpha1

// What a hub keeps in HubNamespace.
const (
	// HubLease is held by the replica that delivers.
	HubLease = "fairlead-hub"
	// HubKeySecret contains the key from which install tokens are derived.
	HubKeySecret = "fairlead-hub-key"
	// LedgerName is the ConfigMap that orders all indexes.
	LedgerName = "fairlead-ledger"
	// HubPartLabel is on the ConfigMaps and Secrets that contain Bundles' revisions.
	HubPartLabel = "fairlead.io/hub-part"
)
