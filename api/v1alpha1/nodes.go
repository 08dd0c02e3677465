package v1alpha1

// NodePolicy says whose kubelet certificate requests are approved. The first of expected, Machines and patterns that
// knows a node decides about it.
type NodePolicy struct {
	// Expected lists nodes by name.
	// +kubebuilder:validation:MaxItems=5000
	// +listType=map
	// +listMapKey=name
	Expected []ExpectedNode `json:"expected,omitempty"`
	// FromMachines expects the Cluster API Machines of an imported cluster.
	FromMachines bool `json:"fromMachines,omitempty"`
	// Patterns expect nodes by the form of their name. The first that matches decides.
	// +kubebuilder:validation:MaxItems=32
	Patterns []NodePattern `json:"patterns,omitempty"`
	// BootstrapUsers may ask for a node's first certificate, besides bootstrap tokens and OpenShift's bootstrapper.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	BootstrapUsers []string `json:"bootstrapUsers,omitempty"`
	// BootstrapGroups are groups whose members may do the same.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	BootstrapGroups []string `json:"bootstrapGroups,omitempty"`
	// MaxExpirationSeconds is the longest lifetime that a request may ask for. The default is 367 days.
	// +kubebuilder:validation:Minimum=600
	// +kubebuilder:validation:Maximum=2147483647
	MaxExpirationSeconds int32 `json:"maxExpirationSeconds,omitempty"`
	// Client is true by default. False leaves client requests to another approver.
	Client *bool `json:"client,omitempty"`
	// Serving is true by default. False leaves serving requests alone, and a node has joined once it is Ready.
	Serving *bool `json:"serving,omitempty"`
	// Deny denies an expected node's request that cannot pass, instead of leaving it pending. A kubelet answers a
	// denial with a new request.
	Deny bool `json:"deny,omitempty"`
}

// ExpectedNode is a node that is expected by name.
type ExpectedNode struct {
	// Name is the name of the Node.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// Addresses are the IP addresses and DNS names that its serving certificate may contain, besides its name. With
	// none, the addresses that the Node reports about itself are trusted.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=254
	Addresses []string `json:"addresses,omitempty"`
	// Replace lets a new machine bootstrap under this name although the Node exists. Remove it once that is done.
	Replace bool `json:"replace,omitempty"`
}

// NodePattern expects every node whose name has a certain form.
type NodePattern struct {
	// Name is an RE2 expression that must match the whole node name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Name string `json:"name"`
	// Ranges are the CIDR ranges in which the nodes' addresses lie.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=64
	Ranges []string `json:"ranges"`
	// Domains allow the DNS name NODE.DOMAIN besides the node's name.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=254
	Domains []string `json:"domains,omitempty"`
	// CheckDNS requires each name to resolve within the ranges, and each address to be among the answers.
	CheckDNS bool `json:"checkDNS,omitempty"`
}

// NodesStatus says how far the expected nodes have come.
type NodesStatus struct {
	// Joined counts the nodes that are Ready and have their serving certificate.
	Joined int32 `json:"joined"`
	// Waiting counts the other expected nodes.
	Waiting int32 `json:"waiting"`
	// JoinedNodes names the first 20 joined nodes.
	// +kubebuilder:validation:MaxItems=20
	JoinedNodes []string `json:"joinedNodes,omitempty"`
	// WaitingNodes has the first 20 waiting nodes.
	// +kubebuilder:validation:MaxItems=20
	WaitingNodes []WaitingNode `json:"waitingNodes,omitempty"`
	// Problem says why nothing is being approved, if that is so.
	Problem string `json:"problem,omitempty"`
}

// WaitingNode is an expected node that has not joined.
type WaitingNode struct {
	// Name is the node's name, or its Machine's while that is unknown.
	Name string `json:"name"`
	// WaitsFor says what is missing.
	WaitsFor string `json:"waitsFor"`
}
