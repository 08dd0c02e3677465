package argocd

import (
	"log/slog"
	"testing"
	"time"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

func TestAPanicOverAProjectFailsItAndLetsTheApplicationsGoOn(t *testing.T) {
	project, app := argo.Key{Kind: argo.Project, Name: "shop"}, argo.Key{Kind: argo.Application, Name: "web"}
	spec := v1alpha1.ArgoCD{Mode: v1alpha1.ArgoCDManaged}
	// The project's copy is missing, so its sync asks the hub. This view has no client, and that panics.
	view := &View{Index: &link.ArgoIndex{Spec: spec}}
	e := &exchange{
		view: func() (*View, bool) { return view, true }, log: slog.New(slog.DiscardHandler), changed: func() {},
		spec: spec, store: &argo.Store{}, queue: worker.NewQueue[argo.Key](time.Hour, time.Hour),
		plan: &plan{view: view}, items: map[argo.Key]*item{project: {stamp: &argo.Stamp{}}},
		awaited: map[argo.Key]bool{project: true}, parked: map[argo.Key]bool{app: true},
	}
	defer e.queue.ShutDown()
	if e.sync(t.Context(), project) == nil {
		t.Error("the project is not tried again")
	}
	if got := e.items[project].outcome; got.state != link.Failed || got.message != worker.ErrPanic.Error() {
		t.Errorf("the project shows as %+v", got)
	}
	if len(e.parked) != 0 || e.queue.Len() != 1 {
		t.Errorf("%d Applications are parked and %d queued", len(e.parked), e.queue.Len())
	}
}
