package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/admin/backup"
	"github.com/fairlead-io/fairlead/internal/cli/console"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hub"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

const restoreManager = "fairlead-restore"

func newBackupCommand() *cobra.Command {
	var state stateFlags
	var force bool
	var argoCDNamespace string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a hub's state to a file",
		Long: `Save the fleet, its Bundles with their revisions, the Secrets and ConfigMaps that they name, and what managed clusters
get of Argo CD's. The hub may be running.

The file holds the hub key and those Secrets, and is not encrypted. With - for FILE it goes to standard output.`,
		Example: `  fairlead backup hub.json.gz
  fairlead backup --kubeconfig management.yaml - | age -r "$recipient" > hub.json.gz.age`,
		Args: console.OneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkDestination(args[0], force); err != nil {
				return err
			}
			return state.open(cmd, false, func(cfg *rest.Config, where string) error {
				c, err := guard.New(cfg, scheme.All, restoreManager)
				if err != nil {
					return err
				}
				b, err := backup.Take(cmd.Context(), c, argoCDNamespace)
				if err != nil {
					return fmt.Errorf("back up %s: %w", where, err)
				}
				if args[0] == "-" {
					err = b.Write(cmd.OutOrStdout())
				} else {
					err = b.Save(args[0])
				}
				if err != nil {
					return fmt.Errorf("write %s: %w", args[0], err)
				}
				fmt.Fprintf(cmd.ErrOrStderr(), "Saved %s from %s.\nThe backup holds Secrets in clear: keep it private.\n",
					backup.Count(b.Objects), where)
				if b.LacksProjects() {
					fmt.Fprintf(cmd.ErrOrStderr(), "It has Applications but no AppProject. "+
						"If the hub's are not in %s, repeat with --argocd-namespace.\n", argoCDNamespace)
				}
				return nil
			})
		},
	}
	state.add(cmd)
	cmd.Flags().StringVar(&argoCDNamespace, "argocd-namespace", v1alpha1.DefaultArgoCDNamespace,
		"namespace of the hub's AppProjects and repository Secrets, as the hub is told")
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE if it exists")
	return cmd
}

func checkDestination(path string, force bool) error {
	if path == "-" {
		if out, err := os.Stdout.Stat(); err == nil && out.Mode()&fs.ModeCharDevice != 0 {
			return errors.New("a backup is binary and secret: send standard output to a file or a pipe")
		}
		return nil
	}
	switch file, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !file.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file: name one, or - for standard output", path)
	case !force:
		return fmt.Errorf("%s exists: choose another name, or replace it with --force", path)
	}
	return nil
}

func newRestoreCommand() *cobra.Command {
	var state stateFlags
	var existing string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring a hub's state back from a file",
		Long: `Create what a backup has and the cluster lacks. Stop the hub first, or restore before its first start.

Nothing is deleted on any cluster: agents hold what is missing or differs. A restore can be repeated.
It undoes the revocations and deletions that were made after the backup. With - for FILE it reads standard input.`,
		Example: `  fairlead restore hub.json.gz --data-dir ~/fairlead-hub
  age -d -i key.txt hub.json.gz.age | fairlead restore - --kubeconfig management.yaml`,
		Args: console.OneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			choice := backup.Existing(existing)
			if !slices.Contains([]backup.Existing{backup.Refuse, backup.Keep, backup.Replace}, choice) {
				return fmt.Errorf("--existing %q: use refuse, keep or replace", existing)
			}
			b, err := readBackup(cmd, args[0])
			if err != nil {
				return err
			}
			return state.open(cmd, !dryRun, func(cfg *rest.Config, where string) error {
				c, err := guard.New(cfg, scheme.All, restoreManager)
				if err != nil {
					return err
				}
				var plan backup.Plan
				if dryRun {
					plan, err = b.Compare(cmd.Context(), c)
				} else {
					plan, err = b.Restore(cmd.Context(), c, choice, func(ctx context.Context) error { return hub.Install(ctx, cfg) })
				}
				if err == nil {
					printRestore(cmd.OutOrStdout(), b, plan, where, choice, dryRun)
				}
				return stopHubFirst(err)
			})
		},
	}
	state.add(cmd)
	cmd.Flags().StringVar(&existing, "existing", string(backup.Refuse), "what to do if an object exists and differs: refuse, keep or replace")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what is missing and what differs, and write nothing")
	return cmd
}

func stopHubFirst(err error) error {
	if errors.Is(err, guard.ErrHeld) {
		return fmt.Errorf("%w: stop every replica first. In a cluster, run 'kubectl -n fairlead-system scale deployment fairlead-hub "+
			"--replicas 0'", err)
	}
	return err
}

func readBackup(cmd *cobra.Command, path string) (*backup.Backup, error) {
	if path == "-" {
		return backup.Read(cmd.InOrStdin(), "standard input")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return backup.Read(file, path)
}

func printRestore(w io.Writer, b *backup.Backup, plan backup.Plan, where string, choice backup.Existing, dryRun bool) {
	taken := b.Taken.Format(time.RFC3339)
	missing, different := "Created", map[backup.Existing]string{backup.Keep: "Kept", backup.Replace: "Replaced"}[choice]
	if dryRun {
		missing, different = "Missing", "Differs"
	}
	fmt.Fprintf(w, "Backup of %s, and %s.\nAlready there: %s.\n%s: %s.\n",
		taken, where, backup.Count(plan.Same), missing, backup.Count(plan.Missing))
	for _, name := range plan.Conflicts() {
		fmt.Fprintf(w, "%s: %s\n", different, name)
	}
	if !dryRun {
		fmt.Fprintf(w, `
A restore undoes the revocations and deletions made after %s: repeat them.
Start the hub under the URL that it had. Agents reconnect by themselves, and 'fairlead cluster get' shows what they hold.
`, taken)
	}
}
