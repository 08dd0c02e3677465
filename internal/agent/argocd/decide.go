package argocd

import (
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
)

// action is what to do about one name on a managed cluster.
type action int

const (
	// actKeep repairs drift against the stamp, and deletes nothing.
	actKeep action = iota
	// actHold is actKeep, until an edit or a release.
	actHold
	// actAsk needs the hub's verdict on the stamped source.
	actAsk
	// actWait does nothing until the index has caught up with a verdict.
	actWait
	// actApply makes the entry the copy's content, in place.
	actApply
	// actWithdraw deletes the copy and leaves its workloads.
	actWithdraw
	// actCascade deletes the copy with its workloads.
	actCascade
)

// situation is all that the decision about a stamped copy rests on.
type situation struct {
	stamp argo.Stamp
	// missing means that someone deleted the copy on the cluster.
	missing bool
	linked  bool
	epoch   string
	// entry is nil if the index lacks the name, and verdict until the hub was asked.
	entry    *entry
	verdict  *link.Verdict
	released bool
}

// decide is the table in docs/guides/argocd.md. The first match wins.
func (s situation) decide() action {
	same := s.entry != nil && (s.entry.UID == s.stamp.UID || s.entry.identity() == s.stamp.Identity)
	switch {
	case s.missing && s.entry != nil && s.entry.Cascade:
		return actWithdraw
	case !s.linked, s.entry != nil && s.entry.content == nil:
		return actKeep
	case s.stamp.Epoch != s.epoch, s.found(link.ScopeGone):
		return s.decideInDoubt()
	case same && !s.missing && (!s.entry.Cascade || s.entry.UID != s.stamp.UID):
		return actApply
	case s.verdict == nil:
		return actAsk
	case same && s.entry.Cascade && s.found(link.Terminating):
		return actCascade
	case same && s.missing && (s.found(link.Wanted) || s.entry.UID != s.stamp.UID):
		return actApply
	case same, s.missing && s.found(link.Terminating):
		// Made again now, a copy that was deleted on both sides would start to sync.
		return actWait
	case !s.found(link.Removed):
		return actKeep
	case s.entry != nil && !s.entry.Cascade && s.entry.content.Upserts():
		return actApply
	}
	return actWithdraw
}

func (s situation) found(finding link.Finding) bool {
	return s.verdict != nil && s.verdict.Finding == finding
}

// decideInDoubt is for when what the hub offers may not be anyone's decision about what we have.
func (s situation) decideInDoubt() action {
	switch {
	case s.entry != nil && (s.entry.essence == s.stamp.Essence && !s.entry.Cascade || s.editedSinceHeld() || s.released):
		return actApply
	case s.deletedSinceHeld() && s.verdict == nil:
		return actAsk
	case s.deletedSinceHeld() && s.found(link.Terminating):
		return actApply
	case !s.released:
		return actHold
	case s.verdict == nil:
		return actAsk
	case s.found(link.Removed):
		return actWithdraw
	}
	return actKeep
}

func (s situation) heldAt() argo.HeldAt {
	if s.entry == nil {
		return s.stamp.HeldAt
	}
	return argo.HeldAt{Epoch: s.epoch, UID: s.entry.UID, Digest: s.entry.Digest, Cascade: s.entry.Cascade}
}

// editedSinceHeld goes by content, since Argo CD's statuses move the generation too.
func (s situation) editedSinceHeld() bool {
	was, is := s.stamp.HeldAt, s.heldAt()
	return was.Epoch == is.Epoch && was.UID == is.UID && was.Digest != is.Digest
}

// deletedSinceHeld is for a restored hub. It counts as an edit once the hub confirms that it was not the scope's doing.
func (s situation) deletedSinceHeld() bool {
	was, is := s.stamp.HeldAt, s.heldAt()
	return s.stamp.Epoch != s.epoch && was.Epoch == is.Epoch && was.UID == is.UID && is.Cascade && !was.Cascade
}

// holdID stands for exactly what an operator saw held, so that a release never covers a later hold.
func (s situation) holdID() string {
	var offered argo.HeldAt
	if s.entry != nil {
		offered = s.heldAt()
	}
	return link.Fingerprint(s.stamp.On, s.stamp.UID, s.stamp.Epoch, s.stamp.Digest, s.stamp.Scope, s.epoch, offered)
}

func (s situation) holdMessage() string {
	cause := "the hub was restored or rebuilt, or this cluster was registered anew"
	if s.found(link.ScopeGone) {
		cause = s.verdict.Reason
	}
	switch {
	case s.entry == nil:
		return "the source is missing, and " + cause + ": 'fairlead cluster release' deletes the copy and leaves its workloads"
	case s.entry.Cascade:
		return "the source is being deleted, and " + cause + ": 'fairlead cluster release' deletes the copy and its workloads"
	}
	return "the source differs, and " + cause + ": edit it, or run 'fairlead cluster release'"
}
