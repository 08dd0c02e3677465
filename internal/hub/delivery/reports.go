package delivery

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/fairlead-io/fairlead/internal/link"
)

// report is a link.Report made small, and quick to look into. It does not change once made.
type report struct {
	link.Report
	// Deliveries stands in for the Report's own. It is in order of source, and shares its statuses with other reports.
	Deliveries []*link.Status
	held       int32
}

func newReport(r link.Report, statuses []*link.Status) *report {
	next := &report{Report: r, Deliveries: statuses, held: r.HoldsBeyondList()}
	next.Report.Deliveries = nil
	for _, status := range statuses {
		if status.State == link.Held {
			next.held++
		}
	}
	return next
}

// find returns the status of a source, or nil.
func (r *report) find(source link.Source) *link.Status {
	if i, found := slices.BinarySearchFunc(r.Deliveries, source, func(s *link.Status, key link.Source) int { return cmp.Compare(s.Source, key) }); found {
		return r.Deliveries[i]
	}
	return nil
}

func statusKey(s **link.Status) link.Source { return (*s).Source }

// maxCommonStatuses bounds commonStatuses, which starts afresh when it is full.
const maxCommonStatuses = 5000

// commonStatuses keeps one copy of what many agents say alike, which in a healthy fleet is nearly everything.
type commonStatuses struct {
	mu     sync.Mutex
	byGist map[link.Gist]*link.Status
}

// share returns the statuses in order of source, one for each.
func (c *commonStatuses) share(statuses []link.Status) []*link.Status {
	shared := make([]*link.Status, len(statuses))
	c.mu.Lock()
	for i := range statuses {
		gist := statuses[i].Gist()
		if shared[i] = c.byGist[gist]; shared[i] == nil || !shared[i].Equal(&statuses[i]) {
			if c.byGist == nil || len(c.byGist) == maxCommonStatuses {
				c.byGist = map[link.Gist]*link.Status{}
			}
			shared[i] = new(statuses[i])
			c.byGist[gist] = shared[i]
		}
	}
	c.mu.Unlock()
	slices.SortStableFunc(shared, func(a, b *link.Status) int { return cmp.Compare(a.Source, b.Source) })
	return slices.CompactFunc(shared, func(a, b *link.Status) bool { return a.Source == b.Source })
}

// Report keeps the agent's state, unless a later one has overtaken it.
func (s session) Report(r link.Report) (err error) {
	statuses := s.agents.common.share(r.Deliveries)
	s.agents.with(s.cluster, s.credential, func(a *agent) {
		last := a.report
		if last != nil && last.ID.Covers(r.ID) {
			return
		}
		if r.Base != (link.ReportID{}) {
			if last != nil && last.ID == r.Base {
				statuses = link.Merge(last.Deliveries, statuses, statusKey)
			}
			if last == nil || last.ID != r.Base || len(statuses) > link.MaxDeliveries {
				err = link.ErrNoBase
				return
			}
		}
		if last == nil {
			s.agents.arrived()
		} else if last.ID.Run != r.ID.Run {
			a.wakeUp() // if this is a dead run's late report, the living run's poll will have it replaced
		}
		a.report, a.lastSeen, a.doubted = newReport(r, statuses), time.Now(), time.Time{}
	})
	s.statusChanged.Raise()
	return err
}
