package nodes

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// maxAddresses bounds the names and addresses of one node, and of one request.
const maxAddresses = 64

// dnsName returns a DNS name in the one spelling in which names are compared, or "" if s is none.
func dnsName(s string) string {
	// Only ASCII is folded: Unicode would turn the Kelvin sign into a k.
	name := strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimSuffix(s, "."))
	// Digits and dots are an address, or a mistyped one.
	if strings.Trim(name, "0123456789.") == "" || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return ""
	}
	return name
}

// ipAddress is dnsName for an IP address. No string is both.
func ipAddress(s string) string {
	ip, err := netip.ParseAddr(s)
	if err != nil || ip.Zone() != "" {
		return ""
	}
	return ip.Unmap().String()
}

func address(s string) string {
	if ip := ipAddress(s); ip != "" {
		return ip
	}
	return dnsName(s)
}

// parseAddresses reads what a person listed for a node.
func parseAddresses(listed []string) (addresses []string, err error) {
	if len(listed) > maxAddresses {
		return nil, fmt.Errorf("%d addresses are more than the limit of %d", len(listed), maxAddresses)
	}
	for _, s := range listed {
		a := address(s)
		if a == "" {
			return nil, fmt.Errorf("%.80q is neither an IP address nor a DNS name: write it like 10.0.0.5 or worker-1.example.com, "+
				"with no port or prefix length", s)
		}
		if !slices.Contains(addresses, a) {
			addresses = append(addresses, a)
		}
	}
	return addresses, nil
}

func validNodeName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// reserved reports whether a name or address means a Service, or the caller itself, whatever the cluster's domain.
func reserved(a string) bool {
	if ip, err := netip.ParseAddr(a); err == nil {
		return !ip.IsGlobalUnicast()
	}
	return a == "localhost" || a == "kubernetes" || a == "kubernetes.default" ||
		strings.HasSuffix(a, ".svc") || strings.Contains(a, ".svc.")
}
