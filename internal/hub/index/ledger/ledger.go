// Package ledger orders all indexes of all hubs with one ConfigMap. It guarantees that a deposed leader cannot publish,
// and that an agent can tell a restored hub from one that has only moved on.
//
// A new leader calls BeginTerm, which writes a random term. Before each publication, Advance raises a counter by
// compare-and-swap, and the index carries that position. Check reads live that the term still runs.
package ledger

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	ledgerName   = v1alpha1.LedgerName
	ledgerKey    = "ledger.json"
	ledgerFormat = 1
	// A hub that cannot get started begins term after term. These would push the agents' last position out of the
	// history, and the hub would look restored. So after maxIdleTerms with no news, a term is tentative until it is about
	// to publish, and leaves no trace if it never does. An ordinary start is spared that second write.
	maxIdleTerms = 5
)

// ErrNewer means that this version cannot lead.
var ErrNewer = errors.New("a newer Fairlead wrote the ledger: run that version")

// Ledger is the leader's copy of the one object that orders all indexes. After any error it is useless: a write may or
// may not have happened, or someone else leads.
type Ledger struct {
	kube     *guard.Client
	object   *corev1.ConfigMap
	timeline link.Timeline
	// tentative means that no agent has heard of this term.
	tentative bool
}

type document struct {
	Format        int             `json:"format"`
	link.Position                 // inlined in the JSON
	History       []link.Position `json:"history,omitempty"`
	Tentative     bool            `json:"tentative,omitempty"`
}

// read reads live. A missing ledger comes back empty, with no UID.
func read(ctx context.Context, kube *guard.Client) (*Ledger, error) {
	l := &Ledger{kube: kube, object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.HubNamespace, Name: ledgerName}}}
	switch err := kube.Refresh(ctx, l.object); {
	case errors.Is(err, guard.ErrGone):
		return l, nil
	case err != nil:
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	var stored document
	err := json.Unmarshal([]byte(l.object.Data[ledgerKey]), &stored)
	if stored.Format > ledgerFormat {
		return nil, ErrNewer
	}
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s/%s is damaged; delete it, and agents will treat this hub as restored: %w", v1alpha1.HubNamespace, ledgerName, err)
	}
	l.timeline = link.Timeline{Ledger: l.object.UID, Position: stored.Position, History: stored.History}
	l.tentative = stored.Tentative
	return l, nil
}

// BeginTerm ends the last term where it stands, which stops that term's leader from publishing.
func BeginTerm(ctx context.Context, kube *guard.Client) (*Ledger, error) {
	l, err := read(ctx, kube)
	if err != nil {
		return nil, err
	}
	next := l.timeline
	if l.tentative {
		next.Term = "" // which keeps it out of the history
	}
	next = next.NextTerm(rand.Text()[:16])
	l.tentative = len(next.History) >= maxIdleTerms && next.History[maxIdleTerms-1].Counter == next.Counter
	return l, l.swap(ctx, next)
}

// Timeline is where the ledger stands.
func (l *Ledger) Timeline() link.Timeline { return l.timeline }

// Confirm comes before a term's first index.
func (l *Ledger) Confirm(ctx context.Context) error {
	if !l.tentative {
		return nil
	}
	return l.Advance(ctx)
}

// Advance comes before changed indexes are published.
func (l *Ledger) Advance(ctx context.Context) error {
	l.tentative = false
	next := l.timeline
	next.Counter++
	return l.swap(ctx, next)
}

func (l *Ledger) swap(ctx context.Context, next link.Timeline) error {
	data, err := json.Marshal(document{Format: ledgerFormat, Position: next.Position, History: next.History, Tentative: l.tentative})
	if err != nil {
		return err
	}
	l.object.Data = map[string]string{ledgerKey: string(data)}
	if err := l.kube.Save(ctx, l.object); err != nil {
		return fmt.Errorf("write the ledger: %w", err)
	}
	l.timeline, l.timeline.Ledger = next, l.object.UID
	return nil
}

// ErrMoved ends a term.
var ErrMoved = errors.New("the ledger is not where this hub left it: another hub leads, or etcd was restored")

// Check reads live that the ledger is in the term of published, and no further back.
func Check(ctx context.Context, kube *guard.Client, published link.Timeline) error {
	live, err := read(ctx, kube)
	if err == nil && (live.timeline.Term != published.Term || !live.timeline.Reaches(published)) {
		return ErrMoved
	}
	return err
}
