package nodes

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

func printable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) })
}

// The universe is small and full of near misses, so that most draws land on an edge.
var (
	someNames = []string{
		"n1", "n10", "n1.example.com", "n10.example.com", "n1.example.org", "xn1.example.com", "n1.example.com.evil.test",
		"n1.x.example.com", "example.com",
	}
	someIPs = []string{
		"10.0.0.1", "10.0.0.10", "10.0.0.255", "10.0.1.0", "10.0.1.1", "110.0.0.1", "fd00::1", "fd00::10", "fd01::1", "::a00:1",
	}
	neverOK = []string{
		"*.example.com", "*", "kubernetes", "kubernetes.default.svc", "localhost", "127.0.0.1", "0.0.0.0", "n1 ", "n1\x00.evil.test",
	}
	// inRange says what each range holds, by hand, so that the test shares no arithmetic with the policy.
	inRange = map[string][]string{
		"10.0.0.0/24": {"10.0.0.1", "10.0.0.10", "10.0.0.255"}, "10.0.1.0/32": {"10.0.1.0"}, "fd00::/16": {"fd00::1", "fd00::10"},
		"0.0.0.0/0": {"10.0.0.1", "10.0.0.10", "10.0.0.255", "10.0.1.0", "10.0.1.1", "110.0.0.1"},
	}
)

func someOf(from []string, least int) *rapid.Generator[[]string] {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(from), least, 4, rapid.ID)
}

func TestARequestPassesExactlyIfThePolicyAllowsEachNameAndAddress(t *testing.T) {
	universe := slices.Concat(someNames, someIPs)
	rapid.Check(t, func(t *rapid.T) {
		reported, neighbours := someOf(slices.Concat(universe, neverOK), 0).Draw(t, "reported"), someOf(universe[1:], 0).Draw(t,
			"neighbour's")
		ranges := someOf([]string{"10.0.0.0/24", "10.0.1.0/32", "fd00::/16", "0.0.0.0/0"}, 1).Draw(t, "ranges")
		listed := someOf(universe, 1).Draw(t, "listed")
		// The pattern is always there, to show that it never widens a rule before it.
		from := link.NodePolicy{
			Spec: v1alpha1.NodePolicy{
				FromMachines: true, Patterns: []v1alpha1.NodePattern{{Name: "n[0-9]+", Ranges: ranges, Domains: []string{"example.com"}}},
			},
		}
		without := func(all []string, these ...[]string) []string {
			return slices.DeleteFunc(slices.Clone(all), func(a string) bool { return slices.Contains(slices.Concat(these...), a) })
		}
		var allowed []string
		switch rapid.SampledFrom([]string{"listed", "bare", "machine", "pattern"}).Draw(t, "rule") {
		case "listed":
			from.Spec.Expected, allowed = []v1alpha1.ExpectedNode{{Name: "n1", Addresses: listed}}, append(listed, "n1")
		case "bare":
			from.Spec.Expected, allowed = []v1alpha1.ExpectedNode{{Name: "n1"}}, append(without(reported, neighbours, neverOK), "n1")
		case "machine":
			m := v1alpha1.Machine{Name: "m", NodeName: "n1"}
			for _, a := range listed {
				m.Addresses = append(m.Addresses, v1alpha1.MachineAddress{
					Type: map[bool]v1alpha1.AddressType{true: v1alpha1.InternalIP, false: v1alpha1.InternalDNS}[slices.Contains(someIPs,
						a)], Address: a,
				})
			}
			from.Machines, allowed = []v1alpha1.Machine{m}, listed
		case "pattern":
			allowed = []string{"n1", "n1.example.com"}
			for _, r := range ranges {
				allowed = append(allowed, inRange[r]...)
			}
			allowed = without(allowed, neighbours)
		}
		policy, err := NewPolicy(from)
		if err != nil {
			t.Fatal(err)
		}
		good := rapid.SliceOfN(rapid.SampledFrom(allowed), 0, 4).Draw(t, "good")
		at := rapid.IntRange(0, len(good)).Draw(t, "at")
		for _, extra := range slices.Concat(universe, neverOK) {
			csr := kubelet.Serving("n1", slices.Insert(slices.Clone(good), at, extra)...)
			v := policy.judge(csr, among(csr, reporting("n1", reported...), reporting("neighbour", neighbours...)))
			if passed := v.refusal == nil; passed != slices.Contains(allowed, extra) {
				t.Fatalf("with %q: got %q %v, and the policy allows %q", extra, v.rule, v.refusal, allowed)
			}
		}
	})
}

func TestADamagedRequestNeverPassesForMoreAndIsRefusedInPlainText(t *testing.T) {
	policy := compile(t, expecting("a=10.0.0.1"))
	rapid.Check(t, func(t *rapid.T) {
		csr := kubelet.Serving("a", "a", "10.0.0.1")
		switch junk := rapid.StringN(1, 40, -1).Draw(t, "junk"); rapid.IntRange(0, 2).Draw(t, "where") {
		case 0:
			csr.Spec.Username += junk
		case 1:
			csr.Spec.Request = kubelet.Sign(kubelet.Content("a"+junk, "a"), nil)
		case 2:
			at := rapid.IntRange(40, 200).Draw(t, "at") // within what is signed
			csr.Spec.Request = slices.Concat(csr.Spec.Request[:at], []byte("A"+junk), csr.Spec.Request[at:])
		}
		if v := policy.judge(csr, among(csr)); v.refusal == nil || !printable(v.refusal.message) {
			t.Fatalf("got %q %q", v.rule, fmt.Sprint(v.refusal))
		}
	})
}
