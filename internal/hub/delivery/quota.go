package delivery

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"golang.org/x/time/rate"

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

// fetchRates has a *rate.Limiter for each tenant that has fetched, by name.
type fetchRates struct{ byTenant sync.Map }

// limiter lets a tenant make a whole minute's fetches at once.
func (f *fetchRates) limiter(r reach) *rate.Limiter {
	if r.tenant == "" {
		return rate.NewLimiter(rate.Inf, 0)
	}
	perMinute := int(min(r.quota.FetchesPerMinute, math.MaxInt32))
	if known, found := f.byTenant.Load(r.tenant); found && known.(*rate.Limiter).Burst() == perMinute {
		return known.(*rate.Limiter)
	}
	limiter := rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
	f.byTenant.Store(r.tenant, limiter)
	return limiter
}

func (r reach) tooManyFetches() fault {
	return fault{v1alpha1.ReasonQuotaExceeded, fmt.Sprintf("The source is fetched late, since Tenant %s has reached its quota of %d "+
		"fetches a minute. Lengthen its Bundles' intervals, or have its spec.quota.fetchesPerMinute raised.", r.tenant, r.quota.FetchesPerMinute)}
}

// makeRoom returns a history, whose first revision is new, cut down to what the tenant may store. It reports false if
// the revisions in use are too much. A tenant that is over its quota may still replace what it has.
func (k *keeper) makeRoom(p *plan, b *book, history []storedRevision) ([]storedRevision, bool) {
	if p.reach.tenant == "" {
		return history, true
	}
	var others []storedRevision
	for source, other := range k.allBooks() {
		if source != p.key && other.Tenant == p.reach.tenant {
			others = append(others, other.History...)
		}
	}
	limit := max(p.reach.quota.StoredBytes, storedBytes(others, b.History))
	for i := len(history) - 1; i > 0 && storedBytes(others, history) > limit; i-- {
		if number := history[i].Number; number != b.Target && number != b.Stable {
			history = slices.Delete(history, i, i+1)
		}
	}
	return history, storedBytes(others, history) <= limit
}

// storedBytes counts a pooled revision once.
func storedBytes(histories ...[]storedRevision) (sum int64) {
	counted := map[string]bool{}
	for _, history := range histories {
		for _, r := range history {
			if r.Pool == "" {
				sum += int64(r.Bytes)
			} else if !counted[r.ID] {
				sum, counted[r.ID] = sum+int64(r.Bytes), true
			}
		}
	}
	return sum
}

func (r reach) tooMuchStored() fault {
	return fault{v1alpha1.ReasonQuotaExceeded, fmt.Sprintf("The new revision is not stored, since Tenant %s has reached its quota of "+
		"%d stored bytes. Delete another Bundle, or have its spec.quota.storedBytes raised.", r.tenant, r.quota.StoredBytes)}
}
