package agent

import (
	"context"
	"sync/atomic"

	"github.com/fairlead-io/fairlead/internal/link"
)

// ArgoCD exchanges Argo CD's objects with the hub, as the index says.
type ArgoCD interface {
	// Run works until ctx ends, and calls changed whenever AddTo may have news.
	Run(ctx context.Context, changed func())
	// Follow puts an index in force, and does not block. Nil means that the hub cannot be followed.
	Follow(*link.ArgoView)
	// AddTo adds its deliveries to a report, and says whether it has looked at them all.
	AddTo(*link.Report) (complete bool)
}

type noArgoCD struct{}

func (noArgoCD) Run(context.Context, func()) {}
func (noArgoCD) Follow(*link.ArgoView)       {}
func (noArgoCD) AddTo(*link.Report) bool     { return true }

func (a *Agent) argoCD() ArgoCD {
	if a.opts.ArgoCD == nil {
		return noArgoCD{}
	}
	return a.opts.ArgoCD
}

// followArgo comes after the store has entered the index's past.
func (a *Agent) followArgo(hub *link.Client, s *store, index *link.Index) {
	known := s.knownPast()
	a.argoCD().Follow(&link.ArgoView{
		Hub: hub, Index: index.ArgoCD, Epoch: known.Epoch, Term: index.Timeline.Term, ClusterUID: index.ClusterUID,
		Released: index.Released, SavePast: s.saverOf(known),
	})
}

// saverOf is savePast for what came with the index of p. Once that is saved, it neither saves nor waits for a later one.
func (s *store) saverOf(p past) func(context.Context) error {
	var saved atomic.Bool
	return func(ctx context.Context) (err error) {
		if saved.Load() {
			return nil
		}
		s.saving.Lock()
		defer s.saving.Unlock()
		if !s.saved.covers(p) {
			err = s.writePast(ctx, s.knownPast())
		}
		saved.Store(err == nil)
		return err
	}
}
