package hub

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hub/argocd"
	"github.com/fairlead-io/fairlead/internal/hub/gateway"
	"github.com/fairlead-io/fairlead/internal/hub/index"
	"github.com/fairlead-io/fairlead/internal/hub/index/ledger"
	"github.com/fairlead-io/fairlead/internal/hub/rollout"
	"github.com/fairlead-io/fairlead/internal/hub/source"
	"github.com/fairlead-io/fairlead/internal/hub/status"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

const (
	// ledgerCheckPeriod bounds how long an idle hub takes to notice a restore, which its watches may never tell it.
	ledgerCheckPeriod = 5 * time.Second
	// scopeRetry is the pause before new Bundles are tried again, whose scope could not be read.
	scopeRetry = time.Second
)

// term is one spell of leadership. It shares no cache with another term.
type term struct {
	kube         *guard.Client
	log          *slog.Logger
	publications prometheus.Counter
	// inputsChanged wakes the term, and statusChanged the writer of statuses.
	inputsChanged, statusChanged kube.Signal

	// The stages, in the order in which a change passes through them.
	caches   *caches
	catalog  source.Catalog
	rollouts *rollout.Controller
	argo     *argocd.Exchange
	ledger   *ledger.Ledger
	gateway  *gateway.Gateway
}

func (t *term) fleet() status.Fleet {
	return status.Fleet{Gateway: t.gateway, Bundles: t.caches.bundles, Clusters: t.caches.clusters, Tenants: t.caches.tenants}
}

// publishFirst publishes only whole indexes, so that a restart changes none.
func (t *term) publishFirst(ctx context.Context) error {
	first, changes, err := t.build(ctx, &index.Snapshot{})
	if err != nil {
		return err
	}
	if err := t.ledger.Confirm(ctx); err != nil {
		return err
	}
	t.publish(first, changes)
	return nil
}

// keepPublishing returns once the ledger has moved or cannot be reached. No other error ends a term.
func (t *term) keepPublishing(ctx context.Context) error {
	check := time.NewTicker(ledgerCheckPeriod)
	defer check.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-check.C:
			err = guard.Retry(ctx, func() error { return ledger.Check(ctx, t.kube, t.ledger.Timeline()) })
		case <-t.inputsChanged:
			err = t.publishNext(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (t *term) publishNext(ctx context.Context) error {
	next, changes, err := t.build(ctx, t.gateway.Snapshot())
	if err != nil && ctx.Err() == nil {
		t.log.Warn("new Bundles have to wait", "cause", err)
		time.AfterFunc(scopeRetry, t.inputsChanged.Raise)
	}
	if next.NeedsLedger(changes) {
		if err := t.ledger.Advance(ctx); err != nil {
			return err
		}
		t.publications.Inc()
	}
	t.publish(next, changes)
	return nil
}

// build takes what is cached through the stages. After an error, the snapshot lacks some new Bundles.
func (t *term) build(ctx context.Context, last *index.Snapshot) (*index.Snapshot, index.Changes, error) {
	tenants := kube.Items[*v1alpha1.Tenant](t.caches.tenants)
	bundles, err := t.catalog.Update(ctx, kube.Items[*v1alpha1.Bundle](t.caches.bundles), tenancy.OwnersOf(tenants))
	plans := t.rollouts.Plan(bundles)
	clusters := slices.DeleteFunc(kube.Items[*v1alpha1.Cluster](t.caches.clusters), func(c *v1alpha1.Cluster) bool {
		return c.DeletionTimestamp != nil
	})
	next, changes := last.Next(plans, clusters, t.argo.Offers(ctx, clusters, tenants))
	return next, changes, err
}

func (t *term) publish(next *index.Snapshot, changes index.Changes) {
	next.Timeline = t.ledger.Timeline()
	t.caches.fleetSize.Store(int64(len(next.Members)))
	t.gateway.Publish(next, slices.Concat(changes.Ordered, changes.Unordered))
	t.rollouts.Published(rollout.Publication{
		Plans: next.Plans, Timeline: next.Timeline,
		Candidates: func(key link.Source) []rollout.Candidate { return gateway.Candidates(next, key, t.gateway.Presence) },
	})
	t.statusChanged.Raise()
}
