package link

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// MaxHistory is how many earlier terms a Timeline remembers.
const MaxHistory = 100

// Position is a point in a ledger.
type Position struct {
	// Term is random, and new each time a hub starts to lead.
	Term    string `json:"term"`
	Counter int64  `json:"counter"`
}

// Timeline is a ledger's position, and the way that led there.
type Timeline struct {
	Ledger types.UID `json:"ledger,omitempty"`
	Position
	// History has the last position of each earlier term, the newest first.
	History []Position `json:"history,omitempty"`
}

// NextTerm returns the timeline with its term ended and a new one begun.
func (t Timeline) NextTerm(term string) Timeline {
	if t.Term != "" {
		t.History = slices.Concat([]Position{t.Position}, t.History[:min(len(t.History), MaxHistory-1)])
	}
	t.Term = term
	return t
}

// Reaches reports whether t is at other's position, or has passed through it.
func (t Timeline) Reaches(other Timeline) bool {
	covers := func(p Position) bool { return p.Term == other.Term && p.Counter >= other.Counter }
	covered := covers(t.Position) || slices.ContainsFunc(t.History, covers)
	return t.Ledger == other.Ledger && covered
}

// Relation says how an offered timeline stands to the one that an agent knows.
type Relation int

// The relations.
const (
	// Continues is the ordinary case.
	Continues Relation = iota
	// Earlier comes from a deposed leader, or from a late reply.
	Earlier
	// DifferentPast comes from a restored or rebuilt hub.
	DifferentPast
)

// Relate compares an offered timeline with t.
func (t Timeline) Relate(offered Timeline) Relation {
	switch {
	case offered.Reaches(t):
		return Continues
	case t.Reaches(offered):
		return Earlier
	}
	return DifferentPast
}
