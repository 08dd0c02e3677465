package apply

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// A Job or a Pod that has run is not made again when it is cleared away, until its manifest changes. A Job that clears
// itself away has outcomeFinalizer until the inventory has its outcome, so that this is true after a crash too.

// Ran is the outcome of a Job or a Pod.
type Ran struct {
	// Manifest is a digest of the manifest without marks, so that a restored owner does not run it again.
	Manifest string `json:"manifest"`
	Failed   bool   `json:"failed,omitempty"`
}

// RetryFailed has the Jobs that failed and were cleared away made again.
func (v Inventory) RetryFailed() {
	for _, i := range v {
		if i.Ran != nil && i.Ran.Failed {
			i.Ran = nil
		}
	}
}

func manifestDigest(obj *unstructured.Unstructured) string {
	data, _ := json.Marshal(obj.Object) // it came from JSON
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

func expires(obj *unstructured.Unstructured) bool {
	ttl, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "ttlSecondsAfterFinished")
	return ttl != nil && obj.GroupVersionKind().GroupKind() == jobKind
}

// recordEnding records the outcome of an object that was made from the manifest. One that failed and does not expire is
// made again if someone deletes it, since that is how people ask for another try.
func recordEnding(t target, live *observed, digest string) {
	if live == nil || live.marks.applied != digest {
		return
	}
	failedForGood := live.ending.failed && expires(t.manifest)
	if failedForGood || live.ending.succeeded {
		t.item.Ran = &Ran{Manifest: manifestDigest(t.manifest), Failed: live.ending.failed}
		// If its create was never noted, the item would pass for one that has yet to be made.
		if i := t.item; i.UID != live.UID {
			i.SourceUID, i.UID, i.Applied, i.Fields, i.Unanswered = live.marks.sourceUID, live.UID, digest, live.fields, time.Time{}
		}
	}
}

func (o *observed) ended() bool { return o.ending.succeeded || o.ending.failed }

// hasRun returns the result for an object that is gone, or going, after it ran with this manifest.
func hasRun(t target, live *observed) (Result, bool) {
	ran := t.item.Ran
	switch present := live != nil && live.DeletionTimestamp == nil; {
	case present || ran == nil || ran.Manifest != manifestDigest(t.manifest):
		return Result{}, false
	case ran.Failed:
		message := fmt.Sprintf("%s has failed and was cleared away: change it, or run 'fairlead bundle retry'", t.item.ID())
		return Result{Settled: true, Reason: ReasonUnhealthy, Message: message}, true
	}
	return Result{Settled: true}, true
}

// keepUntilSeen adds the finalizer to what is about to be written. Live is nil for a create.
func keepUntilSeen(wanted *unstructured.Unstructured, live *observed) {
	creating, pending := live == nil && expires(wanted), live != nil && live.outcomePending
	if creating || pending {
		controllerutil.AddFinalizer(wanted, outcomeFinalizer)
	}
}

// releaseJobs drops the finalizer of each Job that has ended or is being deleted, once the inventory is saved.
func (p *Pass) releaseJobs(ctx context.Context, set *Set, targets []target) error {
	seen := map[*Item]types.UID{}
	due := slices.DeleteFunc(slices.Clone(targets), func(t target) bool {
		if t.err != nil || t.item.GVK().GroupKind() != jobKind {
			return true
		}
		live := p.Applier.watches.cached(t.item)
		if live == nil || !live.outcomePending || live.marks.source != p.Owner.Name {
			return true
		}
		_, digest := p.written(set, t)
		recordEnding(t, live, digest)
		seen[t.item] = live.UID
		return !live.ended() && live.DeletionTimestamp == nil
	})
	if len(due) == 0 {
		return nil
	}
	if err := p.Save(ctx); err != nil {
		return err
	}
	for _, t := range due {
		whole, err := p.readAnyVersion(ctx, t.item.GVK(), t.item.ID())
		if err == nil && whole != nil && whole.GetUID() == seen[t.item] {
			err = p.dropFinalizer(ctx, whole)
		}
		if err != nil {
			p.Outcome.Add(p.Memory.stepFailed(ReasonApplyFailed, "release "+t.item.ID().String(), t.item.ID(), err))
		}
	}
	return nil
}
