//go:build pods && linux

package pods

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/realnode"
)

// serveToPods returns the URL at which pods reach a handler.
func serveToPods(t *testing.T, handler http.Handler) string {
	t.Helper()
	listener, err := net.Listen("tcp", realnode.IP+":0")
	kubetest.Must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

// hookCalls takes the one call that each of the chart's hook pods makes. So runs are counted where they happen, and not
// by what the agent says of them.
type hookCalls struct {
	mu      sync.Mutex
	calls   []string
	answers map[string]http.HandlerFunc
}

func (h *hookCalls) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := r.FormValue("hook") + " " + r.FormValue("version")
	h.mu.Lock()
	h.calls = append(h.calls, call)
	answer := h.answers[call]
	delete(h.answers, call)
	h.mu.Unlock()
	if answer != nil {
		answer(w, r)
	}
}

// answerOnce sets the answer to the next call by a hook, which is named as in "migrate 1.0.0". Other calls succeed.
func (h *hookCalls) answerOnce(call string, answer http.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answers[call] = answer
}

func (h *hookCalls) all() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.calls)
}
