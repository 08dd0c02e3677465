package rollout

import (
	"testing"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// twoRevisions has "good" as revision 1 and "new" as revision 2, made from the inputs "v2".
func twoRevisions(stable, target int64) *Journal {
	j := &Journal{Inputs: "v2", Stable: stable, Target: target, Rolling: true, History: make([]storedRevision, 2)}
	j.History[0].Revision, j.History[1].Revision = v1alpha1.Revision{Number: 2, ID: "new"}, v1alpha1.Revision{Number: 1, ID: "good"}
	return j
}

func TestAHaltedRevisionDoesNotBecomeStableWhileItsSuccessorIsFetched(t *testing.T) {
	j := twoRevisions(1, 2)
	if j.follow(&v1alpha1.BundleSpec{}, "v3"); j.Stable != 1 || j.latest().Reached {
		t.Fatalf("got %+v", j)
	}
	if j.follow(&v1alpha1.BundleSpec{}, "v2"); j.Stable != 2 || j.Rolling {
		t.Fatalf("without a rollout, the revision that is asked for must reach all: got %+v", j)
	}
}

func TestUndoingAnUnfinishedRollbackWaitsForNoGate(t *testing.T) {
	j := twoRevisions(2, 1)
	if j.follow(&v1alpha1.BundleSpec{Paused: true}, "v2"); j.Target != 2 || j.Rolling {
		t.Fatalf("got %+v", j)
	}
}
