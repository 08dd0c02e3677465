package localkube

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestDownloadIsExecutableOnlyWithTheRightChecksum(t *testing.T) {
	release := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/good.sha256", "/tampered.sha256":
			fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte("program")))
		case "/good":
			fmt.Fprint(w, "program")
		case "/tampered":
			fmt.Fprint(w, "something else")
		default:
			http.NotFound(w, r)
		}
	}))
	defer release.Close()
	for name, wantErr := range map[string]string{"good": "<nil>", "tampered": "checksum", "missing": "404"} {
		dir := t.TempDir()
		if err := download(t.Context(), release.URL, name, dir); !strings.Contains(fmt.Sprint(err), wantErr) {
			t.Errorf("%s: got error %v, want %s", name, err, wantErr)
		}
		if _, err := exec.LookPath(filepath.Join(dir, name)); (err == nil) != (name == "good") {
			t.Errorf("%s: executable is %v", name, err == nil)
		}
	}
}

func TestProgramsAreFoundInTheStatedOrder(t *testing.T) {
	assets, onPath, cache := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("KUBEBUILDER_ASSETS", assets)
	t.Setenv(versionVariable, "")
	t.Setenv("PATH", onPath)
	t.Setenv("XDG_CACHE_HOME", cache)
	for _, dir := range []string{filepath.Join(cache, "fairlead", "kubernetes-"+KubernetesVersion), onPath, assets} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		want := programs{filepath.Join(dir, apiServer), filepath.Join(dir, controllerManager)}
		for _, path := range []string{want.apiServer, want.controllerManager} {
			if err := os.WriteFile(path, nil, 0o700); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := findPrograms(t.Context(), io.Discard); err != nil || got != want {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestAChosenVersionIsDownloadedIfCondaLacksItAndPassesOverPATH(t *testing.T) {
	onPath, cache := t.TempDir(), t.TempDir()
	t.Setenv("KUBEBUILDER_ASSETS", "")
	t.Setenv("PATH", onPath)
	t.Setenv("XDG_CACHE_HOME", cache)
	for _, name := range []string{"micromamba", apiServer, controllerManager} {
		if err := os.WriteFile(filepath.Join(onPath, name), []byte("#!/bin/sh\nexit 1\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	releases := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.HasPrefix(r.URL.Path, "/v1.99.1/bin/linux/"):
			http.NotFound(w, r)
		case strings.HasSuffix(r.URL.Path, ".sha256"):
			fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte("program")))
		default:
			fmt.Fprint(w, "program")
		}
	}))
	defer releases.Close()
	dir := filepath.Join(cache, "fairlead", "kubernetes-1.99.1")
	if err := install(t.Context(), releases.URL, "1.99.1", dir, io.Discard); err != nil {
		t.Fatal(err)
	}
	t.Setenv(versionVariable, "v1.99.1")
	if got, err := findPrograms(t.Context(), io.Discard); err != nil || got.apiServer != filepath.Join(dir, apiServer) {
		t.Errorf("got %v, %v; want the programs in %s", got, err, dir)
	}
	for _, bad := range []string{"1.99", "latest", "../1.99.1"} {
		t.Setenv(versionVariable, bad)
		if _, err := findPrograms(t.Context(), io.Discard); !strings.Contains(fmt.Sprint(err), "give a whole version") {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}
