package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

const deleteOnSuccess = "helm.sh/hook-delete-policy: hook-succeeded"

func TestHooksRunInOrderThroughARevisionsLife(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	facts := "{{ .Values.v }} {{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"
	b := m.chartBundle(m.configMap("app", facts), keptPassword, m.configMap("random", "{{ randAlphaNum 20 }}"),
		hookJob("a-late", "pre-install,pre-upgrade", "helm.sh/hook-weight: '5'"), hookJob("z-early", "pre-install", deleteOnSuccess),
		hookJob("after", "post-install,post-upgrade,post-rollback"), hookJob("check", "test"), hookJob("back", "pre-rollback"),
		hookJob("save", "pre-delete"), hookJob("sweep", "post-delete"))
	b.Spec.Helm.Test = true
	b = f.create(b)
	app := m.configMap("app", "one 1 true false")

	m.endHook("z-early", batchv1.JobComplete)
	m.awaitHook("a-late")
	m.awaitDelivery(b, link.Progressing, "pre-install hook Job "+m.ns+"/a-late")
	m.awaitHistory("1 pending-install")
	if m.find(app) != nil {
		t.Fatal("an object came before the pre-install hooks had passed")
	}
	m.endHook("a-late", batchv1.JobComplete)
	m.awaitGone(m.job("z-early"))
	// A post hook's change stands, as when it puts a certificate into a web hook's configuration.
	m.awaitHook("after")
	must(t, m.kube.Patch(t.Context(), m.await(app), mergePatch(`{"data":{"key":"patched"}}`)))
	m.endHook("after", batchv1.JobComplete)
	m.awaitDelivery(b, link.Progressing, "test hook Job")
	m.endHook("check", batchv1.JobComplete)
	m.awaitDelivery(b, link.Ready)
	m.await(m.configMap("app", "patched"))
	password, random := m.secret("db").Data, m.find(m.configMap("random", "")).Object["data"]

	f.setValue(b, "two")
	for _, name := range []string{"a-late", "after", "check"} {
		m.endHook(name, batchv1.JobComplete)
	}
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	m.await(m.configMap("app", "two 2 false true"))
	equal(t, m.secret("db").Data, password)

	f.call("POST", bundleURL(b)+"/rollback", "").want(200)
	for _, name := range []string{"back", "after", "check"} {
		m.endHook(name, batchv1.JobComplete)
	}
	m.awaitHistory("1 superseded", "2 superseded", "3 deployed")
	m.await(app)
	equal(t, m.find(m.configMap("random", "")).Object["data"], random)
	equal(t, m.releases()[2].Info.Description, "Rollback to 1")

	f.remove(b)
	m.awaitHook("save")
	m.await(app)
	m.endHook("save", batchv1.JobComplete)
	m.awaitHook("sweep")
	if m.find(app) != nil {
		t.Fatal("a post-delete hook came before the objects were gone")
	}
	m.endHook("sweep", batchv1.JobComplete)
	m.awaitNoDelivery(b)
	m.awaitHistory()
	equal(t, strings.Join(m.jobsMade(), " "), "z-early a-late after check a-late after check back after check save sweep")
	equal(t, len(m.find(m.job("sweep")).GetFinalizers()), 0)
}

func TestAHookRunsOnceThoughTheAgentMissesItsWholeLife(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	// The agent is gone from the moment that its create has arrived.
	m.wire.Once("PATCH", "/jobs/migrate", func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		m.wire.Set(kubetest.LoseRequest)
		return kubetest.LoseReply(req, send)
	})
	b := f.create(m.chartBundle(m.configMap("app", "{{ .Values.v }}"), hookJob("migrate", "pre-install,pre-upgrade")))
	job := m.endHook("migrate", batchv1.JobComplete)
	// As ttlSecondsAfterFinished does.
	m.restartAfter(func() {
		must(t, m.kube.Delete(t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	})
	m.awaitDelivery(b, link.Ready)
	m.awaitGone(m.job("migrate"))
	equal(t, m.jobsMade(), []string{"migrate"})

	// Where the outcome is lost all the same, that is reported, and only a person repeats the hook.
	f.setValue(b, "two")
	job = m.awaitHook("migrate")
	m.awaitDelivery(b, link.Progressing, "it is running")
	m.stop()
	must(t, m.kube.Patch(t.Context(), job, mergePatch(`{"metadata":{"finalizers":null}}`)))
	must(t, m.kube.Delete(t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	m.start()
	m.awaitDelivery(b, link.Failed, "may or may not have done its work")
	m.awaitRepair(m.configMap("app", "one"))
	equal(t, len(m.jobsMade()), 2)
}

func TestAFailedHookShowsItsLogLeavesTheRunningRevisionAndCanBeRetried(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	account := `{apiVersion: v1, kind: ServiceAccount, metadata: {name: migrator, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: "-1", ` + deleteOnSuccess + `}}}`
	b := m.chartBundle(m.configMap("app", "{{ .Values.v }}"), keptPassword, account, hookJob("first", "pre-upgrade"), hookJob("second", "pre-upgrade"),
		hookJob("save", "pre-delete"))
	b.Spec.Rollout = &v1alpha1.Rollout{}
	b = f.create(b)
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	password := string(m.secret("db").Data["password"])

	// There is no kubelet to ask for the log.
	m.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if !strings.HasSuffix(req.URL.Path, "/log") {
			return send()
		}
		log := strings.Repeat("an early line\n", 100) + "login with " + password + "\nno such table"
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(log))}, nil
	})
	f.setValue(b, "two")
	m.endHook("first", batchv1.JobComplete)
	job := m.awaitHook("second")
	must(t, m.kube.Create(t.Context(), &corev1.Pod{Spec: job.Spec.Template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: m.ns, Name: "second-x", Labels: job.Spec.Template.Labels,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))},
	}}))
	m.endHook("second", batchv1.JobFailed)
	f.awaitBundle(b, v1alpha1.ReasonHalted, "pre-upgrade hook Job "+m.ns+"/second failed", "login with ***\nno such table", "fairlead bundle retry")
	m.awaitHistory("1 deployed", "2 failed")
	m.awaitRepair(m.configMap("app", "one"))
	if strings.Contains(f.logs.String(), password) {
		t.Fatal("the password is in a log")
	}

	f.call("POST", bundleURL(b)+"/retry", "").want(204)
	m.awaitHook("second")
	m.await(fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %s, name: migrator}}", m.ns))
	m.endHook("second", batchv1.JobComplete)
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	m.awaitHistory("1 superseded", "2 deployed")
	app := m.await(m.configMap("app", "two"))
	equal(t, m.jobsMade(), []string{"first", "second", "second"})

	f.remove(b)
	m.endHook("save", batchv1.JobFailed)
	m.awaitDelivery(b, link.Held, "pre-delete hook Job", "fairlead cluster release")
	f.call("POST", "/clusters/"+m.id+"/retry", "").want(204)
	m.awaitDelivery(b, link.Progressing, "pre-delete hook Job") // or the release below could be of the first failure
	m.endHook("save", batchv1.JobFailed)
	m.wantSame(app)
	eventually(t, func() error { return f.call("POST", "/clusters/"+m.id+"/release", "").is(200, b.Name) })
	m.awaitNoDelivery(b)
	m.awaitGone(m.configMap("app", ""))
}

func TestAHookThatNeverEndsFailsAndALaterRevisionWaitsForIt(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.create(m.chartBundle(m.configMap("app", "{{ .Values.v }}"), hookJob("migrate", "pre-upgrade"), hookJob("then", "pre-upgrade")))
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	f.setValue(b, "two")
	running := m.awaitHook("migrate")
	f.change(b, func(spec *v1alpha1.BundleSpec) { spec.Helm.Timeout = &metav1.Duration{Duration: time.Second} })
	f.awaitBundle(b, v1alpha1.ReasonProgressing)
	m.awaitDelivery(b, link.Progressing, "migrate: it is running")
	equal(t, m.endHook("migrate", batchv1.JobComplete).UID, running.UID)
	m.awaitDelivery(b, link.Failed, "did not finish within helm.timeout (1s)")
	m.awaitHistory("1 deployed", "2 failed", "3 failed")
	m.awaitRepair(m.configMap("app", "one"))
	equal(t, m.jobsMade(), []string{"migrate", "migrate"})
	equal(t, len(m.find(m.job("migrate")).GetFinalizers()), 0)
}

func TestAHookDeletesNothingThatIsNoHook(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	theirs := kubetest.Object(t, m.configMap("setup", "theirs"))
	must(t, m.kube.Create(t.Context(), theirs))
	b := f.create(m.chartBundle(`{apiVersion: v1, kind: ConfigMap, metadata: {name: setup, annotations: {helm.sh/hook: pre-install}}}`))
	m.awaitDelivery(b, link.Failed, "is no hook")
	m.wantSame(theirs)
	must(t, m.kube.Delete(t.Context(), theirs))
	m.awaitDelivery(b, link.Ready)
}

func TestAnUpgradeThatOvertakesAnInstallMakesUpForItsPostHooks(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	b := f.create(m.chartBundle(m.configMap("app", "{{ .Release.IsUpgrade }}"), hookJob("keys", "pre-install"),
		hookJob("seed", "post-install"), hookJob("then", "post-install")))
	m.endHook("keys", batchv1.JobComplete)
	m.endHook("seed", batchv1.JobComplete)
	m.endHook("then", batchv1.JobFailed)
	m.awaitDelivery(b, link.Failed)
	f.setValue(b, "two")
	m.endHook("then", batchv1.JobComplete)
	f.awaitBundle(b, v1alpha1.ReasonDelivered)
	m.await(m.configMap("app", "true"))
	equal(t, m.jobsMade(), []string{"keys", "seed", "then", "then"})
}

func TestAJobRunsOnceThoughTheAgentEndsRightAfterCreatingIt(t *testing.T) {
	f := newFleet(t)
	m := f.join("one")
	m.wire.Once("PATCH", "/jobs/migrate", func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		m.wire.Set(kubetest.LoseRequest)
		return send()
	})
	b := f.create(f.bundle(m.batchJob("ttlSecondsAfterFinished: 0,", "one"), m.configMap("probe", "x")))
	job := m.endHook("migrate", batchv1.JobComplete)
	m.restartAfter(func() {
		must(t, m.kube.Delete(t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	})
	m.awaitGone(m.job("migrate"))
	m.awaitRepair(m.configMap("probe", "x"))
	m.awaitDelivery(b, link.Ready)
	equal(t, m.jobsMade(), []string{"migrate"})
}
