// Package console is what all commands share: argument checks, exit statuses, input files and output.
//
// A command hands its result to a Printer, which writes JSON, YAML or text as -o says. Lines and tables pass through
// Printable, so text from a cluster cannot steer the terminal.
package console

import (
	"fmt"

	"github.com/spf13/cobra"
)

// ExitError ends the program with a status other than 1. With a nil Err the command has already said why.
type ExitError struct {
	Code int
	Err  error
}

func (e ExitError) Error() string { return fmt.Sprint(e.Err) }
func (e ExitError) Unwrap() error { return e.Err }

// OneArgument refuses a command line without exactly one argument that is not empty.
func OneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("this command takes one argument: %s", cmd.UseLine())
	}
	return nil
}

// NewGroup is a command that only contains others. Left to itself, cobra would answer a mistyped one with help and exit 0.
func NewGroup(use, short string) *cobra.Command {
	return &cobra.Command{
		Use: use, Aliases: []string{use + "s"}, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}
