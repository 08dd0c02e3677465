package delivery

import (
	"sync"
	"time"

	"github.com/fairlead-io/fairlead/internal/link"
)

// servedPerMilli is a cautious guess at how many agents get an index in a millisecond.
const servedPerMilli = 5

// agents tracks who is connected and what they last reported. It lives in memory only.
type agents struct {
	silence time.Duration
	common  commonStatuses

	mu     sync.Mutex
	byName map[string]*agent
	// warmUntil is when the agents of the last term have had their time to come back. It never passes warmLimit.
	warmUntil, warmLimit time.Time
}

type agent struct {
	credential credential
	// cutOff is set when this hub revoked the credential, and its cache has yet to say so.
	cutOff bool
	// wake is closed and replaced when the agent's polls should look again.
	wake     chan struct{}
	polls    int
	lastSeen time.Time
	report   *report
	// doubted is since when the agent's polls have not stood by its report.
	doubted time.Time
	// sent is what the last index was made from, and sentTag is its tag.
	sent    *member
	sentTag string
	// reportDelayMillis goes out with the next index.
	reportDelayMillis int
}

func newAgents(silence time.Duration) *agents {
	return &agents{silence: silence, byName: map[string]*agent{}}
}

func (a *agent) wakeUp() {
	close(a.wake)
	a.wake = make(chan struct{})
}

// beginPoll counts a poll, and forgets a report that may have gone out of date unseen: a poll shows that the agent
// lives, but not that it reports. One that has restarted or cannot take its index names no tag, and one whose reports
// fail names a report that never came.
func (a *agent) beginPoll(poll link.Poll, silence time.Duration) {
	switch {
	case a.report == nil, poll.Tag != "" && a.report.ID.Covers(poll.Reported):
		a.doubted = time.Time{}
	case a.doubted.IsZero() && (poll.Tag == "" || poll.Reported.Seq > 0):
		a.doubted = time.Now()
	}
	if a.polls == 0 && time.Since(a.lastSeen) >= silence || !a.doubted.IsZero() && time.Since(a.doubted) >= silence {
		a.report = nil
	}
	a.polls++
}

func (a *agent) dismiss() {
	a.cutOff = true
	a.wakeUp()
}

// admit brings the changed clusters in line with a snapshot: it wakes their polls, and starts from nothing where a
// cluster has another agent now. The swap runs under the same lock, so that no request sees one without the other.
func (as *agents) admit(next *snapshot, changed []string, swap func()) {
	as.mu.Lock()
	defer as.mu.Unlock()
	swap()
	if as.warmUntil.IsZero() {
		as.warmUntil, as.warmLimit = time.Now().Add(as.silence), time.Now().Add(10*as.silence)
	}
	for _, name := range changed {
		a, current := as.byName[name], next.members[name].credential()
		if a != nil {
			a.reportDelayMillis = min(len(changed)/servedPerMilli, link.MaxReportDelayMillis)
			a.wakeUp()
		}
		switch {
		case current == credential{}:
			delete(as.byName, name)
		case a == nil || a.credential != current:
			as.byName[name] = &agent{credential: current, wake: make(chan struct{}), lastSeen: time.Now()}
		}
	}
}

// arrived notes an agent's first report. While these keep coming, the term goes on warming up, so that a fleet that is
// slow to return is not called silent. The caller holds the lock.
func (as *agents) arrived() {
	now := time.Now()
	if longer := now.Add(as.silence / 2); now.Before(as.warmUntil) && longer.After(as.warmUntil) && longer.Before(as.warmLimit) {
		as.warmUntil = longer
	}
}

func (as *agents) warmingUp() bool {
	as.mu.Lock()
	defer as.mu.Unlock()
	return time.Now().Before(as.warmUntil)
}

// with calls f, under the lock, if the credential is still that cluster's. It reports whether it did.
func (as *agents) with(name string, c credential, f func(*agent)) bool {
	as.mu.Lock()
	defer as.mu.Unlock()
	a := as.byName[name]
	if a == nil || a.credential != c || a.cutOff {
		return false
	}
	f(a)
	return true
}

// presence is what can be said about a cluster's agent.
type presence struct {
	// report is nil unless the agent is connected.
	report *report
	// awaited means that it is too early to call the agent silent.
	awaited bool
}

func (as *agents) presence(m *member) (p presence) {
	as.with(m.cluster.Name, m.credential(), func(a *agent) {
		if a.polls > 0 || time.Since(a.lastSeen) < as.silence || a.report == nil && time.Now().Before(as.warmUntil) {
			p = presence{report: a.report, awaited: a.report == nil}
		} else {
			a.sent = nil // or an agent that never returns would keep old content alive
		}
	})
	return p
}

// status is the state of one source on the cluster. Only a report about the source as it stands now counts.
func (p presence) status(s *source) link.Status {
	if p.report == nil {
		return link.Status{Source: s.entry.Source, State: link.Unknown, Reason: "NoReport", Message: "the cluster's agent is not connected"}
	}
	if s.entry.Keep {
		return link.Status{Source: s.entry.Source, State: link.Progressing, Reason: "AwaitingTurn", Message: "the cluster keeps what it has until it is offered the current revision"}
	}
	if status := p.report.find(s.entry.Source); status != nil && status.Entry == s.id {
		return *status
	}
	return link.Status{Source: s.entry.Source, State: link.Progressing, Reason: "Pending", Message: "the agent has not reported on this generation yet"}
}
