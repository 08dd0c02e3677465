package registry

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// countTTL is how long a count of a tenant's clusters is trusted at most.
const countTTL = 5 * time.Minute

// clusterCount is what this replica knows of one tenant's clusters. Counting them is too slow for every registration, so it
// is done the more often the closer the tenant is to its quota.
type clusterCount struct {
	mu    sync.Mutex
	taken time.Time
	// counted is the number of clusters at that time, and admitted that of the entries since.
	counted, admitted int64
	// entering counts the calls that are putting a cluster into the tenant, by its name.
	entering map[string]int
}

// trusted reports whether there is room for sure, even if a few other replicas have admitted as many as this one.
func (n *clusterCount) trusted(quota int64) bool {
	const replicas = 4
	return time.Since(n.taken) < countTTL && (n.admitted+1)*replicas <= quota-n.counted
}

// quotas limits the number of each tenant's clusters.
type quotas struct {
	kube *guard.Client
	// counts has a *clusterCount for each tenant that a cluster has entered, by name.
	counts sync.Map
}

// reserve refuses a cluster for which the tenant has no room. Otherwise the cluster has its place until release is called.
func (q *quotas) reserve(ctx context.Context, tenant *v1alpha1.Tenant, cluster string) (release func(), err error) {
	stored, _ := q.counts.LoadOrStore(tenant.Name, &clusterCount{entering: map[string]int{}})
	n, quota := stored.(*clusterCount), tenant.Spec.Quota.WithDefaults().Clusters
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.trusted(quota) {
		names, err := q.clusterNames(ctx, tenant)
		if err != nil {
			return nil, err
		}
		for name := range n.entering {
			names[name] = true
		}
		n.taken, n.counted, n.admitted = time.Now(), int64(len(names)), 0
		// A repeated create needs no second place.
		if n.counted >= quota && !names[cluster] {
			return nil, httperr.Refuse(http.StatusForbidden,
				"tenant '%s' has reached its quota of %d clusters: delete one, or have its spec.quota.clusters raised", tenant.Name, quota)
		}
	}
	n.admitted++
	n.entering[cluster]++
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.entering[cluster]--; n.entering[cluster] == 0 {
			delete(n.entering, cluster)
		}
	}, nil
}

// clusterNames reads the names of a tenant's clusters live.
func (q *quotas) clusterNames(ctx context.Context, tenant *v1alpha1.Tenant) (map[string]bool, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ClusterList"))
	if err := q.kube.List(ctx, list, client.MatchingFields{tenantField: tenant.Name}); err != nil {
		return nil, fmt.Errorf("count the tenant's clusters: %w", err)
	}
	names := make(map[string]bool, len(list.Items))
	for _, cluster := range list.Items {
		names[cluster.Name] = true
	}
	return names, nil
}
