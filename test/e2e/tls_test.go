package e2e

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/hub"
	"github.com/fairlead-io/fairlead/internal/link"
)

func TestAnAgentVerifiesItsHubByTheInstalledCA(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	must(t, err)
	pair := filepath.Join(t.TempDir(), "pair.pem")
	must(t, os.WriteFile(pair, append(certificate, key...), 0o600))
	testRoots.AppendCertsFromPEM(certificate)

	f := newFleet(t, func(o *hub.Options) { o.TLSCert, o.TLSKey = pair, pair })
	m := f.workload("one")
	installURL := f.register(m.id).InstallURL
	m.install(installURL)
	m.start()
	m.awaitTrouble("unknown authority")

	f.stop()
	f.opts.AgentCAFile = pair
	f.start()
	m.install(installURL)
	f.deliver(m.configMap("a", "1"))
	var settings corev1.Secret
	must(t, m.kube.Get(t.Context(), client.ObjectKey{Namespace: link.AgentNamespace, Name: link.SettingsSecret}, &settings))
	equal(t, string(settings.Data[link.SettingCA]), string(certificate)) // and not the key
}

func TestAProxysSchemeCountsOnlyBehindOne(t *testing.T) {
	f := newFleet(t)
	f.register("c-a")
	forwarded := []string{"X-Forwarded-Proto", "https"}
	f.call("GET", "/clusters/c-a", "", forwarded...).want(200, `"installURL":"http://127.0.0.1`)
	f.stop()
	f.opts.BehindProxy = true
	f.start()
	f.call("GET", "/clusters/c-a", "", forwarded...).want(200, `"installURL":"https://127.0.0.1`)
	f.stop()
	f.opts.URL = "https://fleet.example/hub/"
	f.start()
	f.call("GET", "/clusters/c-a", "").want(200, `"installURL":"https://fleet.example/hub/install/`)
}
