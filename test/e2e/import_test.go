package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

func TestAnOptedInClusterJoinsOnceItsControlPlaneIsUp(t *testing.T) {
	f := newImportFleet(t)
	m := f.workload("one")
	s := f.source().create("labels: {fairlead.io/import: 'true', env: prod, old: x, app.kubernetes.io/instance: gitops}")
	s.await(v1alpha1.ReasonNotInitialized)
	f.wantRecords(0)
	s.initialize().record(v1alpha1.ReasonInstallingAgent, "there is no Secret "+s.namespace+"/edge-kubeconfig")
	record := s.runsAs("one").enrol(m)
	equal(t, record.Spec.Tenant, "t-lab")
	f.call("GET", "/clusters/"+record.Name, "").want(200, `"origin":"`+s.namespace+`/edge"`)
	f.deliver(m.configMap("a", "1"))

	f.call("PATCH", "/clusters/"+record.Name, `{"labels":{"ours":"1"}}`).want(200)
	s.patch(`{"metadata":{"labels":{"old":null,"new":"y","fairlead.io/import":null}}}`)
	eventually(t, func() error {
		return f.call("GET", "/clusters/"+record.Name, "").is(200, `"labels":{"env":"prod","new":"y","ours":"1"}`)
	})
}

func TestImportStartsWhenTheCRDsAppearAndReadsV1beta1(t *testing.T) {
	f := newFleetOn(t, kubetest.Start(t, localkube.Options{NoControllers: true}))
	eventually(t, func() error { return f.call("GET", "/imports", "").is(200, "[]") })
	installClusterAPI(t, f.kube, "v1beta1")
	byField := f.source()
	byField.version = "v1beta1"
	byCondition := byField
	byCondition.name = "topology"
	byField.create(optIn).setStatus(`{"controlPlaneReady":true}`).record(v1alpha1.ReasonInstallingAgent)
	record := byCondition.create(optIn).setStatus(`{"conditions":[{"type":"ControlPlaneReady","status":"True","lastTransitionTime":"2020-01-01T00:00:00Z"}]}`).
		record(v1alpha1.ReasonInstallingAgent)

	// Uninstalling Cluster API removes no record, and a record can still be deleted afterwards.
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "clusters.cluster.x-k8s.io"}}
	f.remove(crd)
	f.awaitGone(crd)
	byField.record(v1alpha1.ReasonSourceMissing)
	equal(t, byCondition.record(v1alpha1.ReasonSourceMissing).UID, record.UID)
	must(t, contains(fmt.Sprint(f.kube.Patch(t.Context(), record, mergePatch(`{"spec":{"origin":null}}`))), "cannot be removed"))
	f.remove(record)
	f.awaitGone(record)
}

func TestWhatCountsAsOptingIn(t *testing.T) {
	f := newImportFleet(t)
	s := f.source()
	named := func(name, metadata string) capiCluster {
		s.name = name
		return s.create(metadata).initialize()
	}
	plain, turtles := named("plain", ""), named("turtles", "labels: {cluster-api.cattle.io/rancher-auto-import: 'true'}")
	named("declined", "labels: {fairlead.io/import: 'false', cluster-api.cattle.io/rancher-auto-import: 'true'}")
	named("garbled", "labels: {fairlead.io/import: maybe}")
	removedInTurtles := named("removed", "labels: {cluster-api.cattle.io/rancher-auto-import: 'true'}, annotations: {imported: 'false'}")
	turtles.record(v1alpha1.ReasonInstallingAgent)
	removedInTurtles.await(v1alpha1.ReasonRemoved, "annotate clusters.cluster.x-k8s.io removed imported-")
	f.wantRecords(1)

	// A namespace that cannot be read opts nothing in.
	failed := f.wire.Once(http.MethodGet, "/api/v1/namespaces/"+s.namespace, answerWith(500, ""))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
	must(t, f.kube.Patch(t.Context(), namespace, mergePatch(`{"metadata":{"labels":{"fairlead.io/import":"true"}}}`)))
	<-failed
	plain.record(v1alpha1.ReasonInstallingAgent)
	f.wantRecords(2)
}

func TestOutsideEveryTenantOnlyAllowedNamespacesAreImported(t *testing.T) {
	f := newImportFleet(t)
	outside := f.source()
	inside := f.source().create(optIn).initialize() // t-lab now lists only this namespace
	outside.create(optIn).initialize().await(v1alpha1.ReasonNoTenant, "--import-namespaces")
	f.stop()
	f.opts.ImportNamespaces = []string{outside.namespace}
	f.start()
	a, b := inside.record(v1alpha1.ReasonInstallingAgent), outside.record(v1alpha1.ReasonInstallingAgent)
	equal(t, []any{a.Spec.Tenant, b.Spec.Tenant, a.Name == b.Name}, []any{"t-lab", "", false})
}

func TestARedeployedImporterKeepsRecordAndAgentAndWritesNothing(t *testing.T) {
	f := newImportFleet(t)
	s, m, before := f.imported()
	f.awaitCluster(m.id, v1alpha1.ReasonAgentConnected)
	token := m.installedToken()
	f.stop()
	f.wire.Forget()
	f.opts.ImportNamespaces, f.opts.AgentImage, f.opts.InstallTTL = []string{"*"}, "fairlead:other", time.Hour
	f.start()
	after := s.record(v1alpha1.ReasonImported)
	m.awaitLinked()
	equal(t, []any{after.UID, after.Spec, m.installedToken(), f.wire.Writes("/clusters")}, []any{before.UID, before.Spec, token, []string{}})
}

func TestAnUnreachableClusterDelaysNoOtherNorItsOwnRemoval(t *testing.T) {
	f := newImportFleet(t)
	f.workload("one")
	silent, err := net.Listen("tcp", "127.0.0.1:0") // accepts, and never answers
	must(t, err)
	defer silent.Close()
	plane := kubetest.Shared(t, "one")
	kubeconfig, err := os.ReadFile(plane.Kubeconfig)
	must(t, err)
	s := f.source()
	var stuck []capiCluster
	for i := range 8 { // more than the importer has workers
		s.name = fmt.Sprint("silent-", i)
		s.setKubeconfig([]byte(strings.Replace(string(kubeconfig), plane.Config().Host, "https://"+silent.Addr().String(), 1))).create(optIn).initialize()
		s.await(v1alpha1.ReasonInstallingAgent)
		stuck = append(stuck, s)
	}
	s.name = "reachable"
	s.runsAs("one").create(optIn).initialize().record(v1alpha1.ReasonInstallingAgent, "has yet to enrol")
	record := clusterNamed(stuck[0].await(v1alpha1.ReasonInstallingAgent).ID)
	f.remove(record)
	f.awaitGone(record)
}

func TestTheInstallIsRetriedWithFreshCredentialsAndTokens(t *testing.T) {
	f := newImportFleet(t, func(o *hub.Options) { o.InstallTTL = time.Second })
	m := f.workload("one")
	plane := kubetest.Shared(t, "one")
	kubeconfig, err := os.ReadFile(plane.Kubeconfig)
	must(t, err)
	s := f.source().setKubeconfig([]byte(strings.Replace(string(kubeconfig), "token:", "tokenFile:", 1))).create(optIn).initialize()
	s.record(v1alpha1.ReasonInstallingAgent, "it uses tokenFile")
	s.setKubeconfig([]byte(strings.Replace(string(kubeconfig), plane.Token, "rotated-away", 1))).record(v1alpha1.ReasonInstallingAgent, "401 Unauthorized")
	s.runsAs("one").record(v1alpha1.ReasonInstallingAgent, "has yet to enrol")

	// An agent object that is out of date is updated, and a token that ran out is renewed.
	settings := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: link.AgentNamespace, Name: link.SettingsSecret}}
	must(t, m.kube.Patch(t.Context(), settings, mergePatch(`{"data":{"hub":"eA=="}}`)))
	first := m.installedToken()
	eventually(t, func() error { return f.call("GET", "/install/agent.json?token="+first, "").is(401) })
	f.stop()
	f.opts.InstallTTL = time.Hour
	f.start()
	record := s.enrol(m)

	f.call("POST", "/clusters/"+record.Name+"/revoke", "").want(200)
	s.record(v1alpha1.ReasonRevoked)
	f.call("POST", "/clusters/"+record.Name+"/reissue", "").want(200)
	s.record(v1alpha1.ReasonImported)
	if strings.Contains(f.logs.String(), plane.Token) {
		t.Error("the workload cluster's token was logged")
	}
}

func TestAStrangersClusterUnderTheImportsNameIsLeftAlone(t *testing.T) {
	f := newImportFleet(t)
	s := f.source().create(optIn)
	stranger := clusterNamed(s.await(v1alpha1.ReasonNotInitialized).ID)
	must(t, f.kube.Create(t.Context(), stranger))
	s.initialize().await(v1alpha1.ReasonNameTaken)
	equal(t, f.awaitCluster(stranger.Name, v1alpha1.ReasonNotEnrolled).ResourceVersion, stranger.ResourceVersion)

	cfg := f.plane.Config()
	cfg.BearerToken = kubetest.Token(t, f.kube, may("create", "clusters"), may("use", "tenants", "t-lab"))
	kubectl, err := client.New(cfg, client.Options{Scheme: scheme.All})
	must(t, err)
	forged := clusterNamed("c-forged")
	forged.Spec = v1alpha1.ClusterSpec{Tenant: "t-lab", Origin: &v1alpha1.Origin{Namespace: s.namespace, Name: s.name, UID: "x"}}
	eventually(t, func() error {
		return contains(fmt.Sprint(kubectl.Create(t.Context(), forged, client.DryRunAll)), "spec.origin is the hub's")
	})
}

func (s capiCluster) machine(name, cluster, metadata string) client.Object {
	obj := kubetest.Object(s.f, fmt.Sprintf(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {namespace: %s, name: %s, %s}, spec: {clusterName: %s,
		bootstrap: {dataSecretName: s}, infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: K, name: m}}}`, s.namespace, name, metadata, cluster))
	must(s.f, s.f.kube.Create(s.f.Context(), obj))
	return obj
}

func TestAMachinesNodeJoinsAsSoonAsTheMachineNamesIt(t *testing.T) {
	f := newImportFleet(t)
	s, m, _ := f.imported()
	kubelets, ctx := m.kubelets()
	m.setNodePolicy(`{"fromMachines":true}`)
	worker := s.machine("worker", s.name, "")
	must(t, f.kube.Status().Patch(ctx, worker, mergePatch(`{"status":{"addresses":[{"type":"InternalIP","address":"192.0.2.7"}]}}`)))
	must(t, kubelets.Obtain(ctx, kubelet.Bootstrap("worker")))
	must(t, kubelets.Register(ctx, "worker", "192.0.2.7"))

	serving := kubelet.Serving("worker", "192.0.2.7")
	must(t, kubelets.Ask(ctx, serving))
	m.awaitNodes("Waiting:1", "nodeRef")
	must(t, f.kube.Status().Patch(ctx, worker, mergePatch(`{"status":{"nodeRef":{"name":"worker"}}}`)))
	must(t, kubelets.AwaitCertificate(ctx, serving))
	m.awaitNodes("Joined:1 Waiting:0")
}

func TestMachinesBecomeExpectedNodesWhenEnabled(t *testing.T) {
	f := newImportFleet(t)
	s := f.source().create(optIn).initialize()
	record := s.record(v1alpha1.ReasonInstallingAgent)
	agent := f.linkClient(record.Name)
	must(t, agent.Enrol(t.Context(), tokenOf(f.call("GET", "/clusters/"+record.Name, "").cluster().InstallURL)))
	s.machine("of-another", "other", "")
	s.machine("of-a-namesake", s.name, "finalizers: [test.example/keep], ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: edge, uid: earlier}]")
	worker := s.machine("worker", s.name, "")
	equal(t, s.record(v1alpha1.ReasonImported).Spec.Origin.Machines, []v1alpha1.Machine{})

	must(t, f.kube.Patch(t.Context(), record, mergePatch(`{"spec":{"nodes":{"fromMachines":true}}}`)))
	awaitMachines := func(want string) {
		t.Helper()
		eventually(t, func() error {
			var got []string
			if policy := f.index(agent).Nodes; policy != nil {
				for _, m := range policy.Machines {
					got = append(got, fmt.Sprint(m.Name, " ", m.NodeName, " ", m.Addresses))
				}
			}
			return contains(fmt.Sprintf("%q", got), want)
		})
	}
	awaitMachines(`["worker  []"]`)
	must(t, f.kube.Status().Patch(t.Context(), worker, mergePatch(`{"status":{"nodeRef":{"name":"node-1"},"addresses":[{"type":"InternalIP","address":"192.0.2.7"}]}}`)))
	awaitMachines(`["worker node-1 [{InternalIP 192.0.2.7}]"]`)
	f.remove(worker)
	eventually(t, func() error { return contains(fmt.Sprint(len(f.index(agent).Nodes.Machines)), "0") })
}
