package argocd

import (
	"github.com/fairlead-io/fairlead/internal/agent/bundle/hold"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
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

// decide is the table in docs/guides/argocd.md: the cases that only copies have, ahead of those of package hold.
func (s situation) decide() hold.Action {
	cascading := s.entry != nil && s.entry.offer.Cascade
	switch {
	case s.missing && cascading:
		return hold.Withdraw
	case !s.linked, s.entry != nil && s.entry.content == nil:
		return hold.Keep
	}
	facts := hold.Facts{DifferentPast: s.stamp.Epoch != s.epoch, Released: s.released, Verdict: s.verdict}
	sameUID := s.entry != nil && s.entry.offer.UID == s.stamp.UID
	sameIdentity := s.entry != nil && s.entry.identity() == s.stamp.Identity
	same := sameUID || sameIdentity
	// A deletion on either side needs a verdict, even for the same source.
	beingDeleted := cascading && sameUID
	undisturbed := same && !s.missing && !beingDeleted
	if s.verdict != nil && !facts.InDoubt() && !undisturbed {
		wanted := facts.Found(link.Wanted) || !sameUID
		switch {
		case same && cascading && facts.Found(link.Terminating):
			return hold.Cascade
		case same && s.missing && wanted:
			return hold.Apply
		case same, s.missing && facts.Found(link.Terminating):
			// Made again now, a copy that was deleted on both sides would start to sync.
			return hold.Wait
		}
	}
	if s.entry != nil {
		facts.Offer = &hold.Offer{
			SameSource:       undisturbed,
			Adopts:           !cascading && s.entry.content.Upserts(),
			Harmless:         !cascading && s.entry.essence == s.stamp.Essence,
			EditedSinceHeld:  s.editedSinceHeld(),
			DeletedSinceHeld: s.deletedSinceHeld(),
		}
	}
	return facts.Decide()
}

func (s situation) heldAt() argo.HeldAt {
	if s.entry == nil {
		return s.stamp.HeldAt
	}
	return argo.HeldAt{Epoch: s.epoch, UID: s.entry.offer.UID, Digest: s.entry.offer.Digest, Cascade: s.entry.offer.Cascade}
}

// editedSinceHeld goes by content, since Argo CD's statuses move the generation too.
func (s situation) editedSinceHeld() bool {
	was, is := s.stamp.HeldAt, s.heldAt()
	return was.Epoch == is.Epoch && was.UID == is.UID && was.Digest != is.Digest
}

// deletedSinceHeld is for a restored hub.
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
	cause := hold.DifferentPastCause
	if s.verdict != nil && s.verdict.Finding == link.ScopeGone {
		cause = s.verdict.Reason
	}
	switch {
	case s.entry == nil:
		return "the source is missing, and " + cause + ": 'fairlead cluster release' deletes the copy and leaves its workloads"
	case s.entry.offer.Cascade:
		return "the source is being deleted, and " + cause + ": 'fairlead cluster release' deletes the copy and its workloads"
	}
	return "the source differs, and " + cause + ": edit it, or run 'fairlead cluster release'"
}
