package registry

import (
	"cmp"
	"net/http"
	"net/url"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/serve"
)

var clusters = collection[*v1alpha1.Cluster, restapi.ClusterInput]{
	noun: "cluster", prefix: "c-",
	empty: func() *v1alpha1.Cluster { return &v1alpha1.Cluster{} },
	idOf:  func(in restapi.ClusterInput) string { return in.ID },
	input: clusterInput, store: storeCluster, complete: completeCluster, admit: admitCluster, output: showCluster,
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
		return given, serve.Refuse(http.StatusBadRequest, "field 'tenant' is missing: name the tenant that the cluster belongs to")
	}
	if given.Labels == nil {
		given.Labels = current.Labels
	}
	if given.DynamicFacts == nil {
		given.DynamicFacts = current.DynamicFacts
	}
	if reflect.ValueOf(given.CompileMeta).IsZero() {
		given.CompileMeta = current.CompileMeta
	}
	given.GitRepo.DeployKey = cmp.Or(given.GitRepo.DeployKey, current.GitRepo.DeployKey)
	return given, nil
}

// admitCluster guards entry into a tenant, whose Secrets go to whoever enrols.
func admitCluster(c *call, before, after restapi.ClusterInput) error {
	if after.Tenant == before.Tenant {
		return nil
	}
	if err := c.require(tenants.right(v1alpha1.VerbUse, after.Tenant)); err != nil {
		return err
	}
	tenant, err := tenants.read(c, after.Tenant)
	if serve.Refused(err, http.StatusNotFound) || err == nil && tenant.DeletionTimestamp != nil {
		return serve.Refuse(http.StatusUnprocessableEntity, "tenant '%.100s' does not exist: create it first, or give its whole id, as in t-lab", after.Tenant)
	}
	return err
}

func showCluster(c *call, cluster *v1alpha1.Cluster, as standing) (any, error) {
	// A creator who repeats a create does not thereby get a URL that someone has reissued since.
	trusted := as == updater || as == creator && cluster.Spec.Enrolment == nil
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
			Enrolled: cluster.EnrolledAgent() != nil, AgentVersion: status.AgentVersion,
			KubernetesVersion: status.KubernetesVersion, NodeCount: status.NodeCount, HeldDeliveries: status.HeldDeliveries,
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
		out.InstallURL = c.hubURL() + "/install/agent.json?token=" + url.QueryEscape(c.tokens.issue(cluster))
	}
	return out
}

func listClusters(c *call, params restapi.ListClustersParams) (reply, error) {
	if params.SortBy != "" && !params.SortBy.Valid() {
		return reply{}, serve.Refuse(http.StatusBadRequest, "sort_by is '%.100s': use id, tenant or displayName", params.SortBy)
	}
	if err := c.require(clusters.right("list", "")); err != nil {
		return reply{}, err
	}
	withURLs, err := c.may(clusters.right("update", "")) // one review for the list, and not one for each cluster
	if err != nil {
		return reply{}, err
	}
	var filter []client.ListOption
	if params.Tenant != "" {
		filter = append(filter, client.MatchingFields{"spec.tenant": params.Tenant})
	}
	var list v1alpha1.ClusterList
	if err := c.Kube.List(c.ctx, &list, filter...); err != nil {
		return reply{}, err
	}
	out := make([]restapi.Cluster, len(list.Items))
	for i := range list.Items {
		out[i] = c.clusterOutput(&list.Items[i], withURLs)
	}
	slices.SortFunc(out, func(a, b restapi.Cluster) (order int) {
		switch params.SortBy {
		case restapi.ListClustersParamsSortByTenant:
			order = cmp.Compare(a.Tenant, b.Tenant)
		case restapi.ListClustersParamsSortByDisplayName:
			order = cmp.Compare(a.DisplayName, b.DisplayName)
		}
		return cmp.Or(order, cmp.Compare(a.ID, b.ID))
	})
	return ok(out, nil)
}

func deleteCluster(c *call, id string) (reply, error) {
	cluster, err := clusters.remove(c, id)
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
