// Package cli holds Fairlead's commands, their flags and their output.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// exitError ends the program with a status other than 1. With a nil err the command has already said why.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

// Main runs the command line and returns the exit status.
func Main() int {
	stopping := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		stopping = append(stopping, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed output must not skip the clean-up
	ctx, stop := signal.NotifyContext(context.Background(), stopping...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := Root().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	exit := exitError{code: 1, err: err}
	errors.As(err, &exit)
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "fairlead:", exit.err)
	}
	return exit.code
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
}

// Root returns the tree of commands.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:   "fairlead",
		Short: "A control plane for a fleet of Kubernetes clusters",
		Example: `  fairlead demo                                  # see it work on this machine
  fairlead hub                                   # run a hub
  fairlead cluster create edge-1 --tenant t-lab  # register a cluster`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(
		newDemoCommand(),
		newHubCommand(),
		newAgentCommand(),
		newHooksCommand(),
		newClusterCommand(),
		newTenantCommand(),
		newBundleCommand(),
		newImportCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newUninstallCommand(),
		newRaceCommand(),
		newNodesCommand(),
		newVersionCommand(),
	)
	return root
}
