package agent

import "time"

// heedRequests takes in what operators have asked of the delivery through the hub. The record keeps it, so that it holds
// through a restart without the hub.
func (p *pass) heedRequests() {
	rec := p.record
	if rec == nil || p.view == nil {
		return
	}
	rec.SuspendedUntil = p.view.suspended[p.d.source]
	now := retries{Source: rec.Retries.Source, Cluster: p.view.retries}
	if p.offer != nil {
		now.Source = p.offer.Directives.Retries
	}
	if now.Source > rec.Retries.Source || now.Cluster > rec.Retries.Cluster {
		rec.Release.Retry()
		rec.Inventory.RetryFailed()
	}
	rec.Retries = now
}

// suspendedFor is how long drift is still to be left alone. The record may be nil.
func (r *record) suspendedFor() time.Duration {
	if r == nil || r.SuspendedUntil.IsZero() {
		return 0
	}
	return max(time.Until(r.SuspendedUntil), 0)
}
