package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
)

const (
	// Secrets are read again on use, which needs no watch on all of a cluster's Secrets.
	credentialsLife = 5 * time.Second
	maxHeaderBytes  = 64 << 10
)

// settingsFor picks a web hook's own settings, or else those of the first endpoint with its host.
func settingsFor(spec *mc.Webhook, address *url.URL, endpoints []mc.EndpointConfig) mc.Connection {
	if spec.Connection != (mc.Connection{}) {
		return spec.Connection
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	for _, endpoint := range endpoints {
		if strings.EqualFold(strings.TrimSuffix(endpoint.Host, defaultPort), strings.TrimSuffix(address.Host, defaultPort)) {
			return endpoint.Connection
		}
	}
	return mc.Connection{}
}

// connection keeps a session in step with the Secrets it was made from.
type connection struct {
	settings   mc.Connection
	secrets    client.Reader
	instrument func(http.RoundTripper) http.RoundTripper

	mu      sync.Mutex
	session *session
	readAt  time.Time
}

type session struct {
	credentials credentials
	client      *http.Client
	transport   *http.Transport
}

type credentials struct{ authorization, ca, cert, key string }

func (c *connection) current(ctx context.Context) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < credentialsLife {
		return c.session, nil
	}
	creds, err := c.read(ctx)
	switch {
	case c.session != nil && guard.OutcomeUnknown(err): // the last credentials serve while the API server is away
	case err != nil:
		return nil, err
	case c.session == nil || creds != c.session.credentials:
		fresh, err := c.open(creds)
		if err != nil {
			return nil, err
		}
		if c.session != nil {
			c.session.transport.CloseIdleConnections()
		}
		c.session = fresh
	}
	c.readAt = time.Now()
	return c.session, nil
}

// distrust has the next call read the Secrets, since the hook may have rotated first.
func (c *connection) distrust() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readAt = time.Time{}
}

func (c *connection) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session.transport.CloseIdleConnections()
}

func (c *connection) open(creds credentials) (*session, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.settings.CABundle != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(creds.ca)) {
			return nil, errors.New("caBundle holds no certificate: give plain PEM, not base64 of it")
		}
	}
	if c.settings.ClientTLS != nil {
		pair, err := tls.X509KeyPair([]byte(creds.cert), []byte(creds.key))
		if err != nil {
			return nil, errors.New("the clientTLS Secret does not hold a PEM certificate and its key")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxResponseHeaderBytes = config, maxHeaderBytes
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return &session{creds, &http.Client{Transport: c.instrument(transport)}, transport}, nil
}

func (c *connection) read(ctx context.Context) (creds credentials, err error) {
	r := reader{ctx: ctx, from: c.secrets, secrets: map[mc.Reference]*corev1.Secret{}}
	if ca := c.settings.CABundle; ca != nil {
		switch {
		case ca.Inline != "" && ca.SecretRef == nil && ca.ConfigMapRef == nil:
			creds.ca = ca.Inline
		case ca.Inline == "" && ca.SecretRef != nil && ca.ConfigMapRef == nil:
			creds.ca = r.secret(ca.SecretRef.Reference, cmp.Or(ca.SecretRef.Key, "ca.crt"))
		case ca.Inline == "" && ca.SecretRef == nil && ca.ConfigMapRef != nil:
			creds.ca = r.configMap(ca.ConfigMapRef.Reference, cmp.Or(ca.ConfigMapRef.Key, "ca.crt"))
		default:
			return creds, errors.New("caBundle needs exactly one of inline, secretRef and configMapRef")
		}
	}
	if pair := c.settings.ClientTLS; pair != nil {
		creds.cert = r.secret(pair.SecretRef, cmp.Or(pair.CertKey, corev1.TLSCertKey))
		creds.key = r.secret(pair.SecretRef, cmp.Or(pair.PrivateKeyKey, corev1.TLSPrivateKeyKey))
	}
	switch token, basic := c.settings.Authorization, c.settings.BasicAuth; {
	case token != nil && basic != nil:
		return creds, errors.New("authorization and basicAuth exclude each other")
	case token != nil && strings.EqualFold(strings.TrimSpace(token.Type), "basic"):
		return creds, errors.New("authorization.type cannot be Basic: use basicAuth")
	case token != nil:
		scheme := cmp.Or(strings.TrimSpace(token.Type), "Bearer")
		creds.authorization = scheme + " " + r.secret(token.SecretRef.Reference, token.SecretRef.Key)
		if !httpguts.ValidHeaderFieldValue(creds.authorization) {
			return creds, errors.New("the authorization Secret holds a line break or a control character")
		}
	case basic != nil:
		user := r.secret(basic.SecretRef, cmp.Or(basic.UsernameKey, corev1.BasicAuthUsernameKey))
		if strings.Contains(user, ":") {
			return creds, errors.New("a basicAuth user name cannot hold a colon")
		}
		password := r.secret(basic.SecretRef, cmp.Or(basic.PasswordKey, corev1.BasicAuthPasswordKey))
		creds.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
	}
	return creds, r.err
}

// reader keeps its first error, and reads each Secret once so that two keys of it belong together.
type reader struct {
	ctx     context.Context
	from    client.Reader
	secrets map[mc.Reference]*corev1.Secret
	err     error
}

func (r *reader) secret(ref mc.Reference, key string) string {
	if r.secrets[ref] == nil {
		r.secrets[ref] = &corev1.Secret{}
		r.get("Secret", ref, r.secrets[ref])
	}
	value, found := r.secrets[ref].Data[key]
	r.require(found, "Secret", ref, key)
	return strings.TrimSpace(string(value))
}

func (r *reader) configMap(ref mc.Reference, key string) string {
	var configMap corev1.ConfigMap
	r.get("ConfigMap", ref, &configMap)
	value := cmp.Or(configMap.Data[key], string(configMap.BinaryData[key]))
	r.require(value != "", "ConfigMap", ref, key)
	return value
}

func (r *reader) get(kind string, ref mc.Reference, into client.Object) {
	if err := r.from.Get(r.ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, into); err != nil && r.err == nil {
		r.err = fmt.Errorf("read %s %s/%s: %w", kind, ref.Namespace, ref.Name, err)
	}
}

func (r *reader) require(found bool, kind string, ref mc.Reference, key string) {
	if !found && r.err == nil {
		r.err = fmt.Errorf("%s %s/%s has no key %q", kind, ref.Namespace, ref.Name, key)
	}
}
