package link

// What the install document creates on a cluster, and the agent reads.
const (
	// AgentNamespace holds the agent and its records. It is not the hub's, so that the hub's own cluster can join.
	AgentNamespace = "fairlead-agent"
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
