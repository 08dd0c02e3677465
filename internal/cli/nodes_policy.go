package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/cli/console"
	"github.com/fairlead-io/fairlead/internal/nodes"
)

// nodePolicyFlags spell a Cluster's spec.nodes on the command line.
type nodePolicyFlags struct {
	nodes, files, users, groups, replace []string
	pattern                              v1alpha1.NodePattern
	maxLifetime                          time.Duration
	client, serving, deny                bool
}

func (f *nodePolicyFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.nodes, "node", nil, "an expected node, as `NAME[=ADDRESS,...]` with IP addresses and DNS names; repeatable")
	flags.StringArrayVarP(&f.files, "nodes-file", "f", nil, "a `FILE` of nodes, one to a line or CSV with a header; - is standard input")
	flags.StringArrayVar(&f.replace, "replace", nil,
		"wait for a new machine under an expected node's name, as `NAME[=TIME]` with the time when the old one was retired; repeatable")
	flags.StringVar(&f.pattern.Name, "pattern", "", "also expect nodes whose whole name matches this `REGEXP`; needs --range")
	flags.StringSliceVar(&f.pattern.Ranges, "range", nil, "`CIDR` ranges in which the pattern's nodes have their addresses")
	flags.StringSliceVar(&f.pattern.Domains, "domain", nil, "let the pattern's nodes also have the name NODE.`DOMAIN`")
	flags.BoolVar(&f.pattern.CheckDNS, "check-dns", false, "require DNS to confirm the names and addresses of the pattern's nodes")
	flags.StringArrayVar(&f.users, "bootstrap-user", nil,
		"a `USER` who may bootstrap nodes, besides bootstrap tokens and OpenShift's bootstrapper")
	flags.StringArrayVar(&f.groups, "bootstrap-group", nil, "a `GROUP` whose members may bootstrap nodes")
	flags.DurationVar(&f.maxLifetime, "max-lifetime", nodes.DefaultMaxExpirationSeconds*time.Second,
		"longest lifetime that a request may ask for")
	flags.BoolVar(&f.client, "client", true, "approve client requests; false leaves them to another approver")
	flags.BoolVar(&f.serving, "serving", true, "approve serving requests and wait for them; false is for kubelets that make none")
	flags.BoolVar(&f.deny, "deny", false, "deny an expected node's request that cannot pass; its kubelet then makes another")
}

func (f *nodePolicyFlags) spec(cmd *cobra.Command) (spec v1alpha1.NodePolicy, err error) {
	spec = v1alpha1.NodePolicy{
		BootstrapUsers: f.users, BootstrapGroups: f.groups, MaxExpirationSeconds: int32(min(f.maxLifetime/time.Second, math.MaxInt32)),
		Client: &f.client, Serving: &f.serving, Deny: f.deny,
	}
	if spec.Expected, err = f.expected(cmd.InOrStdin()); err != nil {
		return spec, err
	}
	switch p := f.pattern; {
	case f.maxLifetime < 10*time.Minute:
		return spec, errors.New("--max-lifetime is below 10m, the least that Kubernetes lets a request ask for")
	case p.Name != "":
		spec.Patterns = append(spec.Patterns, p)
	case len(p.Ranges) > 0 || len(p.Domains) > 0 || p.CheckDNS:
		return spec, errors.New("--range, --domain and --check-dns belong to a --pattern: give one, or list each node's addresses with --node")
	}
	return spec, nil
}

func (f *nodePolicyFlags) expected(stdin io.Reader) (expected []v1alpha1.ExpectedNode, _ error) {
	for _, s := range f.nodes {
		node, err := nodes.ParseNode(s)
		if err != nil {
			return nil, fmt.Errorf("--node: %w", err)
		}
		expected = append(expected, node)
	}
	for _, path := range f.files {
		listed, err := readNodesFile(path, stdin)
		if err != nil {
			return nil, fmt.Errorf("--nodes-file %s: %w", path, err)
		}
		expected = append(expected, listed...)
	}
	return nodes.Merge(expected)
}

// replacements marks the nodes that --replace names, and returns the times given for them.
func (f *nodePolicyFlags) replacements(expected []v1alpha1.ExpectedNode) (map[string]time.Time, error) {
	after := map[string]time.Time{}
	for _, s := range f.replace {
		name, when, timed := strings.Cut(s, "=")
		i := slices.IndexFunc(expected, func(node v1alpha1.ExpectedNode) bool { return strings.EqualFold(node.Name, name) })
		if i < 0 {
			return nil, fmt.Errorf("--replace is for nodes that are named, and %.80q is not: give it with --node or in the file", name)
		}
		expected[i].Replace = true
		if timed {
			t, err := time.Parse(time.RFC3339, when)
			if err != nil {
				return nil, fmt.Errorf("--replace: %.80q is not a time: write it like 2026-01-31T09:00:00Z", when)
			}
			after[expected[i].Name] = t
		}
	}
	return after, nil
}

func readNodesFile(path string, stdin io.Reader) ([]v1alpha1.ExpectedNode, error) {
	text, err := console.ReadInput(stdin, path, nodes.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	return nodes.ParseFile(text)
}
