package hooks_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	certutil "k8s.io/client-go/util/cert"
)

// identity is a self-signed chain for loopback, in PEM.
type identity struct {
	cert, key string
	pair      tls.Certificate
}

func newIdentity(t *testing.T) *identity {
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, err)
	pair, err := tls.X509KeyPair(cert, key)
	must(t, err)
	return &identity{string(cert), string(key), pair}
}

func TestTLSAndTokensFollowTheirSecrets(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any { return dict{} })
	type accepted struct {
		server, client *identity
		token          string
	}
	var current atomic.Pointer[accepted]
	rotate := func(token string) string {
		next := &accepted{newIdentity(t), newIdentity(t), token}
		current.Store(next)
		return fmt.Sprintf("stringData: {ca.crt: %q, tls.crt: %q, tls.key: %q, token: %q}", next.server.cert, next.client.cert,
			next.client.key, token+"\n")
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if want := current.Load(); req.Header.Get("Authorization") != "Bearer "+want.token ||
			!req.TLS.PeerCertificates[0].Equal(want.client.pair.Leaf) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		s.ServeHTTP(w, req)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{current.Load().server.pair}, ClientAuth: tls.RequireAnyClientCert}, nil
	}}
	server.StartTLS()
	t.Cleanup(server.Close)

	metrics := prometheus.NewRegistry()
	s.opts.Metrics = metrics
	const ref = "secretRef: {namespace: $NAME, name: credentials"
	controller := s.composite(ofWidgets, "hooks: {sync: {webhook: {url: "+server.URL+"}}}",
		fmt.Sprintf("endpointConfigs: [{host: %q, caBundle: {%[2]s}}, clientTLS: {%[2]s}}, authorization: {%[2]s, key: token}}}]",
			server.Listener.Addr(), ref))
	s.awaitEvent(controller, "CreateError", "Secret "+s.name+"/credentials")
	secret := s.create("{apiVersion: v1, kind: Secret, metadata: {namespace: $NAME, name: credentials}, " + rotate("hunter1") + "}")
	s.awaitField(s.widget("before", ""), "status.observedGeneration", "1")

	change := rotate("hunter2")
	between := s.widget("between", "")
	s.awaitEvent(between, "SyncError", "401")
	s.patch(secret, change)
	s.awaitField(between, "status.observedGeneration", "1")
	s.equal("Events quote a token", strings.Contains(fmt.Sprint(s.events(nil)), "hunter"), false)

	families, err := metrics.Gather()
	must(t, err)
	series := map[string]string{}
	for _, family := range families {
		for _, label := range family.GetMetric()[0].GetLabel() {
			series[family.GetName()] += label.GetName() + "=" + label.GetValue() + " "
		}
	}
	s.equal("metrics", sortedKeys(series),
		[]string{"metacontroller_sync_in_flight_requests", "metacontroller_sync_request_duration_histogram_seconds",
			"metacontroller_sync_requests_total", "metacontroller_sync_tls_duration_histogram_seconds"})
	s.equal("labels", series["metacontroller_sync_requests_total"],
		fmt.Sprintf("code=200 controller_name=%s controller_type=CompositeController method=post url=%s ", s.name, server.URL))
}

func TestBasicAuthRotatesEvenIfTheHookStillTakesTheOldPassword(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any { return dict{} })
	secret := s.create(
		"{apiVersion: v1, kind: Secret, metadata: {namespace: $NAME, name: login}, stringData: {username: me, password: old}}")
	s.composite(ofWidgets, everySecond, "hooks: {sync: {webhook: {url: $URL, basicAuth: {secretRef: {namespace: $NAME, name: login}}}}}")
	s.widget("w", "")
	s.equal("Authorization", s.awaitCalls(1)[0].Header.Get("Authorization"), "Basic bWU6b2xk")
	s.patch(secret, "stringData: {password: new}")
	s.awaitCalls(1, func(c *call) bool { return c.Header.Get("Authorization") == "Basic bWU6bmV3" })
}
