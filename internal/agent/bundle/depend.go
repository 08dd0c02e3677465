package bundle

import (
	"fmt"
	"slices"

	"github.com/fairlead-io/fairlead/internal/link"
)

// awaitedDependency says which dependency keeps new content from being applied, if any does. What the cluster has
// already is repaired whatever its dependencies do.
func (p *pass) awaitedDependency() string {
	if p.offer == nil {
		return ""
	}
	if delivered := p.situation().unchanged() && !p.record.Withdrawing; delivered {
		return ""
	}
	return p.all.firstUnready(p.offer.entry.DependsOn, p.record == nil)
}

func (t *tracker) firstUnready(dependencies []link.Source, firstInstall bool) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, source := range dependencies {
		offered, d := t.offered(source), t.deliveries[source]
		switch {
		case offered == nil:
			return fmt.Sprintf("it depends on %s, which does not exist or does not select this cluster", source)
		case offered.entry.Keep && !firstInstall:
			// This revision may need the one that the dependency is rolling out. A first install does not wait for that.
			return fmt.Sprintf("it depends on %s, whose current revision has not reached this cluster", source)
		case d.status == nil || d.status.Entry != offered.reportAs || !ready(d.status):
			return fmt.Sprintf("it depends on %s, which is not ready", source)
		}
	}
	return ""
}

// ready is also true for a delivery that waits for its turn with all of its earlier objects in order.
func ready(s *link.Status) bool {
	readyButWaiting := s.Reason == reasonAwaitingTurn && s.Objects > 0 && s.ReadyObjects == s.Objects
	return s.State == link.Ready || readyButWaiting
}

// leavingDependant names a delivery that depends on this one and is being withdrawn too. Its objects may need this
// one's controller in order to go.
func (t *tracker) leavingDependant(of link.Source) link.Source {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dependsOn(of, of, map[link.Source]bool{}) {
		return "" // in a cycle nobody could go first
	}
	for source, d := range t.deliveries {
		held := d.status != nil && d.status.State == link.Held && d.desired.active
		if t.offered(source) == nil && !held && slices.Contains(d.dependsOn, of) {
			return source
		}
	}
	return ""
}

// dependsOn follows the recorded dependencies. It needs the lock.
func (t *tracker) dependsOn(from, target link.Source, seen map[link.Source]bool) bool {
	d := t.deliveries[from]
	if d == nil || seen[from] {
		return false
	}
	seen[from] = true
	return slices.ContainsFunc(d.dependsOn, func(next link.Source) bool { return next == target || t.dependsOn(next, target, seen) })
}
