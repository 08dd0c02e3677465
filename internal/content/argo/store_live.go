package argo

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// Get is Cached, but reads live while the cache is behind a write.
func (s *Store) Get(ctx context.Context, key Key) (*Object, error) {
	s.mu.RLock()
	written, marked := s.written[key]
	s.mu.RUnlock()
	obj := s.Cached(key)
	if !marked {
		return obj, nil
	}
	if obj != nil {
		if order, err := resourceversion.CompareResourceVersion(obj.GetResourceVersion(), written); err == nil && order >= 0 {
			s.remark(key, written, nil)
			return obj, nil
		}
	}
	live, err := s.Live(ctx, key)
	// The mark stays while the cache still shows an object that is gone.
	if ghost := live == nil && obj != nil; err == nil && !ghost {
		s.remark(key, written, live)
	}
	return live, err
}

// remark replaces a mark by the version of live, or drops it, unless a write has come between.
func (s *Store) remark(key Key, was string, live *Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch now, marked := s.written[key]; {
	case !marked || now != was:
	case live == nil:
		delete(s.written, key)
	default:
		s.written[key] = live.GetResourceVersion()
	}
}

func (s *Store) mark(key Key, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written == nil {
		s.written = map[Key]string{}
	}
	s.written[key] = version
}

// Live reads from the API server. It returns nil for an object that does not exist, and guard.NotServed tells an error
// that comes from a missing CRD.
func (s *Store) Live(ctx context.Context, key Key) (*Object, error) {
	obj := key.New()
	switch err := s.Kube.Get(ctx, client.ObjectKeyFromObject(obj), obj); {
	case apierrors.IsNotFound(err) && !guard.NotServed(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	obj.SetManagedFields(nil)
	return obj, nil
}

// Save creates obj, or updates it if it was read and has not changed since.
func (s *Store) Save(ctx context.Context, obj *Object, createNamespace bool) error {
	key, creating := KeyOf(obj), obj.GetUID() == ""
	err := s.Kube.Save(ctx, obj)
	if creating && apierrors.IsNotFound(err) && !guard.NotServed(err) {
		if !createNamespace {
			return fmt.Errorf("%w: create it, or set spec.argocd.createNamespace on the Cluster", err)
		}
		err = s.Kube.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: key.Namespace}})
		if err == nil || errors.Is(err, guard.ErrExists) {
			err = s.Kube.Create(ctx, obj)
		}
	}
	switch {
	case err == nil && Terminating(obj):
		s.mark(key, "") // it may be gone now
	case err == nil:
		obj.SetManagedFields(nil)
		s.mark(key, obj.GetResourceVersion())
	case guard.LostRace(err), guard.OutcomeUnknown(err):
		s.mark(key, "")
	}
	return kube.Redact(obj, err)
}

// Try returns what an update would store, and stores nothing.
func (s *Store) Try(ctx context.Context, obj *Object) (*Object, error) {
	stored := obj.DeepCopy()
	err := s.Kube.DryRun().Update(ctx, stored)
	if guard.LostRace(err) {
		s.mark(KeyOf(obj), "")
	}
	return stored, kube.Redact(obj, err)
}

// Delete removes obj if it has not changed, so with the finalizers that were read and no others.
func (s *Store) Delete(ctx context.Context, obj *Object) error {
	defer s.mark(KeyOf(obj), "")
	return kube.Redact(obj, s.Kube.DeleteUnchanged(ctx, obj))
}

// DeleteAlone removes obj and leaves its workloads.
func (s *Store) DeleteAlone(ctx context.Context, obj *Object) error {
	if disarmed := Disarmed(obj); disarmed != nil {
		if err := s.Save(ctx, disarmed, false); err != nil {
			return err
		}
		if obj = disarmed; Disarmed(obj) != nil {
			return errors.New("an admission webhook puts Argo CD's finalizer back, which would delete the workloads too")
		}
	}
	return s.Delete(ctx, obj)
}

// ReadScope finds what objects of one kind and namespace stand on. They are in the order in which they were taken from
// the cache. Those before the one numbered first are gone by now.
func (s *Store) ReadScope(ctx context.Context, objects ...*Object) (scope link.Scope, first int, err error) {
	key := KeyOf(objects[0])
	scope.CRDUID = s.of(key.Kind).crd
	var namespace corev1.Namespace
	if err := s.Kube.Get(ctx, client.ObjectKey{Name: key.Namespace}, &namespace); client.IgnoreNotFound(err) != nil {
		return scope, 0, fmt.Errorf("read Namespace %s: %w", key.Namespace, err)
	}
	scope.NamespaceUID = namespace.UID
	// An object that still lives shows that this is its scope and no namesake. It shows the same for all that the cache
	// had with it or later, since an earlier namespace was empty before this one was made.
	for i, obj := range objects {
		live, err := s.Live(ctx, KeyOf(obj))
		lives := live != nil && live.GetUID() == obj.GetUID()
		if lives || err != nil {
			return scope, i, err
		}
	}
	return scope, len(objects), nil
}
