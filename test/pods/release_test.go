//go:build pods && linux

package pods

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// release is the chart in testdata/gate, as the Bundle gate delivers it into the namespace shop.
type release struct {
	sh                  shell
	repository, testURL string
	hooks               *hookCalls
	// wantHooks are the hooks that should have run so far.
	wantHooks []string
	password  string
}

func newRelease(s shell) *release {
	dir := s.TempDir()
	for _, version := range []string{"1.0.0", "2.0.0"} {
		s.run("helm package testdata/gate --version %s --destination %s", version, dir)
	}
	s.run("helm repo index %s", dir)
	hooks := &hookCalls{answers: map[string]http.HandlerFunc{}}
	return &release{sh: s, hooks: hooks, testURL: serveToPods(s.T, hooks), repository: serveToPods(s.T, http.FileServer(http.Dir(dir)))}
}

func (r *release) install() {
	r.applyBundle("1.0.0", 10)
	r.awaitReady()
	r.checkHooksRan("certify 1.0.0", "migrate 1.0.0")
	r.checkWebHook("1.0.0", 10)
	r.sh.equal("the stamp on the chart's own Parcel", r.sh.run("kubectl -n shop get parcel first -o jsonpath={.spec.admittedBy}"), "1.0.0")
	r.checkHistory("1 gate-1.0.0 deployed")
	if r.password = r.livePassword(); r.password == "" {
		r.sh.Fatal("the chart made no password")
	}
}

func (r *release) upgrade() {
	running, mayEnd := make(chan struct{}), make(chan struct{})
	r.hooks.answerOnce("certify 2.0.0", func(http.ResponseWriter, *http.Request) {
		close(running)
		select {
		case <-mayEnd:
		case <-r.sh.Context().Done():
		}
	})
	r.applyBundle("2.0.0", 20)
	select {
	case <-running:
	case <-time.After(patience):
		r.sh.Fatal("the pre-upgrade hook did not run")
	}
	r.sh.run("kubectl -n fairlead-agent delete pods --all --timeout %s", patience)
	version := r.sh.run("kubectl -n shop get deployment gate -o jsonpath={..env[0].value}")
	r.sh.equal("the version during the pre-upgrade hook", version, "1.0.0")
	close(mayEnd)

	r.awaitReady()
	r.checkHooksRan("certify 2.0.0", "migrate 2.0.0")
	r.checkWebHook("2.0.0", 20)
	r.checkHistory("1 gate-1.0.0 superseded", "2 gate-2.0.0 deployed")
	r.sh.equal("the password after the upgrade", r.livePassword(), r.password)
}

func (r *release) rollBack() {
	const cause = "the database is locked"
	r.hooks.answerOnce("migrate 1.0.0", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, cause, http.StatusConflict) })
	r.sh.run("fairlead bundle rollback gate")

	// Only the pod's log has these words.
	problem := r.sh.await("migrate gave up: "+cause, "kubectl -n fairlead-system get bundle gate -o jsonpath={.status.problems[*].message}")
	if !strings.Contains(problem, "step 1000 of") || strings.Contains(problem, "step 1 of") {
		r.sh.Fatalf("the status should have the end of the hook's log, and not its start:\n%s", problem)
	}
	r.sh.await(cause, "fairlead bundle status gate")
	r.checkHistory("1 gate-1.0.0 superseded", "2 gate-2.0.0 deployed", "3 gate-1.0.0 failed")
	r.checkHooksRan("migrate 1.0.0")

	r.sh.run("fairlead bundle retry gate")
	r.awaitReady()
	r.checkHooksRan("migrate 1.0.0")
	r.checkWebHook("1.0.0", 10)
	r.checkHistory("1 gate-1.0.0 superseded", "2 gate-2.0.0 superseded", "3 gate-1.0.0 deployed")
	r.sh.equal("the password after the rollback", r.livePassword(), r.password)
}

func (r *release) remove() {
	r.sh.run("kubectl -n fairlead-system delete bundle gate --timeout %s", patience)
	const kinds = "deployments,pods,jobs,services,secrets,parcels,roles,rolebindings,mutatingwebhookconfigurations"
	// As under Helm, what a hook's pod made stays, and so does the CRD.
	r.sh.await("[gate-tls]", "kubectl -n shop get "+kinds+" -o jsonpath=[{.items[*].metadata.name}]")
	r.checkHooksRan("farewell 1.0.0")
	r.sh.equal("helm list", r.sh.run("helm list -n shop --short"), "")
}

// applyBundle leaves hooks and lookup at their defaults.
func (r *release) applyBundle(version string, maxWeight int) {
	r.sh.Helper()
	kubetest.Must(r.sh, r.sh.apply(fmt.Sprintf(`
apiVersion: fairlead.io/v1alpha1
kind: Bundle
metadata: {name: gate, namespace: fairlead-system}
spec:
  clusterSelector: {}
  chart: {repository: %q, name: gate, version: %s}
  helm:
    namespace: shop
    createNamespace: true
    values: {testURL: %q, maxWeight: %d}
`, r.repository, version, r.testURL, maxWeight)))
}

// awaitReady waits for the present generation: kubectl ignores a condition about an earlier one.
func (r *release) awaitReady() {
	r.sh.Helper()
	r.sh.run("kubectl -n fairlead-system wait bundle/gate --for condition=Ready --timeout %s", patience)
}

// checkHooksRan checks that since the last check these hooks ran, in this order, and no others.
func (r *release) checkHooksRan(hooks ...string) {
	r.sh.Helper()
	r.wantHooks = append(r.wantHooks, hooks...)
	r.sh.equal("the hooks that ran", strings.Join(r.hooks.all(), ", "), strings.Join(r.wantHooks, ", "))
}

// checkWebHook checks that this version admits a Parcel up to the limit, and refuses a heavier one.
func (r *release) checkWebHook(version string, limit int) {
	r.sh.Helper()
	create := func(weight int) (admittedBy string, err error) {
		parcel := fmt.Sprintf("apiVersion: example.com/v1\nkind: Parcel\nmetadata: {name: probe}\nspec: {weight: %d}", weight)
		return r.sh.try(parcel, "kubectl", "create", "-f", "-", "--dry-run=server", "-o", "jsonpath={.spec.admittedBy}")
	}
	// The API server may keep its connection to the pod before, while that one ends.
	kubetest.Eventually(r.sh, func() error {
		admittedBy, err := create(limit)
		if err == nil && admittedBy != version {
			return fmt.Errorf("a Parcel was admitted by %q, want %s", admittedBy, version)
		}
		return err
	})
	if _, err := create(limit + 1); !strings.Contains(fmt.Sprint(err), fmt.Sprintf("may weigh %d at most", limit)) {
		r.sh.Fatalf("the web hook should refuse a heavy Parcel: %v", err)
	}
}

// checkHistory compares helm history with lines of revision, chart and status.
func (r *release) checkHistory(want ...string) {
	r.sh.Helper()
	var history []struct {
		Revision      int
		Chart, Status string
	}
	kubetest.Must(r.sh, json.Unmarshal([]byte(r.sh.run("helm history gate -n shop -o json")), &history))
	var got []string
	for _, h := range history {
		got = append(got, fmt.Sprintf("%d %s %s", h.Revision, h.Chart, h.Status))
	}
	r.sh.equal("helm history", strings.Join(got, ", "), strings.Join(want, ", "))
}

func (r *release) livePassword() string {
	r.sh.Helper()
	return r.sh.run("kubectl -n shop get secret gate-password -o jsonpath={.data.password}")
}
