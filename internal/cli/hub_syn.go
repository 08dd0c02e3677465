package cli

import (
	"github.com/spf13/cobra"

	"github.com/fairlead-io/fairlead/internal/hub/registry"
)

// addSynFlags adds the hub's flags for Project Syn's clients.
func addSynFlags(cmd *cobra.Command, syn *registry.Syn) {
	flags := cmd.Flags()
	flags.BoolVar(&syn.InstallSteward, "install-steward", false,
		"make install URLs install Project Syn's Steward, in place of Fairlead's agent")
	flags.StringVar(&syn.StewardImage, "steward-image", registry.DefaultStewardImage, "image that Steward's install documents name")
	flags.StringVar(&syn.Instance, "lieutenant-instance", "", "value of the fact lieutenant-instance on each new cluster")
	flags.BoolVar(&syn.ProtectClusters, "delete-protection", false, "protect clusters created through the REST API from deletion")
	flags.StringVar(&syn.OIDC.DiscoveryURL, "oidc-discovery-url", "", "OIDC discovery URL that / tells clients to log in with")
	flags.StringVar(&syn.OIDC.ClientID, "oidc-client-id", "", "OIDC client id that / tells clients to log in with")
	flags.StringVar(&syn.Vault.Addr, "vault-addr", "", "address of Vault that / tells clients")
	flags.StringVar(&syn.Vault.LoginMethod, "vault-login-method", "", "Vault login method that / tells clients")
}
