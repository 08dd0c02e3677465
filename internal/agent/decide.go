package agent

import (
	"slices"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

// action is what to do with one delivery.
type action int

const (
	// actKeep repairs drift against the record, and deletes nothing.
	actKeep action = iota
	// actRefuse is actKeep, because the offered content does not render.
	actRefuse
	// actHold is actKeep, until an edit or a release.
	actHold
	// actWait is actKeep, until it is this cluster's turn in a rollout.
	actWait
	// actAsk needs the hub's verdict on the recorded source.
	actAsk
	// actApply makes the offer the delivery's content, in place.
	actApply
	// actWithdraw deletes the delivery's objects, and then its record.
	actWithdraw
)

// situation is all that the decision about one delivery rests on.
type situation struct {
	record *record
	// view is nil while the hub cannot be followed, and offer is nil if its index lacks the source.
	view  *view
	offer *offer
	// content is the offer's, rendered.
	content *content
	// verdict is nil until the hub was asked.
	verdict *link.Verdict
}

// decide is the table in docs/reference/bundles.md. The first match wins.
func (s situation) decide() action {
	switch {
	case s.view == nil, s.record == nil && s.offer == nil:
		return actKeep
	case s.mustKeep():
		return actWait
	case s.inDoubt():
		return s.decideInDoubt()
	case s.offer != nil && (s.content.err != nil || s.record == nil || s.offer.UID == s.record.UID):
		return s.applyIfValid()
	case s.verdict == nil:
		return actAsk
	case !s.removed():
		return actKeep
	case s.offer != nil && s.offer.Policy.OnSourceReplaced == v1alpha1.ReplaceAdopt:
		return actApply
	}
	return actWithdraw
}

// mustKeep means that it is not this cluster's turn, and that taking the offer would change what it has.
func (s situation) mustKeep() bool {
	switch {
	case s.offer == nil || !s.offer.Keep:
		return false
	case s.record == nil || s.record.Withdrawing:
		return s.offer.Digest == ""
	}
	return !s.unchanged() || s.offer.UID != s.record.UID && !s.differentPast()
}

func (s situation) unchanged() bool { return s.record != nil && s.offer.input == s.record.input() }

// inDoubt means that what the hub offers may not be anyone's decision about what we have.
func (s situation) inDoubt() bool {
	return s.record != nil && (s.differentPast() || s.verdict != nil && s.verdict.Finding == link.ScopeGone)
}

func (s situation) differentPast() bool { return s.record.Epoch != s.view.past.Epoch }

func (s situation) decideInDoubt() action {
	switch {
	case s.offer != nil && (s.unchanged() || s.editedSinceHeld() || s.released() || s.rebuiltForOffer()):
		return s.applyIfValid()
	case !s.released():
		return actHold
	case s.verdict == nil:
		return actAsk
	case s.removed():
		return actWithdraw
	}
	return actKeep
}

// rebuiltForOffer means that the objects of a lost record bear the UID of the very source that is offered.
func (s situation) rebuiltForOffer() bool { return s.record.Rebuilt && s.record.UID == s.offer.UID }

// removed means that the hub has confirmed that the source is gone.
func (s situation) removed() bool {
	return s.verdict.Finding == link.Removed || s.verdict.Finding == link.Orphaned
}

func (s situation) applyIfValid() action {
	if s.content.err != nil {
		return actRefuse
	}
	return actApply
}

// sameHold reports whether the offer is the source that the record's hold began on.
func (s situation) sameHold() bool {
	at := s.record.HeldAt
	return at != nil && s.offer != nil && at.Epoch == s.view.past.Epoch && at.UID == s.offer.UID
}

func (s situation) editedSinceHeld() bool {
	return s.sameHold() && s.offer.Generation > s.record.HeldAt.Generation
}

// holdID stands for exactly what an operator saw held, so that a release never covers a later hold.
func (s situation) holdID() string {
	var offered string
	if s.offer != nil {
		offered = s.offer.input
	}
	return link.Fingerprint(s.record.UID, s.record.Epoch, s.record.Digest, s.record.Scope, s.view.past.ClusterUID, s.view.past.Epoch, offered)
}

func (s situation) released() bool { return slices.Contains(s.view.released, s.holdID()) || s.waived() }

// waiverID stands for one failure of a delete hook, so that no earlier release covers it. It is empty without one.
func (s situation) waiverID() string {
	if run := s.record.Release.FailedDeleteRun(); run != "" {
		return link.Fingerprint(s.holdID(), run)
	}
	return ""
}

func (s situation) waived() bool {
	return s.waiverID() != "" && slices.Contains(s.view.released, s.waiverID())
}

// question is what to ask the hub. A released withdrawal does not depend on the scope.
func (s situation) question() link.Confirmation {
	q := link.Confirmation{Source: s.record.Source, UID: s.record.UID, Term: s.view.past.Timeline.Term, ClusterUID: s.view.past.ClusterUID}
	if s.offer != nil {
		q.Offered = s.offer.UID
	}
	if s.offer != nil || !s.released() {
		q.Scope = &s.record.Scope
	}
	return q
}
