package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// writeFixture runs a local hub whose own cluster is a member, and keeps what they stored. All keys are throw-aways.
func writeFixture(t *testing.T, out string) {
	dir := t.TempDir()
	f := newFleetOn(t, kubetest.Start(t, localkube.Options{Dir: dir, NoControllers: true}), lastingTokens)
	f.call("DELETE", "/tenants/t-lab", "").want(204)
	f.call("POST", "/tenants", `{"id":"t-shop","namespaces":["shop"]}`).want(201)
	register := func(id, env string) string {
		return f.call("POST", "/clusters", `{"id":"`+id+`","tenant":"t-shop","labels":{"env":"`+env+`"},"facts":{"cloud":"none"}}`).want(201).cluster().InstallURL
	}
	unused, err := url.Parse(register("c-waiting", "test"))
	must(t, err)
	register("c-revoked", "test")
	f.call("POST", "/clusters/c-revoked/revoke", "").want(200)
	must(t, f.kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}))

	m := f.ownCluster()
	m.install(register(m.id, "prod"))
	m.start()
	base, shop := fixtureBundles(f)
	base.Spec.Resources, shop.Spec.Resources = f.resources([]string{fixtureSettings, fixtureDropped}), f.resources([]string{fixtureSecret("b2xk")})
	base, shop = f.create(base), f.create(shop)
	f.awaitBundle(shop, v1alpha1.ReasonDelivered)
	f.edit(shop, fixtureSecret("bmV3"))
	f.awaitBundle(base, v1alpha1.ReasonDelivered)
	f.awaitBundle(shop, v1alpha1.ReasonDelivered)
	m.stop()
	f.stop()

	must(t, os.MkdirAll(out, 0o755))
	runCommand(t, f.plane, "backup", "--force", filepath.Join(out, fixtureBackup)).ok()
	var records []*unstructured.Unstructured
	for _, kind := range []string{"ConfigMap", "Secret"} {
		found, err := kube.ListAll(t.Context(), f.kube, corev1.SchemeGroupVersion.WithKind(kind), client.InNamespace(link.AgentNamespace))
		must(t, err)
		for _, obj := range found {
			for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
				unstructured.RemoveNestedField(obj.Object, "metadata", field)
			}
		}
		records = append(records, found...)
	}
	text, err := json.MarshalIndent(records, "", " ")
	must(t, err)
	f.plane.Stop()
	for name, data := range map[string][]byte{fixtureRecords: append(text, '\n'), fixtureInstall: []byte(unused.RequestURI() + "\n"), fixtureDataDir: packDataDir(t, dir)} {
		must(t, os.WriteFile(filepath.Join(out, name), data, 0o644))
	}
}

// packDataDir leaves out logs, what names this run's port, and the files that etcd allocates ahead.
func packDataDir(t *testing.T, dir string) []byte {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	archive := tar.NewWriter(zipped)
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.Contains(name, ".log") || strings.HasSuffix(name, ".tmp") || slices.Contains([]string{"kubeconfig", "kube/port"}, name) {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if strings.HasSuffix(name, ".wal") {
			data = data[:min(len(data), len(bytes.TrimRight(data, "\x00"))+4096)]
		}
		must(t, errors.Join(err, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))})))
		_, err = archive.Write(data)
		return err
	}))
	must(t, errors.Join(archive.Close(), zipped.Close()))
	return packed.Bytes()
}
