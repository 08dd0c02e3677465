package link

// What the install document creates on a cluster, and the agent reads.
const (
	// AgentNamespace contains the agent and its records. It is not the hub's, so that the hub's own cluster can join.
	AgentNamespace = "fairlead-agent"
	// AgentName is that of the agent's Deployment, ServiceAccount, role, binding and Lease.
	AgentName = "fairlead-agent"
	// SettingsSecret has the keys below.
	SettingsSecret = "fairlead-install"
	// SettingsFormat is the version of those keys.
	SettingsFormat = "1"

	SettingFormat  = "format"
	SettingHub     = "hub"
	SettingCluster = "cluster"
	SettingToken   = "token"
	SettingCA      = "ca.crt"
)

// What the agent keeps in its namespace.
const (
	IdentitySecret = "fairlead-identity"
	PastConfigMap  = "fairlead-past"
	// AgentPartLabel is on its records and their content.
	AgentPartLabel = "fairlead.io/agent-part"
)
