package race

import (
	"context"
	"slices"
)

const (
	// A finding is replayed this often, under at most so many of its schedules.
	findingReplays    = 3
	findingCandidates = 3
)

// shrink drops each fault in turn, and keeps the smaller schedule if it breaks the same check.
func (s *session) shrink(ctx context.Context, failed Result) (Result, error) {
	for i := 0; i < len(failed.Faults) && len(failed.Faults) > 1; i++ {
		t, err := s.run(ctx, slices.Delete(slices.Clone(failed.Faults), i, i+1), false)
		if err != nil {
			return failed, err
		}
		if smaller := t.result(); smaller.Violation.same(failed.Violation) {
			return s.shrink(ctx, smaller)
		}
	}
	return failed, nil
}

// pickSchedule makes a finding show the schedule that reproduces it best.
func (s *session) pickSchedule(ctx context.Context, f *Finding, results []Result) error {
	candidates := slices.DeleteFunc(slices.Clone(results), func(r Result) bool {
		return r.Verdict != Fail || !r.Violation.same(f.Violation)
	})
	slices.SortStableFunc(candidates, func(a, b Result) int { return a.Faults.flakiness() - b.Faults.flakiness() })
	for _, candidate := range candidates[:min(len(candidates), findingCandidates)] {
		reproduced := 0
		for range findingReplays {
			t, err := s.run(ctx, candidate.Faults, false)
			if err != nil {
				return err
			}
			if t.result().Violation.same(f.Violation) {
				reproduced++
			}
		}
		s.lab.sayf("%s: reproduced %d of %d times: %s", s.scenario.Name, reproduced, findingReplays, candidate.Faults)
		if f.Replays == 0 || reproduced > f.Reproduced {
			f.Result, f.Reproduced, f.Replays = candidate, reproduced, findingReplays
		}
		if reproduced == findingReplays {
			break
		}
	}
	return nil
}

// flakiness ranks schedules. A delayed watch ends in a burst of events, and which of them a program acts on is up to chance.
func (s Schedule) flakiness() (rank int) {
	for _, f := range s {
		if rank += 2; f.Kind == Hold || f.Kind == HoldLong {
			rank++
		}
	}
	return rank
}

func (r *Report) finding(v *Violation) *Finding {
	for i := range r.Findings {
		if r.Findings[i].Violation.same(v) {
			return &r.Findings[i]
		}
	}
	return nil
}
