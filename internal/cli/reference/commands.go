package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func commandPage(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, notice+"# Commands\n\nEach also answers `--help`. `fairlead completion SHELL` prints a completion script.\n",
		"internal/cli")
	describeCommands(&page, root)
	return page.String()
}

func link(cmd *cobra.Command) string {
	return fmt.Sprintf("[%s](#%s)", code(cmd.CommandPath()), strings.ReplaceAll(cmd.CommandPath(), " ", "-"))
}

func describeCommands(w io.Writer, group *cobra.Command) {
	commands := slices.DeleteFunc(slices.Clone(group.Commands()), func(cmd *cobra.Command) bool { return !cmd.IsAvailableCommand() })
	if len(commands) > 0 {
		table(w, "Command", "What it does")
	}
	for _, cmd := range commands {
		row(w, link(cmd), prose(cmd.Short))
	}
	for _, cmd := range commands {
		describeCommand(w, cmd)
	}
}

func describeCommand(w io.Writer, cmd *cobra.Command) {
	heading := "##"
	if cmd.Parent().HasParent() {
		heading = "###"
	}
	fmt.Fprintf(w, "\n%s %s\n\n", heading, cmd.CommandPath())
	if usage := strings.TrimSuffix(cmd.UseLine(), " [flags]"); usage != cmd.CommandPath() {
		fmt.Fprintf(w, "%s\n\n", code(usage))
	}
	fmt.Fprintln(w, prose(cmp.Or(strings.TrimSpace(cmd.Long), cmd.Short+".")))
	if cmd.Example != "" {
		fmt.Fprintf(w, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
	if cmd.HasAvailableLocalFlags() {
		table(w, "Flag", "Default", "Meaning")
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { describeFlag(w, f) })
	}
	for parent := cmd.Parent(); parent != nil; parent = parent.Parent() {
		if parent.HasAvailablePersistentFlags() {
			fmt.Fprintf(w, "\nIt takes the flags of %s.\n", link(parent))
		}
	}
	describeCommands(w, cmd)
}

func describeFlag(w io.Writer, f *pflag.Flag) {
	if f.Hidden {
		return
	}
	argument, usage := pflag.UnquoteUsage(f)
	name, value := strings.TrimSpace("--"+f.Name+" "+argument), f.DefValue
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	if slices.Contains([]string{"false", "[]", "0", "0s"}, value) {
		value = ""
	}
	row(w, code(name), code(value), prose(usage))
}
