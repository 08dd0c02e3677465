// Package agent is a cluster's side of delivery: it enrols, follows its index, applies, prunes, repairs drift and
// reports. It keeps its records in its own cluster, so it repairs drift while the hub is away.
//
// It upholds no-deletion-on-doubt: it deletes only what it made, only while the hub answers, and withdraws only what
// the hub has confirmed as removed. It upholds no-namesake, by tying each record and object to its source's UID, and
// quiet: when everything matches, it writes nothing but its Lease, even after a restart.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

const (
	leaseName = link.AgentName

	// DefaultPruneDelay is long enough for one kubectl apply to edit two Bundles.
	DefaultPruneDelay = 2 * time.Second
)

// Options configure an Agent.
type Options struct {
	Config  *rest.Config
	Log     *slog.Logger
	Metrics prometheus.Registerer
	// PruneDelay is how long an object that is no longer wanted stays, in case another source is about to claim it.
	PruneDelay time.Duration
	// WrapLink, if set, wraps the transport to the hub.
	WrapLink func(http.RoundTripper) http.RoundTripper
	// Nodes, if set, approves nodes by the policy in the index.
	Nodes NodeApprover
	// ArgoCD, if set, exchanges Argo CD's objects with the hub.
	ArgoCD ArgoCD
}

// Agent serves one cluster.
type Agent struct {
	opts    Options
	kube    *guard.Client
	log     *slog.Logger
	metrics *metrics
	// trouble is why the agent is not linked to its hub, and holds nil when it is.
	trouble atomic.Pointer[error]
}

// New returns an agent that is not yet running.
func New(opts Options) (*Agent, error) {
	kube, err := guard.New(opts.Config, scheme.All, apply.FieldManager)
	if err != nil {
		return nil, err
	}
	if opts.Nodes == nil {
		opts.Nodes = noApprover{}
	}
	a := &Agent{opts: opts, kube: kube, log: opts.Log, metrics: newMetrics(opts.Metrics)}
	a.setTrouble(errors.New("starting"))
	return a, nil
}

// Ready returns nil while the agent is linked to its hub.
func (a *Agent) Ready(context.Context) error { return *a.trouble.Load() }

func (a *Agent) setTrouble(err error) {
	a.trouble.Store(&err)
	if err == nil {
		a.metrics.linked.Set(1)
	} else {
		a.metrics.linked.Set(0)
	}
}

// Run works until ctx ends. It fails only if the cluster has no usable installation.
func (a *Agent) Run(ctx context.Context) error {
	_, err := readSettings(ctx, a.kube)
	for pause := new(link.Backoff); guard.OutcomeUnknown(err); _, err = readSettings(ctx, a.kube) {
		a.log.Warn("the cluster's API server does not answer", "cause", err)
		if !pause.Wait(ctx) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	lease := guard.Lease{Namespace: link.AgentNamespace, Name: leaseName, OnStandby: func(holder string) {
		a.setTrouble(fmt.Errorf("standing by for agent %s", holder))
		a.log.Info("another agent serves this cluster; standing by", "holder", holder)
	}}
	return a.kube.Lead(ctx, lease, a.lead)
}

// lead does the work while this process holds the Lease. Nothing in memory outlasts it.
func (a *Agent) lead(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer a.setTrouble(errors.New("stopped"))

	r, err := loadReconciler(ctx, a)
	for pause := new(link.Backoff); err != nil; r, err = loadReconciler(ctx, a) {
		if errors.Is(err, errNewerFormat) {
			return err
		}
		a.setTrouble(err)
		if !pause.Wait(ctx) {
			return nil
		}
		a.log.Warn("could not read the agent's records", "cause", err)
	}
	facts := newFacts(a, r.changed.Raise)
	background.Go(func() { facts.run(ctx) })
	background.Go(func() { r.run(ctx) })
	background.Go(func() { a.opts.Nodes.Run(ctx, r.changed.Raise) })
	background.Go(func() { a.argoCD().Run(ctx, r.changed.Raise) })
	return a.stayLinked(ctx, r, facts)
}
