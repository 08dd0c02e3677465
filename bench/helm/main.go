// Command helm times a chart's first install and a change of one value, by 'helm upgrade --install' on one cluster and
// by Fairlead on another. It fails if a target is missed. docs/internals/helm-comparison.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fairlead-io/fairlead/internal/testing/fleetsim"
	"github.com/fairlead-io/fairlead/internal/testing/helmrig"
)

// The targets, as Fairlead's time over Helm's.
const (
	maxInstallRatio = 1.0
	maxChangeRatio  = 0.5
)

var (
	binary = flag.String("fairlead", "bin/fairlead", "the program to run as hub and agent")
	rounds = flag.Int("rounds", 5, "rounds, each with an install and a change by each tool")
	rest   = flag.Duration("rest", 5*time.Second, "pause before each measurement, in which the API servers digest new CRDs")
)

func main() {
	fleetsim.RunIfPlane()
	flag.Parse()
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "failed:", err)
		os.Exit(1)
	}
}

// tool is Helm or Fairlead, with its times.
type tool struct {
	name                    string
	cluster                 *helmrig.Cluster
	install, change, remove func() error
	installs, changes       []time.Duration
}

func run() error {
	if flag.NArg() != 1 || *rounds < 1 {
		return errors.New("name one chart's directory, after the flags, and at least one round")
	}
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	dir, err := os.MkdirTemp("", "bench-helm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	rig, err := helmrig.Start(ctx, helmrig.Options{Fairlead: *binary, Dir: dir, Patience: 5 * time.Minute})
	if err != nil {
		return err
	}
	defer rig.Stop()
	chart, err := rig.Publish(ctx, flag.Arg(0))
	if err != nil {
		return err
	}
	helm := &tool{
		name: "Helm", cluster: rig.Theirs,
		install: func() error { return rig.Theirs.HelmUpgrade(ctx, chart, chart.Base) },
		change:  func() error { return rig.Theirs.HelmUpgrade(ctx, chart, chart.Changed) },
		remove:  func() error { _, err := rig.Theirs.Helm(ctx, chart, "uninstall", chart.Name); return err },
	}
	ours := &tool{
		name: "Fairlead", cluster: rig.Ours,
		install: func() error { return rig.Install(ctx, chart, chart.Base) },
		change:  func() error { return rig.Upgrade(ctx, chart, chart.Changed) },
		remove:  func() error { return rig.Remove(ctx, chart) },
	}
	fmt.Printf("%s %s on %d CPUs, changing %s\n", chart.Name, chart.Version, runtime.NumCPU(), chart.Changed)
	tools := []*tool{helm, ours}
	for range *rounds {
		for _, t := range tools {
			if err := t.round(ctx, chart); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
		slices.Reverse(tools) // so that neither always follows the other
	}
	return errors.Join(
		report("first install", ours.installs, helm.installs, maxInstallRatio),
		report("change of one value", ours.changes, helm.changes, maxChangeRatio),
	)
}

// round leaves the cluster empty, without the chart's CRDs too, so that each install is a first one.
func (t *tool) round(ctx context.Context, chart *helmrig.Chart) error {
	install, err := t.timed(ctx, chart, 1, t.install)
	if err != nil {
		return err
	}
	change, err := t.timed(ctx, chart, 2, t.change)
	if err != nil {
		return err
	}
	t.installs, t.changes = append(t.installs, install), append(t.changes, change)
	fmt.Printf("  %-9s install %6.2f s, change %6.2f s\n", t.name, install.Seconds(), change.Seconds())
	if err := t.remove(); err != nil {
		return err
	}
	return t.cluster.Sweep(ctx)
}

// timed stops the clock at the same event for both tools: the release's record says that the revision is deployed.
func (t *tool) timed(ctx context.Context, chart *helmrig.Chart, revision int, act func() error) (took time.Duration, err error) {
	time.Sleep(*rest)
	both, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	both.Go(act)
	both.Go(func() error {
		err := t.cluster.AwaitDeployed(ctx, chart, revision)
		took = time.Since(began)
		return err
	})
	err = both.Wait()
	return took, err
}

func report(what string, ours, helm []time.Duration, maxRatio float64) error {
	ratio := median(ours) / median(helm)
	fmt.Printf("%-20s Fairlead %s, Helm %s: %.2f times, target %.1f\n", what, spread(ours), spread(helm), ratio, maxRatio)
	if ratio > maxRatio {
		return fmt.Errorf("the %s missed its target", what)
	}
	return nil
}

func spread(times []time.Duration) string {
	return fmt.Sprintf("%.2f s (%.2f to %.2f)", median(times), slices.Min(times).Seconds(), slices.Max(times).Seconds())
}

func median(times []time.Duration) float64 {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]).Seconds() / 2
}
