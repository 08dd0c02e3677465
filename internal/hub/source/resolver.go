package source

import (
	"context"
	"math"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hub/source/fetch"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// Resolver reads git and chart sources, and shares the hub's means to do so among tenants. It outlasts a term.
type Resolver struct {
	kube    *guard.Client
	fetcher fetch.Fetcher
	slots   *slots
	// rates has a *rate.Limiter for each tenant that has fetched, by name.
	rates sync.Map
}

// NewResolver reads credentials and values through kube.
func NewResolver(kube *guard.Client, fetcher fetch.Fetcher) *Resolver {
	return &Resolver{kube: kube, fetcher: fetcher, slots: newSlots()}
}

// Once returns a Bundle's revision as of now. It refuses with 429 if the tenant has used up its fetches.
func (r *Resolver) Once(ctx context.Context, b *Bundle) (*Revision, error) {
	if b.Inline != nil {
		return b.Inline, nil
	}
	if !r.limiter(b.Reach).Allow() {
		quota := b.Reach.Quota.FetchesPerMinute
		return nil, httperr.TooMany(time.Minute, "tenant '%s' has reached its quota of %d fetches a minute", b.Reach.Tenant, quota)
	}
	revision, err := r.newBuilder(b).build(ctx)
	if err != nil {
		return nil, httperr.Refuse(http.StatusUnprocessableEntity, "%.2000v", err)
	}
	return revision, nil
}

// Reserve waits for a slot, for work on the hub that takes as much memory as a fetch.
func (r *Resolver) Reserve(ctx context.Context, reach tenancy.Reach) (leave func(), err error) {
	return r.slots.enter(ctx, reach, "")
}

func (r *Resolver) newBuilder(b *Bundle) *builder {
	return &builder{kube: r.kube, fetcher: r.fetcher, slots: r.slots, bundle: b.Object, reach: b.Reach}
}

// limiter lets a tenant make a whole minute's fetches at once.
func (r *Resolver) limiter(reach tenancy.Reach) *rate.Limiter {
	if reach.Tenant == "" {
		return rate.NewLimiter(rate.Inf, 0)
	}
	perMinute := int(min(reach.Quota.FetchesPerMinute, math.MaxInt32))
	if known, found := r.rates.Load(reach.Tenant); found && known.(*rate.Limiter).Burst() == perMinute {
		return known.(*rate.Limiter)
	}
	limiter := rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
	r.rates.Store(reach.Tenant, limiter)
	return limiter
}
