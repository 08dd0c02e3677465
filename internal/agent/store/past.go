package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	pastName   = link.PastConfigMap
	pastKey    = "past.json"
	pastFormat = 1
)

// Past is the agent's place in its hub's history.
type Past struct {
	Format int `json:"format"`
	// Epoch is random, and new each time the hub turns out to have a different past. One write of it thus marks every
	// record as coming from before.
	Epoch      string        `json:"epoch"`
	ClusterUID types.UID     `json:"clusterUID"`
	Timeline   link.Timeline `json:"timeline"`
	// HadRecords tells an agent that has lost its records from one that finds the objects of an earlier installation.
	HadRecords bool `json:"hadRecords,omitempty"`
}

var errEarlierIndex = errors.New("the hub sent an index older than one already seen: it may be a deposed leader")

// Next returns the past that follows from accepting an index.
func (p Past) Next(index *link.Index) (Past, error) {
	next := Past{Format: pastFormat, Epoch: p.Epoch, ClusterUID: index.ClusterUID, Timeline: index.Timeline}
	if next.Timeline.Term == p.Timeline.Term {
		next.Timeline.History = p.Timeline.History
	}
	switch relation := p.Timeline.Relate(next.Timeline); {
	case relation == link.Earlier:
		return Past{}, errEarlierIndex
	case relation == link.DifferentPast, p.ClusterUID != next.ClusterUID:
		next.Epoch = rand.Text()[:16]
	}
	return next, nil
}

// KnownPast is the past of the last index that was accepted, or else the saved one.
func (s *Store) KnownPast() Past {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known
}

// Enter makes p the known past. It is saved only when a record is, so that a hub's restart costs its agents no write;
// but a new epoch is saved at once, and so is a past whose saved term is halfway out of the hub's history.
func (s *Store) Enter(ctx context.Context, p Past) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	saved := s.saved
	age := slices.IndexFunc(p.Timeline.History, func(end link.Position) bool { return end.Term == saved.Timeline.Term })
	if p.Epoch != saved.Epoch || age >= link.MaxHistory/2 {
		if err := s.writePast(ctx, p); err != nil {
			return err
		}
		if p.Epoch != saved.Epoch && saved.Epoch != "" {
			s.log.Warn("the hub has a different past: it was restored or rebuilt, or this cluster was registered anew. " +
				"Deliveries that differ are held")
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known = p
	return nil
}

func (p Past) covers(other Past) bool {
	knowsOfRecords := p.HadRecords || !other.HadRecords
	return p.Epoch == other.Epoch && p.Timeline.Reaches(other.Timeline) && knowsOfRecords
}

// savePast brings the saved past up to the known one, ahead of a record.
func (s *Store) savePast(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	known := s.KnownPast()
	known.HadRecords = true
	return s.writePast(ctx, known)
}

func (s *Store) writePast(ctx context.Context, p Past) error {
	p.HadRecords = p.HadRecords || s.saved.HadRecords
	if s.saved.covers(p) {
		return nil
	}
	current, object, err := s.readPast(ctx)
	if err != nil {
		return err
	}
	if !current.covers(p) { // it may, after a lost reply
		data, err := json.Marshal(p)
		if err != nil {
			return err
		}
		object.Data = map[string]string{pastKey: string(data)}
		if err := s.kube.Save(ctx, object); err != nil {
			return fmt.Errorf("write ConfigMap %s: %w", pastName, err)
		}
	}
	s.saved = p
	return nil
}

// readPast reads live.
func (s *Store) readPast(ctx context.Context) (Past, *corev1.ConfigMap, error) {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: link.AgentNamespace, Name: pastName}}
	if err := s.kube.Refresh(ctx, object); err != nil && !errors.Is(err, guard.ErrGone) {
		return Past{}, nil, fmt.Errorf("read ConfigMap %s: %w", pastName, err)
	}
	p, err := decodePast([]byte(object.Data[pastKey]))
	if err != nil {
		return Past{}, nil, fmt.Errorf("read ConfigMap %s: %w", pastName, err)
	}
	return p, object, nil
}

// decodePast returns an empty past for one that is missing or damaged, which makes any hub's past a different one.
func decodePast(data []byte) (Past, error) {
	var p Past
	switch readable := json.Unmarshal(data, &p) == nil; {
	case p.Format > pastFormat:
		return Past{}, ErrNewerFormat
	case !readable:
		return Past{}, nil
	}
	return p, nil
}

// SaverOf returns a savePast for what came with the index of p. Once that is saved, it neither saves nor
// waits for a later one.
func (s *Store) SaverOf(p Past) func(context.Context) error {
	var saved atomic.Bool
	return func(ctx context.Context) (err error) {
		if saved.Load() {
			return nil
		}
		s.saving.Lock()
		defer s.saving.Unlock()
		if !s.saved.covers(p) {
			err = s.writePast(ctx, s.KnownPast())
		}
		saved.Store(err == nil)
		return err
	}
}
