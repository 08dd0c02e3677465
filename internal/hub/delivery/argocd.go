package delivery

import (
	"context"
	"net/http"
	"sync"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// argoOffers is the part of a snapshot that is about Argo CD. It is empty in a fleet that does not use it.
type argoOffers struct {
	byCluster map[string]link.ArgoOffer
	// unordered names the clusters whose index changed in a way that the ledger does not order.
	unordered []string
}

func (o argoOffers) index(cluster string) *link.ArgoIndex {
	if offer := o.byCluster[cluster]; offer != nil {
		return offer.Index()
	}
	return nil
}

// tag is what Argo CD adds to the tag of a cluster's index.
func (o argoOffers) tag(cluster string) string {
	if index := o.index(cluster); index != nil {
		return index.Tag
	}
	return ""
}

// beginArgo comes before the term's first snapshot.
func (t *term) beginArgo(ctx context.Context, background *sync.WaitGroup) {
	if t.newArgo != nil {
		t.argo = t.newArgo(t.inputsChanged.Raise)
		background.Go(func() { t.argo.Run(ctx) })
	}
}

// offerArgo completes next, and names the clusters for which the ledger has to advance.
func (t *term) offerArgo(ctx context.Context, last, next *snapshot) (changed []string) {
	var clusters []*v1alpha1.Cluster
	for _, m := range next.members {
		if m.cluster.Spec.ArgoCD != nil {
			clusters = append(clusters, m.cluster)
		}
	}
	if t.argo == nil || len(clusters)+len(last.argo.byCluster) == 0 {
		return nil
	}
	next.argo = argoOffers{byCluster: t.argo.Offers(ctx, clusters, kube.Items[*v1alpha1.Tenant](t.tenants))}
	for name, offer := range next.argo.byCluster {
		switch before, now := last.argo.index(name), offer.Index(); {
		case before == nil || before.OrderedTag != now.OrderedTag:
			changed = append(changed, name)
		case before.Tag != now.Tag:
			next.argo.unordered = append(next.argo.unordered, name)
		}
	}
	for name := range last.argo.byCluster {
		if next.argo.byCluster[name] == nil {
			changed = append(changed, name)
		}
	}
	return changed
}

// ArgoOffer serves only what the agent's own index was made from.
func (s session) ArgoOffer() (link.ArgoOffer, error) {
	snap := s.published.Load()
	if snap.members[s.cluster].credential() != s.credential || !s.agents.with(s.cluster, s.credential, func(*agent) {}) {
		return nil, link.ErrNotEnrolled
	}
	if offer := snap.argo.byCluster[s.cluster]; offer != nil {
		return offer, nil
	}
	return nil, httperr.Refuse(http.StatusNotFound, "this Cluster has no spec.argocd")
}

// ArgoConfirm is Confirm for Argo CD's objects.
func (s session) ArgoConfirm(ctx context.Context, q link.Confirmation) (link.Verdict, error) {
	offer, err := s.ArgoOffer()
	if err != nil {
		return link.Verdict{}, err
	}
	published, err := s.timelineFor(q)
	if err != nil {
		return link.Verdict{}, err
	}
	cluster, err := s.liveCluster(ctx)
	if err != nil {
		return link.Verdict{}, err
	}
	verdict, err := offer.Judge(ctx, cluster, q)
	if err != nil {
		return link.Verdict{}, err
	}
	s.metrics.verdicts.WithLabelValues(string(verdict.Finding)).Inc()
	return verdict, checkLedger(ctx, s.kube, published) // last of all, as in Confirm
}
