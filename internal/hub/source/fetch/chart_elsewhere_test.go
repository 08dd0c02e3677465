package fetch_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/source/fetch"
	"github.com/fairlead-io/fairlead/internal/testing/sourcetest"
)

// listing serves an index with one entry for app.
func listing(t *testing.T, url, digest string) v1alpha1.ChartSource {
	return v1alpha1.ChartSource{Name: "app", Repository: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "entries: {app: [{version: 1.0.0, digest: %q, urls: [%q]}]}", digest, url)
	})}
}

func TestAnIndexMayPointToARegistryAndThatToAnImageIndex(t *testing.T) {
	t.Parallel()
	registry, chart := sourcetest.NewRegistry(t), map[string]string{"values.yaml": "found"}
	registry.Push("app", "1.0.0", chart)
	registry.PutBehindIndex("app", "1.0.0")
	secret := dockerConfig("reader:"+string(registry.Server.Secret["password"]), hostOf(registry.URL))
	secret["ca.crt"] = registry.Server.Secret["ca.crt"]
	digest := fmt.Sprintf("%x", sha256.Sum256(sourcetest.Archive(t, "app", "1.0.0", chart)))
	for _, src := range []v1alpha1.ChartSource{
		{Repository: registry.URL, Name: "app"}, listing(t, registry.URL+"/app:1.0.0", digest), listing(t, registry.URL+"/app", ""),
	} {
		got, err := anywhere.Chart(t.Context(), src, secret, "")
		if err != nil || string(got.Files["values.yaml"]) != "found" {
			t.Fatalf("got %v, %v", got.Origin, err)
		}
		before := registry.Server.Downloads()
		if again, err := anywhere.Chart(t.Context(), src, secret, got.Origin); err != nil || again.Origin != got.Origin ||
			registry.Server.Downloads() != before {
			t.Errorf("when known: got %v, %v", again.Origin, err)
		}
	}
	// The index's own login would do, but is not meant for the registry.
	src := listing(t, registry.URL+"/app:1.0.0", "")
	_, err := anywhere.Chart(t.Context(), src, registry.Server.Secret, "")
	wantError(t, err, "its login in .dockerconfigjson")
	_, err = fetch.Fetcher{AllowedHosts: []string{hostOf(src.Repository)}}.Chart(t.Context(), src, secret, "")
	wantError(t, err, hostOf(registry.URL)+" is not among the hosts")
}

func TestAStaleDigestIsAcceptedOnRequest(t *testing.T) {
	t.Parallel()
	repository := sourcetest.NewHelmRepository(t)
	repository.Push("app", "1.0.0", nil)
	src := listing(t, repository.PlainURL+"/app-1.0.0.tgz", "abc")
	_, err := anywhere.Chart(t.Context(), src, nil, "")
	wantError(t, err, "skipDigestCheck")
	src.SkipDigestCheck = true
	first, err := anywhere.Chart(t.Context(), src, nil, "")
	if err != nil {
		t.Fatal(err)
	}
	repository.Push("app", "1.0.0", map[string]string{"values.yaml": "replaced"})
	if got, err := anywhere.Chart(t.Context(), src, nil, first.Origin); err != nil || string(got.Files["values.yaml"]) != "replaced" {
		t.Errorf("got %v, %v", got.Origin, err)
	}
}

func TestADependencyGetsOnlyTheCredentialsThatAreMeantForItsHost(t *testing.T) {
	t.Parallel()
	const elsewhere = "https://git.example/fleet.git"
	repository, registry := sourcetest.NewHelmRepository(t), sourcetest.NewRegistry(t)
	repository.Push("app", "1.0.0", nil)
	registry.Push("app", "1.0.0", nil)
	get := func(f fetch.Fetcher, url, gitURL string, secret map[string][]byte) error {
		_, err := f.Dependency(t.Context(), v1alpha1.ChartSource{Repository: url, Name: "app"}, gitURL, secret, "")
		return err
	}
	for url, own := range map[string]map[string][]byte{repository.URL: repository.Server.Secret, registry.URL: registry.Server.Secret} {
		wantError(t, get(anywhere, url, elsewhere, own), "its login in .dockerconfigjson")
		if err := get(anywhere, url, "https://"+hostOf(url)+"/fleet.git", own); err != nil {
			t.Errorf("%s, on the git server: %v", url, err)
		}
		listed := dockerConfig("reader:"+string(own["password"]), hostOf(url))
		listed["ca.crt"], listed["password"] = own["ca.crt"], []byte("for git")
		if err := get(anywhere, url, elsewhere, listed); err != nil {
			t.Errorf("%s, with its own login: %v", url, err)
		}
		wantError(t, get(fetch.Fetcher{AllowedHosts: []string{"git.example"}}, url, elsewhere, listed), "is not among the hosts")
	}
	plain := newSecond(t, proxyTo(repository.PlainURL))
	secret := with(dockerConfig("me:hunter2", hostOf(plain.url)), "bearerToken", "hunter2")
	if err := get(anywhere, plain.url+"/charts", "https://"+hostOf(plain.url)+"/fleet.git", secret); err != nil ||
		plain.authorised.Load() > 0 {
		t.Errorf("without TLS: %v, with %d authorised requests", err, plain.authorised.Load())
	}
}
