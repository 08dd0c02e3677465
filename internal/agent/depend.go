package agent

import (
	"fmt"
	"slices"

	"github.com/fairlead-io/fairlead/internal/link"
)

// awaitedDependency says which dependency keeps new content from being applied, if any does. What the cluster has
// already is repaired whatever its dependencies do.
func (p *pass) awaitedDependency() string {
	if p.offer == nil || p.unchanged() && !p.record.Withdrawing {
		return ""
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, source := range p.offer.DependsOn {
		offered, d := p.offered(source), p.deliveries[source]
		switch {
		case offered == nil:
			return fmt.Sprintf("it depends on %s, which does not exist or does not select this cluster", source)
		case offered.Keep && p.record != nil:
			// This revision may need the one that the dependency is rolling out. A first install does not wait for that.
			return fmt.Sprintf("it depends on %s, whose current revision has not reached this cluster", source)
		case d.status == nil || d.status.Entry != offered.reportAs || !ready(d.status):
			return fmt.Sprintf("it depends on %s, which is not ready", source)
		}
	}
	return ""
}

// ready also holds for a delivery that waits for its turn with all of its earlier objects in order.
func ready(s *link.Status) bool {
	return s.State == link.Ready || s.Reason == reasonAwaitingTurn && s.Objects > 0 && s.ReadyObjects == s.Objects
}

// leavingDependant names a delivery that depends on this one and is being withdrawn too. Its objects may need this
// one's controller in order to go.
func (p *pass) leavingDependant() link.Source {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dependsOn(p.d.source, p.d.source, map[link.Source]bool{}) {
		return "" // in a cycle nobody could go first
	}
	for source, d := range p.deliveries {
		held := d.status != nil && d.status.State == link.Held && d.active
		if p.offered(source) == nil && !held && slices.Contains(d.dependsOn, p.d.source) {
			return source
		}
	}
	return ""
}

// dependsOn follows the recorded dependencies. The caller holds the lock.
func (r *reconciler) dependsOn(from, target link.Source, seen map[link.Source]bool) bool {
	d := r.deliveries[from]
	if d == nil || seen[from] {
		return false
	}
	seen[from] = true
	return slices.ContainsFunc(d.dependsOn, func(next link.Source) bool { return next == target || r.dependsOn(next, target, seen) })
}
