package hold

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/internal/link"
)

func TestTheTable(t *testing.T) {
	found := func(finding link.Finding) *link.Verdict { return &link.Verdict{Finding: finding} }
	removed, scopeGone := found(link.Removed), found(link.ScopeGone)
	same, namesake, deleted := &Offer{SameSource: true}, &Offer{}, &Offer{DeletedSinceHeld: true}
	for name, c := range map[string]struct {
		facts Facts
		want  Action
	}{
		"an edit":                        {Facts{Offer: same}, Apply},
		"missing":                        {Facts{}, Ask},
		"missing, and no answer":         {Facts{Verdict: &link.Verdict{}}, Keep},
		"missing, but wanted":            {Facts{Verdict: found(link.Wanted)}, Keep},
		"removed":                        {Facts{Verdict: removed}, Withdraw},
		"orphaned":                       {Facts{Orphanable: true, Verdict: found(link.Orphaned)}, Withdraw},
		"orphaned, which it cannot be":   {Facts{Verdict: found(link.Orphaned)}, Keep},
		"a namesake":                     {Facts{Offer: namesake}, Ask},
		"a namesake that adopts":         {Facts{Offer: &Offer{Adopts: true}}, Ask},
		"replaced":                       {Facts{Offer: namesake, Verdict: removed}, Withdraw},
		"replaced by one that adopts":    {Facts{Offer: &Offer{Adopts: true}, Verdict: removed}, Apply},
		"its scope is gone":              {Facts{Verdict: scopeGone}, Hold},
		"a new scope, the same content":  {Facts{Offer: &Offer{Harmless: true}, Verdict: scopeGone}, Apply},
		"a new scope, other content":     {Facts{Offer: namesake, Verdict: scopeGone}, Hold},
		"restored without it":            {Facts{DifferentPast: true}, Hold},
		"restored, whatever the verdict": {Facts{DifferentPast: true, Verdict: removed}, Hold},
		"restored with other content":    {Facts{DifferentPast: true, Offer: &Offer{SameSource: true, Adopts: true}}, Hold},
		"restored with the same content": {Facts{DifferentPast: true, Offer: &Offer{Harmless: true}}, Apply},
		"held, then edited":              {Facts{DifferentPast: true, Offer: &Offer{EditedSinceHeld: true}}, Apply},
		"held, then deleted":             {Facts{DifferentPast: true, Offer: deleted}, Ask},
		"held, then deleted on purpose":  {Facts{DifferentPast: true, Offer: deleted, Verdict: found(link.Terminating)}, Apply},
		"held, then lost with its scope": {Facts{DifferentPast: true, Offer: deleted, Verdict: scopeGone}, Hold},
		"released, and offered":          {Facts{DifferentPast: true, Released: true, Offer: namesake}, Apply},
		"released, and missing":          {Facts{DifferentPast: true, Released: true}, Ask},
		"released, but wanted":           {Facts{DifferentPast: true, Released: true, Verdict: found(link.Wanted)}, Keep},
		"released, and removed":          {Facts{DifferentPast: true, Released: true, Verdict: removed}, Withdraw},
	} {
		if got := c.facts.Decide(); got != c.want {
			t.Errorf("%s: got action %d, want %d", name, got, c.want)
		}
	}
}

func TestAWithdrawalNeedsARemovalAndAfterARestoreARelease(t *testing.T) {
	findings := []link.Finding{"", link.Removed, link.Orphaned, link.Wanted, link.ScopeGone, link.Terminating}
	rapid.Check(t, func(t *rapid.T) {
		f := Facts{
			DifferentPast: rapid.Bool().Draw(t, "restored"), Released: rapid.Bool().Draw(t, "released"),
			Offer: rapid.Ptr(rapid.Make[Offer](), true).Draw(t, "offer"),
		}
		if f.Decide() == Withdraw {
			t.Fatal("withdrawn before the hub was asked")
		}
		f.Verdict = &link.Verdict{Finding: rapid.SampledFrom(findings).Draw(t, "finding")}
		held := f.DifferentPast && !f.Released
		switch act := f.Decide(); {
		case act == Ask:
			t.Fatal("the hub is asked twice")
		case act == Withdraw && held, act == Withdraw && f.Verdict.Finding != link.Removed:
			t.Fatal("withdrawn in doubt")
		}
	})
}
