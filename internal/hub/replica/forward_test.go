package replica

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/serve"
)

func TestAStandbyForwardsOnlyWhatHadNoEffectAndOnlyToTheLeasesCertificate(t *testing.T) {
	own, _ := NewCertificate()
	other, _ := NewCertificate()
	leader := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "the leader got %q for %s from %s", body, r.Host, r.Header.Get(serve.ForwardedHeader))
	}))
	leader.TLS, leader.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{*own}}, slog.NewLogLogger(slog.DiscardHandler, 0)
	leader.StartTLS()
	defer leader.Close()
	f := &Forwarder{Log: slog.New(slog.DiscardHandler)}
	standby := f.Around(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadFull(r.Body, make([]byte, 2))
		if r.URL.Path == "/report" {
			serve.Error(w, httperr.NotLeading("standing by"))
		} else {
			serve.Error(w, io.ErrUnexpectedEOF)
		}
	}))
	for _, c := range []struct {
		published          *tls.Certificate
		method, path, want string
	}{
		{own, "POST", "/report", `the leader got "whole" for fleet.example from 192.0.2.1:1234`},
		{own, "GET", "/imports", "the leader got"},
		{own, "POST", "/clusters", "unexpected EOF"},
		{own, "GET", "/readyz", "unexpected EOF"},
		{other, "POST", "/report", "did not answer"},
	} {
		f.Follow(t.Context(), Contact("", leader.Listener.Addr().(*net.TCPAddr), c.published))
		reply := httptest.NewRecorder()
		standby.ServeHTTP(reply, httptest.NewRequest(c.method, "http://fleet.example"+c.path, strings.NewReader("whole")))
		if !strings.Contains(reply.Body.String(), c.want) {
			t.Errorf("%s %s: got %s, want %s", c.method, c.path, reply.Body, c.want)
		}
	}
}

func TestAReplicasAddress(t *testing.T) {
	for _, c := range []struct{ advertise, podIP, want string }{
		{"", "", ""}, {"", "10.0.0.7", "10.0.0.7:8443"}, {"", "fd00::7", "[fd00::7]:8443"},
		{"hub-0.hub", "10.0.0.7", "hub-0.hub:8443"}, {"[fd00::7]", "", "[fd00::7]:8443"}, {"10.0.0.8:9", "", "10.0.0.8:9"},
		{"https://hub", "", ""}, {"0.0.0.0", "", ""}, {":8443", "", ""}, {"hub:70000", "", ""}, {"$(POD_IP)", "", ""},
	} {
		t.Setenv("POD_IP", c.podIP)
		got := Contact(c.advertise, &net.TCPAddr{IP: net.IPv6unspecified, Port: 8443}, nil)
		if want := fmt.Sprintf(`{"address":%q}`, c.want); got != want {
			t.Errorf("--advertise %q with POD_IP %q: got %s, want %s", c.advertise, c.podIP, got, want)
		}
	}
}
