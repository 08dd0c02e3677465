// Package kubelet plays kubelets and rival approvers against a real API server, for tests and benchmarks.
package kubelet

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/scheme"
)

// CSR is short for the one type that all of this is about.
type CSR = certificatesv1.CertificateSigningRequest

// Bootstrap returns a kubelet's first request, not yet sent.
func Bootstrap(node string) *CSR {
	csr := Renewal(node)
	csr.Spec.Username, csr.Spec.Groups = "system:bootstrap:abcdef", []string{"system:bootstrappers"}
	return csr
}

// Renewal returns a kubelet's request for its next client certificate.
func Renewal(node string) *CSR {
	return request(node, certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.UsageClientAuth, nil)
}

// Serving returns a kubelet's request for a serving certificate with those names and addresses.
func Serving(node string, addresses ...string) *CSR {
	return request(node, certificatesv1.KubeletServingSignerName, certificatesv1.UsageServerAuth, addresses)
}

func request(node, signer string, usage certificatesv1.KeyUsage, addresses []string) *CSR {
	return &CSR{
		ObjectMeta: metav1.ObjectMeta{Name: "csr-" + strings.ToLower(rand.Text()[:10])},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: Sign(Content(node, addresses...), nil), SignerName: signer,
			Usages:   []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, usage},
			Username: "system:node:" + node, Groups: []string{"system:nodes"},
		},
	}
}

// Content is what a kubelet puts into a request.
func Content(node string, addresses ...string) *x509.CertificateRequest {
	content := &x509.CertificateRequest{Subject: pkix.Name{Organization: []string{"system:nodes"}, CommonName: "system:node:" + node}}
	for _, a := range addresses {
		if ip := net.ParseIP(a); ip != nil {
			content.IPAddresses = append(content.IPAddresses, ip)
		} else {
			content.DNSNames = append(content.DNSNames, a)
		}
	}
	return content
}

// Sign returns content as PEM, signed by key or else by a new P-256 key. It panics on content that has no encoding.
func Sign(content *x509.CertificateRequest, key any) []byte {
	if key == nil {
		key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // the system's randomness does not fail
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, content, key)
	if err != nil {
		panic(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
}

// Cluster is an administrator's client that can also act as a requester.
type Cluster struct{ client.WithWatch }

type requesterKey struct{}

type impersonator struct{ next http.RoundTripper }

func (i impersonator) RoundTrip(req *http.Request) (*http.Response, error) {
	if as, ok := req.Context().Value(requesterKey{}).(transport.ImpersonationConfig); ok {
		return transport.NewImpersonatingRoundTripper(as, i.next).RoundTrip(req)
	}
	return i.next.RoundTrip(req)
}

// Connect lets every user of the cluster make requests, as bootstrap tokens may on a real one.
func Connect(ctx context.Context, admin *rest.Config) (Cluster, error) {
	cfg := rest.CopyConfig(admin)
	cfg.QPS = -1
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return impersonator{next} })
	c, err := client.NewWithWatch(cfg, client.Options{Scheme: scheme.All})
	if err != nil {
		return Cluster{}, err
	}
	name := metav1.ObjectMeta{Name: "requesters"}
	role := &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{certificatesv1.GroupName}, Resources: []string{"certificatesigningrequests"}, Verbs: []string{"create"}},
	}}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name},
		Subjects: []rbacv1.Subject{{Kind: "Group", Name: "system:authenticated"}},
	}
	return Cluster{c}, errors.Join(client.IgnoreAlreadyExists(c.Create(ctx, role)), client.IgnoreAlreadyExists(c.Create(ctx, binding)))
}

// Ask sends a request as the user that it names.
func (c Cluster) Ask(ctx context.Context, csr *CSR) error {
	ctx = context.WithValue(ctx, requesterKey{}, transport.ImpersonationConfig{UserName: csr.Spec.Username, Groups: csr.Spec.Groups})
	// The binding takes a moment to be in force.
	return retry.OnError(wait.Backoff{Steps: 200, Duration: retry.DefaultBackoff.Duration * 5}, apierrors.IsForbidden, func() error {
		return c.Create(ctx, csr)
	})
}

// Register makes a Node that is Ready and reports those names and addresses.
func (c Cluster) Register(ctx context.Context, name string, addresses ...string) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}}
	for _, a := range addresses {
		kind := corev1.NodeHostName
		if net.ParseIP(a) != nil {
			kind = corev1.NodeInternalIP
		}
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: kind, Address: a})
	}
	return c.Create(ctx, node)
}

// Obtain sends a request and waits for its certificate.
func (c Cluster) Obtain(ctx context.Context, csr *CSR) error {
	if err := c.Ask(ctx, csr); err != nil {
		return err
	}
	return c.AwaitCertificate(ctx, csr)
}

// AwaitCertificate watches one request, as a kubelet does, until it is issued.
func (c Cluster) AwaitCertificate(ctx context.Context, csr *CSR) error {
	for len(csr.Status.Certificate) == 0 {
		w, err := c.Watch(ctx, &certificatesv1.CertificateSigningRequestList{}, client.MatchingFields{"metadata.name": csr.Name},
			&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: csr.ResourceVersion}})
		if err != nil {
			return err
		}
		for event := range w.ResultChan() {
			if seen, ok := event.Object.(*CSR); ok && len(seen.Status.Certificate) > 0 {
				*csr = *seen
				break
			}
		}
		w.Stop()
	}
	return nil
}

// Join goes through what a kubelet does: a client certificate, its Node, and then a serving certificate.
func (c Cluster) Join(ctx context.Context, name string, addresses ...string) error {
	addresses = append([]string{name}, addresses...)
	if err := c.Obtain(ctx, Bootstrap(name)); err != nil {
		return err
	}
	if err := c.Register(ctx, name, addresses...); err != nil {
		return err
	}
	return c.Obtain(ctx, Serving(name, addresses...))
}

// Decide adds a condition to csr as a rival would, with whatever preconditions csr carries.
func (c Cluster) Decide(ctx context.Context, csr *CSR, decision certificatesv1.RequestConditionType) error {
	csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: decision, Status: corev1.ConditionTrue, Reason: "Rival" + string(decision),
	})
	if decision == certificatesv1.CertificateFailed {
		return c.Status().Update(ctx, csr)
	}
	return c.SubResource("approval").Update(ctx, csr)
}
