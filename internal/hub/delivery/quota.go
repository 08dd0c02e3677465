package delivery

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

// reaches gives each Bundle the reach of its namespace, or none if its tenant has too many. last has the plans so far.
func (o owners) reaches(bundles []*v1alpha1.Bundle, last map[link.Source]*plan) map[*v1alpha1.Bundle]reach {
	reaches, byTenant := make(map[*v1alpha1.Bundle]reach, len(bundles)), map[string][]*v1alpha1.Bundle{}
	for _, bundle := range bundles {
		r := o.reach(bundle.Namespace)
		if reaches[bundle] = r; r.tenant != "" {
			byTenant[r.tenant] = append(byTenant[r.tenant], bundle)
		}
	}
	hasPlace := func(b *v1alpha1.Bundle) bool {
		p := last[link.BundleSource(b.Namespace, b.Name)]
		return p != nil && p.bundle.UID == b.UID && p.reach.tenant != ""
	}
	for tenant, own := range byTenant {
		quota := reaches[own[0]].quota.Bundles
		if int64(len(own)) <= quota {
			continue
		}
		slices.SortFunc(own, func(a, b *v1alpha1.Bundle) int { return bySeniority(a, b, hasPlace) })
		frozen := reach{overQuotaOf: tenant, fault: fault{v1alpha1.ReasonQuotaExceeded, fmt.Sprintf(
			"The Bundle is frozen, since Tenant %s has reached its quota of %d Bundles. Delete another, or have its spec.quota.bundles raised.",
			tenant, quota)}}
		for _, bundle := range own[quota:] {
			reaches[bundle] = frozen
		}
	}
	return reaches
}

// usage is what a tenant has, of the things that can exceed its quota because kubectl makes them.
type usage struct{ clusters, bundles int64 }

// usage returns that of each tenant, by name.
func (s *snapshot) usage() map[string]usage {
	used := map[string]usage{}
	for _, m := range s.members {
		u := used[m.cluster.Spec.Tenant]
		u.clusters++
		used[m.cluster.Spec.Tenant] = u
	}
	for _, p := range s.plans {
		tenant := cmp.Or(p.reach.tenant, p.reach.overQuotaOf)
		u := used[tenant]
		u.bundles++
		used[tenant] = u
	}
	return used
}

func (u usage) excess(quota v1alpha1.Quota) fault {
	switch {
	case u.bundles > quota.Bundles:
		return fault{v1alpha1.ReasonQuotaExceeded, fmt.Sprintf(
			"It has %d Bundles and spec.quota.bundles is %d, so the newest are frozen.", u.bundles, quota.Bundles)}
	case u.clusters > quota.Clusters:
		return fault{v1alpha1.ReasonQuotaExceeded, fmt.Sprintf(
			"It has %d clusters and spec.quota.clusters is %d, so the REST API registers no more.", u.clusters, quota.Clusters)}
	}
	return fault{}
}
