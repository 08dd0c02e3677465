package link_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/internal/link"
)

// The model is a tree of ledger states, in which a restore branches off an old one. Relate must agree with ancestry.
func TestRelateTellsSuccessorsFromRestores(t *testing.T) {
	type state struct {
		link.Timeline
		ancestors []int
	}
	rapid.Check(t, func(t *rapid.T) {
		states := []state{{link.Timeline{Ledger: "a"}.NextTerm("first"), []int{0}}}
		for i := range rapid.IntRange(1, 30).Draw(t, "steps") {
			from, event := states[i], rapid.SampledFrom([]string{"advance", "restart", "restore"}).Draw(t, "event")
			if event == "restore" {
				from = rapid.SampledFrom(states).Draw(t, "backup")
			}
			next := from.NextTerm(fmt.Sprint("term", i))
			if event == "advance" {
				next = from.Timeline
				next.Counter++
			}
			states = append(states, state{next, append(slices.Clone(from.ancestors), i+1)})
		}
		for i, known := range states {
			for j, offered := range states {
				want := link.DifferentPast
				if slices.Contains(offered.ancestors, i) {
					want = link.Continues
				} else if slices.Contains(known.ancestors, j) {
					want = link.Earlier
				}
				if got := known.Relate(offered.Timeline); got != want {
					t.Fatalf("%+v to %+v: got %v, want %v", known, offered, got, want)
				}
			}
		}
	})
}

func TestWhatTheHistoryCannotVouchForIsADifferentPast(t *testing.T) {
	known := link.Timeline{Ledger: "a"}.NextTerm("first")
	rebuilt := known
	rebuilt.Ledger = "b"
	if known.Relate(rebuilt) != link.DifferentPast {
		t.Error("another ledger passed as the same")
	}
	later := known
	for i := range link.MaxHistory {
		later = later.NextTerm(fmt.Sprint(i))
	}
	if known.Relate(later) != link.Continues || known.Relate(later.NextTerm("one more")) != link.DifferentPast {
		t.Error("the history does not hold exactly MaxHistory terms")
	}
}
