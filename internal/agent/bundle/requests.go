package bundle

import (
	"github.com/fairlead-io/fairlead/internal/agent/store"
)

// takeRequests records what operators have asked of the delivery through the hub. The record keeps it, so that it lasts
// through a restart without the hub.
func (p *pass) takeRequests() {
	rec := p.record
	if rec == nil || p.view == nil {
		return
	}
	rec.SuspendedUntil = p.view.suspended[p.d.source]
	now := store.Retries{Source: rec.Retries.Source, Cluster: p.view.retries}
	if p.offer != nil {
		now.Source = p.offer.entry.Directives.Retries
	}
	if now.Source > rec.Retries.Source || now.Cluster > rec.Retries.Cluster {
		rec.Release.Retry()
		rec.Inventory.RetryFailed()
	}
	rec.Retries = now
}

// retries is where the counts of requests stand in the index. The offer must not be nil.
func (p *pass) retries() store.Retries {
	return store.Retries{Source: p.offer.entry.Directives.Retries, Cluster: p.view.retries}
}
