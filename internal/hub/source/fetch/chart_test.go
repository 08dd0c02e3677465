package fetch_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/source/fetch"
	"github.com/fairlead-io/fairlead/internal/testing/sourcetest"
)

func TestChartVersionsFromRepositoryAndRegistry(t *testing.T) {
	t.Parallel()
	repository, registry := sourcetest.NewHelmRepository(t), sourcetest.NewRegistry(t)
	for url, s := range map[string]struct {
		*sourcetest.Server
		push func(name, version string, files map[string]string)
	}{repository.URL: {repository.Server, repository.Push}, registry.URL: {registry.Server, registry.Push}} {
		for _, version := range []string{"1.2.0", "1.10.0", "1.2.3+build.4", "2.0.0-rc.1"} {
			s.push("app", version, map[string]string{"values.yaml": version, ".helmignore": "*.yaml"})
		}
		get := func(version, known string) (fetch.Result, error) {
			return anywhere.Chart(t.Context(), v1alpha1.ChartSource{Repository: url, Name: "app", Version: version}, s.Secret, known)
		}
		for version, want := range map[string]string{"": "1.10.0", "1.2.x": "1.2.3+build.4", "1.2.3+build.4": "1.2.3+build.4",
			"1.2.0": "1.2.0", ">=1.0.0-0": "2.0.0-rc.1"} {
			got, err := get(version, "")
			if err != nil || !strings.HasPrefix(got.Origin, want+"@sha256:") || string(got.Files["values.yaml"]) != want || len(got.Files) != 2 {
				t.Fatalf("%s %s: got %q, %v", url, version, got, err)
			}
			before := s.Downloads()
			if again, err := get(version, got.Origin); err != nil || again.Origin != got.Origin || again.Files != nil || s.Downloads() != before {
				t.Errorf("%s %s, when known: got %q, %v", url, version, again, err)
			}
		}
		first, _ := get("1.2.0", "")
		s.push("app", "1.2.0", map[string]string{"values.yaml": "replaced"})
		if got, err := get("1.2.0", first.Origin); err != nil || string(got.Files["values.yaml"]) != "replaced" {
			t.Errorf("%s, a replaced version: got %q, %v", url, got, err)
		}
		_, err := get("3.x", "")
		wantError(t, err, `none of its 4 versions matches "3.x"`)
		for _, secret := range []map[string][]byte{with(s.Secret, "password", "wrong"), {"ca.crt": s.Secret["ca.crt"]}} {
			_, err = anywhere.Chart(t.Context(), v1alpha1.ChartSource{Repository: url, Name: "app", Version: "1.2.0"}, secret, first.Origin)
			wantError(t, err, "401 Unauthorized: check the credentials")
		}
		_, err = anywhere.Chart(t.Context(), v1alpha1.ChartSource{Repository: url, Name: "other"}, s.Secret, "")
		wantError(t, err, "fetch the chart other")
	}
	config := dockerConfig("reader:"+string(registry.Server.Secret["password"]), hostOf(registry.URL))
	config["ca.crt"] = registry.Server.Secret["ca.crt"]
	if _, err := anywhere.Chart(t.Context(), v1alpha1.ChartSource{Repository: registry.URL, Name: "app"}, config, ""); err != nil {
		t.Errorf("with a .dockerconfigjson: %v", err)
	}
	_, err := anywhere.Chart(t.Context(), v1alpha1.ChartSource{Repository: registry.PlainURL, Name: "app"}, nil, "")
	wantError(t, err, "set plainHTTP")
}

func hostOf(text string) string {
	u, _ := url.Parse(text)
	return u.Host
}

func dockerConfig(login string, hosts ...string) map[string][]byte {
	var auths []string
	for _, host := range hosts {
		auths = append(auths, fmt.Sprintf(`%q: {"auth": %q}`, host, base64.StdEncoding.EncodeToString([]byte(login))))
	}
	return map[string][]byte{".dockerconfigjson": []byte(`{"auths": {` + strings.Join(auths, ",") + "}}")}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func proxyTo(text string) http.HandlerFunc {
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: hostOf(text)}).ServeHTTP
}

// second is a host that a source's own server sends the hub to.
type second struct {
	url                  string
	requests, authorised atomic.Int32
}

func newSecond(t *testing.T, handler http.HandlerFunc) *second {
	s := &second{}
	s.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if r.Header.Get("Authorization") != "" {
			s.authorised.Add(1)
		}
		handler(w, r)
	})
	return s
}

func TestASecondHostNeedsTheRulesConsentAndGetsNoCredentials(t *testing.T) {
	t.Parallel()
	g, repository, registry := sourcetest.NewGit(t), sourcetest.NewHelmRepository(t), sourcetest.NewRegistry(t)
	g.Commit(map[string]string{"a": "a"})
	repository.Push("app", "1.0.0", nil)
	registry.Push("app", "1.0.0", nil)
	secret := map[string][]byte{"bearerToken": []byte("hunter2")}
	redirect := func(w http.ResponseWriter, r *http.Request, to string) {
		http.Redirect(w, r, to+r.URL.RequestURI(), http.StatusFound)
	}
	for name, c := range map[string]struct {
		behind string
		first  func(w http.ResponseWriter, r *http.Request, second string)
	}{
		"git":      {g.PlainURL, redirect},
		"redirect": {repository.PlainURL, redirect},
		"index": {repository.PlainURL, func(w http.ResponseWriter, _ *http.Request, second string) {
			fmt.Fprintf(w, "entries: {app: [{version: 1.0.0, urls: [%q]}]}", second+"/charts/app-1.0.0.tgz")
		}},
		"oci": {registry.PlainURL, func(w http.ResponseWriter, r *http.Request, second string) {
			if r.Header.Get("Authorization") == "" {
				w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			redirect(w, r, second)
		}},
	} {
		other := newSecond(t, proxyTo(c.behind))
		first := serve(t, func(w http.ResponseWriter, r *http.Request) { c.first(w, r, other.url) })
		get := func(hosts ...string) (err error) {
			f, chart := fetch.Fetcher{AllowedHosts: hosts}, v1alpha1.ChartSource{Repository: first + "/charts", Name: "app", PlainHTTP: true}
			if name == "git" {
				_, err = f.Git(t.Context(), v1alpha1.GitSource{URL: first + "/repo"}, secret, "")
				return err
			}
			if name == "oci" {
				chart.Repository = "oci://" + hostOf(first) + "/charts"
			}
			_, err = f.Chart(t.Context(), chart, secret, "")
			return err
		}
		wantError(t, get(hostOf(first)), hostOf(other.url)+" is not among the hosts")
		if other.requests.Load() > 0 {
			t.Errorf("%s: the refused host was reached", name)
		}
		if err := get(hostOf(first), hostOf(other.url)); err != nil || other.requests.Load() == 0 || other.authorised.Load() > 0 {
			t.Errorf("%s: %v, with %d authorised requests to the second host", name, err, other.authorised.Load())
		}
	}
}

func TestATokenRealmGetsCredentialsOnlyIfTheSecretNamesIt(t *testing.T) {
	t.Parallel()
	registry := sourcetest.NewRegistry(t)
	registry.Push("app", "1.0.0", nil)
	realm := newSecond(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"token": "granted"}`) })
	host := hostOf(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer granted" {
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+realm.url+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxyTo(registry.PlainURL)(w, r)
	}))
	src := v1alpha1.ChartSource{Repository: "oci://" + host + "/charts", Name: "app", PlainHTTP: true}
	_, err := fetch.Fetcher{AllowedHosts: []string{host}}.Chart(t.Context(), src, nil, "")
	wantError(t, err, "is not among the hosts")
	_, err = anywhere.Chart(t.Context(), src, dockerConfig("me:hunter2", host), "")
	wantError(t, err, "wants its credentials sent to "+hostOf(realm.url))
	if realm.requests.Load() > 0 {
		t.Error("the realm was reached")
	}
	if _, err := anywhere.Chart(t.Context(), src, nil, ""); err != nil {
		t.Errorf("without credentials: %v", err)
	}
	if _, err := anywhere.Chart(t.Context(), src, dockerConfig("me:hunter2", host, hostOf(realm.url)), ""); err != nil ||
		realm.authorised.Load() == 0 {
		t.Errorf("with both hosts named: %v", err)
	}
}

func TestTheHostRuleHoldsForEveryProtocolAndForTheResolvedAddress(t *testing.T) {
	t.Parallel()
	g := sourcetest.NewGit(t)
	g.Commit(map[string]string{"a": "a"})
	byName := strings.Replace(g.PlainURL, "127.0.0.1", "localhost", 1)
	for _, url := range []string{g.URL, g.PlainURL, g.SSHURL, g.DaemonURL, byName} {
		_, err := fetch.Fetcher{AllowedHosts: []string{"*.example.com", "192.0.2.0/24"}}.Git(t.Context(), v1alpha1.GitSource{URL: url},
			g.Server.Secret, "")
		wantError(t, err, "is not among the hosts")
		if _, err := (fetch.Fetcher{AllowedHosts: []string{"127.0.0.0/8"}}).Git(t.Context(), v1alpha1.GitSource{URL: url},
			g.Server.Secret, ""); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestABadRepositoryIsRefused(t *testing.T) {
	t.Parallel()
	const plain = "entries: {app: [{version: 1.0.0, urls: [app.tgz]}]}"
	good := sourcetest.Archive(t, "app", "1.0.0", nil)
	for _, c := range []struct {
		index   string
		archive []byte
		want    string
	}{
		{"<html>Sign in</html>", nil, "not a Helm repository's index"},
		{"entries: {}", nil, "does not list it"},
		{"entries: {app: [{version: 1.0.0, urls: ['file:///app.tgz']}]}", nil, "neither HTTPS nor HTTP"},
		{"entries: {app: [{version: 1.0.0, digest: abc, urls: [app.tgz]}]}", good, "does not have the digest"},
		{plain, []byte("<html>"), "not a chart's archive"},
		{plain, good[:len(good)/2], "read the archive"},
		{plain, make([]byte, 32<<20+1), "archive is larger than the limit of 32 MiB"},
		{plain, sourcetest.Archive(t, "app", "1.0.0", map[string]string{"../../x": "x"}), "leaves the source"},
		{
			plain, sourcetest.Archive(t, "app", "1.0.0", map[string]string{"x": strings.Repeat("0", 65<<20)}),
			"unpacked chart is larger than the limit of 64 MiB",
		},
	} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(map[string][]byte{"/index.yaml": []byte(c.index), "/app.tgz": c.archive}[r.URL.Path])
		})
		_, err := anywhere.Chart(t.Context(), v1alpha1.ChartSource{Repository: url, Name: "app"}, nil, "")
		wantError(t, err, c.want)
	}
}

func TestAServerThatEchoesCredentialsDoesNotPutThemInTheError(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		_, password, _ := r.BasicAuth()
		line := "ERR expired: " + password + " " + r.Header.Get("Authorization")
		fmt.Fprintf(w, "%04x%s", len(line)+4, line)
	})
	_, err := anywhere.Git(t.Context(), v1alpha1.GitSource{URL: url},
		map[string][]byte{"username": []byte("me"), "password": []byte("hunter2")}, "")
	wantError(t, err, "expired: *** Basic ***")
}

func TestAClientCertificateIsShownAndTLSIsNotDropped(t *testing.T) {
	t.Parallel()
	plain := newSecond(t, http.NotFound)
	server := httptest.NewUnstartedServer(http.RedirectHandler(plain.url, http.StatusFound))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	certificate, key, err := cert.GenerateSelfSignedCertKey("hub", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	secret := map[string][]byte{
		"tls.crt": certificate, "tls.key": key, "ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}
	_, err = anywhere.Chart(t.Context(), v1alpha1.ChartSource{Repository: server.URL, Name: "app"}, secret, "")
	wantError(t, err, "redirects from HTTPS to plain HTTP")
	if plain.requests.Load() > 0 {
		t.Error("the redirect was followed")
	}
}
