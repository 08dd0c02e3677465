package bundle

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
)

const (
	// fastQuiet without a repair ends a fast fight.
	fastQuiet = 10 * time.Second
	// An object that is repaired slowRounds times, with less than slowQuiet between them, is in a slow fight.
	slowRounds = 5
	slowQuiet  = 15 * time.Minute
)

// fights notices another controller that keeps changing a delivery's objects.
type fights struct {
	// pace slows a fast fight down. That is about the object named fast, until fastUntil.
	pace      *rate.Limiter
	fast      string
	fastUntil time.Time
	rounds    map[string]rounds
}

// rounds counts an object's recent repairs.
type rounds struct {
	count int
	last  time.Time
}

func newFights() fights {
	return fights{pace: rate.NewLimiter(rate.Every(2*time.Second), 20), rounds: map[string]rounds{}}
}

// observe takes in a pass's repairs, and returns how long the next must wait. A fast fight fails the outcome, and a slow one
// gives it a remark.
func (f *fights) observe(outcome *apply.Outcome) (rest time.Duration) {
	maps.DeleteFunc(f.rounds, func(_ string, r rounds) bool { return time.Since(r.last) > slowQuiet })
	for _, object := range outcome.Repaired {
		f.rounds[object] = rounds{f.rounds[object].count + 1, time.Now()}
	}
	if len(outcome.Repaired) > 0 {
		if rest = f.pace.Reserve().Delay(); rest > 0 {
			f.fast, f.fastUntil = outcome.Repaired[0], time.Now().Add(fastQuiet)
		}
	}
	const message = "something keeps changing %s: leave that field out of the manifest, or list it under ignoreDrift"
	if left := time.Until(f.fastUntil); left > 0 {
		outcome.Add(apply.Result{Reason: reasonContested, Message: fmt.Sprintf(message, f.fast), After: left})
	}
	for _, object := range slices.Sorted(maps.Keys(f.rounds)) {
		if r := f.rounds[object]; r.count >= slowRounds {
			outcome.Add(apply.Result{Remark: fmt.Sprintf(message, object), After: slowQuiet - time.Since(r.last)})
		}
	}
	return rest
}
