package nodes

import (
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var subjectAltName = asn1.ObjectIdentifier{2, 5, 29, 17}

// countAltNames also counts the kinds of name that package x509 passes over, which another signer might copy.
func countAltNames(content *x509.CertificateRequest) (count int, readable bool) {
	for _, extension := range content.Extensions {
		if extension.Id.Equal(subjectAltName) {
			var names []asn1.RawValue
			if rest, err := asn1.Unmarshal(extension.Value, &names); err != nil || len(rest) > 0 {
				return 0, false
			}
			count += len(names)
		}
	}
	return count, true
}

func checkNames(c *candidate) *refusal {
	switch count, readable := countAltNames(c.content); {
	case !readable || count != len(c.content.DNSNames)+len(c.content.IPAddresses):
		return never("it holds a name that is neither a DNS name nor an IP address")
	case !c.serving() && count > 0:
		return never("a client request may hold no name or address")
	case c.serving() && count == 0, count > maxAddresses:
		return never("it holds %d names and addresses, and must hold 1 to %d", count, maxAddresses)
	}
	for _, asked := range c.content.DNSNames {
		name := dnsName(asked)
		if name == "" {
			return never("%.100q is not the DNS name of one host", asked)
		}
		if r := c.mayClaim(name); r != nil {
			return r
		}
	}
	return nil
}

func checkAddresses(c *candidate) *refusal {
	for _, ip := range c.ips() {
		if r := c.mayClaim(ip.String()); r != nil {
			return r
		}
	}
	return nil
}

func (c *candidate) ips() (ips []netip.Addr) {
	for _, raw := range c.content.IPAddresses {
		ip, _ := netip.AddrFromSlice(raw) // package x509 has checked the length
		ips = append(ips, ip.Unmap())
	}
	return ips
}

// mayClaim decides about one name or address.
func (c *candidate) mayClaim(a string) *refusal {
	vouched, r := c.ruleOn(a)
	if vouched || r != nil {
		return r
	}
	// Nobody vouched for this very address, so it must at least be nobody else's.
	others := slices.DeleteFunc(slices.Concat(c.policy.owners[a], c.cluster.reporters(a)), func(node string) bool { return node == c.name })
	if len(others) > 0 {
		return notYet("%s also belongs to node %s: list it for this node if they share it", a, slices.Min(others))
	}
	return nil
}

// ruleOn asks the node's own rule, which either lists a name or address, merely admits it, or refuses it.
func (c *candidate) ruleOn(a string) (listed bool, _ *refusal) {
	e := c.expected
	ip, notIP := netip.ParseAddr(a)
	// A nodeRef follows whichever Node claims the Machine's provider id, so it does not vouch for that Node's name.
	nameVouched := e.machine == nil || e.machine.Name == a
	ownName := notIP != nil && a == c.name && nameVouched
	switch {
	case slices.Contains(e.addresses, a), ownName && e.pattern == nil:
		return true, nil
	case e.machine != nil:
		return false, notYet("Machine %s does not list %s", e.machine.Name, a)
	case len(e.addresses) > 0:
		return false, never("%s is not among the addresses given for node %s", a, c.name)
	case reserved(a), slices.Contains(c.cluster.apiService, a):
		return false, never("%s is reserved, and must be listed for the node if it is meant", a)
	case e.pattern == nil && c.cluster.node == nil:
		return false, notYet("no address was given for node %s, and there is no Node yet to report %s", c.name, a)
	case e.pattern == nil && !slices.Contains(reportedAddresses(c.cluster.node), a):
		return false, notYet("no address was given for node %s, and its Node does not report %s", c.name, a)
	case e.pattern != nil && notIP == nil && !e.pattern.covers(ip):
		return false, never("%s lies outside the pattern's ranges", a)
	case e.pattern != nil && notIP != nil && !slices.Contains(e.pattern.namesOf(c.name), a):
		return false, never("%s is not the node's name, alone or in one of the pattern's domains", a)
	}
	return false, nil
}

// reportedAddresses are a Node's name and what its kubelet says about its addresses.
func reportedAddresses(node *corev1.Node) []string {
	addresses := []string{dnsName(node.Name)}
	for _, a := range node.Status.Addresses {
		addresses = append(addresses, address(a.Address))
	}
	return slices.DeleteFunc(addresses, func(a string) bool { return a == "" })
}

// namesOf returns the DNS names that a node may have, its own last.
func (p *pattern) namesOf(node string) (names []string) {
	for _, domain := range p.domains {
		if !strings.HasSuffix(node, "."+domain) {
			names = append(names, node+"."+domain)
		}
	}
	return append(names, node)
}

// checkDNS never refuses for good, since a record can be late and a server can be down.
func checkDNS(c *candidate) *refusal {
	p := c.expected.pattern
	if p == nil || !p.checkDNS {
		return nil
	}
	// A request with no name in it must not get round the check.
	names := c.content.DNSNames
	if len(names) == 0 {
		names = p.namesOf(c.name)[:1]
	}
	var answers []netip.Addr
	var first *refusal
	for _, asked := range names {
		name := dnsName(asked)
		ips, err := c.cluster.resolve(name)
		outside := slices.IndexFunc(ips, func(ip netip.Addr) bool { return !p.covers(ip) })
		switch {
		case errors.Is(err, errLookingUp):
			first = &refusal{undecided: true} // go on, so that all the lookups run at once
		case first != nil:
		case err != nil:
			first = notYet("%s %s", asked, err)
		case outside >= 0:
			first = notYet("%s resolves to %s, outside the pattern's ranges", name, ips[outside])
		}
		answers = append(answers, ips...)
	}
	if first != nil {
		return first
	}
	for _, ip := range c.ips() {
		if !slices.Contains(answers, ip) {
			return notYet("none of the node's names resolves to %s", ip)
		}
	}
	return nil
}
