package agent

import (
	"context"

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
	a.argoCD().Follow(&link.ArgoView{
		Hub: hub, Index: index.ArgoCD, Epoch: s.knownPast().Epoch, Term: index.Timeline.Term, ClusterUID: index.ClusterUID,
		Released: index.Released, SavePast: s.savePast,
	})
}
