package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/admin/backup"
	"github.com/fairlead-io/fairlead/internal/cli"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// commandResult is what a command printed, followed by "ok" or by its error.
type commandResult struct {
	t    *testing.T
	text string
}

// runCommand runs a fairlead command in this process, against a control plane.
func runCommand(t *testing.T, plane *localkube.ControlPlane, args ...string) commandResult {
	var out strings.Builder
	root := cli.Root()
	root.SetArgs(append(args, "--kubeconfig", plane.Kubeconfig))
	root.SetOut(&out)
	root.SetErr(&out)
	if err := root.ExecuteContext(t.Context()); err != nil {
		return commandResult{t, out.String() + "failed: " + err.Error()}
	}
	return commandResult{t, out.String() + succeeded}
}

const succeeded = "exit status 0"

func (o commandResult) ok(parts ...string) {
	o.t.Helper()
	must(o.t, contains(o.text, append(parts, succeeded)...))
}

func (o commandResult) fails(parts ...string) {
	o.t.Helper()
	must(o.t, contains(o.text, append(parts, "failed: ")...))
}

func (f *fleet) backUp(parts ...string) (path string) {
	f.Helper()
	path = filepath.Join(f.TempDir(), "hub.json.gz")
	runCommand(f.T, f.plane, "backup", path, "--argocd-namespace", cmp.Or(f.opts.ArgoCDNamespace, "argocd")).ok(parts...)
	return path
}

func loadBackup(t *testing.T, path string) *backup.Backup {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	b, err := backup.Read(file, path)
	must(t, err)
	return b
}

func TestABackupRestoresIntoAFreshControlPlaneWhileAgentsRun(t *testing.T) {
	f := newFleet(t)
	m, other := f.join("one"), f.join("two")
	f.call("PATCH", "/clusters/c-two", `{"labels":{"env":"other"}}`).want(200)
	team := f.tenantNamespace()
	same := f.bundle(append(m.stateful()[:2], m.configMap("same", "1"))...)
	same.Namespace = team
	same = f.create(same)
	f.awaitBundle(same, v1alpha1.ReasonDelivered)
	edited := f.deliver(m.configMap("edited", "1"))

	// A Bundle's references go along, and nothing else of its namespace. Their owners do not.
	owner := []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Bundle", Name: same.Name, UID: same.UID}}
	for _, name := range []string{"login", "unrelated"} {
		must(t, f.kube.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: name, OwnerReferences: owner}, StringData: map[string]string{"username": name}}))
	}
	must(t, f.kube.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: "values"}}))
	must(t, f.kube.Create(t.Context(), kubetest.Object(t, `{apiVersion: fairlead.io/v1alpha1, kind: Bundle, metadata: {name: chart, namespace: `+team+`}, spec: {
		clusterSelector: {matchLabels: {env: none}}, git: {url: "`+f.url+`/none.git", secretRef: {name: login}}, helm: {valuesFrom: [{kind: Secret, name: absent}]},
		overrides: [{clusterSelector: {}, helm: {valuesFrom: [{kind: ConfigMap, name: values}]}}]}}`)))
	file := f.backUp("2 Clusters, 3 Bundles, 1 Tenant")
	runCommand(t, f.plane, "backup", file).fails("exists", "--force")

	f.edit(edited, m.configMap("edited", "2"), m.configMap("added", "2"))
	later := f.deliver(m.configMap("later", "1"))
	objects := m.awaitAll(append(m.stateful()[:2], m.configMap("same", "1"), m.configMap("edited", "2"), m.configMap("added", "2"), m.configMap("later", "1")))
	f.call("POST", "/clusters/c-two/revoke", "").want(200)
	other.awaitTrouble("not enrolled")
	f.stop()

	fresh := kubetest.Start(t, localkube.Options{NoControllers: true})
	runCommand(t, fresh, "backup", file+"2").fails("no hub was ever started")
	runCommand(t, fresh, "restore", file, "--dry-run").ok("Missing: 2 Clusters")
	runCommand(t, fresh, "restore", file).ok("Created: 2 Clusters, 3 Bundles", "undoes the revocations")
	f.moveTo(fresh)
	f.start()
	var secrets corev1.SecretList
	must(t, f.kube.List(t.Context(), &secrets, client.InNamespace(team)))
	equal(t, len(secrets.Items), 1)
	equal(t, fmt.Sprintf("%s %v", secrets.Items[0].Data["username"], secrets.Items[0].OwnerReferences), "login []")
	must(t, f.kube.Get(t.Context(), client.ObjectKey{Namespace: team, Name: "values"}, &corev1.ConfigMap{}))

	f.awaitBundle(same, v1alpha1.ReasonDelivered)
	m.awaitDelivery(edited, link.Held, "the source differs")
	m.awaitDelivery(later, link.Held, "the source is missing")
	other.awaitLinked() // as the command warned
	runCommand(t, fresh, "restore", file).ok("Created: nothing")
	f.edit(same, append(m.stateful()[:2], m.configMap("same", "2"))...)
	m.await(m.configMap("same", "2"))
	m.wantSame(objects...)
	m.wantNoDeletes()
}

func TestARestoreOverALivingHubAsksFirstAndIsNoEdit(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	f.call("POST", "/clusters", `{"id":"c-revoked","tenant":"t-lab"}`).want(201)
	b, lost := f.deliver(m.configMap("a", "1")), f.create(f.bundle())
	file := f.backUp()
	f.edit(b, m.configMap("a", "2"), m.configMap("added", "2"))
	objects := m.awaitAll([]string{m.configMap("a", "2"), m.configMap("added", "2")})
	f.call("POST", "/clusters/c-revoked/revoke", "").want(200)
	f.call("PATCH", "/clusters/c-revoked", `{"displayName":"later"}`).want(200)
	f.remove(lost)

	f.call("POST", "/tenants", `{"id":"t-other"}`).want(201)
	moved := &v1alpha1.Cluster{}
	moved.Name = "c-revoked"
	must(t, f.kube.Patch(t.Context(), moved, mergePatch(`{"spec":{"tenant":"t-other"}}`)))
	runCommand(t, f.plane, "restore", file, "--existing", "replace").fails("change their Tenant", "Cluster c-revoked, from t-other to t-lab")
	must(t, f.kube.Patch(t.Context(), moved, mergePatch(`{"spec":{"tenant":"t-lab"}}`)))

	runCommand(t, f.plane, "restore", file).fails("nothing was restored", "Bundle fairlead-system/"+b.Name, "Cluster c-revoked")
	runCommand(t, f.plane, "restore", file, "--existing", "replace").fails("fairlead-hub is running", "stop every replica")
	f.stop()
	runCommand(t, f.plane, "restore", file, "--existing", "keep").ok("Created: 1 Bundle", "Kept: Bundle fairlead-system/"+b.Name)
	f.start()
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	equal(t, len(b.Spec.Resources), 2)
	f.stop()

	// The first attempt ends after it has put the old Bundle back, and a hub starts on what it left.
	wire := &kubetest.Wire{}
	wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method == http.MethodPut && strings.Contains(req.URL.Path, "/clusters/") {
			return kubetest.LoseRequest(req, send)
		}
		return send()
	})
	c, err := guard.New(wire.Config(f.plane.Config()), scheme.All, "test")
	must(t, err)
	_, err = loadBackup(t, file).Restore(t.Context(), c, backup.Replace, func(context.Context) error { return nil })
	must(t, contains(fmt.Sprint(err), "restore Cluster c-revoked", "repeat it"))
	f.start()
	m.awaitDelivery(b, link.Held, "the source differs")
	f.stop()

	runCommand(t, f.plane, "restore", file, "--existing", "replace").ok("Replaced: Cluster c-revoked")
	f.start()
	m.awaitDelivery(b, link.Held, "the source differs")
	equal(t, f.awaitCluster("c-revoked", v1alpha1.ReasonRevoked).Spec.DisplayName, "")
	m.wantSame(objects...)
	m.wantNoDeletes()
}

// Under its later journal, the hub would first offer what the cluster has, and then the backup's content as an edit.
func TestARestoredBundleDoesNotInheritItsLaterJournal(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"))
	must(t, f.kube.Patch(t.Context(), b, mergePatch(`{"spec":{"rollout":{"maxInFlight":1}}}`)))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	file := f.backUp()
	f.edit(b, m.configMap("a", "1"), m.configMap("added", "2"))
	objects := m.awaitAll([]string{m.configMap("a", "1"), m.configMap("added", "2")})
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	f.stop()
	f.remove(b)

	runCommand(t, f.plane, "restore", file).ok("Created: 1 Bundle")
	f.start()
	m.awaitDelivery(b, link.Held, "the source differs")
	m.wantSame(objects...)
	m.wantNoDeletes()
}
