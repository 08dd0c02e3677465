package guard_test

import (
	"testing"

	"github.com/fairlead-io/fairlead/internal/guard"
)

func TestDryRunAnswersAndStoresNothing(t *testing.T) {
	eachKind(t, func(s stage) {
		dry := s.guard.DryRun()
		must(s, dry.Create(s.Context(), s.manifest.DeepCopy()))
		_, err := dry.ApplyNew(s.Context(), s.manifest)
		must(s, err)
		if s.live() != nil {
			s.Fatal("a dry run created the object")
		}

		obj := s.create()
		must(s, dry.Update(s.Context(), labelled(obj)))
		applied, err := dry.Apply(s.Context(), labelled(s.manifest), obj)
		must(s, err)
		if applied.GetLabels()["ours"] != "yes" {
			s.Fatalf("the answer lacks the applied label: %v", applied)
		}
		s.wantUntouched(obj)

		s.edit()
		s.wantError(dry.Update(s.Context(), labelled(obj)), guard.ErrStale)
	})
}
