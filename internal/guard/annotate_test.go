package guard_test

import (
	"errors"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/guard"
)

func TestAnAnnotationKeepsARivalsEditAndSparesANamesake(t *testing.T) {
	eachKind(t, func(s stage) {
		read := s.manifest.DeepCopy()
		must(s, s.rival.Create(s.Context(), read))
		live := read.DeepCopy()
		live.SetAnnotations(map[string]string{"theirs": "1"})
		must(s, s.rival.Update(s.Context(), live))
		must(s, s.guard.Annotate(s.Context(), read, "ours", "2"))
		must(s, s.guard.Refresh(s.Context(), live))
		if got := live.GetAnnotations(); got["theirs"] != "1" || got["ours"] != "2" {
			s.Fatalf("got %v", got)
		}

		must(s, s.rival.Delete(s.Context(), live))
		if err := s.guard.Annotate(s.Context(), read, "ours", "2"); !errors.Is(err, guard.ErrGone) {
			s.Fatalf("once it is gone: %v", err)
		}
		must(s, s.rival.Create(s.Context(), s.manifest.DeepCopy()))
		if err := s.guard.Annotate(s.Context(), read, "ours", "2"); !errors.Is(err, guard.ErrStale) {
			s.Fatalf("on a namesake: %v", err)
		}
	})
}

func TestAnEventIsRecordedOnceForEachObjectAndMessage(t *testing.T) {
	s := newStage(t, configMap)
	for range 2 {
		obj := s.manifest.DeepCopy()
		must(t, s.rival.Create(t.Context(), obj))
		for _, message := range []string{"one", "two", "one"} {
			must(t, s.guard.EventOnce(t.Context(), obj, corev1.EventTypeWarning, "Test", message))
		}
		must(t, s.rival.Delete(t.Context(), obj))
	}
	var events corev1.EventList
	must(t, s.rival.List(t.Context(), &events, client.MatchingFields{"involvedObject.name": s.manifest.GetName()}))
	if writes := s.wire.Writes(http.MethodPost); len(events.Items) != 4 || len(writes) != 4 {
		t.Fatalf("%d Events from %v", len(events.Items), writes)
	}
}
