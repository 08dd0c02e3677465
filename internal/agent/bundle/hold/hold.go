// Package hold is the one table that decides whether the agent takes an offer, deletes what it has, or holds it: keeps it
// untouched until an operator edits the source or runs 'fairlead cluster release'.
//
// The reconcilers of Bundles and of Argo CD's objects each turn a delivery into Facts and call Decide. After Ask they
// fetch the hub's verdict, and call it again. Decide gives Withdraw only on a verdict that the source was removed, and
// after a restore only if an operator has released the hold as well. It reads and writes nothing.
package hold

import "github.com/fairlead-io/fairlead/internal/link"

// DifferentPastCause tells an operator how a hub comes to have a different past.
const DifferentPastCause = "the hub was restored or rebuilt, or this cluster was registered anew"

// Action is what to do with one delivery.
type Action int

const (
	// Keep repairs drift against what was delivered, and deletes nothing.
	Keep Action = iota
	// Hold is Keep, until an edit or a release.
	Hold
	// Ask needs the hub's verdict on the source that was delivered.
	Ask
	// Apply makes the offer the delivery's content, in place.
	Apply
	// Withdraw deletes what was delivered.
	Withdraw

	// Decide returns none of the following. They are for the cases that only one kind of delivery has.

	// Refuse is Keep, because the offered content does not render.
	Refuse
	// Wait takes nothing from the hub until a later index.
	Wait
	// Cascade deletes an Argo CD Application with its workloads.
	Cascade
)

// Facts describe something that the cluster has, while the hub is followed.
type Facts struct {
	// DifferentPast means that it was delivered before the hub was restored or rebuilt.
	DifferentPast bool
	// Released means that an operator has released this very hold.
	Released bool
	// Orphanable means that the verdict Orphaned counts as a removal.
	Orphanable bool
	// Offer is nil if the index lacks the name, and Verdict until the hub was asked.
	Offer   *Offer
	Verdict *link.Verdict
}

// Offer says how the source in the index relates to what the cluster has.
type Offer struct {
	// SameSource means that it is the source that was delivered, and no namesake.
	SameSource bool
	// Adopts means that a namesake takes over its predecessor's objects in place.
	Adopts bool
	// Harmless means that taking it loses nothing that the hub could have forgotten.
	Harmless bool
	// EditedSinceHeld and DeletedSinceHeld mean that someone has done so after the hold began.
	EditedSinceHeld, DeletedSinceHeld bool
}

// Found reports whether the hub was asked, and gave that answer.
func (f Facts) Found(finding link.Finding) bool {
	return f.Verdict != nil && f.Verdict.Finding == finding
}

// InDoubt means that what the hub offers may not be anyone's decision about what the cluster has.
func (f Facts) InDoubt() bool { return f.DifferentPast || f.Found(link.ScopeGone) }

func (f Facts) removed() bool {
	orphaned := f.Orphanable && f.Found(link.Orphaned)
	return orphaned || f.Found(link.Removed)
}

// Decide is the table. The first match wins.
func (f Facts) Decide() Action {
	var offer Offer
	if f.Offer != nil {
		offer = *f.Offer
	}
	if !f.InDoubt() {
		switch {
		case offer.SameSource:
			return Apply
		case f.Verdict == nil:
			return Ask
		case !f.removed():
			return Keep
		case offer.Adopts:
			return Apply
		}
		return Withdraw
	}
	switch {
	case offer.Harmless, offer.EditedSinceHeld, f.Offer != nil && f.Released:
		return Apply
	// A deletion counts as an edit once the hub confirms that it was not the scope's doing.
	case offer.DeletedSinceHeld && f.Verdict == nil:
		return Ask
	case offer.DeletedSinceHeld && f.Found(link.Terminating):
		return Apply
	case !f.Released:
		return Hold
	case f.Verdict == nil:
		return Ask
	case f.removed():
		return Withdraw
	}
	return Keep
}
