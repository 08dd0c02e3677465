package replica

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// ServerName is the TLS server name by which replicas ask for each other. It is never looked up.
const ServerName = "replica.fairlead.invalid"

// contact is what the leader puts into the Lease, for the other replicas.
type contact struct {
	Address string `json:"address"`
	// Certificate is the only one to trust at Address. Without it, the leader serves plain HTTP.
	Certificate []byte `json:"certificate,omitempty"`
}

// NewCertificate makes a certificate whose key never leaves this process. The hub's public certificate would not
// do: it names no pod, its issuer may be unknown to the replicas, and they renew it at different moments.
func NewCertificate() (*tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		DNSNames: []string{ServerName}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	template.Subject.CommonName = ServerName
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
}

// Contact is what a replica puts into the Lease when it leads. advertise may be empty, and own is nil without TLS.
func Contact(advertise string, bound *net.TCPAddr, own *tls.Certificate) string {
	c := contact{Address: bound.String()}
	switch {
	case advertise != "":
		c.Address = withPort(advertise, bound.Port)
	case bound.IP.IsUnspecified():
		c.Address = withPort(os.Getenv("POD_IP"), bound.Port)
	}
	if own != nil {
		c.Certificate = own.Certificate[0]
	}
	data, _ := json.Marshal(c) // a string and bytes
	return string(data)
}

// IsAddress reports whether s is the HOST or HOST:PORT of one replica.
func IsAddress(s string) bool { return withPort(s, 1) != "" }

// withPort turns HOST or HOST:PORT into the latter, and anything else into "".
func withPort(address string, port int) string {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		host, digits = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), strconv.Itoa(port)
	}
	ip, notIP := netip.ParseAddr(host)
	number, err := strconv.ParseUint(digits, 10, 16)
	isHost := notIP == nil || len(validation.IsDNS1123Subdomain(strings.ToLower(host))) == 0
	if err != nil || number == 0 || ip.IsUnspecified() || !isHost {
		return ""
	}
	return net.JoinHostPort(host, digits)
}
