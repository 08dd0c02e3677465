package race

import (
	"errors"
	"slices"

	"github.com/fairlead-io/fairlead/internal/race/scenario"
	"github.com/fairlead-io/fairlead/internal/race/state"
)

// invariants returns the first that does not hold. One that cannot be evaluated is a mistake in the scenario.
func (t *trial) invariants(check string, all []scenario.Invariant) error {
	if len(all) == 0 {
		return nil
	}
	scope := t.bed.as(scenario.ActorScenario, "").scope()
	for _, invariant := range all {
		switch holds, err := t.scenario.Env.Holds(invariant.CEL, scope); {
		case err != nil && check == "finally" && len(t.schedule) > 0:
			// It could be evaluated after the clean runs, so what it reads has gone missing.
			return &Violation{check, invariant.Name, []string{err.Error()}}
		case err != nil:
			return invariant.At.Errorf("%q cannot be evaluated: %w (guard what may be absent with has(), present() or ?.)", invariant.Name,
				err)
		case !holds:
			return &Violation{Check: check, Name: invariant.Name}
		}
	}
	return nil
}

func (t *trial) checkAlways() {
	t.history.mu.Lock()
	due := t.history.phase != settingUp && t.ctx.Err() == nil
	t.history.mu.Unlock()
	if !due {
		return
	}
	if err := t.invariants("always", t.scenario.Always); err != nil {
		t.stop(err)
	}
}

func (t *trial) checks(name string) bool { return !slices.Contains(t.scenario.Checks.Skip, name) }

// comparable reports whether the run should end like a clean one. A rival or a re-creation changes what was asked for.
func (t *trial) comparable() bool {
	t.history.mu.Lock()
	defer t.history.mu.Unlock()
	return t.baseline != nil && !slices.ContainsFunc(t.faults.all, func(a *injection) bool {
		if a.fault.Kind == Rival {
			return a.fired && !findRival(t.scenario, a.fault.Rival).SameEnd
		}
		return a.fired && a.fault.Kind == Recreate
	})
}

var errLingering = errors.New("lingering")

// lingerOn waits out the patience in a run that lingers, and notes whether that was needed.
func (t *trial) lingerOn() error {
	if !t.linger {
		return nil
	}
	before := len(t.history.changes())
	err := t.settler.retryWhileActive(func() error { return errLingering })
	for _, c := range t.history.changes()[before:] {
		t.wroteLate = t.wroteLate || !c.Key.Noise()
	}
	if errors.Is(err, errLingering) {
		return nil
	}
	return err
}

func (t *trial) checkEnd() error {
	t.checkAlways()
	if err := t.settler.retryWhileActive(t.endProblem); err != nil {
		return err
	}
	if err := t.lingerOn(); err != nil {
		return err
	}
	t.history.enter(judging)
	if t.comparable() && t.checks("counts") {
		if excess := t.baseline.Excess(t.history.changes()); len(excess) > 0 {
			return &Violation{Check: "counts", Details: excess}
		}
	}
	return nil
}

// endProblem looks for what more time could still put right.
func (t *trial) endProblem() error {
	for _, p := range t.programs {
		if p.spec.Exits != nil && p.running() {
			return &Violation{"exit", p.spec.Name, []string{"it is still running; last output:\n" + p.output.Tail()}}
		}
	}
	if err := t.invariants("finally", t.scenario.Finally); err != nil {
		return err
	}
	if t.comparable() && t.checks("end-state") {
		if diff := t.baseline.Diff(t.history.changes()); len(diff) > 0 {
			return &Violation{Check: "end-state", Details: diff}
		}
	}
	return nil
}

// checkRestart kills and starts every running program, which must then find nothing to do.
func (t *trial) checkRestart() error {
	if !t.checks("restart") {
		return nil
	}
	t.history.enter(restarting)
	var restarted []*program
	for _, p := range t.programs {
		if p.running() {
			p.kill()
			restarted = append(restarted, p)
		}
	}
	for _, p := range restarted {
		t.history.notef(p.spec.Name, "is restarted, to see that it writes nothing")
		if err := errors.Join(p.start(), p.awaitReady(t.ctx)); err != nil {
			return err
		}
	}
	if err := t.settler.settle(); err != nil {
		return err
	}
	late := t.wroteLate
	if len(restarted) > 0 {
		if err := t.lingerOn(); err != nil {
			return err
		}
	}
	t.history.mu.Lock()
	defer t.history.mu.Unlock()
	var writes []string
	for _, e := range t.history.entries {
		if e.phase == restarting && e.change != nil && t.programs.named(e.line.Actor) != nil && !t.mayWriteOnRestart(e) {
			writes = append(writes, e.line.Actor+" "+describe(*e.change))
		}
	}
	if len(writes) > 0 {
		return &Violation{Check: "restart", Details: writes}
	}
	t.wroteLate = late // what a restart may write does not make the story slow
	return nil
}

func (t *trial) mayWriteOnRestart(e entry) bool {
	c, rules := e.change, t.scenario.Checks.RestartWrites
	if c.Key.Noise() || state.Exempt(rules, c.Key, "") {
		return true
	}
	if c.Old == nil || c.New == nil {
		return false
	}
	paths := state.ChangedPaths(c.Old, c.New)
	return len(paths) > 0 && !slices.ContainsFunc(paths, func(path string) bool { return !state.Exempt(rules, c.Key, path) })
}
