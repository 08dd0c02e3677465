package capi

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fairlead-io/fairlead/internal/platform/netguard"
	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

// inlineConfig reads a kubeconfig that a tenant may have written. It copies only inline values, so that the file can
// make the hub run no program and read no file. Its errors quote nothing.
func inlineConfig(data []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(textfile.Clean(data))
	if err != nil {
		return nil, errors.New("it is not a kubeconfig")
	}
	current := file.Contexts[file.CurrentContext]
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		current = slices.Collect(maps.Values(file.Contexts))[0]
	}
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("it has no current context with a cluster and a user")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	for _, field := range []struct {
		name string
		used bool
	}{
		{"exec", user.Exec != nil}, {"auth-provider", user.AuthProvider != nil}, {"tokenFile", user.TokenFile != ""},
		{"client-certificate", user.ClientCertificate != ""}, {"client-key", user.ClientKey != ""},
		{"certificate-authority", cluster.CertificateAuthority != ""}, {"proxy-url", cluster.ProxyURL != ""},
	} {
		if field.used {
			return nil, fmt.Errorf("it uses %s, and only an inline token or inline certificates are accepted", field.name)
		}
	}
	if server, err := url.Parse(cluster.Server); err != nil || server.Scheme != "https" || server.Host == "" || server.User != nil {
		return nil, errors.New("its server is not an https URL")
	}
	if user.Token == "" && len(user.ClientCertificateData) == 0 {
		return nil, errors.New("its user has neither a token nor client-certificate-data")
	}
	control := func(_, address string, _ syscall.RawConn) error { return checkAddress(address) }
	dialer := &net.Dialer{Timeout: 10 * time.Second, Control: control}
	return &rest.Config{
		Host: cluster.Server, BearerToken: user.Token, QPS: -1, Dial: dialer.DialContext, WarningHandler: rest.NoWarnings{},
		WrapTransport: func(next http.RoundTripper) http.RoundTripper { return bounded{next} },
		TLSClientConfig: rest.TLSClientConfig{
			Insecure: cluster.InsecureSkipTLSVerify, ServerName: cluster.TLSServerName,
			CAData: cluster.CertificateAuthorityData, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
		},
	}, nil
}

// maxReplyBytes is far above the discovery document of a cluster with thousands of CRDs.
const maxReplyBytes = 8 << 20

// bounded limits replies after decompression, since a tenant may have chosen the server.
type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.next.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxReplyBytes)
	}
	return resp, err
}

func checkAddress(address string) error {
	if to, err := netip.ParseAddrPort(address); err != nil || netguard.IsMetadata(to.Addr()) {
		return errors.New("a link-local or metadata address is not accepted")
	}
	return nil
}
