package registry

import (
	"cmp"
	"net/http"
	"net/url"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy/clustertemplate"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

var clusters = collection[*v1alpha1.Cluster, restapi.ClusterInput]{
	noun: "cluster", prefix: "c-",
	empty: func() *v1alpha1.Cluster { return &v1alpha1.Cluster{} },
	idOf:  func(in restapi.ClusterInput) string { return in.ID },
	input: clusterInput, store: storeCluster, complete: completeCluster, output: showCluster,
	admit: admitCluster, fill: fillCluster, confirm: confirmEntry,
	tenantOf: func(cluster *v1alpha1.Cluster) string { return cluster.Spec.Tenant },
}

func clusterInput(cluster *v1alpha1.Cluster) restapi.ClusterInput {
	spec := cluster.Spec
	return restapi.ClusterInput{
		ID: cluster.Name, Tenant: spec.Tenant, DisplayName: spec.DisplayName, Labels: cluster.Labels, Annotations: shownAnnotations(cluster),
		Facts: spec.Facts, DynamicFacts: spec.DynamicFacts, CompileMeta: spec.CompileMeta,
		GitRepo:               restapi.GitRepo{URL: spec.GitRepo.URL, Type: string(spec.GitRepo.Type), HostKeys: spec.GitRepo.HostKeys, DeployKey: spec.GitRepo.DeployKey},
		TenantGitRepoRevision: spec.TenantGitRepoRevision, GlobalGitRepoRevision: spec.GlobalGitRepoRevision,
	}
}

func storeCluster(in restapi.ClusterInput, cluster *v1alpha1.Cluster) error {
	repoType, err := checkRepo(in.GitRepo, clusterInput(cluster).GitRepo)
	if err != nil {
		return err
	}
	storeMetadata(cluster, in.Labels, in.Annotations)
	spec := &cluster.Spec
	spec.Tenant, spec.DisplayName, spec.Facts, spec.DynamicFacts, spec.CompileMeta = in.Tenant, in.DisplayName, in.Facts, in.DynamicFacts, in.CompileMeta
	spec.GitRepo = v1alpha1.ClusterGitRepo{URL: in.GitRepo.URL, Type: repoType, HostKeys: in.GitRepo.HostKeys, DeployKey: in.GitRepo.DeployKey}
	spec.TenantGitRepoRevision, spec.GlobalGitRepoRevision = in.TenantGitRepoRevision, in.GlobalGitRepoRevision
	return nil
}

// completeCluster keeps what other writers own, or what Lieutenant's clients do not know.
func completeCluster(given, current restapi.ClusterInput) (restapi.ClusterInput, error) {
	if given.Tenant == "" {
		return given, httperr.Refuse(http.StatusBadRequest, "field 'tenant' is missing: name the tenant that the cluster belongs to")
	}
	if given.Labels == nil {
		given.Labels = current.Labels
	}
	given.Annotations = keepKey(given.Annotations, current.Annotations, v1alpha1.ProtectedAnnotation)
	for key := range reserved(current.Annotations) {
		given.Annotations = keepKey(given.Annotations, current.Annotations, key)
	}
	given.Facts = keepKey(given.Facts, current.Facts, instanceFact)
	if given.DynamicFacts == nil {
		given.DynamicFacts = current.DynamicFacts
	}
	if reflect.ValueOf(given.CompileMeta).IsZero() {
		given.CompileMeta = current.CompileMeta
	}
	given.GitRepo.DeployKey = cmp.Or(given.GitRepo.DeployKey, current.GitRepo.DeployKey)
	return given, nil
}

// fillCluster adds the defaults of the hub, to a new cluster, and those of its tenant.
func fillCluster(c *call, cluster *v1alpha1.Cluster) (err error) {
	if cluster.UID == "" && (c.Syn.Instance != "" || c.Syn.InstallSteward) {
		cluster.Spec.Facts = labels.Merge(cluster.Spec.Facts, labels.Set{instanceFact: c.Syn.Instance})
	}
	if cluster.UID == "" && c.Syn.ProtectClusters {
		cluster.Annotations = labels.Merge(labels.Set{v1alpha1.ProtectedAnnotation: "true"}, cluster.Annotations)
	}
	var tenant *v1alpha1.Tenant
	if c.entry != nil {
		tenant = c.entry.tenant
	} else if tenant, err = c.livingTenant(cluster.Spec.Tenant); tenant == nil {
		return err
	}
	if err := clustertemplate.Fill(cluster, tenant); err != nil {
		return httperr.Refuse(http.StatusUnprocessableEntity, "the template of tenant '%s' fails for this cluster: %v", tenant.Name, err)
	}
	return nil
}

func showCluster(c *call, cluster *v1alpha1.Cluster, as standing) (any, error) {
	// A creator who repeats a create does not thereby get a URL that someone has reissued since.
	trusted := as == updater || c.ownTenant != nil && c.ownTenant.Name == cluster.Spec.Tenant || as == creator && cluster.Spec.Enrolment == nil
	if !trusted && c.tokens.open(cluster) {
		var err error
		if trusted, err = c.may(right{verb: "update", resource: "clusters", name: cluster.Name}); err != nil {
			return nil, err
		}
	}
	return c.clusterOutput(cluster, trusted), nil
}

func (c *call) clusterOutput(cluster *v1alpha1.Cluster, withURL bool) restapi.Cluster {
	in, status := clusterInput(cluster), cluster.Status
	out := restapi.Cluster{
		ID: in.ID, Tenant: in.Tenant, DisplayName: in.DisplayName, Labels: in.Labels, Annotations: in.Annotations,
		Facts: in.Facts, DynamicFacts: in.DynamicFacts, CompileMeta: in.CompileMeta, GitRepo: in.GitRepo,
		TenantGitRepoRevision: in.TenantGitRepoRevision, GlobalGitRepoRevision: in.GlobalGitRepoRevision,
		Status: restapi.ClusterStatus{
			Enrolled: cluster.EnrolledAgent() != nil, Steward: enrolmentOf(cluster).Steward != "", AgentVersion: status.AgentVersion,
			KubernetesVersion: status.KubernetesVersion, NodeCount: status.NodeCount, HeldDeliveries: status.HeldDeliveries,
			Suspensions: suspensionsOutput(unexpired(cluster)),
		},
	}
	if connected := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionConnected); connected != nil {
		out.Status.Connected = out.Status.Enrolled && connected.Status == metav1.ConditionTrue
		out.Status.Reason, out.Status.Message = connected.Reason, connected.Message
	}
	if origin := cluster.Spec.Origin; origin != nil {
		out.Status.Origin = origin.Namespace + "/" + origin.Name
	}
	if withURL && c.tokens.open(cluster) {
		document := "agent.json"
		if c.Syn.InstallSteward {
			document = "steward.json"
		}
		out.InstallURL = c.hubURL() + "/install/" + document + "?token=" + url.QueryEscape(c.tokens.issue(cluster))
	}
	return out
}

func deleteCluster(c *call, id string) (reply, error) {
	cluster, err := clusters.remove(c, id, nil)
	if err == nil {
		c.Fleet.CutOff(cluster)
	}
	return reply{code: http.StatusNoContent}, err
}

func postCompileMeta(c *call, id string) (reply, error) {
	var compiled v1alpha1.CompileMeta
	b, err := c.readBody(jsonType)
	if err == nil {
		err = decode(b.data, &compiled)
	}
	if err == nil {
		_, err = clusters.update(c, id, func(cluster *v1alpha1.Cluster) error {
			cluster.Spec.CompileMeta = compiled
			return nil
		})
	}
	return reply{code: http.StatusNoContent}, err
}
