package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/utils/ptr"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	// MaxNodes bounds the nodes that are expected by name.
	MaxNodes = 5000
	// DefaultMaxExpirationSeconds is 367 days: a leap year, and a day to spare.
	DefaultMaxExpirationSeconds = 367 * 24 * 60 * 60

	maxPatternLength = 1024
	maxRequesters    = 32

	clientSigner  = certificatesv1.KubeAPIServerClientKubeletSignerName
	servingSigner = certificatesv1.KubeletServingSignerName
)

// Policy is a link.NodePolicy that is valid, and quick to look into. It does not change once made.
type Policy struct {
	spec v1alpha1.NodePolicy
	// signers are those whose requests the policy covers.
	signers  []string
	named    map[string]*expectation
	machines machines
	patterns []*pattern
	// owners has the nodes that each listed name and address belongs to.
	owners map[string][]string
}

// expectation is the part of a policy that speaks for one node.
type expectation struct {
	// rule is recorded with an approval.
	rule string
	// addresses are all that the node may claim besides its name. Without them, a machine or a pattern, the Node's
	// own report is trusted.
	addresses []string
	replace   bool
	machine   *v1alpha1.Machine
	// doubt says why no request can pass for now.
	doubt   string
	pattern *pattern
}

func (e *expectation) trustsNode() bool {
	return len(e.addresses) == 0 && e.machine == nil && e.pattern == nil
}

func (e *expectation) deleting() bool { return e.machine != nil && e.machine.Deleting }

type pattern struct {
	source   string
	name     *regexp.Regexp
	ranges   []netip.Prefix
	domains  []string
	checkDNS bool
}

// NewPolicy checks a policy. One mistake refuses the whole, since a rule that is skipped lets a wider one decide.
func NewPolicy(from link.NodePolicy) (*Policy, error) {
	spec := from.Spec
	spec.MaxExpirationSeconds = cmp.Or(spec.MaxExpirationSeconds, DefaultMaxExpirationSeconds)
	p := &Policy{spec: spec, named: map[string]*expectation{}, owners: map[string][]string{}}
	if ptr.Deref(spec.Client, true) {
		p.signers = append(p.signers, clientSigner)
	}
	if ptr.Deref(spec.Serving, true) {
		p.signers = append(p.signers, servingSigner)
	}
	if !spec.FromMachines {
		from.Machines = nil
	}
	switch {
	case len(p.signers) == 0:
		return nil, errors.New("both client and serving are off, which leaves nothing to approve: turn one on")
	case len(spec.Expected) > MaxNodes:
		return nil, fmt.Errorf("%d expected nodes are more than the limit of %d: use a pattern", len(spec.Expected), MaxNodes)
	case len(from.Machines) > link.MaxMachines:
		return nil, fmt.Errorf("%d Machines are more than the limit of %d: use a pattern", len(from.Machines), link.MaxMachines)
	case max(len(spec.BootstrapUsers), len(spec.BootstrapGroups)) > maxRequesters:
		return nil, fmt.Errorf("the limit is %d bootstrap users and as many groups: put the users in a group", maxRequesters)
	}
	for _, node := range spec.Expected {
		if err := p.addNode(node); err != nil {
			return nil, fmt.Errorf("node %.80q: %w", node.Name, err)
		}
	}
	for _, source := range spec.Patterns {
		compiled, err := newPattern(source)
		if err != nil {
			return nil, fmt.Errorf("pattern %.80q: %w", source.Name, err)
		}
		p.patterns = append(p.patterns, compiled)
	}
	p.machines = newMachines(from.Machines)
	for _, m := range from.Machines {
		p.own(machineNode(&m), machineAddresses(&m))
	}
	return p, nil
}

func (p *Policy) addNode(node v1alpha1.ExpectedNode) error {
	if !validNodeName(node.Name) {
		return errNodeName
	}
	if p.named[node.Name] != nil {
		return errors.New("it is listed twice: put all its addresses in one entry")
	}
	addresses, err := parseAddresses(node.Addresses)
	e := &expectation{rule: "node " + node.Name, addresses: addresses, replace: node.Replace}
	if e.trustsNode() {
		e.rule += " with the addresses that its Node reports"
	}
	p.named[node.Name] = e
	p.own(node.Name, append([]string{node.Name}, addresses...))
	return err
}

func (p *Policy) own(node string, addresses []string) {
	for _, a := range addresses {
		p.owners[a] = append(p.owners[a], node)
	}
}

func newPattern(from v1alpha1.NodePattern) (*pattern, error) {
	switch {
	case from.Name == "" || len(from.Name) > maxPatternLength:
		return nil, fmt.Errorf("give an expression of 1 to %d characters", maxPatternLength)
	case len(from.Ranges) == 0 || len(from.Ranges) > maxAddresses:
		return nil, fmt.Errorf("give 1 to %d address ranges, such as 10.0.0.0/24", maxAddresses)
	case len(from.Domains) > maxAddresses:
		return nil, fmt.Errorf("give at most %d domains", maxAddresses)
	}
	// Compiled alone first, so that a stray parenthesis cannot close the group and escape the anchors.
	name, err := regexp.Compile(from.Name)
	if err == nil {
		name, err = regexp.Compile(`^(?:` + from.Name + `)$`)
	}
	if err != nil {
		return nil, errors.New(escaped(err.Error()) + ": write an RE2 expression such as worker-[0-9]+")
	}
	p := &pattern{source: from.Name, name: name, checkDNS: from.CheckDNS}
	for _, s := range from.Ranges {
		prefix, err := netip.ParsePrefix(s)
		if err != nil || prefix.Addr().Is4In6() {
			return nil, fmt.Errorf("%.80q is not an address range: write it like 10.0.0.0/24 or fd00::/64", s)
		}
		if prefix != prefix.Masked() {
			return nil, fmt.Errorf("range %s has bits set beyond its prefix length: write %s if you mean all of that", s, prefix.Masked())
		}
		p.ranges = append(p.ranges, prefix)
	}
	for _, s := range from.Domains {
		if dnsName(s) == "" {
			return nil, fmt.Errorf("%.80q is not a domain: write it like nodes.example.com", s)
		}
		p.domains = append(p.domains, dnsName(s))
	}
	return p, nil
}

func (p *pattern) covers(ip netip.Addr) bool {
	return slices.ContainsFunc(p.ranges, func(r netip.Prefix) bool { return r.Contains(ip) })
}

func (p *Policy) covers(signer string) bool { return slices.Contains(p.signers, signer) }

// expect returns the first rule that knows the node, or nil. A request that fails it never gets to try a wider one.
func (p *Policy) expect(node string) *expectation {
	if e := p.named[node]; e != nil {
		return e
	}
	if e := p.machines.expect(node); e != nil {
		return e
	}
	for _, candidate := range p.patterns {
		if node != "" && candidate.name.MatchString(node) {
			return &expectation{rule: fmt.Sprintf("pattern %q", candidate.source), pattern: candidate}
		}
	}
	return nil
}
