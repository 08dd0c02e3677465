package gateway

import (
	"time"

	"github.com/fairlead-io/fairlead/internal/hub/index"
	"github.com/fairlead-io/fairlead/internal/hub/rollout"
	"github.com/fairlead-io/fairlead/internal/link"
)

// Presence is what can be said about a cluster's agent.
type Presence struct {
	// Report is nil unless the agent is connected.
	Report *Report
	// Awaited means that it is too early to call the agent silent.
	Awaited bool
}

// Presence says how a member's agent is now.
func (g *Gateway) Presence(m *index.Member) (p Presence) {
	g.with(m.Cluster.Name, m.Credential(), func(a *agent) {
		mayReturn := a.report == nil && time.Now().Before(g.warmUntil)
		if a.polls > 0 || time.Since(a.lastSeen) < g.Silence || mayReturn {
			p = Presence{Report: a.report, Awaited: a.report == nil}
		} else {
			a.sent = nil // or an agent that never returns would keep old content alive
		}
	})
	return p
}

// Status is the state of one Bundle on the cluster. Only a report about the offer as it stands now counts.
func (p Presence) Status(offer *rollout.Offer) link.Status {
	key := offer.Entry.Source
	if p.Report == nil {
		return link.Status{Source: key, State: link.Unknown, Reason: "NoReport", Message: "the cluster's agent is not connected"}
	}
	if offer.Entry.Keep {
		const message = "the cluster keeps what it has until it is offered the current revision"
		return link.Status{Source: key, State: link.Progressing, Reason: "AwaitingTurn", Message: message}
	}
	if status := p.Report.Find(key); status != nil && status.Entry == offer.ID {
		return *status
	}
	return link.Status{Source: key, State: link.Progressing, Reason: "Pending", Message: "the agent has not reported on this generation yet"}
}

// Candidates returns the clusters that a snapshot offers a Bundle, in name order, as its rollout sees them.
func Candidates(snapshot *index.Snapshot, key link.Source, presenceOf func(*index.Member) Presence) (all []rollout.Candidate) {
	for _, m := range snapshot.InOrder() {
		if offer := m.Offer(key); offer != nil {
			p := presenceOf(m)
			all = append(all, rollout.Candidate{
				Name: m.Cluster.Name, UID: m.Cluster.UID, Visible: m.Visible, State: p.Status(offer).State, Awaited: p.Awaited,
			})
		}
	}
	return all
}
