// Command argocd measures how long a hub and an agent take to deliver Applications to one cluster and to return their
// statuses, beside the same writes made directly. Both control planes, the hub and the agent share this machine.
//
//	go run ./bench/argocd -fairlead bin/fairlead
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
	"text/tabwriter"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

var (
	program = flag.String("fairlead", "bin/fairlead", "the program to measure")
	count   = flag.Int("applications", 1000, "Applications in each run")
	writers = flag.Int("writers", 16, "concurrency of the direct writes, and of the users'")
	rounds  = flag.Int("rounds", 3, "runs of each way, taken in turns")
	fsync   = flag.Bool("fsync", true, "have etcd sync its log, as in production")
)

// The phases of a run.
const (
	deliver = iota
	backlog
	statuses
	phases
)

var titles = [phases]string{"deliver, as they are created", "deliver a backlog", "return statuses"}

type times [phases]cost

func main() {
	flag.Parse()
	ctrllog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1) //nolint:gocritic // the deferred stop has nothing left to do
	}
}

func run(ctx context.Context) error {
	if min(*count, *writers, *rounds) < 1 {
		return errors.New("give positive numbers")
	}
	b := &bench{}
	defer b.close()
	if err := b.open(ctx); err != nil {
		return err
	}
	if _, err := b.direct(ctx, min(*count, 100)); err != nil { // warms the servers up
		return err
	}
	var direct, linked []times
	for range *rounds {
		d, err := b.direct(ctx, *count)
		if err != nil {
			return err
		}
		l, err := b.linked(ctx, *count)
		if err != nil {
			return err
		}
		direct, linked = append(direct, d), append(linked, l)
	}

	load, _ := os.ReadFile("/proc/loadavg")
	fmt.Printf("%d Applications; upstream CRDs %t; %d cores; fsync %t; load average %.14s; medians of %d rounds\n\n",
		*count, os.Getenv("FAIRLEAD_UPSTREAM_CRDS") != "", runtime.NumCPU(), *fsync, load, *rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tdirect\tFairlead\tratio (range)\tCPU, direct\tCPU, Fairlead\tof which hub and agent")
	for phase, title := range titles {
		var d, l, ratios, dCPU, lCPU, ours []float64
		for i := range direct {
			d, l = append(d, direct[i][phase].elapsed), append(l, linked[i][phase].elapsed)
			dCPU, lCPU, ours = append(dCPU, direct[i][phase].cpu), append(lCPU, linked[i][phase].cpu), append(ours, linked[i][phase].ours)
			ratios = append(ratios, l[i]/d[i])
		}
		fmt.Fprintf(table, "%s\t%.2f s\t%.2f s\t%.2f (%.2f to %.2f)\t%.2f s\t%.2f s\t%.2f s\n",
			title, median(d), median(l), median(ratios), slices.Min(ratios), slices.Max(ratios), median(dCPU), median(lCPU), median(ours))
	}
	return table.Flush()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
