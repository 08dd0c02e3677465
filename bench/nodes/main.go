// Command nodes takes simulated kubelets through both certificate requests against a rival approver, on a real API
// server and signer. It compares the time under Fairlead with that of making the same writes directly, with no watch
// and no check, and fails if any node or request does.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fairlead-io/fairlead/internal/nodes"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

const warmUpNodes = 20

func main() {
	count := flag.Int("nodes", 500, "kubelets that start at once")
	rounds := flag.Int("rounds", 3, "runs of each kind")
	flag.Parse()
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	if err := run(*count, *rounds); err != nil {
		fmt.Fprintln(os.Stderr, "failed:", err)
		os.Exit(1)
	}
}

func run(count, rounds int) error {
	if count < 1 || count > nodes.MaxNodes || rounds < 1 {
		return fmt.Errorf("give 1 to %d nodes, and at least one round", nodes.MaxNodes)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "fairlead-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	plane, err := localkube.Start(ctx, localkube.Options{Dir: dir, Disposable: true, Controllers: []string{"csrsigning"}, Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer plane.Stop()
	cluster, err := kubelet.Connect(ctx, plane.Config())
	if err != nil {
		return err
	}
	b := bench{plane, cluster}
	if _, err := b.measure(ctx, warmUpNodes, b.withFairlead); err != nil {
		return err
	}

	fmt.Printf("%d nodes, %d CPUs\n", count, runtime.NumCPU())
	ways := []struct {
		name  string
		join  way
		times []time.Duration
	}{{name: "direct", join: b.directly}, {name: "fairlead", join: b.withFairlead}}
	for round := range rounds {
		for turn := range ways {
			w := &ways[(round+turn)%len(ways)] // each goes first in turn
			m, err := b.measure(ctx, count, w.join)
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			w.times = append(w.times, m.took)
			fmt.Printf("%-9s %6.2fs  load %s  %s\n", w.name, m.took.Seconds(), load(), m.story)
		}
	}
	direct, ours := median(ways[0].times), median(ways[1].times)
	fmt.Printf("median: direct %.2fs, fairlead %.2fs, which is %+.2fs or %.2f times\n", direct, ours, ours-direct, ours/direct)
	return nil
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]).Seconds() / 2
}

// load is the last minute's load average, where the system tells it.
func load() string {
	data, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return "unknown"
	}
	first, _, _ := strings.Cut(string(data), " ")
	return first
}
