package sourcetest

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// Server is what the sources have in common: one port with TLS and a password, and one with neither.
type Server struct {
	// Secret is the data of a Secret that lets a Bundle in.
	Secret map[string][]byte

	secure, plain *httptest.Server
	downloads     atomic.Int64
	down          atomic.Bool
}

func newServer(t testing.TB, handler http.Handler, isDownload func(*http.Request) bool) *Server {
	s, password := &Server{}, rand.Text()
	open := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if isDownload(r) {
			s.downloads.Add(1)
		}
		handler.ServeHTTP(w, r)
	})
	s.plain = httptest.NewServer(open)
	s.secure = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "reader" || given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		open(w, r)
	}))
	s.secure.Config.ErrorLog = log.New(io.Discard, "", 0) // tests fail handshakes on purpose
	s.secure.StartTLS()
	t.Cleanup(s.Stop)
	s.Secret = map[string][]byte{
		"username": []byte("reader"),
		"password": []byte(password),
		"ca.crt":   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.secure.Certificate().Raw}),
	}
	return s
}

// Downloads counts the requests for a pack or a chart's archive, over HTTP and HTTPS.
func (s *Server) Downloads() int { return int(s.downloads.Load()) }

// SetDown starts or ends an outage.
func (s *Server) SetDown(down bool) { s.down.Store(down) }

// Stop closes the server for good.
func (s *Server) Stop() {
	s.secure.Close()
	s.plain.Close()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
