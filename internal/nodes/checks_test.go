package nodes

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"slices"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

func reporting(name string, addresses ...string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, a := range addresses {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Address: a})
	}
	return node
}

// among is a cluster with these Nodes, as the request for one node sees it.
func among(csr *kubelet.CSR, nodes ...*corev1.Node) clusterState {
	state := clusterState{reporters: func(a string) (names []string) {
		for _, node := range nodes {
			if slices.Contains(reportedAddresses(node), a) {
				names = append(names, node.Name)
			}
		}
		return names
	}}
	for _, node := range nodes {
		if node.Name == newRequest(csr).Node {
			state.node = node
		}
	}
	return state
}

func TestEachCheckRefusesWhatItShould(t *testing.T) {
	now := time.Now()
	host := func(name string) []v1alpha1.MachineAddress {
		return []v1alpha1.MachineAddress{{Type: v1alpha1.Hostname, Address: name}}
	}
	from := expecting("a=10.0.0.1,a.example.com,fd00::1", "bare", "w7=10.0.0.7")
	from.Spec.FromMachines, from.Spec.BootstrapUsers, from.Spec.BootstrapGroups = true, []string{"installer"}, []string{"metal"}
	from.Spec.Patterns = []v1alpha1.NodePattern{{Name: "w[0-9]|kube.*", Ranges: []string{"10.0.0.0/24"}, Domains: []string{"example.com"}}}
	from.Machines = []v1alpha1.Machine{
		{Name: "m-new", Addresses: host("new"), Created: metav1.NewTime(now)},
		{Name: "m-old", Addresses: host("old"), Created: metav1.NewTime(now.Add(-3 * time.Hour))},
		{Name: "m-future", Created: metav1.NewTime(now.Add(time.Hour))},
		{Name: "m-bound", NodeName: "api.example.com", Addresses: host("bound"), Created: metav1.NewTime(now)},
		{Name: "m-going", NodeName: "w8", Deleting: true, Created: metav1.NewTime(now)},
		{Name: "m-twin-1", Addresses: host("twin"), Created: metav1.NewTime(now)},
		{Name: "m-twin-2", Addresses: host("twin"), Created: metav1.NewTime(now)},
		{Name: "m-before", NodeName: "reused", Deleting: true}, {Name: "m-after", Addresses: host("reused"), Created: metav1.NewTime(now)},
	}
	policy := compile(t, from)
	nodes := []*corev1.Node{
		reporting("bare", "10.1.0.1", "10.0.0.1", "kubernetes.default.svc", "127.0.0.1", "bare.lan", "vault.vault.svc.corp.local"),
		reporting("w2", "10.0.0.2"),
	}

	edit := func(csr *kubelet.CSR, change func(*certificatesv1.CertificateSigningRequestSpec)) *kubelet.CSR {
		change(&csr.Spec)
		return csr
	}
	type spec = certificatesv1.CertificateSigningRequestSpec
	by := func(csr *kubelet.CSR, user string, groups ...string) *kubelet.CSR {
		return edit(csr, func(s *spec) { s.Username, s.Groups = user, groups })
	}
	holding := func(csr *kubelet.CSR, key any, change func(*x509.CertificateRequest)) *kubelet.CSR {
		content := kubelet.Content("a")
		change(content)
		return edit(csr, func(s *spec) { s.Request = kubelet.Sign(content, key) })
	}
	asIs := func(*x509.CertificateRequest) {}
	weakRSA, err := rsa.GenerateKey(rand.Reader, 1024)
	must(t, err)
	weakCurve, err := ecdsa.GenerateKey(elliptic.P224(), rand.Reader)
	must(t, err)
	otherName, err := asn1.Marshal([]asn1.RawValue{{Class: 2, Tag: 2, Bytes: []byte("a")}, {Class: 2, Tag: 8, Bytes: []byte{42, 3}}})
	must(t, err)
	boot, serve := kubelet.Bootstrap, kubelet.Serving

	for story, row := range map[string]struct {
		csr   *kubelet.CSR
		check string
	}{
		"a token's first request":  {boot("a"), ""},
		"OpenShift's bootstrapper": {by(boot("a"), openShiftBootstrapper), ""},
		"an added user":            {by(boot("a"), "installer"), ""},
		"an added group":           {by(boot("a"), "someone", "metal"), ""},
		"a renewal":                {kubelet.Renewal("bare"), ""},
		"other spellings":          {serve("a", "A", "a.Example.com", "::ffff:10.0.0.1", "FD00:0::1"), ""},
		"key encipherment":         {edit(boot("a"), func(s *spec) { s.Usages = append(s.Usages, "key encipherment") }), ""},
		"the longest lifetime": {edit(boot("a"), func(s *spec) {
			s.ExpirationSeconds = new(int32(DefaultMaxExpirationSeconds))
		}), ""},
		"what a bare Node reports": {serve("bare", "bare", "bare.lan", "10.1.0.1"), ""},
		"a pattern's node":         {serve("w1", "w1", "w1.example.com", "10.0.0.99"), ""},
		"a new Machine's node":     {boot("new"), ""},
		"a deleted Machine's heir": {boot("reused"), ""},
		"another signer":           {edit(boot("a"), func(s *spec) { s.SignerName = "kubernetes.io/kube-apiserver-client" }), "signer"},
		"any user":                 {by(boot("a"), "mallory\x1b[2J"), "requester"},
		"a token's name, no group": {by(boot("a"), "system:bootstrap:abcdef"), "requester"},
		"a node's name, no group":  {by(serve("a", "a"), "system:node:a"), "requester"},
		"a token asks to serve":    {by(serve("a", "a"), "system:bootstrap:abcdef", tokenGroup), "requester"},
		"no PEM":                   {edit(boot("a"), func(s *spec) { s.Request = []byte("hello") }), "signature"},
		"two requests in one": {edit(boot("a"), func(s *spec) {
			s.Request = append(s.Request, boot("b").Spec.Request...)
		}), "signature"},
		"too large": {edit(boot("a"), func(s *spec) {
			s.Request = append(make([]byte, maxContentBytes), s.Request...)
		}), "signature"},
		"a weak RSA key":     {holding(boot("a"), weakRSA, asIs), "signature"},
		"a weak curve":       {holding(boot("a"), weakCurve, asIs), "signature"},
		"a forged signature": {edit(boot("a"), forge), "signature"},
		"a second organisation": {holding(boot("a"), nil, func(c *x509.CertificateRequest) {
			c.Subject.Organization = []string{nodesGroup, "system:masters"}
		}), "subject"},
		"a unit": {holding(boot("a"), nil, func(c *x509.CertificateRequest) {
			c.Subject.OrganizationalUnit = []string{"x"}
		}), "subject"},
		"no node's name": {holding(boot("a"), nil, func(c *x509.CertificateRequest) {
			c.Subject.CommonName = "system:node:a\n\u202e"
		}), "subject"},
		"one node serves for another": {by(serve("a", "a"), "system:node:w1", nodesGroup), "subject"},
		"one node renews for another": {by(boot("a"), "system:node:w1", nodesGroup, "metal"), "subject"},
		"both usages":                 {edit(serve("a", "a"), func(s *spec) { s.Usages = append(s.Usages, "client auth") }), "usages"},
		"too few usages":              {edit(boot("a"), func(s *spec) { s.Usages = s.Usages[1:] }), "usages"},
		"a second too long": {edit(boot("a"), func(s *spec) {
			s.ExpirationSeconds = new(int32(DefaultMaxExpirationSeconds + 1))
		}), "lifetime"},
		"a stranger":              {boot("stranger"), "expected"},
		"a pattern's prefix":      {boot("w10"), "expected"},
		"the API server's name":   {boot("kubernetes"), "expected"},
		"an old Machine":          {boot("old"), "machine"},
		"before its Machine":      {boot("m-future"), "machine"},
		"a Machine with a node":   {boot("api.example.com"), "machine"},
		"a Machine being deleted": {serve("w8", "w8"), "machine"},
		"two Machines":            {boot("twin"), "machine"},
		"no nodeRef":              {serve("new", "new"), "machine"},
		"an existing Node":        {boot("w2"), "existing-node"},
		"a client request's name": {holding(boot("a"), nil, func(c *x509.CertificateRequest) { c.DNSNames = []string{"a"} }), "names"},
		"no name at all":          {serve("a"), "names"},
		"too many names":          {serve("a", slices.Repeat([]string{"a"}, maxAddresses+1)...), "names"},
		"a mail address": {holding(serve("a"), nil, func(c *x509.CertificateRequest) {
			c.DNSNames, c.EmailAddresses = []string{"a"}, []string{"a@example.com"}
		}), "names"},
		"a kind that Go passes over": {holding(serve("a"), nil, func(c *x509.CertificateRequest) {
			c.ExtraExtensions = []pkix.Extension{{Id: subjectAltName, Value: otherName}}
		}), "names"},
		"a wildcard": {serve("w1", "*.example.com"), "names"},
		"an address as a name": {holding(serve("a"), nil, func(c *x509.CertificateRequest) {
			c.DNSNames = []string{"10.0.0.1"}
		}), "names"},
		"a longer node's name":        {serve("w1", "w10.example.com"), "names"},
		"a reported reserved name":    {serve("bare", "kubernetes.default.svc"), "names"},
		"a Service in another domain": {serve("bare", "vault.vault.svc.corp.local"), "names"},
		"a name only in the nodeRef":  {serve("api.example.com", "api.example.com"), "names"},
		"an unlisted address":         {serve("a", "10.0.0.9"), "addresses"},
		"no second try by pattern":    {serve("w7", "10.0.0.99"), "addresses"},
		"outside the ranges":          {serve("w1", "10.0.1.1"), "addresses"},
		"a neighbour's address":       {serve("w1", "10.0.0.2"), "addresses"},
		"an unreported address":       {serve("bare", "10.1.0.2"), "addresses"},
		"reported, but another's":     {serve("bare", "10.0.0.1"), "addresses"},
		"reported loopback":           {serve("bare", "127.0.0.1"), "addresses"},
	} {
		row.csr.CreationTimestamp = metav1.NewTime(now)
		v := policy.judge(row.csr, among(row.csr, nodes...))
		switch {
		case v.refusal == nil && row.check != "", v.refusal != nil && v.refusal.check != row.check:
			t.Errorf("%s: got %q %v, want check %q", story, v.rule, v.refusal, row.check)
		case v.refusal != nil && !printable(v.refusal.message):
			t.Errorf("%s: %q is not plain text", story, v.refusal.message)
		}
	}
}

func TestAServingRequestThatItsKubeletHasGivenUpIsRefused(t *testing.T) {
	csr := kubelet.Serving("a", "a")
	state := among(csr)
	state.now = csr.CreationTimestamp.Add(time.Hour)
	must(t, contains(fmt.Sprint(compile(t, expecting("a")).judge(csr, state).refusal), "check stale"))
}

func forge(s *certificatesv1.CertificateSigningRequestSpec) {
	block, _ := pem.Decode(s.Request)
	block.Bytes[len(block.Bytes)-1] ^= 1
	s.Request = pem.EncodeToMemory(block)
}

func TestMachinesCountOnlyWhenAskedFor(t *testing.T) {
	policy := fromMachines(machine("m", "a"))
	equal(t, compile(t, *policy).expect("a").rule, "Machine m")
	policy.Spec.FromMachines = false
	equal(t, compile(t, *policy).expect("a") == nil, true)
}

func TestAMistakeInAPolicyNamesItsRemedy(t *testing.T) {
	pattern := func(name string, ranges ...string) v1alpha1.NodePolicy {
		return v1alpha1.NodePolicy{Patterns: []v1alpha1.NodePattern{{Name: name, Ranges: ranges}}}
	}
	for want, spec := range map[string]v1alpha1.NodePolicy{
		"write an RE2 expression":   pattern("a)|(b", "10.0.0.0/8"),
		"give 1 to 64 address":      pattern("a"),
		"write it like 10.0.0.0/24": pattern("a", "10.0.0.1"),
		"write 10.0.0.0/8 if":       pattern("a", "10.0.0.1/8"),
		"turn one on":               {Client: new(false), Serving: new(false)},
		"listed twice":              {Expected: []v1alpha1.ExpectedNode{{Name: "a"}, {Name: "a"}}},
		"neither an IP address":     {Expected: []v1alpha1.ExpectedNode{{Name: "a", Addresses: []string{"10.0.0.256"}}}},
		"limit of 5000":             {Expected: make([]v1alpha1.ExpectedNode, MaxNodes+1)},
	} {
		_, err := NewPolicy(link.NodePolicy{Spec: spec})
		must(t, contains(fmt.Sprint(err), want))
	}
}
