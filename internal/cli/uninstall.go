package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/admin/uninstall"
	"github.com/fairlead-io/fairlead/internal/cli/console"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hub"
	"github.com/fairlead-io/fairlead/internal/hub/capi"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

type uninstallFlags struct {
	kubeconfig string
	yes        bool
}

func newUninstallCommand() *cobra.Command {
	var f uninstallFlags
	group := console.NewGroup("uninstall", "Take a hub or an agent off a cluster, and leave the workloads running")
	group.Aliases = nil
	group.PersistentFlags().StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig of the cluster (required)")
	group.PersistentFlags().BoolVar(&f.yes, "yes", false, "go ahead; without it the changes are only listed")
	group.AddCommand(&cobra.Command{
		Use:   "hub",
		Short: "Remove a stopped hub's CRDs, state and finalizers",
		Long: `Delete every Tenant, Cluster and Bundle with their CRDs, the hub's state and its admission policies, and release its
finalizers. Agents keep what they have. Take a backup and stop the hub first. For a local hub, delete its directory instead.`,
		Example: `  helm uninstall fairlead -n fairlead-system --wait
  fairlead uninstall hub --kubeconfig management.yaml --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			policies, err := hub.Policies()
			if err != nil {
				return err
			}
			return f.run(cmd, v1alpha1.HubNamespace, func(job uninstall.Job) error {
				return stopHubFirst(job.Hub(cmd.Context(), policies, uninstall.HubMarks{Kind: capi.SourceKind, Remove: capi.Unmark}))
			})
		},
	}, &cobra.Command{
		Use:   "agent",
		Short: "Remove a cluster's agent, its rights and its records",
		Long: `Delete the agent's Deployment, rights, key and records. All that it delivered keeps running.
The hub is not told: delete the cluster there with 'fairlead cluster delete'.`,
		Example: "  fairlead uninstall agent --kubeconfig edge-1.yaml --yes",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.run(cmd, link.AgentNamespace, func(job uninstall.Job) error {
				err := job.Agent(cmd.Context())
				if errors.Is(err, guard.ErrHeld) {
					return fmt.Errorf("%w: stop that process, and repeat this", err)
				}
				return err
			})
		},
	})
	return group
}

func (f *uninstallFlags) run(cmd *cobra.Command, namespace string, do func(uninstall.Job) error) error {
	if f.kubeconfig == "" {
		return errors.New("name the cluster with --kubeconfig")
	}
	quietLibraries(cmd)
	cfg, err := kube.LoadConfig(f.kubeconfig)
	if err != nil {
		return err
	}
	c, err := guard.New(cfg, scheme.All, "fairlead-uninstall")
	if err != nil {
		return err
	}
	out, changes := cmd.OutOrStdout(), 0
	fmt.Fprintf(out, "On the cluster at %s:\n", cfg.Host)
	err = do(uninstall.Job{Kube: c, Preview: !f.yes, Say: func(change string) {
		changes++
		fmt.Fprintln(out, " ", change)
	}})
	switch {
	case err != nil:
		return err
	case changes == 0:
		fmt.Fprintln(out, "There is nothing to remove.")
	case !f.yes:
		return errors.New("nothing was changed: repeat with --yes to do the above")
	default:
		fmt.Fprintf(out, "Done. The namespace stays, in case it holds something of yours. If not: kubectl delete namespace %s\n", namespace)
	}
	return nil
}
