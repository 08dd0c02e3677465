package race

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
)

// stream is a program's watches on one resource.
type stream struct{ program, cluster, resource string }

// delivery is one event of a stream.
type delivery struct {
	stream  stream
	version uint64
}

func (a *armed) holds(s stream) bool {
	return a.fault.Kind.onWatch() && s == stream{a.fault.Program, a.fault.Cluster, a.fault.Resource}
}

// beginHolds starts the holds whose point this change is. The caller holds t.mu.
func (t *trial) beginHolds(c cluster.Change) {
	if t.phase != exploring {
		return
	}
	for _, a := range t.faults {
		if !a.fault.Kind.onWatch() || a.fault.Key != t.baseline.Rename(c.Key) {
			continue
		}
		a.overtaken = a.overtaken || a.begun && (c.By == nil || c.By.Actor != a.fault.Program)
		if a.count++; a.count == a.fault.N {
			a.begun, a.step, a.from = true, t.step, c.Version
			t.withholdLocked(a)
		}
	}
}

func (t *trial) withhold(a *armed) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.withholdLocked(a)
}

// withholdLocked bounds the fault, since a program that waits for what is kept back may never look idle.
func (t *trial) withholdLocked(a *armed) {
	a.withholding = true
	time.AfterFunc(t.scenario.Settle.Timeout.Duration/3, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.release(a)
	})
}

// deliver blocks while a hold covers the event, and reports whether the program is still to get it.
func (t *trial) deliver(ctx context.Context, d delivery) bool {
	if (cluster.Key{Resource: d.stream.resource}).Noise() {
		return true
	}
	for _, a := range t.faults {
		if a.holds(d.stream) && !t.pass(ctx, a, d) {
			return false
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.phase != over {
		t.delivered[d] = true
		t.activity.Add(1)
	}
	return true
}

func (t *trial) pass(ctx context.Context, a *armed, d delivery) bool {
	// The program's watch may be ahead of the mirror, which decides where the hold begins.
	if t.sites[d.stream.cluster].cluster.AwaitVersion(ctx, d.stream.resource, d.version) != nil {
		return true
	}
	t.mu.Lock()
	held, first := a.withholding && d.version >= a.from, !a.fired
	t.mu.Unlock()
	if !held {
		return true
	}
	if first {
		t.strike(a, "%s stops seeing %s, from change %d of %s", d.stream.program, d.stream.resource, a.fault.N, path.Join(a.fault.Namespace, a.fault.Name))
	}
	select {
	case <-ctx.Done():
		return true
	case <-a.released:
	}
	if a.fault.Kind != Miss {
		return true
	}
	t.expectRelist(d.stream)
	return false
}

// expectRelist counts a client's back-off after 410 as work in progress, up to a bound.
func (t *trial) expectRelist(s stream) {
	const longestBackOff = 10 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.relists[s] == nil {
		t.relists[s] = t.busy()
		time.AfterFunc(min(longestBackOff, t.scenario.Settle.Timeout.Duration/3), t.relists[s])
	}
}

func (t *trial) watching(s stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if done := t.relists[s]; done != nil {
		t.activity.Add(1)
		done()
		delete(t.relists, s)
	}
}

// pause is why the programs have gone idle.
type pause int

const (
	betweenSteps pause = iota
	stuck              // a step is waiting, or none is left
)

// releaseDue ends the holds and late commits whose time has come, and reports whether there were any.
func (t *trial) releaseDue(why pause) (released bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range t.faults {
		due := true
		switch a.fault.Kind {
		case HoldLong, LateCommitLong:
			due = t.step > a.step
		case Miss:
			due = a.overtaken
		}
		if a.withholding && (due || why == stuck) {
			t.release(a)
			released = true
		}
	}
	return released
}

func (t *trial) release(a *armed) {
	if !a.withholding {
		return
	}
	a.withholding = false
	if a.fired && a.fault.Kind.onWatch() {
		text := a.fault.Program + " gets the held events"
		if a.fault.Kind == Miss {
			text = a.fault.Program + " gets 410 Gone instead of the held events"
		}
		t.note(entry{line: Line{Actor: string(a.fault.Kind), Text: text, Fault: true}})
	}
	t.activity.Add(1)
	close(a.released)
}

// unstick releases what is kept back whenever the programs go idle, until the context ends.
func (t *trial) unstick(ctx context.Context) {
	for len(t.faults) > 0 && sleep(ctx, tick) == nil {
		t.mu.Lock()
		withholding := slices.ContainsFunc(t.faults, func(a *armed) bool { return a.withholding })
		t.mu.Unlock()
		if withholding && t.awaitQuiet(ctx) == nil {
			t.releaseDue(stuck)
		}
	}
}
