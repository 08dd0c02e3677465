// Package helmrig sets Helm and Fairlead side by side, for the comparison and the benchmark. It starts two like control
// planes with a pretend kubelet each, a hub, an agent for the second plane, and a chart repository on loopback.
//
// Neither tool is asked what it did: each API server's audit log tells what was written, and in which order.
package helmrig

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-io/fairlead/internal/testing/fleetsim"
)

// group labels the agent's cluster on the hub.
const group = "ours"

// Options configure a Rig.
type Options struct {
	// Fairlead is the program to run as hub and agent. Helm is found on PATH.
	Fairlead string
	// Dir takes all files, the logs among them.
	Dir string
	// JobTime is how long each Job and Pod takes.
	JobTime time.Duration
	// Patience is how long one step may take.
	Patience time.Duration
}

// Rig is the two clusters. The helm command works on both, and the agent on Ours.
type Rig struct {
	Theirs, Ours *Cluster

	opts       Options
	site       *fleetsim.Site
	repository *httptest.Server
}

// Start returns once the agent is linked.
func Start(ctx context.Context, opts Options) (*Rig, error) {
	r := &Rig{opts: opts}
	r.repository = httptest.NewServer(http.FileServer(http.Dir(r.path("repository"))))
	if err := r.start(ctx); err != nil {
		r.Stop()
		return nil, err
	}
	return r, nil
}

func (r *Rig) start(ctx context.Context) error {
	if err := os.MkdirAll(r.path("repository"), 0o700); err != nil {
		return err
	}
	var starting errgroup.Group
	starting.Go(func() (err error) { r.Theirs, err = r.startCluster(ctx, "theirs"); return err })
	starting.Go(func() (err error) { r.Ours, err = r.startCluster(ctx, group); return err })
	starting.Go(func() (err error) {
		r.site, err = fleetsim.Start(ctx, fleetsim.Options{Binary: r.opts.Fairlead, Dir: r.path("site"), Replicas: 1})
		return err
	})
	if err := starting.Wait(); err != nil {
		return err
	}
	if _, err := r.site.Attach(ctx, group, r.Ours.plane.Kubeconfig); err != nil {
		return err
	}
	// The agent's installation is no chart's doing, and must not be swept.
	_, err := r.Ours.Writes()
	clear(r.Ours.audit.touched)
	return err
}

// Stop ends all that the rig started, and leaves its files.
func (r *Rig) Stop() {
	if r.site != nil {
		r.site.Stop()
	}
	for _, cluster := range []*Cluster{r.Theirs, r.Ours} {
		if cluster != nil {
			cluster.stop()
		}
	}
	r.repository.Close()
}

// OnBoth calls do for each cluster, at the same time.
func (r *Rig) OnBoth(do func(*Cluster) error) error {
	var both errgroup.Group
	both.Go(func() error { return do(r.Theirs) })
	both.Go(func() error { return do(r.Ours) })
	return both.Wait()
}

func (r *Rig) path(names ...string) string {
	return filepath.Join(append([]string{r.opts.Dir}, names...)...)
}

// await returns once check gives nil, or gives its last error when the rig's patience is over.
func (r *Rig) await(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, r.opts.Patience)
	defer cancel()
	return fleetsim.Await(ctx, check)
}
