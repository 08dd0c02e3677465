package fetch_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/content/render"
	"github.com/fairlead-io/fairlead/internal/hub/source/fetch"
	"github.com/fairlead-io/fairlead/internal/testing/sourcetest"
)

func TestMain(m *testing.M) {
	render.RunIfChild()
	os.Exit(m.Run())
}

var anywhere fetch.Fetcher

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func with(secret map[string][]byte, key, value string) map[string][]byte {
	secret = maps.Clone(secret)
	secret[key] = []byte(value)
	return secret
}

func TestEveryKindOfRefOverEveryProtocol(t *testing.T) {
	t.Parallel()
	g := sourcetest.NewGit(t)
	old := g.Commit(map[string]string{"dir/a": "old"})
	tagged := g.Commit(map[string]string{"dir/a": "tagged"})
	g.Run("tag", "light")
	g.Run("tag", "--annotate", "--message=v1", "v1")
	g.Run("branch", "release/1")
	head := g.Commit(map[string]string{"dir/a": "head"})
	for _, url := range []string{g.URL, g.PlainURL, g.SSHURL, g.DaemonURL} {
		for ref, want := range map[string][2]string{
			"": {"main@" + head, "head"}, "release/1": {"release/1@" + tagged, "tagged"}, "light": {"light@" + tagged, "tagged"},
			"v1": {"v1@" + tagged, "tagged"}, old: {old, "old"}, head: {head, "head"},
		} {
			src := v1alpha1.GitSource{URL: url, Ref: ref}
			got, err := anywhere.Git(t.Context(), src, g.Server.Secret, "other")
			if err != nil || got.Origin != want[0] || string(got.Files["dir/a"]) != want[1] || len(got.Files) != 1 {
				t.Fatalf("%s %s: got %q, %v", url, ref, got, err)
			}
			before := g.Server.Downloads()
			got, err = anywhere.Git(t.Context(), src, g.Server.Secret, got.Origin)
			if err != nil || got.Origin != want[0] || got.Files != nil || g.Server.Downloads() != before {
				t.Errorf("%s %s, when known: got %q, %v", url, ref, got, err)
			}
		}
	}
	g.Run("config", "uploadpack.allowAnySHA1InWant", "true")
	if got, err := anywhere.Git(t.Context(), v1alpha1.GitSource{URL: g.URL, Ref: old}, g.Server.Secret, ""); err != nil ||
		string(got.Files["dir/a"]) != "old" {
		t.Errorf("from a server that sends any commit: got %q, %v", got, err)
	}
}

func TestAFailedGitFetchSaysWhy(t *testing.T) {
	t.Parallel()
	g, other := sourcetest.NewGit(t), sourcetest.NewGit(t)
	g.Commit(map[string]string{"a": "a"})
	g.Run("branch", "both")
	g.Run("tag", "both")
	host, key, _ := strings.Cut(string(g.Server.Secret["known_hosts"]), " ")
	_, otherKey, _ := strings.Cut(string(other.Server.Secret["known_hosts"]), " ")
	for _, c := range []struct {
		url, ref string
		secret   map[string][]byte
		want     string
	}{
		{g.URL, "", with(g.Server.Secret, "password", "hunter2"), "401 Unauthorized: check the credentials"},
		{g.URL, "", nil, "put the server's CA in the Secret's ca.crt"},
		{g.URL, "", with(g.Server.Secret, "ca.crt", "hunter2"), "no PEM certificate"},
		{g.URL + "x", "", g.Server.Secret, "404"},
		{g.URL, "nope", g.Server.Secret, `no branch or tag "nope"`},
		{g.URL, "both", g.Server.Secret, "write refs/heads/both or refs/tags/both"},
		{g.URL, strings.Repeat("1", 40), g.Server.Secret, "no such commit"},
		{other.PlainURL, "", nil, "is empty"},
		{g.DaemonURL + "x", "", nil, "no such repository"},
		{g.SSHURL + "x", "", g.Server.Secret, "does not appear to be a git repository"},
		{g.SSHURL, "", nil, "SSH needs a secretRef"},
		{g.SSHURL, "", with(g.Server.Secret, "known_hosts", ""), "known_hosts has no key for [127.0.0.1]"},
		{g.SSHURL, "", with(g.Server.Secret, "known_hosts", host+" "+otherKey), "is not the known one"},
		{g.SSHURL, "", with(g.Server.Secret, "known_hosts", host+" "+key+"@revoked * "+key), "has no key"},
		{g.SSHURL, "", with(g.Server.Secret, "identity", string(other.Server.Secret["identity"])), "unable to authenticate"},
		{g.SSHURL, "", with(g.Server.Secret, "identity", "hunter2"), "not a private SSH key"},
		{strings.Replace(g.URL, "//", "//me:hunter2@", 1), "", nil, "the URL holds a password"},
		{"file://" + g.Dir, "", nil, "must start with"},
		{"file://localhost" + g.Dir, "", nil, "must start with"},
		{g.Dir, "", nil, "must start with"},
	} {
		_, err := anywhere.Git(t.Context(), v1alpha1.GitSource{URL: c.url, Ref: c.ref}, c.secret, "")
		wantError(t, err, c.want)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%v quotes a credential", err)
		}
	}
	untidy := with(g.Server.Secret, "known_hosts", "\ufeff# ours\r\nnonsense\r\n"+knownhosts.HashHostname(host)+" "+key)
	untidy["password"] = append(untidy["password"], '\n')
	for _, url := range []string{g.SSHURL, g.URL} {
		if _, err := anywhere.Git(t.Context(), v1alpha1.GitSource{URL: url}, untidy, ""); err != nil {
			t.Errorf("with a Secret made from files: %v", err)
		}
	}
	g.Stop()
	_, err := anywhere.Git(t.Context(), v1alpha1.GitSource{URL: g.URL}, g.Server.Secret, "")
	wantError(t, err, "connect to the git server") // refused, or reset if a process being started still held the socket
}

func TestGitOverHTTPKeepsEscapesAndLimits(t *testing.T) {
	t.Parallel()
	g := sourcetest.NewGit(t)
	g.Commit(map[string]string{"a": "a"})
	target, _ := url.Parse(g.PlainURL)
	mux := http.NewServeMux()
	mux.Handle("/100%25/", http.StripPrefix("/100%", httputil.NewSingleHostReverseProxy(target)))
	mux.HandleFunc("/multi-ack/", func(w http.ResponseWriter, r *http.Request) { // as Azure DevOps does
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost && !bytes.Contains(body, []byte("multi_ack")) {
			http.Error(w, "clients must support multi-ack", http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		http.StripPrefix("/multi-ack", httputil.NewSingleHostReverseProxy(target)).ServeHTTP(w, r)
	})
	mux.HandleFunc("/page/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	mux.HandleFunc("/endless/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		lines, id, long := pktline.NewEncoder(w), strings.Repeat("1", 40), strings.Repeat("x", 60_000)
		for err := lines.Encodef("%s HEAD\x00shallow\n", id); err == nil; {
			err = lines.Encodef("%s refs/heads/%s\n", id, long)
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	for path, want := range map[string]string{
		"/100%25/": "<nil>", "/multi-ack/": "<nil>",
		"/page": "does not answer as a git repository", "/endless": "list of refs is larger than the limit of 32 MiB",
	} {
		if _, err := anywhere.Git(t.Context(), v1alpha1.GitSource{URL: server.URL + path}, nil, ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestLinksAndSubmodulesMatterOnlyToThePathThatNeedsThem(t *testing.T) {
	t.Parallel()
	g := sourcetest.NewGit(t)
	const object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}"
	id := g.Commit(map[string]string{"shared/a.yaml": object, "good/README.md": "x", "up/README.md": "x", "absolute/README.md": "x"})
	outside := filepath.Join(g.Dir, "..", "outside.yaml")
	if err := os.WriteFile(outside, []byte(object), 0o600); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"good/dir": "../shared", "up/a.yaml": "../../outside.yaml", "absolute/a.yaml": outside} {
		if err := os.Symlink(target, filepath.Join(g.Dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	g.Commit(nil)
	g.Run("update-index", "--add", "--cacheinfo", "160000,"+id+",vendor/module")
	g.Run("commit", "--message=Add a submodule")
	got, err := anywhere.Git(t.Context(), v1alpha1.GitSource{URL: g.PlainURL}, nil, "")
	if err != nil {
		t.Fatal(err)
	}
	if packed, err := render.Pack(t.Context(), got.Files, render.Helm{}, render.PackOptions{Path: "good"}); err != nil ||
		!strings.Contains(string(packed.Content), "shared") {
		t.Errorf("got %s, %v", packed.Content, err)
	}
	for path, want := range map[string]string{"up": "up/a.yaml leads out", "absolute": "absolute/a.yaml leads out",
		"vendor": "vendor/module is a git submodule"} {
		_, err := render.Pack(t.Context(), got.Files, render.Helm{}, render.PackOptions{Path: path})
		wantError(t, err, want)
	}
}

func TestTenMegabytesArriveWhole(t *testing.T) {
	t.Parallel()
	files := sourcetest.Large("templates", "default")
	g, registry := sourcetest.NewGit(t), sourcetest.NewRegistry(t)
	g.Commit(files)
	registry.Push("large", "1.0.0", files)
	fromGit, err := anywhere.Git(t.Context(), v1alpha1.GitSource{URL: g.URL}, g.Server.Secret, "")
	if err != nil {
		t.Fatal(err)
	}
	fromRegistry, err := anywhere.Chart(t.Context(), v1alpha1.ChartSource{Repository: registry.URL, Name: "large"}, registry.Server.Secret, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range []fetch.Result{fromGit, fromRegistry} {
		packed, err := render.Pack(t.Context(), source.Files, render.Helm{}, render.PackOptions{})
		if err != nil {
			t.Fatal(err)
		}
		list, err := render.Render(t.Context(), packed.Content, render.Input{})
		if err != nil {
			t.Fatal(err)
		}
		objects, err := manifest.Parse(list)
		if err != nil || len(objects) != 20 || len(list) < 10_000_000 {
			t.Fatalf("%d objects in %d bytes, %v", len(objects), len(list), err)
		}
		for _, obj := range objects {
			if text := obj.Object["data"].(map[string]any)["text"].(string); !strings.HasSuffix(files["templates/"+obj.GetName()+".yaml"],
				`"`+text+"\"\n") {
				t.Errorf("%s: %s differs", source.Origin, obj.GetName())
			}
		}
	}
}
