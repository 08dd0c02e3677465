package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/chunk"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/sourcetest"
)

// chartBundle returns a Bundle, not yet created, for a chart of these templates. Its release is web, in the test's namespace.
func (m *member) chartBundle(templates ...string) *v1alpha1.Bundle {
	return m.chartBundleOf(map[string]string{"templates/all.yaml": strings.Join(templates, "\n---\n")})
}

func (m *member) chartBundleOf(files map[string]string) *v1alpha1.Bundle {
	registry, b := sourcetest.NewRegistry(m.f.T), m.f.bundle()
	files["values.yaml"] = "v: one"
	registry.Push("web", "1.0.0", files)
	b.Spec.Resources, b.Spec.Chart = nil, &v1alpha1.ChartSource{Repository: registry.URL, Name: "web", Polling: m.f.polling(registry.Server.Secret)}
	b.Spec.Chart.Interval, b.Spec.Helm = nil, &v1alpha1.HelmOptions{ReleaseName: "web", Namespace: m.ns}
	return b
}

// setValue changes .Values.v.
func (f *fleet) setValue(b *v1alpha1.Bundle, value string) {
	f.Helper()
	f.change(b, func(spec *v1alpha1.BundleSpec) {
		spec.Helm.Values = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"v":%q}`, value)}
	})
}

// hookJob is a template. The annotations follow that of the events, as in "helm.sh/hook-weight: '1'".
func hookJob(name, events string, annotations ...string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {helm.sh/hook: %q, %s}},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "hook:{{ .Values.v }}"}]}}}}`, name, events, strings.Join(annotations, ", "))
}

// keptPassword is a template for a Secret with a generated password that lookup keeps.
const keptPassword = `{{ $old := lookup "v1" "Secret" .Release.Namespace "db" }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $old | quote }} }}`

func (m *member) secret(name string) *corev1.Secret {
	m.f.Helper()
	var secret corev1.Secret
	must(m.f, m.kube.Get(m.f.Context(), client.ObjectKey{Namespace: m.ns, Name: name}, &secret))
	return &secret
}

func (m *member) job(name string) string {
	return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {namespace: %s, name: %s}}", m.ns, name)
}

// awaitHook returns a Job once it exists and has not ended.
func (m *member) awaitHook(name string) *batchv1.Job {
	m.f.Helper()
	var job batchv1.Job
	eventually(m.f, func() error {
		job = batchv1.Job{}
		err := m.kube.Get(m.f.Context(), client.ObjectKey{Namespace: m.ns, Name: name}, &job)
		if err == nil && len(job.Status.Conditions) > 0 {
			return fmt.Errorf("Job %s has ended before", name)
		}
		return err
	})
	return &job
}

// endHook waits for a Job and ends it, as the Job controller would.
func (m *member) endHook(name string, outcome batchv1.JobConditionType) *batchv1.Job {
	m.f.Helper()
	job := m.awaitHook(name)
	before, now, first := job.DeepCopy(), metav1.Now(), batchv1.JobFailureTarget
	if job.Status.StartTime = &now; outcome == batchv1.JobComplete {
		job.Status.CompletionTime, job.Status.Succeeded, first = &now, 1, batchv1.JobSuccessCriteriaMet
	}
	for _, condition := range []batchv1.JobConditionType{first, outcome} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue})
	}
	must(m.f, m.kube.Status().Patch(m.f.Context(), job, client.MergeFrom(before)))
	return job
}

// jobsMade lists the Jobs that the agent has tried to create, in order.
func (m *member) jobsMade() (names []string) {
	for _, write := range m.wire.Writes("PATCH", "/jobs/") {
		names = append(names, write[strings.LastIndex(write, "/")+1:])
	}
	return names
}

// releases decodes the records of release web into Helm's own type, the oldest first.
func (m *member) releases() (all []*helmrelease.Release) {
	m.f.Helper()
	var secrets corev1.SecretList
	must(m.f, m.kube.List(m.f.Context(), &secrets, client.InNamespace(m.ns), client.MatchingLabels{"owner": "helm", "name": "web"}))
	for _, secret := range secrets.Items {
		packed, err := base64.StdEncoding.DecodeString(string(secret.Data["release"]))
		must(m.f, err)
		var r helmrelease.Release
		must(m.f, json.Unmarshal(chunk.Unpack(packed, 1<<30), &r))
		equal(m.f.T, secret.Labels["status"], r.Info.Status.String())
		all = append(all, &r)
	}
	slices.SortFunc(all, func(a, b *helmrelease.Release) int { return a.Version - b.Version })
	return all
}

// awaitHistory waits for these lines of helm history, as in "1 deployed".
func (m *member) awaitHistory(want ...string) {
	m.f.Helper()
	eventually(m.f, func() error {
		var got []string
		for _, r := range m.releases() {
			got = append(got, fmt.Sprint(r.Version, " ", r.Info.Status))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the history is %q, want %q", got, want)
		}
		return nil
	})
}

// installAsHelm applies manifests as revision 1 of release web, with Helm's marks and field manager.
func (m *member) installAsHelm(values map[string]any, manifests ...string) (objects []*unstructured.Unstructured) {
	m.f.Helper()
	for _, raw := range m.f.resources(manifests) {
		obj := &unstructured.Unstructured{}
		must(m.f, obj.UnmarshalJSON(raw.Raw))
		obj.SetLabels(map[string]string{"app.kubernetes.io/managed-by": "Helm"})
		obj.SetAnnotations(map[string]string{"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": m.ns})
		must(m.f, m.kube.Apply(m.f.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("helm")))
		objects = append(objects, obj)
	}
	data, err := json.Marshal(helmrelease.Release{
		Name: "web", Namespace: m.ns, Version: 1, Config: values, Manifest: strings.Join(manifests, "\n---\n"), Info: &helmrelease.Info{Status: common.StatusDeployed},
	})
	must(m.f, err)
	must(m.f, m.kube.Create(m.f.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: m.ns, Name: "sh.helm.release.v1.web.v1", Labels: map[string]string{"owner": "helm", "name": "web", "version": "1", "status": "deployed"},
		},
		Type: "helm.sh/release.v1", Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, chunk.Pack(data))},
	}))
	return objects
}

// restartAfter replaces an agent that is cut off from its API server, and so cannot give up its Lease.
func (m *member) restartAfter(meanwhile func()) {
	m.f.Helper()
	m.stop()
	meanwhile()
	m.wire.Set(nil)
	must(m.f, m.kube.DeleteAllOf(m.f.Context(), &coordinationv1.Lease{}, client.InNamespace(link.AgentNamespace)))
	m.start()
}
