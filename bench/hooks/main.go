// Command hooks measures an implementation of Metacontroller's API on a local control plane: how often a hook is made to
// create a second outside resource, how many calls and writes a parent costs, and how long a burst takes beside the
// same writes made directly.
//
//	go run ./bench/hooks 'NAME=COMMAND --kubeconfig {kubeconfig} ...' ...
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
	"strings"
	"text/tabwriter"
	"time"

	"github.com/fairlead-io/fairlead/internal/platform/localkube"
)

var (
	parents = flag.Int("parents", 300, "parents in each run")
	writers = flag.Int("writers", 16, "concurrency of the direct writes; give each implementation as many workers")
	rounds  = flag.Int("rounds", 5, "bursts for each implementation, taken in turns")
	gap     = flag.Duration("gap", 100*time.Millisecond, "pause between parents in the trickle; 0 leaves the trickle out")
	fsync   = flag.Bool("fsync", true, "have etcd sync its log, as in production")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type implementation struct {
	name, command string
	bursts        []result
	trickle       result
}

func run(ctx context.Context, args []string) error {
	var all []*implementation
	for _, arg := range args {
		name, command, _ := strings.Cut(arg, "=")
		if !strings.Contains(command, "{kubeconfig}") {
			return fmt.Errorf("%q: write NAME=COMMAND, with {kubeconfig} in the command", arg)
		}
		all = append(all, &implementation{name: name, command: command})
	}
	if len(all) == 0 || *parents < 1 || *writers < 1 || *rounds < 1 {
		return errors.New("give positive numbers and at least one NAME=COMMAND, as 'make bench-hooks' does")
	}
	dir, err := os.MkdirTemp("", "fairlead-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cp, err := localkube.Start(ctx, localkube.Options{Dir: dir, NoControllers: true, Disposable: !*fsync, Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer cp.Stop()
	b, err := newBench(ctx, cp, dir)
	if err != nil {
		return err
	}
	var direct []result
	// The first round warms the server up and is not counted.
	for round := range *rounds + 1 {
		r, err := b.direct(ctx)
		if err != nil {
			return err
		}
		if round == 0 {
			continue
		}
		direct = append(direct, r)
		for _, impl := range all {
			if r, err = b.measure(ctx, impl.command, 0); err != nil {
				return fmt.Errorf("%s: %w", impl.name, err)
			}
			impl.bursts = append(impl.bursts, r)
		}
	}
	for _, impl := range all {
		if *gap > 0 {
			if impl.trickle, err = b.measure(ctx, impl.command, *gap); err != nil {
				return fmt.Errorf("%s: %w", impl.name, err)
			}
		}
	}
	return report(direct, all)
}

func report(direct []result, all []*implementation) error {
	load, _ := os.ReadFile("/proc/loadavg")
	fmt.Printf("%d parents with %d children each; %d cores; fsync %t; load average %.14s\n", *parents, children, runtime.NumCPU(), *fsync, load)
	fmt.Printf("Counts are the worst, and times the median, of %d bursts.\n\n", *rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tsecond references\tcalls a parent\tmost calls\twrites\tGETs\tlast write\tlast call\tagainst direct (range)")
	counts := func(name string, runs ...result) {
		var worst result
		for _, r := range runs {
			worst.seconds, worst.calls, worst.mostCalls = max(worst.seconds, r.seconds), max(worst.calls, r.calls), max(worst.mostCalls, r.mostCalls)
			worst.writes, worst.gets = max(worst.writes, r.writes), max(worst.gets, r.gets)
		}
		fmt.Fprintf(table, "%s\t%d\t%.2f\t%d\t%d\t%d\t", name, worst.seconds, float64(worst.calls)/float64(*parents), worst.mostCalls, worst.writes, worst.gets)
	}
	median := func(runs []result, of func(int, result) float64) (middle, least, most float64) {
		var values []float64
		for i, r := range runs {
			values = append(values, of(i, r))
		}
		slices.Sort(values)
		return values[len(values)/2], values[0], values[len(values)-1]
	}
	lastWrite := func(_ int, r result) float64 { return r.lastWrite.Seconds() }
	counts("direct", direct...)
	took, _, _ := median(direct, lastWrite)
	fmt.Fprintf(table, "%.2f s\t\t\n", took)
	for _, impl := range all {
		counts(impl.name+", burst", impl.bursts...)
		took, _, _ := median(impl.bursts, lastWrite)
		quiet, _, _ := median(impl.bursts, func(_ int, r result) float64 { return r.lastCall.Seconds() })
		ratio, least, most := median(impl.bursts, func(i int, r result) float64 { return r.lastWrite.Seconds() / direct[i].lastWrite.Seconds() })
		fmt.Fprintf(table, "%.2f s\t%.2f s\t%.2f (%.2f to %.2f)\n", took, quiet, ratio, least, most)
		if *gap > 0 {
			counts(impl.name+", trickle", impl.trickle)
			fmt.Fprintln(table, "\t\t")
		}
	}
	return table.Flush()
}
