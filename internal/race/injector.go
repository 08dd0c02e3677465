package race

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/state"
)

// injection is a fault within a run.
type injection struct {
	fault Fault
	count int // occurrences of its sort of point so far
	// begun is set when the point is reached, and fired once the program has been disturbed.
	begun, fired bool
	step         int // the step during which it began

	// For faults that delay something until they are released.
	delaying  bool
	released  chan struct{}
	from      uint64 // the first resourceVersion that is delayed
	overtaken bool   // someone else has changed the object again
}

// injector knows which faults of a schedule have reached their points. The history's lock guards it, so that a change
// and the delay that begins with it are recorded in one step.
type injector struct {
	history  *history
	activity *activity
	baseline *state.Baseline
	sites    map[string]*site
	// longestDelay bounds a fault, since a program that waits for what is delayed may never look idle.
	longestDelay time.Duration

	all       []*injection
	delivered map[delivery]bool
	// relists end the wait for a program to watch again after a 410.
	relists map[stream]func()
	workers sync.WaitGroup
}

// fire marks a fault as fired and says so in the timeline.
func (in *injector) fire(a *injection, format string, args ...any) {
	in.history.mu.Lock()
	defer in.history.mu.Unlock()
	a.fired = true
	in.history.note(entry{line: Line{Actor: string(a.fault.Kind), Text: fmt.Sprintf(format, args...), Fault: true}})
	in.activity.bump()
}

// due returns the fault whose point this write is. Until a write is committed nobody knows whether it changes
// anything, so a fault that comes before it takes the first attempt after the previous effective one.
func (in *injector) due(w *cluster.Write, committed bool) (found *injection) {
	in.history.mu.Lock()
	defer in.history.mu.Unlock()
	if in.history.phase != exploring || len(in.all) == 0 {
		return nil
	}
	p := writePoint(w)
	p.Key = in.baseline.Rename(p.Key)
	for _, a := range in.all {
		if a.fault.sort() != p {
			continue
		}
		if a.count == a.fault.N-1 && a.fault.Kind.afterCommit() == committed && !a.begun && found == nil {
			a.begun, a.step, found = true, in.history.step, a
		}
		if committed {
			a.count++
		}
	}
	return found
}

// background runs work that tearDown waits for.
func (in *injector) background(work func()) {
	in.history.mu.Lock()
	defer in.history.mu.Unlock()
	if in.history.phase != over {
		in.workers.Go(work)
	}
}

func (in *injector) anyFired() bool {
	in.history.mu.Lock()
	defer in.history.mu.Unlock()
	return slices.ContainsFunc(in.all, func(a *injection) bool { return a.fired })
}
