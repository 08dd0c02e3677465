package rollout

import (
	"slices"
	"time"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/condition"
	"github.com/fairlead-io/fairlead/internal/hub/source"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy"
)

// quotaPeriod is how often a revision that had no room is tried again.
const quotaPeriod = 5 * time.Second

// makeRoom returns a history, whose first revision is new, cut down to what the tenant may store. It reports false if
// the revisions in use are too much. A tenant that is over its quota may still replace what it has.
func (c *Controller) makeRoom(b *source.Bundle, j *Journal, history []storedRevision) ([]storedRevision, bool) {
	if b.Reach.Tenant == "" {
		return history, true
	}
	var others []storedRevision
	for key, other := range c.allStates() {
		if key != b.Key && other.Journal.Tenant == b.Reach.Tenant {
			others = append(others, other.Journal.History...)
		}
	}
	limit := max(b.Reach.Quota.StoredBytes, storedBytes(others, j.History))
	for i := len(history) - 1; i > 0 && storedBytes(others, history) > limit; i-- {
		if !j.uses(history[i]) {
			history = slices.Delete(history, i, i+1)
		}
	}
	return history, storedBytes(others, history) <= limit
}

// storedBytes counts a pooled revision once.
func storedBytes(histories ...[]storedRevision) (sum int64) {
	counted := map[string]bool{}
	for _, history := range histories {
		for _, r := range history {
			if r.Pool == "" {
				sum += int64(r.Bytes)
			} else if !counted[r.ID] {
				sum, counted[r.ID] = sum+int64(r.Bytes), true
			}
		}
	}
	return sum
}

func tooMuchStored(r tenancy.Reach) condition.Cause {
	return condition.Because(v1alpha1.ReasonQuotaExceeded, "The new revision is not stored, since Tenant %s has reached its quota of "+
		"%d stored bytes. Delete another Bundle, or have its spec.quota.storedBytes raised.", r.Tenant, r.Quota.StoredBytes)
}
