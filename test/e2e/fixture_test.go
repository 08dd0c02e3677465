package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// Each directory under fixturesDir holds what one version stored. Add to them, and never write a released one again.
const (
	fixturesDir    = "testdata/fixtures"
	fixtureDataDir = "data-dir.tar.gz"
	fixtureBackup  = "backup.json.gz"
	fixtureRecords = "agent.json"
	fixtureInstall = "install-path.txt"

	fixtureSettings = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: fixture-settings}, data: {key: kept}}"
	fixtureDropped  = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: fixture-dropped}, data: {key: dropped}}"
)

var newFixture = flag.String("write-fixture", "", "first write this version's fixture, under that name")

func fixtureSecret(value string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: fixture-login}, data: {key: " + value + "}}"
}

func fixtureBundles(f *fleet) (base, shop *v1alpha1.Bundle) {
	base, shop = f.bundle(), f.bundle()
	base.Name, shop.Name, shop.Namespace = "base", "shop", "shop"
	return base, shop
}

// lastingTokens keeps a fixture's install token from expiring.
func lastingTokens(opts *hub.Options) { opts.InstallTTL = 200 * 365 * 24 * time.Hour }

func (f *fleet) ownCluster() *member {
	return &member{f: f, id: "c-own", kube: f.kube, config: f.plane.Config(), wire: &kubetest.Wire{}, link: &kubetest.Wire{}}
}

func (m *member) pointAtHub() {
	settings := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: link.AgentNamespace, Name: link.SettingsSecret}}
	must(m.f, m.kube.Patch(m.f.Context(), settings, mergePatch(`{"stringData":{"hub":"`+m.f.url+`"}}`)))
}

func TestFixturesOfEveryVersionStillOpen(t *testing.T) {
	if *newFixture != "" {
		t.Run("write", func(t *testing.T) { writeFixture(t, filepath.Join(fixturesDir, *newFixture)) })
	}
	versions, err := os.ReadDir(fixturesDir)
	if err != nil || len(versions) == 0 {
		t.Fatal("there is no fixture: run 'make fixtures'", err)
	}
	for _, version := range versions {
		t.Run(version.Name(), func(t *testing.T) { openFixture(t, filepath.Join(fixturesDir, version.Name())) })
	}
}

func openFixture(t *testing.T, dir string) {
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		return data
	}
	// The data directory: hub and agent carry on where they were, so an edit made meanwhile is no cause for a hold.
	f := newFleetOn(t, kubetest.Start(t, localkube.Options{Dir: unpackDataDir(t, read(fixtureDataDir)), NoControllers: true}), lastingTokens)
	f.call("GET", strings.TrimSpace(string(read(fixtureInstall))), "").want(200)
	f.awaitCluster("c-revoked", v1alpha1.ReasonRevoked)
	m := f.ownCluster()
	kept := m.awaitAll([]string{fixtureSettings, fixtureSecret("bmV3")})
	base, shop := fixtureBundles(f)
	must(t, f.kube.Get(t.Context(), client.ObjectKeyFromObject(base), base))
	f.edit(base, fixtureSettings)
	m.pointAtHub()
	m.start()
	m.awaitGone(fixtureDropped)
	m.awaitDelivery(shop, link.Ready)
	equal(t, m.wire.Writes("/namespaces/default/secrets"), []string(nil))

	// The backup: in another control plane the agent is known, and what is unchanged is taken over in place.
	f.stop()
	other := emptied(t, kubetest.Shared(t, "hub"))
	runCommand(t, other, "restore", filepath.Join(dir, fixtureBackup), "--existing", "replace").ok("3 Clusters, 2 Bundles, 1 Tenant")
	f.moveTo(other)
	f.start()
	f.awaitBundle(shop, v1alpha1.ReasonDelivered)
	m.awaitDelivery(base, link.Held, "the source differs")
	m.wantSame(kept...)
	m.stop()

	// The agent's records: they are enough to bring everything back, with no hub.
	m = f.workload("two")
	must(t, client.IgnoreAlreadyExists(m.kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: link.AgentNamespace}})))
	var records []*unstructured.Unstructured
	must(t, json.Unmarshal(read(fixtureRecords), &records))
	for _, obj := range records {
		must(t, m.kube.Create(t.Context(), obj))
	}
	m.link.Set(kubetest.LoseRequest)
	m.start()
	delivered := m.awaitAll([]string{fixtureSettings, fixtureDropped, fixtureSecret("bmV3")})
	m.stop()
	for _, obj := range delivered {
		must(t, m.kube.Delete(t.Context(), obj))
	}
}

func unpackDataDir(t *testing.T, packed []byte) string {
	dir := t.TempDir()
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		must(t, err)
		data, err := io.ReadAll(archive)
		must(t, err)
		if strings.HasSuffix(header.Name, "-ca.pem") {
			data = redated(t, data)
		}
		path := filepath.Join(dir, header.Name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)))
	}
}

// redated makes an authority valid today, with the same key, so that the test passes on any date.
func redated(t *testing.T, authority []byte) []byte {
	pair, err := tls.X509KeyPair(authority, authority)
	must(t, err)
	pair.Leaf.NotBefore, pair.Leaf.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, pair.Leaf, pair.Leaf, pair.Leaf.PublicKey, pair.PrivateKey)
	must(t, err)
	_, key := pem.Decode(authority)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key...)
}
