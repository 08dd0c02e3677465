package bundle

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/agent/bundle/hold"
	"github.com/fairlead-io/fairlead/internal/agent/store"
	"github.com/fairlead-io/fairlead/internal/link"
)

// circumstances each change one thing about a delivery that is up to date.
var circumstances = map[string]func(*situation){
	"no hub":       func(s *situation) { s.view = nil },
	"no record":    func(s *situation) { s.record = nil },
	"missing":      func(s *situation) { s.offer = nil },
	"restored":     func(s *situation) { s.view.past.Epoch = "later" },
	"new content":  func(s *situation) { s.offer.input = "new" },
	"bad content":  func(s *situation) { s.offer.input, s.content.err = "bad", errors.New("bad") },
	"new UID":      func(s *situation) { s.offer.entry.UID = "new" },
	"Adopt":        func(s *situation) { s.offer.entry.Policy.OnSourceReplaced = v1alpha1.ReplaceAdopt },
	"held":         func(s *situation) { s.record.HeldAt = s.heldAt() },
	"edited":       func(s *situation) { s.offer.entry.Generation++ },
	"released":     func(s *situation) { s.view.released = []string{s.holdID()} },
	"not its turn": func(s *situation) { s.offer.entry.Keep = true },
	"no revision":  func(s *situation) { s.offer.entry.Digest, s.offer.input = "", "" },
	"removed":      func(s *situation) { s.verdict = &link.Verdict{Finding: link.Removed} },
	"wanted":       func(s *situation) { s.verdict = &link.Verdict{Finding: link.Wanted} },
	"no answer":    func(s *situation) { s.verdict = &link.Verdict{} },
	"scope gone":   func(s *situation) { s.verdict = &link.Verdict{Finding: link.ScopeGone} },
}

func situationOf(names ...string) situation {
	s := situation{
		record: &store.Record{UID: "old", Digest: "old", Epoch: "first"}, view: &View{past: store.Past{Epoch: "first"}},
		offer: &offer{entry: link.Entry{UID: "old", Digest: "old"}, input: "old"}, content: &content{},
	}
	for _, name := range names {
		circumstances[name](&s)
	}
	return s
}

func TestTheTable(t *testing.T) {
	for want, cases := range map[hold.Action][][]string{
		hold.Keep: {
			{"missing", "no hub"}, {"new content", "no hub"}, {"missing", "wanted"}, {"missing", "no answer"}, {"new UID", "wanted"},
			{"restored", "missing", "released", "wanted"},
		},
		hold.Wait: {
			{"not its turn", "new content"}, {"not its turn", "new UID"}, {"not its turn", "no revision"},
			{"not its turn", "no revision", "no record"},
			{"not its turn", "restored", "new content", "held", "edited"},
		},
		hold.Refuse: {
			{"bad content"}, {"bad content", "no record"}, {"bad content", "new UID"}, {"restored", "held", "edited", "bad content"},
		},
		hold.Hold: {
			{"restored", "missing"}, {"restored", "new content"}, {"restored", "new UID", "new content", "Adopt"},
			{"restored", "bad content"},
			{"restored", "new content", "held"}, {"restored", "new content", "held", "new UID", "edited"},
			{"new content", "held", "restored", "edited"},
			{"restored", "new content", "released", "missing"}, {"missing", "scope gone"}, {"new UID", "new content", "scope gone"},
		},
		hold.Ask: {{"missing"}, {"new UID"}, {"new UID", "Adopt"}, {"restored", "missing", "released"}},
		hold.Apply: {
			{}, {"no record"}, {"new content"}, {"new UID", "Adopt", "removed"}, {"restored"}, {"restored", "new UID"},
			{"new UID", "scope gone"},
			{"restored", "new UID", "new content", "held", "edited"}, {"restored", "new content", "released"},
			{"not its turn"}, {"not its turn", "new content", "no record"}, {"not its turn", "restored", "new UID"},
		},
		hold.Withdraw: {{"missing", "removed"}, {"new UID", "removed"}, {"restored", "missing", "released", "removed"}},
	} {
		for _, names := range cases {
			if got := situationOf(names...).decide(); got != want {
				t.Errorf("%q: got action %d, want %d", names, got, want)
			}
		}
	}
}

func TestNothingIsWithdrawnWithoutTheHubsVerdict(t *testing.T) {
	order := []string{
		"restored", "new content", "bad content", "new UID", "Adopt", "held", "edited", "missing", "released",
		"removed", "wanted", "no answer", "scope gone", "no hub",
	}
	rapid.Check(t, func(t *rapid.T) {
		var names []string
		for _, name := range order {
			if rapid.Bool().Draw(t, name) {
				names = append(names, name)
			}
		}
		s := situationOf(names...)
		if s.decide() != hold.Withdraw {
			return
		}
		held := s.differentPast() && !s.released()
		if held || s.verdict.Finding != link.Removed {
			t.Fatalf("withdrawn when %q", names)
		}
	})
}
