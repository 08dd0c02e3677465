package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/localhub"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
)

// stateFlags say where a hub's state lives, for commands that work on it without going through the hub.
type stateFlags struct{ kubeconfig, dataDir string }

func (f *stateFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig of the cluster that stores the hub's state (default in a pod: its own)")
	cmd.Flags().StringVar(&f.dataDir, "data-dir", "",
		"directory of a local hub (default: that of the running one, or ~/.local/share/fairlead/hub)")
	cmd.MarkFlagsMutuallyExclusive("kubeconfig", "data-dir")
}

// quietLibraries keeps the Kubernetes libraries' log lines out of a command's output.
func quietLibraries(cmd *cobra.Command) {
	ctrllog.SetLogger(logr.Discard())
	cmd.SetContext(logr.NewContext(cmd.Context(), logr.Discard()))
}

// open runs do against the state. It starts a stopped local hub's control plane for that long, and with create, a new one.
func (f *stateFlags) open(cmd *cobra.Command, create bool, do func(cfg *rest.Config, where string) error) (err error) {
	quietLibraries(cmd)
	dir := f.dataDir
	named := cmd.Flags().Changed("kubeconfig") || cmd.Flags().Changed("data-dir")
	switch locals := localhub.Find(); {
	case dir != "":
	case f.kubeconfig == "" && named:
		return errors.New("--kubeconfig or --data-dir is empty: name the hub's cluster or directory")
	case f.kubeconfig != "", kube.InPod():
		cfg, err := kube.LoadConfig(f.kubeconfig)
		if err != nil {
			return err
		}
		return do(cfg, "the hub's cluster at "+cfg.Host)
	case os.Getenv("FAIRLEAD_HUB") != "":
		return errors.New("this command does not go through FAIRLEAD_HUB: name the hub's cluster with --kubeconfig, " +
			"or a local hub with --data-dir")
	case len(locals) > 1:
		return fmt.Errorf("several hubs run on this machine: name one, as in --data-dir %s", locals[0].DataDir)
	case len(locals) == 1:
		dir = locals[0].DataDir
	default:
		if dir, err = localhub.DefaultDataDir(); err != nil {
			return fmt.Errorf("%w: name a directory with --data-dir", err)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "kube")); err != nil && !create {
		return fmt.Errorf("%s is not a hub's data directory: name one with --data-dir, or the hub's cluster with --kubeconfig", dir)
	}
	var cfg *rest.Config
	switch plane, err := localkube.Start(cmd.Context(), localkube.Options{Dir: dir, NoControllers: true, Progress: cmd.ErrOrStderr()}); {
	case errors.Is(err, localkube.ErrInUse):
		if cfg, err = kube.LoadConfig(filepath.Join(dir, "kubeconfig")); err != nil {
			return err
		}
	case err != nil:
		return err
	default:
		defer plane.Stop()
		cfg = plane.Config()
	}
	return do(cfg, "the hub in "+dir)
}
