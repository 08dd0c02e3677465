package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-io/fairlead/internal/testing/helmrig"
)

// step is one thing that a user does, with each tool.
type step struct {
	name   string
	helm   func(*helmrig.Cluster) error
	bundle func() error
	// revision is what the release is at afterwards, or 0 if it is gone.
	revision int
	// mustChange says that the step proves nothing unless Helm changes an object in it.
	mustChange bool
}

// trial is one chart's way through the steps.
type trial struct {
	rig          *helmrig.Rig
	chart        *helmrig.Chart
	theirs, ours *side
	generated    generatedFields
	differs      bool
}

func compareChart(ctx context.Context, rig *helmrig.Rig, dir string) (same bool, err error) {
	chart, err := rig.Publish(ctx, dir)
	if err != nil {
		return false, err
	}
	upgrade := func(name string, revision int, values helmrig.Values, edit func(context.Context, *helmrig.Chart, helmrig.Values) error) step {
		return step{
			name: name, revision: revision, mustChange: name != "takeover",
			helm:   func(c *helmrig.Cluster) error { return helmUpgrade(ctx, c, chart, values) },
			bundle: func() error { return edit(ctx, chart, values) },
		}
	}
	helm := func(args ...string) func(*helmrig.Cluster) error {
		return func(c *helmrig.Cluster) error { _, err := c.Helm(ctx, chart, args...); return err }
	}
	rollback := step{
		name: "rollback", revision: 3, mustChange: true,
		helm: helm("rollback", chart.Name, "1"), bundle: func() error { return rig.RollBack(ctx, chart) },
	}
	remove := step{name: "remove", helm: helm("uninstall", chart.Name), bundle: func() error { return rig.Remove(ctx, chart) }}

	// The takeover comes first, since its two installs by Helm show which fields the chart generates. The edit after it
	// drops a field that Helm set, which goes only if Helm's fields have become ours.
	t := &trial{rig: rig, chart: chart}
	if err := t.installBothByHelm(ctx); err != nil {
		return false, err
	}
	if err := t.life(ctx, upgrade("takeover", 2, chart.Changed, rig.Adopt), upgrade("edit", 3, chart.Base, rig.Upgrade), remove); err != nil {
		return false, err
	}
	t.theirs, t.ours = newSide(rig.Theirs), newSide(rig.Ours)
	err = t.life(ctx, upgrade("install", 1, chart.Base, rig.Install), upgrade("upgrade", 2, chart.Changed, rig.Upgrade), rollback, remove)
	return !t.differs, err
}

func (t *trial) installBothByHelm(ctx context.Context) error {
	t.theirs, t.ours = newSide(t.rig.Theirs), newSide(t.rig.Ours)
	if err := helmUpgrade(ctx, t.rig.Theirs, t.chart, t.chart.Changed); err != nil {
		return err
	}
	// A chart may print the time, which must differ between the two to count as generated.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	if err := helmUpgrade(ctx, t.rig.Ours, t.chart, t.chart.Changed); err != nil {
		return err
	}
	if err := t.look(ctx); err != nil {
		return err
	}
	t.generated = findGenerated(t.theirs.now, t.ours.now)
	t.theirs.endStep()
	t.ours.endStep()
	return nil
}

// helmUpgrade tries once more if Helm was faster than the API server's discovery of what it had created from crds/.
func helmUpgrade(ctx context.Context, cluster *helmrig.Cluster, chart *helmrig.Chart, values helmrig.Values) error {
	err := cluster.HelmUpgrade(ctx, chart, values)
	if err != nil && strings.Contains(err.Error(), "ensure CRDs are installed first") {
		return cluster.HelmUpgrade(ctx, chart, values)
	}
	return err
}

// life runs the steps, and then empties both clusters.
func (t *trial) life(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		if err := t.take(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return t.rig.OnBoth(func(c *helmrig.Cluster) error { return c.Sweep(ctx) })
}

func (t *trial) take(ctx context.Context, s step) error {
	began := time.Now()
	var complaints []string
	var both errgroup.Group
	both.Go(func() error { return s.helm(t.rig.Theirs) })
	both.Go(func() (err error) {
		if *control {
			return s.helm(t.rig.Ours)
		}
		if err = s.bundle(); err == nil && s.revision > 0 {
			complaints, err = t.awaitDelivery(ctx, s.revision)
		}
		return err
	})
	if err := both.Wait(); err != nil {
		return err
	}
	found, err := t.compareSettled(ctx)
	if err != nil {
		return err
	}
	if s.mustChange && len(t.theirs.changed()) == 0 {
		return errors.New("under Helm this changed no object, so it shows nothing: change another value, in NAME.change.yaml")
	}
	found.differences = append(complaints, found.differences...)
	t.differs = t.differs || len(found.differences) > 0
	found.print(t.chart.Name, s.name, time.Since(began))
	t.theirs.endStep()
	t.ours.endStep()
	return nil
}

// compareSettled looks again before it reports a difference, since controllers and the audit log lag a little.
func (t *trial) compareSettled(ctx context.Context) (result, error) {
	const lag = time.Second
	for again := false; ; again = true {
		if err := t.look(ctx); err != nil {
			return result{}, err
		}
		if found := compare(t.theirs, t.ours, t.generated); len(found.differences) == 0 || again {
			return found, nil
		}
		time.Sleep(lag)
	}
}
