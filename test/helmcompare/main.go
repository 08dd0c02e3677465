// Command helmcompare takes each chart of a folder through its life, on one cluster by Helm and on another by Fairlead,
// and compares the clusters after each step. It exits 1 on a difference. docs/internals/helm-comparison.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fairlead-io/fairlead/internal/testing/fleetsim"
	"github.com/fairlead-io/fairlead/internal/testing/helmrig"
)

// jobTime is long enough for the next write of a tool that does not wait for a hook to come first.
const jobTime = 100 * time.Millisecond

var (
	binary   = flag.String("fairlead", "bin/fairlead", "the program to run as hub and agent")
	only     = flag.String("only", "", "a regular expression for the names of the charts to compare (default: all)")
	patience = flag.Duration("patience", 2*time.Minute, "how long one step may take")
	details  = flag.Int("details", 20, "differences to print for each step")
	control  = flag.Bool("control", false, "let Helm play Fairlead's part, so that any difference is the chart's or this command's")
	verbose  = flag.Bool("v", false, "print the order of hooks and writes even where it is the same")
)

func main() {
	fleetsim.RunIfPlane()
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: helmcompare [flags] FOLDER, where each chart is a directory in FOLDER")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	if err := run(flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "failed:", err)
		os.Exit(1)
	}
}

func run(folder string) error {
	charts, err := findCharts(folder)
	if err != nil {
		return err
	}
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	dir, err := os.MkdirTemp("", "helmcompare-")
	if err != nil {
		return err
	}
	var failed []string
	for left := charts; len(left) > 0; {
		done, bad, err := compareOnOneRig(ctx, filepath.Join(dir, filepath.Base(left[0])), left)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("%w (the logs are in %s)", err, dir)
		}
		left, failed = left[done:], append(failed, bad...)
	}
	if len(failed) > 0 {
		return fmt.Errorf("%d of %d charts differ or broke off: %v (the logs are in %s)", len(failed), len(charts), failed, dir)
	}
	fmt.Printf("No difference in %d charts.\n", len(charts))
	return os.RemoveAll(dir)
}

// compareOnOneRig stops after a chart that broke off, since nobody knows what that has left on the clusters.
func compareOnOneRig(ctx context.Context, dir string, charts []string) (done int, failed []string, err error) {
	rig, err := helmrig.Start(ctx, helmrig.Options{Fairlead: *binary, Dir: dir, JobTime: jobTime, Patience: *patience})
	if err != nil {
		return 0, nil, err
	}
	defer rig.Stop()
	for i, chart := range charts {
		name := filepath.Base(chart)
		same, err := compareChart(ctx, rig, chart)
		if err != nil {
			fmt.Printf("%-30s BROKE OFF  %v\n", name, err)
			return i + 1, append(failed, name), nil
		}
		if !same {
			failed = append(failed, name)
		}
	}
	return len(charts), failed, nil
}

func findCharts(folder string) (charts []string, err error) {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		dir := filepath.Join(folder, entry.Name())
		if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err == nil && wanted.MatchString(entry.Name()) {
			charts = append(charts, dir)
		}
	}
	if len(charts) == 0 {
		return nil, fmt.Errorf("no directory in %s has a Chart.yaml and a name that matches -only: name the folder above the charts", folder)
	}
	return charts, nil
}
