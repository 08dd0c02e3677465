package race

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/fairlead-io/fairlead/internal/race/process"
)

const tick = 20 * time.Millisecond

// busy marks work in progress until the returned function is called.
func (t *trial) busy() (done func()) {
	t.pending.Add(1)
	return sync.OnceFunc(func() { t.pending.Add(-1) })
}

// reading marks a read as work in progress. The first read of a path since the last change is also a sign of
// progress; a later one is only polling.
func (t *trial) reading(actor, path string) (done func()) {
	t.programs[actor].spoke()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.repeats[actor+path]++; t.repeats[actor+path] == 1 {
		t.activity.Add(1)
	}
	return t.busy()
}

// awaitQuiet returns once nothing has happened for the quiet time. That time is counted in ticks at which no request
// was in progress and no process wanted a CPU, so a loaded machine stretches it instead of using it up.
func (t *trial) awaitQuiet(ctx context.Context) error {
	seen := int64(-1)
	for quiet := time.Duration(0); quiet < t.scenario.Settle.Quiet.Duration; {
		if err := sleep(ctx, tick); err != nil {
			return err
		}
		if now := t.activity.Load(); now != seen {
			seen, quiet = now, 0
			continue
		}
		// The family is listed at each tick, since a script forks a new child for each command.
		if t.pending.Load() == 0 && !process.Descendants(t.pids()...).Busy() {
			quiet += tick
		}
	}
	return nil
}

// settle waits for quiet, unless nothing has happened since the last time. Only the main script calls it.
func (t *trial) settle() error {
	if t.activity.Load() == t.settledAt && t.pending.Load() == 0 {
		return context.Cause(t.ctx)
	}
	return t.settleAgain()
}

func (t *trial) settleAgain() error {
	ctx, cancel := context.WithTimeout(t.ctx, t.scenario.Settle.Timeout.Duration)
	defer cancel()
	err := t.awaitQuiet(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return t.neverSettled()
	}
	t.settledAt = t.activity.Load()
	return err
}

func (t *trial) neverSettled() error {
	const most = 5
	t.mu.Lock()
	lines := t.timeline()
	t.mu.Unlock()
	var last strings.Builder
	for _, line := range lines[max(0, len(lines)-most):] {
		fmt.Fprintf(&last, "\n    %s: %s", line.Actor, line.Text)
	}
	return fmt.Errorf("the programs did not settle within %s: something keeps writing, computing or starting (raise settle.timeout if it only needs longer)\n  last events:%s%s",
		t.scenario.Settle.Timeout, &last, t.lastOutput())
}

func (t *trial) lastOutput() string {
	var out strings.Builder
	for _, p := range t.scenario.Programs {
		if t.programs[p.Name].everStarted() {
			fmt.Fprintf(&out, "\n  last output of %s:\n%s", p.Name, t.programs[p.Name].output.Tail())
		}
	}
	return out.String()
}

// drain settles, releases the faults that are due, and repeats until none is.
func (t *trial) drain(why pause) error {
	for {
		if err := t.settle(); err != nil {
			return err
		}
		if !t.releaseDue(why) {
			return nil
		}
	}
}

// outwait repeats a check until it passes, or until the programs have been idle for the whole patience.
func (t *trial) outwait(check func() error) error {
	deadline := time.Now().Add(2*t.scenario.Settle.Timeout.Duration + t.scenario.Settle.Patience.Duration)
	for idle := time.Duration(0); ; idle += t.scenario.Settle.Quiet.Duration {
		verdict := check()
		if verdict == nil || idle >= t.scenario.Settle.Patience.Duration {
			return verdict
		}
		if time.Now().After(deadline) {
			return t.neverSettled()
		}
		before := t.settledAt
		if err := errors.Join(t.settleAgain(), t.drain(stuck)); err != nil {
			return err
		}
		if t.settledAt != before {
			idle = 0
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// retry repeats an attempt until it is final or the context ends, and returns its last error.
func retry(ctx context.Context, attempt func() (final bool, err error)) error {
	var last error
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		final, err := attempt()
		if err == nil || final && ctx.Err() == nil {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if sleep(ctx, pause) != nil {
			return fmt.Errorf("until the timeout: %w", last)
		}
	}
}
