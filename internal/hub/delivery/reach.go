package delivery

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// reach says which clusters a namespace's Bundles may target.
type reach struct {
	everywhere bool
	tenant     string
	tenantUID  types.UID
	// quota is the tenant's. The hub's own namespace has none.
	quota v1alpha1.Quota
	// overQuotaOf names the tenant, if it has no room for the Bundle.
	overQuotaOf string
	// fault is why the Bundle may target no cluster.
	fault fault
}

// owners maps each namespace to the living Tenants that list it, in name order.
type owners map[string][]*v1alpha1.Tenant

func ownersOf(tenants []*v1alpha1.Tenant) owners {
	slices.SortFunc(tenants, func(a, b *v1alpha1.Tenant) int { return strings.Compare(a.Name, b.Name) })
	o := owners{}
	for _, tenant := range tenants {
		if tenant.DeletionTimestamp == nil {
			for _, namespace := range tenant.Spec.Namespaces {
				o[namespace] = append(o[namespace], tenant)
			}
		}
	}
	return o
}

func (o owners) reach(namespace string) reach {
	switch tenants := o[namespace]; {
	case namespace == v1alpha1.HubNamespace:
		return reach{everywhere: true}
	case len(tenants) == 0:
		return reach{fault: fault{v1alpha1.ReasonNoTenant, fmt.Sprintf(
			"No Tenant lists namespace %s. Add it to a Tenant's spec.namespaces, or put the Bundle in %s.", namespace, v1alpha1.HubNamespace)}}
	case len(tenants) > 1:
		// Picking one could hand a tenant's Secrets to another.
		return reach{fault: fault{v1alpha1.ReasonSharedNamespace, fmt.Sprintf(
			"Tenants %s and %s both list namespace %s, so its Bundles are frozen. Remove it from one.", tenants[0].Name, tenants[1].Name, namespace)}}
	default:
		return reach{tenant: tenants[0].Name, tenantUID: tenants[0].UID, quota: tenants[0].Spec.Quota.WithDefaults()}
	}
}

// selectable is what selectors see of a Cluster: only what people set, and never what its agent says.
func selectable(cluster *v1alpha1.Cluster) labels.Set {
	return labels.Merge(cluster.Spec.Facts, cluster.Labels)
}

// owner is whose share of the hub a Bundle's work counts against.
func (r reach) owner() string {
	if r.everywhere {
		return v1alpha1.HubNamespace
	}
	return "tenant/" + r.tenant
}

func (r reach) covers(cluster *v1alpha1.Cluster) bool {
	return r.everywhere || r.tenant != "" && r.tenant == cluster.Spec.Tenant
}
