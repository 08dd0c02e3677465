package race

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
)

type phase int

const (
	settingUp phase = iota
	exploring       // faults fire, and points are counted, in this phase only
	judging
	restarting
	over
)

// trial is one run of a scenario under one schedule.
type trial struct {
	*session
	// ctx ends with the first violation or error, which is its cause.
	ctx  context.Context
	stop context.CancelCauseFunc

	schedule Schedule
	linger   bool // wait out the patience before trusting the end state
	dir      string
	sites    map[string]*site
	programs map[string]*program
	vars     map[string]any            // those that every actor shares
	access   map[string]map[string]any // actor -> cluster -> its way in
	closers  []func()
	workers  sync.WaitGroup
	secrets  redactor

	// writing is held from sending a write until its effect is in the history, so "before" and "after" are exact.
	writing sync.Mutex
	// pending counts work in progress. activity grows whenever something happens that a program may react to.
	pending, activity atomic.Int64
	settledAt         int64

	mu        sync.Mutex
	phase     phase
	step      int // how many acting steps have begun
	faults    []*armed
	history   []entry
	facts     facts
	repeats   map[string]int // of reads and refused writes, since the last change
	unguarded map[Point]bool
	delivered map[delivery]bool
	relists   map[stream]func()
	scripts   map[cluster.Key][]script // what steps did to each object since they last created it

	// Set by the end of the run.
	outcome             error
	took                time.Duration
	coldCRDs, wroteLate bool
}

var errFinished = errors.New("finished")

func newTrial(ctx context.Context, s *session, schedule Schedule) *trial {
	t := &trial{
		session: s, schedule: schedule, sites: map[string]*site{}, programs: map[string]*program{},
		repeats: map[string]int{}, unguarded: map[Point]bool{}, delivered: map[delivery]bool{},
		relists: map[stream]func(){}, scripts: map[cluster.Key][]script{},
	}
	t.ctx, t.stop = context.WithCancelCause(ctx)
	for i, name := range s.scenario.Clusters {
		t.sites[name] = s.lab.sites[i]
		t.secrets.add(t.sites[name].cluster.Plane.Token)
	}
	for _, p := range s.scenario.Programs {
		t.programs[p.Name] = &program{spec: p, trial: t}
	}
	for _, f := range schedule {
		t.faults = append(t.faults, &armed{fault: f, released: make(chan struct{})})
	}
	return t
}

func (t *trial) run() {
	err := t.play()
	if err == nil {
		err = errFinished
	}
	t.stop(err)
	t.outcome = context.Cause(t.ctx)
	t.tearDown()
}

func (t *trial) play() error {
	if err := t.connect(); err != nil {
		return err
	}
	for _, step := range t.scenario.Setup {
		if err := t.perform(step); err != nil {
			// No fault has fired yet, so this is no finding.
			return fmt.Errorf("set-up: %s", err) //nolint:errorlint // hides the Violation on purpose
		}
	}
	if err := t.settle(); err != nil {
		return err
	}
	t.enter(exploring)
	for _, p := range t.scenario.Programs {
		if !p.Manual && !t.programs[p.Name].everStarted() {
			if err := t.perform(scenario.Step{At: p.At, Start: p.Name}); err != nil {
				return err
			}
		}
	}
	for _, step := range t.scenario.Steps {
		if err := t.perform(step); err != nil {
			return err
		}
	}
	if err := t.drain(stuck); err != nil {
		return err
	}
	if err := t.checkEnd(); err != nil {
		return err
	}
	return t.checkRestart()
}

func (t *trial) enter(p phase) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.phase = p
}

// background runs work that tearDown waits for.
func (t *trial) background(work func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.phase != over {
		t.workers.Go(work)
	}
}

func (t *trial) tearDown() {
	t.enter(over)
	for _, p := range t.programs {
		p.kill()
	}
	for _, closer := range t.closers {
		closer()
	}
	t.workers.Wait()
	// A write that is on its way must be attributed, or the wipe would miss it. None starts after this.
	t.writing.Lock()
	defer t.writing.Unlock()
	for name, site := range t.sites {
		site.cluster.Observe(name, nil)
	}
	_ = os.RemoveAll(t.dir) // the lab removes what is left
}

func (t *trial) anyFired() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.faults, func(a *armed) bool { return a.fired })
}

func (t *trial) result() Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	result := Result{Faults: append(Schedule{}, t.schedule...), Verdict: Pass, Seconds: t.took.Seconds(), Timeline: t.timeline()}
	var v *Violation
	switch {
	case errors.As(t.outcome, &v):
		result.Verdict, result.Violation = Fail, &Violation{v.Check, v.Name, t.secrets.lines(v.Details)}
	case !errors.Is(t.outcome, errFinished):
		result.Verdict, result.Error = Error, t.secrets.redact(t.outcome.Error())
	case slices.ContainsFunc(t.faults, func(a *armed) bool { return !a.fired }):
		result.Verdict = NotTriggered
	}
	return result
}
