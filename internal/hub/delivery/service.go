// Package delivery is the hub's side of delivery. It computes each cluster's index in memory, orders all indexes with
// one ledger, and rolls the agents' reports up into statuses. It stores no object per cluster and Bundle.
//
// It upholds no-deletion-on-doubt, by confirming a withdrawal only from live reads of the source and the scope under
// it; gated-rollout, by storing each admission before it is published; and quiet: at rest it writes nothing, and a
// restart adds only the ledger's new term.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hub/source/fetch"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// Options configure a Service.
type Options struct {
	Kube    *guard.Client
	Log     *slog.Logger
	Metrics prometheus.Registerer
	// Silence is how long an agent may be away before its cluster counts as disconnected. Zero means 20 seconds.
	Silence time.Duration
	// Fetcher reaches git and chart servers.
	Fetcher fetch.Fetcher
	// ArgoCD, if set, begins a term's work on Argo CD's objects. It calls changed when its offers may have.
	ArgoCD func(changed func()) link.ArgoTerm
}

// Service delivers while Run runs. At other times it refuses agents with 503.
type Service struct {
	kube       *guard.Client
	log        *slog.Logger
	metrics    *metrics
	silence    time.Duration
	fetcher    fetch.Fetcher
	fetchSlots *slots
	fetchRates fetchRates
	unstored   *unstoredNotes
	term       atomic.Pointer[term]
	newArgo    func(changed func()) link.ArgoTerm
}

// New returns a Service that is not yet running.
func New(opts Options) *Service {
	return &Service{
		kube: opts.Kube, newArgo: opts.ArgoCD, log: opts.Log, metrics: newMetrics(opts.Metrics), silence: cmp.Or(opts.Silence, 20*time.Second),
		fetcher: opts.Fetcher, fetchSlots: newSlots(), unstored: &unstoredNotes{bySource: map[link.Source]orphanNotes{}},
	}
}

// Run leads one term after another until ctx ends. The caller holds the hub's Lease.
func (s *Service) Run(ctx context.Context) error {
	const shortest, longest = 100 * time.Millisecond, 5 * time.Second
	for pause := shortest; ; pause = min(2*pause, longest) {
		began := time.Now()
		err := s.lead(ctx)
		if errors.Is(err, errNewerLedger) {
			return err
		}
		if ctx.Err() == nil {
			s.log.Warn("delivery stopped, and starts afresh under a new term", "cause", err)
		}
		if time.Since(began) > longest {
			pause = shortest
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

var errNotLeading = httperr.NotLeading("this hub is not delivering at the moment: it is starting, stopping or standing by. Try again")

func (s *Service) current() (*term, error) {
	if t := s.term.Load(); t != nil {
		return t, nil
	}
	return nil, errNotLeading
}

// Ready returns nil while indexes are being served, and follow their inputs.
func (s *Service) Ready() error {
	t, err := s.current()
	if err != nil {
		return err
	}
	for _, w := range t.watches {
		if err := w.stale(); err != nil {
			return err
		}
	}
	return nil
}
