// Package argocd is the hub's side of the Argo CD feature. It offers Applications, projects and repository Secrets to
// managed clusters, stores the statuses that come back, and keeps the mirrors of autonomous clusters.
//
// It upholds no-namesake, by storing a state only on the source or mirror of the UID that it is about, and
// no-deletion-on-doubt, by judging from live reads. It watches nothing until some Cluster has spec.argocd.
package argocd

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// firstOfferWait is how long Bundles may be kept waiting for the caches, so that a restart publishes one index, not two.
const firstOfferWait = 3 * time.Second

// Options configure the hub's side.
type Options struct {
	Kube *guard.Client
	Log  *slog.Logger
	// Namespace has the hub's projects and repository Secrets. Empty means argocd.
	Namespace string
}

// term is the work of one term of the ledger. It shares nothing with another.
type term struct {
	Options
	store   *argo.Store
	catalog *catalog
	chores  workqueue.TypedRateLimitingInterface[argo.Key]
	// refreshes has the nonce of each refresh under way, by UID. The ApplicationSet controller removes annotations that
	// it does not know, and marking again would start a fight.
	refreshes sync.Map
	writers   *semaphore.Weighted
	wanted    kube.Signal

	// These belong to the caller of Offers.
	begun  bool
	offers map[string]*offer
}

// Begin starts a term. It calls changed whenever Offers may have news.
func (o Options) Begin(changed func()) link.ArgoTerm {
	o.Namespace = cmp.Or(o.Namespace, v1alpha1.DefaultArgoCDNamespace)
	t := &term{
		Options: o, writers: semaphore.NewWeighted(allWriters), wanted: kube.NewSignal(),
		chores: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[argo.Key](500*time.Millisecond, 2*time.Minute)),
	}
	t.catalog = newCatalog(t, changed)
	t.store = &argo.Store{
		Kube: o.Kube, Changed: t.catalog.touch, Shifted: t.catalog.touchAll,
		Scope: map[argo.Kind]string{argo.Application: "", argo.Project: o.Namespace, argo.Secret: o.Namespace},
	}
	return t
}

// Run works until ctx ends.
func (t *term) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	defer t.chores.ShutDown()
	select {
	case <-ctx.Done():
		return
	case <-t.wanted:
	}
	running.Go(func() { t.store.Run(ctx) })
	for range choreWorkers {
		running.Go(func() { t.doChores(ctx) })
	}
	t.catalog.run(ctx)
}

// Offers makes a new offer only for the clusters that a change concerns.
func (t *term) Offers(ctx context.Context, clusters []*v1alpha1.Cluster, tenants []*v1alpha1.Tenant) map[string]link.ArgoOffer {
	if !t.begun {
		t.begun = true
		t.wanted.Raise()
		select {
		case <-ctx.Done():
		case <-t.catalog.firstPass:
		case <-time.After(firstOfferWait):
		}
	}
	rules := newRules(t.Namespace, tenants)
	t.catalog.mu.Lock()
	defer t.catalog.mu.Unlock()
	offers, result := make(map[string]*offer, len(clusters)), make(map[string]link.ArgoOffer, len(clusters))
	for _, cluster := range clusters {
		o, from := t.offers[cluster.Name], t.inputsOf(cluster, rules)
		if o == nil || o.inputs != from {
			o = t.newOffer(from, rules, o)
		}
		offers[cluster.Name], result[cluster.Name] = o, o
	}
	t.offers = offers
	return result
}
