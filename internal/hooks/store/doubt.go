package store

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fairlead-io/fairlead/internal/guard"
)

// doubt marks a name that needs a live read.
type doubt struct {
	// serial keeps a read that began before the doubt arose from clearing it.
	serial int
	// owners may control the object, with or without the write. The set is never changed.
	owners sets.Set[types.UID]
	// unreadable is set once Settle has failed to read the name.
	unreadable bool
}

// Need tells whether a caller of Settle depends on an object in doubt.
type Need func(key Key, owners sets.Set[types.UID]) bool

// Named needs one object.
func Named(name Key) Need {
	return func(key Key, _ sets.Set[types.UID]) bool { return key == name }
}

// OwnedBy needs the objects that an owner controls, or may be about to.
func OwnedBy(owner types.UID) Need {
	return func(_ Key, owners sets.Set[types.UID]) bool { return owners.Has(owner) }
}

// Doubt has the next Settle read a name live. The owner is the controller that the write gave it, if any.
func (s *Store) Doubt(key Key, owner types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doubted++
	s.doubts[key] = doubt{serial: s.doubted, owners: s.doubts[key].owners.Clone().Insert(owner, ownerOf(s.get(key)))}
}

func ownerOf(obj *Object) types.UID {
	if obj != nil {
		if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
			return owner.UID
		}
	}
	return ""
}

// Settle reads live each object that a failed write has left in doubt. With none it makes no request. An object that
// cannot be read fails only the callers that need it, and only they try it again.
func (s *Store) Settle(ctx context.Context, need Need) error {
	return s.settle(ctx, need, true)
}

// SettleNeeded is Settle for a kind of which nobody reads more than they need. It spends no time on the rest.
func (s *Store) SettleNeeded(ctx context.Context, need Need) error {
	return s.settle(ctx, need, false)
}

func (s *Store) settle(ctx context.Context, need Need, tryOthers bool) error {
	s.mu.RLock()
	doubts := maps.Clone(s.doubts)
	s.mu.RUnlock()
	for key, d := range doubts {
		needed := need(key, d.owners)
		if worthATry := tryOthers && !d.unreadable; !needed && !worthATry {
			continue
		}
		// A kind that was uninstalled must not keep parents from finalizing.
		if _, err := s.Refresh(ctx, key); err != nil && !guard.NotServed(err) {
			if s.markUnreadable(key); needed {
				return err
			}
		}
	}
	return nil
}

func (s *Store) markUnreadable(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d, open := s.doubts[key]; open {
		d.unreadable = true
		s.doubts[key] = d
	}
}
