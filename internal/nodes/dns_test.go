package nodes

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

// serveDNS answers on loopback from records, which maps names to addresses. It never answers about "silent" names,
// and is late about slow.nodes.test.
func serveDNS(t *testing.T, records *sync.Map) *net.Resolver {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(buffer[:n]) != nil || strings.HasPrefix(m.Questions[0].Name.String(), "silent") {
				continue
			}
			q := m.Questions[0]
			m.Response, m.Authoritative, m.Additionals = true, true, nil
			if ip, ok := records.Load(q.Name.String()); !ok {
				m.RCode = dnsmessage.RCodeNameError
			} else if q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
					Body:   &dnsmessage.AResource{A: netip.MustParseAddr(ip.(string)).As4()},
				}}
			}
			var delay time.Duration
			if q.Name.String() == "slow.nodes.test." {
				delay = lookupTimeout / 10
			}
			if reply, err := m.Pack(); err == nil {
				time.AfterFunc(delay, func() { _, _ = conn.WriteTo(reply, from) })
			}
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", conn.LocalAddr().String())
	}}
}

func TestDNSConfirmsNamesAndAddressesAndItsFailureDeniesNothing(t *testing.T) {
	s := newStage(t)
	var records sync.Map
	records.Store("good.nodes.test.", "10.0.0.1")
	records.Store("away.nodes.test.", "192.0.2.1")
	s.opts.Resolver = serveDNS(t, &records)
	var silent []*kubelet.CSR
	for i := range 2 * Workers {
		silent = append(silent, s.ask(kubelet.Bootstrap(fmt.Sprint("silent", i))))
	}
	s.service(&link.NodePolicy{Spec: v1alpha1.NodePolicy{Deny: true, Patterns: []v1alpha1.NodePattern{
		{Name: "[a-z0-9]+", Ranges: []string{"10.0.0.0/24"}, Domains: []string{"nodes.test"}, CheckDNS: true},
	}}})
	late := s.ask(kubelet.Serving("late", "late.nodes.test", "10.0.0.2"))
	s.refused(late, "check dns: late.nodes.test does not resolve")
	records.Store("late.nodes.test.", "10.0.0.2")

	s.issued(s.ask(kubelet.Bootstrap("good")))
	s.issued(s.ask(kubelet.Serving("good", "good.nodes.test", "10.0.0.1")))
	s.refused(s.ask(kubelet.Serving("good", "10.0.0.7")), "none of the node's names resolves to 10.0.0.7")
	s.refused(s.ask(kubelet.Bootstrap("away")), "resolves to 192.0.2.1, outside")
	s.refused(silent[0], "did not answer")
	s.issued(late)
}

func TestAnEarlierMachinesServingRequestWaitsForTheBootstrapsLookup(t *testing.T) {
	s := newStage(t)
	var records sync.Map
	records.Store("slow.", "10.0.0.1")
	records.Store("slow.nodes.test.", "10.0.0.1")
	s.opts.Resolver = serveDNS(t, &records)
	stale := s.ask(kubelet.Serving("slow", "slow", "10.0.0.1"))
	nextSecond()
	s.ask(kubelet.Bootstrap("slow"))
	s.service(&link.NodePolicy{Spec: v1alpha1.NodePolicy{Patterns: []v1alpha1.NodePattern{
		{Name: "slow", Ranges: []string{"10.0.0.0/24"}, Domains: []string{"nodes.test"}, CheckDNS: true},
	}}})
	s.refused(stale, "check stale")
}
