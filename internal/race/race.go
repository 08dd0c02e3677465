// Package race finds races in any Kubernetes controller. It runs a scenario against real API servers, records clean
// runs, and then runs it again for every single fault at every recorded point.
//
// A pass means that the fault fired and every check held; a fault that did not fire is never a pass. A verdict that
// rests on timing counts only once it has recurred. It is a search, not a proof, and a replay repeats the faults, not
// the exact timing. It touches no cluster but those it starts, and shows no token or Secret data.
//
// A Lab opens a session for each scenario, which makes the clean runs. The planner lists the faults at their points,
// and the exploration tries each in a trial. In a trial the stepRunner plays the scenario's steps, and the programs
// reach the clusters through proxies: their writes pass the interceptor and their watch events the injector, where the
// faults fire. Every change goes into the history. The settler waits for quiet, and the checks judge the history.
package race

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/proxy"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
)

// Lab owns the control planes, which its scenarios use one after another. The zero value is ready; end it with Close.
type Lab struct {
	// Fairlead is the value of ${FAIRLEAD}.
	Fairlead string
	// Progress receives a line for each schedule. Nil discards them.
	Progress io.Writer
	// Logs, if set, receives the timeline and the programs' output after each run.
	Logs io.Writer

	dir   string
	sites []*site
	last  *session
}

// site is a cluster and the way to its API server.
type site struct {
	cluster  *cluster.Cluster
	upstream *proxy.Upstream
}

// Close stops the control planes and removes their files.
func (l *Lab) Close() {
	for _, s := range l.sites {
		s.cluster.Stop()
		s.upstream.Close()
	}
	if l.dir != "" {
		_ = os.RemoveAll(l.dir) // a temporary directory
	}
	l.dir, l.sites, l.last = "", nil, nil
}

func (l *Lab) sayf(format string, args ...any) {
	if l.Progress != nil {
		fmt.Fprintf(l.Progress, format+"\n", args...)
	}
}

// open makes the lab ready for a scenario. The last scenario's session is kept, with its clean runs.
func (l *Lab) open(ctx context.Context, s *scenario.Scenario) (*session, error) {
	if l.last != nil && l.last.scenario == s {
		return l.last, nil
	}
	l.last = nil
	bin, err := binDir(s)
	if err != nil {
		return nil, err
	}
	session := &session{scenario: s, lab: l, bin: bin, resources: resourceNames{resolved: map[string]error{}}}
	if err := session.build(ctx); err != nil {
		return nil, err
	}
	for _, site := range l.sites {
		if err := site.cluster.Wipe(ctx, func(string) bool { return true }); err != nil {
			l.Close() // the next scenario gets new clusters
			return nil, err
		}
	}
	if err := l.grow(ctx, len(s.Clusters)); err != nil {
		return nil, err
	}
	l.last = session
	return session, nil
}

// binDir outlasts the run, so that a compiler can skip what is up to date.
func binDir(s *scenario.Scenario) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil || len(s.Build) == 0 {
		return "", err
	}
	id := sha256.Sum256([]byte(s.Dir))
	dir := filepath.Join(cache, "fairlead", "race", fmt.Sprintf("%x", id[:8]))
	return dir, os.MkdirAll(dir, 0o700)
}

func (l *Lab) grow(ctx context.Context, want int) (err error) {
	if want <= len(l.sites) {
		return nil
	}
	if l.dir == "" {
		if l.dir, err = os.MkdirTemp("", "fairlead-race-"); err != nil {
			return err
		}
	}
	fresh := make([]*site, want-len(l.sites))
	l.sayf("starting %d control plane(s)", len(fresh))
	var group errgroup.Group
	for i := range fresh {
		group.Go(func() (err error) {
			fresh[i], err = l.startSite(ctx)
			return err
		})
	}
	err = group.Wait()
	for _, s := range fresh {
		if s != nil {
			l.sites = append(l.sites, s)
		}
	}
	return err
}

func (l *Lab) startSite(ctx context.Context) (*site, error) {
	dir, err := os.MkdirTemp(l.dir, "cluster-")
	if err != nil {
		return nil, err
	}
	c, err := cluster.Start(ctx, dir, l.Progress)
	if err != nil {
		return nil, err
	}
	upstream, err := proxy.NewUpstream(c.Plane.Config())
	if err != nil {
		c.Stop()
		return nil, err
	}
	return &site{c, upstream}, nil
}
