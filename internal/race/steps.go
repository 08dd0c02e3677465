package race

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-io/fairlead/internal/race/process"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
)

// perform runs one step of the main script, and lets the programs settle.
func (t *trial) perform(step scenario.Step) error {
	if !slices.Contains([]string{"wait", "assert", "sleep", "await"}, step.Action()) {
		t.mu.Lock()
		t.step++
		t.mu.Unlock()
	}
	ctx, cancel := context.WithCancel(t.ctx)
	var watchdog sync.WaitGroup
	if step.Action() != "sleep" {
		watchdog.Go(func() { t.unstick(ctx) })
	}
	err := t.as(scenario.ActorScenario, "").do(ctx, step)
	cancel()
	watchdog.Wait()
	if err != nil || step.Settle != nil && !*step.Settle {
		return err
	}
	t.mu.Lock()
	// With no program running, an apply leaves nothing to wait for.
	nobodyReacts := t.phase == settingUp && step.Apply != nil
	t.mu.Unlock()
	if nobodyReacts && len(t.pids()) == 0 {
		t.settledAt = t.activity.Load()
	}
	return t.drain(betweenSteps)
}

// do runs one step within its time limit.
func (a actor) do(ctx context.Context, step scenario.Step) error {
	a.cluster = cmp.Or(step.Cluster, a.cluster)
	if step.Parallel != nil {
		group, ctx := errgroup.WithContext(ctx)
		for _, branch := range step.Parallel {
			branch.Timeout = cmp.Or(branch.Timeout, step.Timeout)
			group.Go(func() error { return a.do(ctx, branch) })
		}
		return group.Wait()
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(step.Timeout, a.scenario.Settle.Timeout).Duration+step.Sleep.Duration)
	defer cancel()
	if step.Name != "" || step.Program() != "" || step.Run != nil {
		a.notef(a.name, "%s", step)
	}
	if err := a.act(ctx, step); err != nil {
		detail := fmt.Sprintf("%s: %v", step.At, err)
		if step.Wait != "" || step.HTTP != nil || step.Await != "" {
			detail += a.lastOutput()
		}
		return &Violation{"step", step.String(), []string{detail}}
	}
	if step.Wait == "" && step.Assert == "" {
		a.activity.Add(1)
	}
	return nil
}

func (a actor) act(ctx context.Context, step scenario.Step) error {
	switch step.Action() {
	case "apply":
		return a.apply(ctx, step.Apply)
	case "patch":
		return a.patch(ctx, step.Patch)
	case "delete":
		return a.delete(ctx, step.Delete)
	case "http":
		reply, err := a.http(ctx, *step.HTTP)
		if err == nil {
			a.notef(a.name, "%s: %d", step, reply.status)
			a.save(step.Save, reply.value())
		}
		return err
	case "run":
		return a.command(ctx, step)
	case "wait":
		return retry(ctx, func() (bool, error) { return false, a.holds(step.Wait) })
	case "assert":
		return a.holds(step.Assert)
	case "sleep":
		return sleep(ctx, step.Sleep.Duration)
	}
	return a.programs[step.Program()].control(ctx, step.Action())
}

func (p *program) control(ctx context.Context, action string) error {
	switch l := p.life(); {
	case action == "start":
		if err := p.start(); err != nil {
			return err
		}
		return p.awaitReady(ctx)
	case action == "stop":
		return p.terminate(ctx)
	case action == "kill":
		p.kill()
	case action == "await":
		return retry(ctx, func() (bool, error) {
			if p.running() || !p.everStarted() {
				return false, fmt.Errorf("%s had not exited", p.spec.Name)
			}
			return true, nil
		})
	case l == nil:
		return fmt.Errorf("%s is not running", p.spec.Name)
	case action == "pause":
		l.process.Pause()
	default:
		l.process.Resume()
	}
	return nil
}

func (a actor) holds(condition string) error {
	holds, err := a.scenario.Env.Holds(condition, a.scope())
	if err == nil && !holds {
		return errors.Join(errors.New("the condition was false"), a.unresolved())
	}
	return err
}

func (t *trial) save(name string, reply map[string]any) {
	if name == "" {
		return
	}
	t.mu.Lock()
	if t.facts.replies == nil {
		t.facts.replies = map[string]any{}
	}
	t.facts.replies[name] = reply
	t.mu.Unlock()
	t.checkAlways()
}

// command runs a step's command. Its exit code fails the step, unless the reply is saved for CEL to judge.
func (a actor) command(ctx context.Context, step scenario.Step) error {
	argv, err := a.expand(step.Run...)
	if err != nil {
		return err
	}
	var stdout, stderr process.Output
	p, err := process.Start(process.Spec{Argv: argv, Dir: a.scenario.Dir, Env: a.environment(), Stdout: &stdout, Stderr: &stderr})
	if err != nil {
		return err
	}
	code := p.Wait(ctx)
	text, whole := stdout.Text()
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("it ran until the timeout; its last errors:\n%s", stderr.Tail())
	case step.Save == "" && code != 0:
		return fmt.Errorf("it exited with code %d; its last errors:\n%s", code, stderr.Tail())
	case step.Save != "" && !whole:
		return fmt.Errorf("it printed more than the %d MiB that can be saved", process.MaxOutput>>20)
	}
	a.save(step.Save, (&reply{status: code, body: []byte(text)}).value())
	return nil
}
