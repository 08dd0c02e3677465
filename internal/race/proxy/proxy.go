// Package proxy stands between one program and a real API server, and lets its owner decide the fate of each write
// and each watch event. It passes JSON, protobuf and bearer tokens through unchanged, adds no credentials of its own,
// and never reorders a stream. It asks the server for uncompressed replies, and refuses CBOR.
//
// A read is announced to Hooks.Read and forwarded. A write is handed to Hooks.Write, which sends it or not and chooses
// the reply. A watch is split into events, each of which waits for Hooks.Event.
package proxy

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// Hooks are called concurrently, each on its request's goroutine.
type Hooks struct {
	// Read is called when any other request than a write begins. It returns what to call once the reply has begun.
	Read func(path string) (done func())
	// Write sends the write, or does not, and returns the program's reply. Nil cuts the connection instead.
	Write func(ctx context.Context, w *Write) *Reply
	// Watch is called when a watch has opened.
	Watch func(resource string)
	// Event may block to delay the stream. If it returns false, the stream ends with 410 Gone in the event's place.
	Event func(ctx context.Context, e Event) bool
}

// Upstream is the way to one API server, shared by its proxies.
type Upstream struct {
	url       *url.URL
	transport *http.Transport
}

// NewUpstream uses the configuration's address and authority, and none of its credentials.
func NewUpstream(config *rest.Config) (*Upstream, error) {
	tlsConfig, err := rest.TLSConfigFor(rest.AnonymousClientConfig(config))
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(config.Host)
	return &Upstream{target, &http.Transport{TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true, DisableCompression: true}}, err
}

// Close drops the idle connections.
func (u *Upstream) Close() { u.transport.CloseIdleConnections() }

// Proxy is a TLS listener on loopback.
type Proxy struct {
	URL string
	CA  []byte

	upstream *Upstream
	hooks    Hooks
	server   *http.Server
}

type identity struct {
	pair tls.Certificate
	pem  []byte
}

var serving = sync.OnceValues(func() (identity, error) {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return identity{}, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	return identity{pair, certPEM}, err
})

// Programs are killed mid-request on purpose, so broken connections are not news.
var silent = log.New(io.Discard, "", 0)

// Start listens on a free port.
func Start(upstream *Upstream, hooks Hooks) (*Proxy, error) {
	id, err := serving()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{URL: "https://" + listener.Addr().String(), CA: id.pem, upstream: upstream, hooks: hooks}
	p.server = &http.Server{
		Handler: http.HandlerFunc(p.serve), ErrorLog: silent, ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{id.pair}},
	}
	go p.server.ServeTLS(listener, "", "") //nolint:errcheck // it ends with Close
	return p, nil
}

// Close cuts every connection.
func (p *Proxy) Close() { _ = p.server.Close() }

var requestInfo = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	r.Header.Del("Accept-Encoding")
	if strings.Contains(r.Header.Get("Content-Type")+r.Header.Get("Accept"), "cbor") {
		Failure(http.StatusUnsupportedMediaType, "fairlead race does not speak CBOR: use JSON or protobuf").send(w)
		return
	}
	info, err := requestInfo.NewRequestInfo(r)
	if err != nil {
		Failure(http.StatusBadRequest, err.Error()).send(w)
		return
	}
	resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}.String()
	if info.IsResourceRequest && isWrite(info.Verb) && r.Header.Get("Upgrade") == "" {
		p.serveWrite(w, r, info, resource)
		return
	}
	done := sync.OnceFunc(p.hooks.Read(r.URL.Path))
	defer done()
	(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(p.upstream.url) },
		Transport: p.upstream.transport, FlushInterval: -1, ErrorLog: silent,
		ModifyResponse: func(resp *http.Response) error {
			if info.Verb == "watch" && resp.StatusCode == http.StatusOK {
				resp.Body = p.gate(r, resp, resource)
				p.hooks.Watch(resource)
			}
			done()
			return nil
		},
	}).ServeHTTP(w, r)
}

func isWrite(verb string) bool {
	return verb == "create" || verb == "update" || verb == "patch" || verb == "delete" || verb == "deletecollection"
}
