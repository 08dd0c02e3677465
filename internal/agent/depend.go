package agent

import (
	"fmt"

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
