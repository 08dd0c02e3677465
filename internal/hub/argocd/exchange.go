// Package argocd is the hub's side of the Argo CD feature. It offers Applications, projects and repository Secrets to
// managed clusters, stores the statuses that come back, and keeps the mirrors of autonomous clusters.
//
// It upholds no-namesake, by storing a state only on the source or mirror of the UID that it is about, and
// no-deletion-on-doubt, by judging from live reads. It watches nothing until some Cluster has spec.argocd.
//
// The catalog turns cached objects into sources, and the rules route each source to its clusters. An Offer has what one
// cluster gets: hub/index puts it into that cluster's index, and hub/gateway brings it the agent's questions and reports.
package argocd

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

// firstOfferWait is how long Bundles may be kept waiting for the caches, so that a restart publishes one index, not two.
const firstOfferWait = 3 * time.Second

// Exchange is the hub's work on Argo CD's objects during one term of the ledger. It shares nothing with another.
type Exchange struct {
	kube *guard.Client
	log  *slog.Logger
	// namespace has the hub's projects and repository Secrets.
	namespace string
	store     *argo.Store
	catalog   *catalog
	refreshes *refreshes
	// queue has the sources that need a write which no report asks for.
	queue   workqueue.TypedRateLimitingInterface[argo.Key]
	writers *semaphore.Weighted
	wanted  kube.Signal

	// These belong to the caller of Offers.
	begun  bool
	offers map[string]*Offer
}

// New returns an Exchange that calls changed whenever Offers may have news. An empty namespace means argocd.
func New(client *guard.Client, log *slog.Logger, namespace string, changed func()) *Exchange {
	namespace = cmp.Or(namespace, v1alpha1.DefaultArgoCDNamespace)
	store := &argo.Store{Kube: client, Scope: map[argo.Kind]string{argo.Application: "", argo.Project: namespace, argo.Secret: namespace}}
	e := &Exchange{
		kube: client, log: log, namespace: namespace, store: store, refreshes: &refreshes{},
		queue: worker.NewQueue[argo.Key](500*time.Millisecond, 2*time.Minute), writers: semaphore.NewWeighted(allWriters), wanted: kube.NewSignal(),
	}
	e.catalog = newCatalog(store, e.refreshes, log, changed)
	store.Changed, store.Shifted = e.catalog.touch, e.catalog.touchAll
	return e
}

// Run works until ctx ends.
func (e *Exchange) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	defer e.queue.ShutDown()
	select {
	case <-ctx.Done():
		return
	case <-e.wanted:
	}
	running.Go(func() { e.store.Run(ctx) })
	running.Go(func() { e.runReconciler(ctx) })
	e.catalog.run(ctx)
}

// Offers returns an Offer for each of the clusters that have spec.argocd, by name. It makes a new one only
// for the clusters that a change concerns.
func (e *Exchange) Offers(ctx context.Context, clusters []*v1alpha1.Cluster, tenants []*v1alpha1.Tenant) map[string]*Offer {
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c *v1alpha1.Cluster) bool { return c.Spec.ArgoCD == nil })
	if len(clusters) == 0 {
		e.offers = nil
		return nil
	}
	if !e.begun {
		e.begun = true
		e.wanted.Raise()
		select {
		case <-ctx.Done():
		case <-e.catalog.firstPass:
		case <-time.After(firstOfferWait):
		}
	}
	rules := newRules(e.namespace, tenants)
	e.catalog.mu.Lock()
	defer e.catalog.mu.Unlock()
	offers := make(map[string]*Offer, len(clusters))
	for _, cluster := range clusters {
		o, from := e.offers[cluster.Name], e.inputsOf(cluster, rules)
		if o == nil || o.from != from {
			o = e.newOffer(from, rules, o)
		}
		offers[cluster.Name] = o
	}
	e.offers = offers
	return offers
}
