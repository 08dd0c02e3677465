package registry

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/storage"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

const (
	tenantField      = "spec.tenant"
	maxListLimit     = 1000
	maxSelectorBytes = 4096
)

// position is a place in a sorted list. It outlives the object that had it, so a page never expires.
type position struct{ key, id string }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.key, other.key), cmp.Compare(p.id, other.id))
}

// page is a part of a list. The zero value is all of it.
type page struct {
	limit int
	after position
}

func parsePage(limit *int, after string) (p page, err error) {
	p.after.id, p.after.key, _ = strings.Cut(after, "/")
	if limit != nil {
		if p.limit = *limit; p.limit < 1 || p.limit > maxListLimit {
			return p, httperr.Refuse(http.StatusBadRequest, "limit is %d: use 1 to %d, or leave it out for the whole list", p.limit, maxListLimit)
		}
	}
	if after != "" && checkID(p.after.id) != nil {
		return p, httperr.Refuse(http.StatusBadRequest, "after is '%.100s': use the URL in the Link header of the page before", after)
	}
	return p, nil
}

// cut sorts items and returns those on the page. If more follow, it gives the reply a Link to them.
func cut[T any](c *call, items []T, p page, at func(T) position) []T {
	items = slices.DeleteFunc(items, func(item T) bool { return at(item).compare(p.after) <= 0 })
	slices.SortFunc(items, func(a, b T) int { return at(a).compare(at(b)) })
	if p.limit == 0 || len(items) <= p.limit {
		return items
	}
	last, query := at(items[p.limit-1]), c.req.URL.Query()
	if query.Set("after", last.id); last.key != "" {
		query.Set("after", last.id+"/"+last.key)
	}
	c.header.Set("Link", "<"+c.hubURL()+c.req.URL.Path+"?"+query.Encode()+`>; rel="next"`)
	return items[:p.limit]
}

// clusterFilter turns a selector and KEY=VALUE facts into a test. The selector sees what a Bundle's does.
func clusterFilter(selector string, facts []string) (func(*v1alpha1.Cluster) bool, error) {
	if len(selector)+len(strings.Join(facts, "=")) > maxSelectorBytes {
		return nil, httperr.Refuse(http.StatusBadRequest, "the selector and facts are longer than the limit of %d bytes", maxSelectorBytes)
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, httperr.Refuse(http.StatusBadRequest, "the selector is not of the form cloud=aws,env in (dev,test): %.200s", strings.ReplaceAll(err.Error(), `"`, "'"))
	}
	for _, fact := range facts {
		if !strings.Contains(fact, "=") {
			return nil, httperr.Refuse(http.StatusBadRequest, "fact is '%.100s': use KEY=VALUE", fact)
		}
	}
	return func(cluster *v1alpha1.Cluster) bool {
		lacks := func(fact string) bool {
			key, wanted, _ := strings.Cut(fact, "=")
			value, has := cluster.Spec.Facts[key]
			return !has || value != wanted
		}
		return !slices.ContainsFunc(facts, lacks) && (parsed.Empty() || parsed.Matches(labels.Merge(cluster.Spec.Facts, cluster.Labels)))
	}, nil
}

// clusterQuery picks clusters. The zero value is all of them, by id.
type clusterQuery struct {
	tenant  string
	matches func(*v1alpha1.Cluster) bool
	sortBy  restapi.ListClustersParamsSortBy
	page    page
}

func (q clusterQuery) position(cluster *v1alpha1.Cluster) position {
	switch q.sortBy {
	case restapi.ListClustersParamsSortByTenant:
		return position{cluster.Spec.Tenant, cluster.Name}
	case restapi.ListClustersParamsSortByDisplayName:
		return position{cluster.Spec.DisplayName, cluster.Name}
	}
	return position{id: cluster.Name}
}

// visibleClusters reads, live, those of the clusters that the caller may see which the query picks.
func (c *call) visibleClusters(q clusterQuery) ([]*v1alpha1.Cluster, error) {
	seen, err := c.visible()
	if err != nil || seen.tenant != "" && q.tenant != "" && q.tenant != seen.tenant {
		return nil, err
	}
	var opts client.ListOptions
	if tenant := cmp.Or(seen.tenant, q.tenant); tenant != "" {
		client.MatchingFields{tenantField: tenant}.ApplyToList(&opts)
	}
	// The server lists by name, so a page by id needs only its own part.
	if byID := cmp.Or(q.sortBy, restapi.ListClustersParamsSortByID) == restapi.ListClustersParamsSortByID; byID && q.page.limit > 0 {
		opts.Limit, opts.Continue = int64(q.page.limit+1), continueAfter(q.page.after.id)
	}
	var found []*v1alpha1.Cluster
	for first := true; ; first = false {
		var list v1alpha1.ClusterList
		err := c.Kube.List(c.ctx, &list, &opts)
		if first && opts.Continue != "" && apierrors.IsBadRequest(err) {
			opts.Continue = "" // a server with other tokens than ours is read from the start
			continue
		} else if err != nil {
			return nil, err
		}
		for i := range list.Items {
			if cluster := &list.Items[i]; seen.has(cluster) && q.position(cluster).compare(q.page.after) > 0 && (q.matches == nil || q.matches(cluster)) {
				found = append(found, cluster)
			}
		}
		if list.Continue == "" || len(found) > q.page.limit {
			return cut(c, found, q.page, q.position), nil
		}
		opts.Limit, opts.Continue = maxListLimit+1, list.Continue
	}
}

// continueAfter is the token that the API server itself gives out for resuming a list at its latest state.
func continueAfter(name string) string {
	if name == "" {
		return ""
	}
	const latest = -1
	token, _ := storage.EncodeContinue("/"+name+"\x00", "/", latest) // the key has that prefix
	return token
}

func listClusters(c *call, params restapi.ListClustersParams) (reply, error) {
	if params.SortBy != "" && !params.SortBy.Valid() {
		return reply{}, httperr.Refuse(http.StatusBadRequest, "sort_by is '%.100s': use id, tenant or displayName", params.SortBy)
	}
	matches, filterErr := clusterFilter(params.Selector, params.Fact)
	p, pageErr := parsePage(params.Limit, params.After)
	if err := cmp.Or(filterErr, pageErr); err != nil {
		return reply{}, err
	}
	found, err := c.visibleClusters(clusterQuery{params.Tenant, matches, params.SortBy, p})
	if err != nil {
		return reply{}, err
	}
	withURLs, err := c.may(clusters.right("update", "")) // one review for the list, and not one for each cluster
	out := make([]restapi.Cluster, len(found))
	for i, cluster := range found {
		out[i] = c.clusterOutput(cluster, withURLs || c.ownTenant != nil)
	}
	return ok(out, err)
}

func listTenants(c *call, params restapi.ListTenantsParams) (reply, error) {
	p, err := parsePage(params.Limit, params.After)
	var list v1alpha1.TenantList
	if c.ownTenant != nil {
		list.Items = append(list.Items, *c.ownTenant)
	} else if err = cmp.Or(err, c.require(tenants.right("list", ""))); err == nil {
		err = c.Kube.List(c.ctx, &list)
	}
	if err != nil {
		return reply{}, err
	}
	out := make([]restapi.Tenant, len(list.Items))
	for i := range list.Items {
		out[i] = restapi.Tenant(tenantInput(&list.Items[i]))
	}
	return ok(cut(c, out, p, func(t restapi.Tenant) position { return position{id: t.ID} }), nil)
}

func listImports(c *call) (reply, error) {
	seen, err := c.visible()
	if err != nil {
		return reply{}, err
	}
	imports, err := c.Imports()
	if err != nil || seen.tenant == "" || len(imports) == 0 {
		return ok(imports, err)
	}
	// An import's id may be taken by another cluster, so it is the origin that counts.
	own, err := c.visibleClusters(clusterQuery{})
	origins := map[string]bool{}
	for _, cluster := range own {
		if origin := cluster.Spec.Origin; origin != nil {
			origins[origin.Namespace+"/"+origin.Name] = true
		}
	}
	return ok(slices.DeleteFunc(slices.Clone(imports), func(i v1alpha1.ImportState) bool { return !origins[i.Origin] }), err)
}
