package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/cli/console"
	"github.com/fairlead-io/fairlead/internal/nodes"
)

// showProgress prints a line for each request's fate, and for each stage that a node reaches.
func showProgress(p console.Printer) nodes.Observer {
	stages := map[string]string{}
	return nodes.Observer{
		Request: func(r nodes.Request) { p.Line("%s: %s", cmp.Or(r.Node, "(no node)"), r) },
		Node: func(node nodes.Progress) {
			// What follows the colon is about a request, which has lines of its own.
			stage, _, _ := strings.Cut("waits for "+node.WaitsFor, ":")
			stage, _, _ = strings.Cut(stage, ";")
			switch {
			case node.Assumed:
				stage = "joined (assumed: its Node is old and Ready, and no serving certificate was seen)"
			case node.Replaced != "":
				stage = "joined (replaced by the machine that bootstrapped at " + node.Replaced + ")"
			case node.Joined:
				stage = "joined"
			}
			if stages[node.Name] != stage {
				stages[node.Name] = stage
				p.Line("%s: %s", node.Name, stage)
			}
		},
	}
}

// showExpected lets people see how their file was read.
func showExpected(p console.Printer, spec v1alpha1.NodePolicy) {
	for _, node := range spec.Expected {
		p.Line("%s: is expected with %s", node.Name, cmp.Or(strings.Join(node.Addresses, ", "), "the addresses that its Node reports"))
	}
}

// lastLost mentions a node's last request if that has left the cluster.
func lastLost(result nodes.Result, node string) string {
	for _, r := range slices.Backward(result.Requests) {
		lost := r.Outcome == nodes.Gone || r.Outcome == nodes.Replaced
		if lost && r.Node == node {
			return " (" + r.String() + ")"
		}
		if r.Node == node {
			break
		}
	}
	return ""
}

func warnOfTrust(p console.Printer, spec v1alpha1.NodePolicy) {
	bare := slices.DeleteFunc(slices.Clone(spec.Expected), func(node v1alpha1.ExpectedNode) bool { return len(node.Addresses) > 0 })
	if len(bare) > 0 && *spec.Serving {
		p.Line("warning: no address is given for %d of %d nodes (%s is one), so the addresses that their Nodes report are trusted. "+
			"A compromised kubelet can report another host's and get a certificate for it. Give NAME=ADDRESS to rule that out.",
			len(bare), len(spec.Expected), bare[0].Name)
	}
}
