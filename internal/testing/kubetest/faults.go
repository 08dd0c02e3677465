package kubetest

import (
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"k8s.io/client-go/rest"
)

// Fault handles one request in place of the transport. It calls send to let the request through.
type Fault func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error)

// ErrReset is what a client sees of a broken connection.
var ErrReset error = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}

// Wire sits between clients and a real server, logs their writes, and disturbs requests on demand.
// The zero value passes everything through.
type Wire struct {
	mu     sync.Mutex
	fault  Fault
	writes []string
	holds  map[string]chan struct{}
}

// Config returns a copy of cfg whose requests cross the wire.
func (w *Wire) Config(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(w.Transport)
	return cfg
}

// Transport wraps next.
func (w *Wire) Transport(next http.RoundTripper) http.RoundTripper { return wired{w, next} }

// Set installs a fault for all later requests. Nil removes it.
func (w *Wire) Set(fault Fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fault = fault
}

// Once installs a fault for the next request of that method whose path contains part. Requests for a status, which a
// controller may send at any time, count only if part names it. The channel is closed when the fault has run.
func (w *Wire) Once(method, part string, fault Fault) <-chan struct{} {
	fired, armed := make(chan struct{}), make(chan struct{}, 1)
	armed <- struct{}{}
	w.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		stray := strings.HasSuffix(req.URL.Path, "/status") && !strings.HasSuffix(part, "/status")
		if req.Method == method && strings.Contains(req.URL.Path, part) && !stray {
			select {
			case <-armed:
				defer close(fired)
				return fault(req, send)
			default:
			}
		}
		return send()
	})
	return fired
}

// LoseReply lets a request take effect and then breaks the connection.
func LoseReply(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
	if resp, err := send(); err == nil {
		_ = resp.Body.Close()
	}
	return nil, ErrReset
}

// LoseRequest breaks the connection before the request arrives.
func LoseRequest(*http.Request, func() (*http.Response, error)) (*http.Response, error) {
	return nil, ErrReset
}

// Before runs rival just ahead of the request.
func Before(rival func()) Fault {
	return func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		rival()
		return send()
	}
}

// HoldWatches delays all that watches of a resource would deliver, until release is called.
func (w *Wire) HoldWatches(resource string) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.holds == nil {
		w.holds = map[string]chan struct{}{}
	}
	released := make(chan struct{})
	w.holds[resource] = released
	return sync.OnceFunc(func() { close(released) })
}

// Writes returns "METHOD path" for each write so far that contains every part. It leaves out Leases, and access
// reviews, which store nothing.
func (w *Wire) Writes(parts ...string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.writes), func(write string) bool {
		return strings.Contains(write, "/leases") || strings.HasSuffix(write, "reviews") ||
			slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(write, part) })
	})
}

// Forget empties the log of writes.
func (w *Wire) Forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes = nil
}

type wired struct {
	wire *Wire
	next http.RoundTripper
}

func (t wired) RoundTrip(req *http.Request) (*http.Response, error) {
	send := func() (*http.Response, error) {
		if req.Method != http.MethodGet {
			t.wire.mu.Lock()
			t.wire.writes = append(t.wire.writes, req.Method+" "+req.URL.Path)
			t.wire.mu.Unlock()
		}
		resp, err := t.next.RoundTrip(req)
		if err == nil && req.URL.Query().Get("watch") == "true" {
			resp.Body = heldBody{resp.Body, t.wire, req}
		}
		return resp, err
	}
	t.wire.mu.Lock()
	fault := t.wire.fault
	t.wire.mu.Unlock()
	if fault == nil {
		return send()
	}
	return fault(req, send)
}

type heldBody struct {
	io.ReadCloser
	wire *Wire
	req  *http.Request
}

func (b heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.wire.mu.Lock()
	released := b.wire.holds[path.Base(b.req.URL.Path)]
	b.wire.mu.Unlock()
	if released != nil {
		select {
		case <-released:
		case <-b.req.Context().Done():
			return 0, b.req.Context().Err()
		}
	}
	return n, err
}
