package netguard

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func TestHostRule(t *testing.T) {
	const allowed, local, unlisted = "<nil>", "link-local", "not among"
	for _, c := range []struct{ list, host, address, want string }{
		{"", "git.example.com", "192.0.2.1", allowed},
		{"", "git.example.com", "169.254.169.254", local},
		{"", "git.example.com", "::ffff:169.254.0.1", local},
		{"", "git.example.com", "fe80::1%eth0", local},
		{"", "git.example.com", "fd00:ec2::254", local},
		{"", "git.example.com", "64:ff9b::a9fe:a9fe", local},
		{"git.example.com", "git.example.com", "169.254.1.1", local},
		{"0.0.0.0/0", "git.example.com", "169.254.1.1", local},
		{"169.254.1.0/24", "git.example.com", "169.254.1.1", allowed},
		{"Git.example.com", "git.EXAMPLE.com.", "192.0.2.1", allowed},
		{"*.example.com", "a.b.example.com", "192.0.2.1", allowed},
		{"*.example.com", "example.com", "192.0.2.1", unlisted},
		{"*.example.com", "git.notexample.com", "", unlisted},
		{"git.example.com:443", "git.example.com", "192.0.2.1", allowed},
		{"git.example.com:22", "git.example.com", "192.0.2.1", unlisted},
		{"10.0.0.0/8", "git.example.com", "", allowed},
		{"10.0.0.0/8", "git.example.com", "10.1.2.3", allowed},
		{"10.0.0.0/8 other.example.com", "git.example.com", "192.0.2.1", unlisted},
		{"[2001:db8::1]:443", "2001:db8::1", "2001:db8::1", allowed},
	} {
		rule, err := Parse(strings.Fields(c.list))
		address, _ := netip.ParseAddr(c.address)
		if got := fmt.Sprint(rule.permits(c.host, 443, address)); err != nil || !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
	for _, bad := range []string{
		"", "https://example.com", "example.com/org", "example.com:0", "example.com:x", "10.0.0.0/33", "a b", "a,b", "[a",
	} {
		if _, err := Parse([]string{bad}); err == nil {
			t.Errorf("%q passed", bad)
		}
	}
}
