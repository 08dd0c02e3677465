package fetch

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	hostPattern = regexp.MustCompile(`^[a-z0-9*_-]+(\.[a-z0-9*_-]+)*$`)
	// linkLocal is where clouds serve a machine's credentials. Some use other addresses too.
	linkLocal = []netip.Prefix{
		netip.MustParsePrefix("169.254.0.0/16"),
		netip.MustParsePrefix("fe80::/10"),
		netip.MustParsePrefix("64:ff9b::169.254.0.0/112"), // through NAT64
		netip.MustParsePrefix("fd00:ec2::/64"),
		netip.MustParsePrefix("fd20:ce::254/128"),
		netip.MustParsePrefix("100.100.100.200/32"),
	}
)

// IsMetadata reports whether a cloud may serve the machine's own credentials at an address.
func IsMetadata(address netip.Addr) bool { return metadataRange(address.Unmap().WithZone("")) >= 0 }

func metadataRange(address netip.Addr) int {
	return slices.IndexFunc(linkLocal, func(p netip.Prefix) bool { return p.Contains(address) })
}

// allowance is one entry of AllowedHosts. It has a name or a network.
type allowance struct {
	name    string
	network netip.Prefix
	// port is 0 for any.
	port uint16
}

// hostRule says where a fetch may connect.
type hostRule []allowance

// Check refuses a malformed list of hosts.
func (f Fetcher) Check() error {
	_, err := f.rule()
	return err
}

func (f Fetcher) rule() (rule hostRule, err error) {
	for _, entry := range f.AllowedHosts {
		a, ok := parseAllowance(strings.TrimSpace(entry))
		if !ok {
			return nil, fmt.Errorf("%q is not a source host: write it like git.example.com, *.example.com, git.example.com:8443 or 10.0.0.0/8", entry)
		}
		rule = append(rule, a)
	}
	return rule, nil
}

func parseAllowance(entry string) (a allowance, ok bool) {
	if network, err := netip.ParsePrefix(entry); err == nil {
		return allowance{network: network.Masked()}, true
	}
	if host, port, err := net.SplitHostPort(entry); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return a, false
		}
		entry, a.port = host, uint16(number)
	}
	if address, err := netip.ParseAddr(strings.Trim(entry, "[]")); err == nil {
		a.network = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
		return a, true
	}
	a.name = canonical(entry)
	return a, hostPattern.MatchString(a.name)
}

func canonical(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// permits judges a connection to a host at the address that it resolved to. Before the name is resolved the address is
// the zero value, and only a name that no address could make right is refused.
func (r hostRule) permits(host string, port uint16, address netip.Addr) error {
	address = address.Unmap().WithZone("")
	local := metadataRange(address)
	allowed := len(r) == 0
	for _, a := range r {
		if a.port != 0 && a.port != port {
			continue
		}
		if local >= 0 && a.network.Contains(address) && a.network.Bits() >= linkLocal[local].Bits() {
			return nil // asked for, and not just swept up by a wide network
		}
		named, _ := path.Match(a.name, canonical(host))
		allowed = allowed || a.name != "" && named || a.network.Contains(address) || a.network.IsValid() && !address.IsValid()
	}
	switch {
	case local >= 0:
		return fmt.Errorf("%s has a link-local or metadata address, which sources may not use", host)
	case !allowed:
		return fmt.Errorf("%s is not among the hosts that sources may name: ask the hub's operator to add it with --source-host", net.JoinHostPort(host, fmt.Sprint(port)))
	}
	return nil
}

// dial is the only way out of this package. It judges each address as it is dialled, so that a name cannot change its
// meaning after the check.
func (r hostRule) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || host == "" {
		return nil, fmt.Errorf("%s is not a host and a port", hostPort)
	}
	literal, _ := netip.ParseAddr(host)
	if err := r.permits(host, uint16(port), literal); err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return r.permits(host, resolved.Port(), resolved.Addr())
	}}
	return dialer.DialContext(ctx, network, hostPort)
}
