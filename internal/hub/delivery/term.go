package delivery

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// ledgerCheckPeriod bounds how long an idle hub takes to notice a restore, which its watches may never tell it.
const ledgerCheckPeriod = 5 * time.Second

// term is one spell of leadership. It shares no cache with another term.
type term struct {
	*Service
	ledger                     *ledger
	bundles, clusters, tenants cache.SharedIndexInformer
	watches                    []*watchedSource
	published                  atomic.Pointer[snapshot]
	agents                     *agents
	keeper                     *keeper
	overview                   overview
	// inputsChanged wakes the publisher, and statusChanged the writer of statuses.
	inputsChanged, statusChanged kube.Signal
	ended                        <-chan struct{}
	argo                         link.ArgoTerm
}

// lead runs one term, until the ledger fails or ctx ends.
func (s *Service) lead(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, end := context.WithCancel(ctx)
	defer end()

	// The term comes first, so that the caches hold all that an earlier leader may have published.
	ledger, err := beginTerm(ctx, s.kube)
	if err != nil {
		return err
	}
	t := &term{
		Service: s, ledger: ledger, agents: newAgents(s.silence), ended: ctx.Done(),
		inputsChanged: kube.NewSignal(), statusChanged: kube.NewSignal(),
	}
	t.bundles = kube.NewInformer(t.watch("Bundle"), &v1alpha1.Bundle{}, &v1alpha1.BundleList{})
	t.clusters = kube.NewInformer(t.watch("Cluster"), &v1alpha1.Cluster{}, &v1alpha1.ClusterList{})
	t.tenants = kube.NewInformer(t.watch("Tenant"), &v1alpha1.Tenant{}, &v1alpha1.TenantList{})
	t.followClusters()
	s.unstored.beginTerm()
	_ = t.bundles.SetTransform(s.unstored.note) // it fails only on an informer that runs
	kube.OnChange(t.bundles, func(any) { t.inputsChanged.Raise() })
	kube.OnChange(t.tenants, func(any) { t.inputsChanged.Raise() })
	for _, informer := range []cache.SharedIndexInformer{t.bundles, t.clusters, t.tenants} {
		background.Go(func() { informer.RunWithContext(ctx) })
	}
	if !cache.WaitFor(ctx, "", t.bundles.HasSyncedChecker(), t.clusters.HasSyncedChecker(), t.tenants.HasSyncedChecker()) {
		return ctx.Err()
	}
	t.beginArgo(ctx, &background)
	if t.keeper, err = newKeeper(ctx, t); err != nil {
		return err
	}
	first, all, err := t.compute(ctx, &snapshot{})
	if err != nil {
		return err
	}
	if err := ledger.confirm(ctx); err != nil {
		return err
	}
	t.publish(first, all)
	s.term.Store(t)
	defer s.term.Store(nil)
	s.metrics.terms.Inc()
	s.log.Info("delivering", "term", ledger.timeline.Term, "clusters", len(first.members), "bundles", len(first.plans))

	background.Go(func() { t.keeper.run(ctx) })
	background.Go(func() { newStatusWriter(t).run(ctx) })
	return t.keepPublishing(ctx)
}

func (t *term) keepPublishing(ctx context.Context) error {
	check := time.NewTicker(ledgerCheckPeriod)
	defer check.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-check.C:
			if err := checkLedger(ctx, t.kube, t.ledger.timeline); err != nil {
				return err
			}
		case <-t.inputsChanged:
			next, changed, err := t.compute(ctx, t.published.Load())
			if err != nil {
				return err
			}
			if next.offersNews(changed) {
				if err := t.ledger.advance(ctx); err != nil {
					return err
				}
				t.metrics.publications.Inc()
			}
			t.publish(next, changed)
		}
	}
}

func (t *term) publish(next *snapshot, changed []string) {
	next.timeline, next.superseded = t.ledger.timeline, make(chan struct{})
	last := cmp.Or(t.published.Load(), &snapshot{superseded: make(chan struct{})})
	t.agents.admit(next, append(changed, next.argo.unordered...), func() {
		t.published.Store(next)
		close(last.superseded)
	})
	for key, p := range next.plansSince(last) {
		t.keeper.look(key, p)
	}
	// A policy can change without a plan doing so, as on a Bundle that is being deleted.
	for _, key := range t.unstored.sources() {
		t.keeper.look(key, next.plans[key])
	}
	t.statusChanged.Raise()
}
