package store

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/guard"
)

// Verb is one of guard's writes. It leaves the server's reply in the object.
type Verb func(context.Context, client.Object) error

// Write sends obj and keeps the reply, which obj then contains and shares with the Store.
func (s *Store) Write(ctx context.Context, verb Verb, obj *Object) error {
	key, owner := KeyOf(obj), ownerOf(obj)
	err := verb(ctx, obj)
	switch {
	case err == nil && obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0:
		// The reply to removing the last finalizer does not say that the object is gone.
		s.Doubt(key, owner)
		_, _ = s.Refresh(ctx, key) // the doubt outlasts a failure
	case err == nil:
		s.observe(obj)
	case guard.OutcomeUnknown(err) || guard.LostRace(err):
		s.Doubt(key, owner)
	}
	return err
}

// Delete removes obj if it is still exactly that, and learns whether a finalizer keeps it.
func (s *Store) Delete(ctx context.Context, obj *Object) error {
	err := s.client.DeleteUnchanged(ctx, obj)
	s.Doubt(KeyOf(obj), ownerOf(obj))
	if err == nil {
		_, _ = s.Refresh(ctx, KeyOf(obj)) // the doubt outlasts a failure
	}
	return err
}

// Attempt runs try on obj, and after a conflict or a lost reply on a live read of it. It returns guard.ErrGone rather
// than go on with a namesake.
func (s *Store) Attempt(ctx context.Context, obj *Object, try func(current *Object) error) error {
	first := true
	return guard.Retry(ctx, func() error {
		if first {
			first = false
			return try(obj)
		}
		live, err := s.Confirm(ctx, obj)
		if err != nil {
			return err
		}
		return try(live)
	})
}

// Edit is Attempt for an update: change edits a copy and says whether it changed anything. It returns the object as it
// is afterwards, or obj with an error.
func (s *Store) Edit(ctx context.Context, verb Verb, obj *Object, change func(*Object) bool) (*Object, error) {
	result := obj
	err := s.Attempt(ctx, obj, func(current *Object) error {
		if edited := current.DeepCopy(); change(edited) {
			if err := s.Write(ctx, verb, edited); err != nil {
				return err
			}
			current = edited
		}
		result = current
		return nil
	})
	return result, err
}

// Confirm reads obj live. It returns guard.ErrGone if the name is free or means another object.
func (s *Store) Confirm(ctx context.Context, obj *Object) (*Object, error) {
	live, err := s.Refresh(ctx, KeyOf(obj))
	same := live != nil && live.GetUID() == obj.GetUID()
	if err == nil && !same {
		return nil, fmt.Errorf("%s: %w", Describe(obj), guard.ErrGone)
	}
	return live, err
}

// Refresh reads one name live and keeps what it finds. It returns nil if the name is free.
func (s *Store) Refresh(ctx context.Context, key Key) (*Object, error) {
	s.mu.RLock()
	known, serial := s.get(key), s.doubts[key].serial
	s.mu.RUnlock()
	live := s.Resource.New(key)
	switch err := s.client.Get(ctx, key, live); {
	case err == nil:
		s.observe(live)
	case !apierrors.IsNotFound(err) || guard.NotServed(err):
		return nil, fmt.Errorf("read %s: %w", Describe(s.Resource.New(key)), err)
	default:
		if live = nil; known != nil {
			s.observeGone(known)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.doubts[key].serial == serial {
		delete(s.doubts, key)
	}
	return live, nil
}

// Describe names an object for people: "ConfigMap default/settings".
func Describe(obj *Object) string { return obj.GetKind() + " " + QualifiedName(obj) }

// QualifiedName is namespace/name, or the name alone for a cluster-scoped object.
func QualifiedName(obj *Object) string {
	if namespace := obj.GetNamespace(); namespace != "" {
		return namespace + "/" + obj.GetName()
	}
	return obj.GetName()
}
