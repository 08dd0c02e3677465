package capi

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func kubeconfig(cluster, user string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {%s}}], users: [{name: u, user: {%s}}]}`, cluster, user)
}

const (
	server = "server: 'https://workload.example'"
	token  = "token: hunter2"
)

func TestOnlyInlineCredentialsAreAccepted(t *testing.T) {
	for file, want := range map[string]string{
		kubeconfig(server, token): "<nil>",
		"\ufeff" + strings.ReplaceAll(kubeconfig(server, token), "\n", "\r\n"):   "<nil>",
		strings.Replace(kubeconfig(server, token), "current-context: c,", "", 1): "<nil>",
		kubeconfig(server, token+", exec: {command: run-me}"):                    "uses exec",
		kubeconfig(server, "auth-provider: {name: oidc}"):                        "uses auth-provider",
		kubeconfig(server, "tokenFile: some/file"):                               "uses tokenFile",
		kubeconfig(server, "client-certificate: some/file"):                      "uses client-certificate",
		kubeconfig(server, token+", client-key: some/file"):                      "uses client-key",
		kubeconfig(server+", certificate-authority: some/file", token):           "uses certificate-authority",
		kubeconfig(server+", proxy-url: 'http://proxy.example'", token):          "uses proxy-url",
		kubeconfig("server: 'http://workload.example'", token):                   "not an https URL",
		kubeconfig(server, ""): "neither a token",
		"hunter2: [":           "not a kubeconfig",
		"":                     "no current context",
	} {
		if _, err := inlineConfig([]byte(file)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
}

func TestADamagedKubeconfigNamesNoFileAndLeaksNoToken(t *testing.T) {
	whole := kubeconfig(server+", certificate-authority-data: eA==", token+", client-key-data: eA==")
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(whole)).Draw(t, "from")
		cfg, err := inlineConfig([]byte(whole[:from] + whole[min(len(whole), from+rapid.IntRange(0, 8).Draw(t, "cut")):]))
		namesFile := err == nil && cfg.CAFile+cfg.KeyFile+cfg.CertFile+cfg.BearerTokenFile != ""
		if strings.Contains(fmt.Sprint(err), "hunter") || namesFile {
			t.Fatalf("got %+v, %v", cfg, err)
		}
	})
}

func TestLinkLocalAddressesAreRefused(t *testing.T) {
	for address, accepted := range map[string]bool{
		"192.0.2.1:443": true, "[2001:db8::1]:443": true,
		"169.254.0.1:443": false, "[::ffff:169.254.0.1]:443": false, "[fe80::1%eth0]:443": false,
		"[fd00:ec2::1]:443": false,
	} {
		if err := checkAddress(address); (err == nil) != accepted {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestRecordNamesAreValidAndDistinct(t *testing.T) {
	key := rapid.Custom(func(t *rapid.T) types.NamespacedName {
		return types.NamespacedName{
			Namespace: rapid.StringMatching(`a(-a){0,2}`).Draw(t, "namespace"),
			Name:      rapid.StringMatching(`(a{41,44})?a([-.]a){0,3}`).Draw(t, "name"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := key.Draw(t, "a"), key.Draw(t, "b")
		if name := recordName(a); len(name) > 63 || len(validation.IsDNS1123Subdomain(name)) > 0 || (name == recordName(b)) != (a == b) {
			t.Fatalf("%s is %s, and %s is %s", a, name, b, recordName(b))
		}
	})
}

func TestAHugeReplyIsCutShort(t *testing.T) {
	workload := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		_, _ = packed.Write(make([]byte, 2*maxReplyBytes))
		_ = packed.Close()
	}))
	defer workload.Close()
	cfg, err := inlineConfig([]byte(kubeconfig("insecure-skip-tls-verify: true, server: '"+workload.URL+"'", token)))
	kubetest.Must(t, err)
	client, err := rest.HTTPClientFor(cfg)
	kubetest.Must(t, err)
	resp, err := client.Get(workload.URL)
	kubetest.Must(t, err)
	defer resp.Body.Close()
	if n, err := io.Copy(io.Discard, resp.Body); err == nil || n != maxReplyBytes {
		t.Fatalf("read %d bytes, %v", n, err)
	}
}
