// Package uninstall takes a hub or an agent off a cluster.
//
// It upholds never-stuck, by releasing the finalizers that only the departing process would have, and
// no-deletion-on-doubt: it deletes Fairlead's own objects alone, and no namespace. Each step can be repeated.
//
// A Job first takes the Lease of the process that is leaving, so that none runs meanwhile. It then removes finalizers and
// deletes objects kind by kind. With Preview it only lists them.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

type object = unstructured.Unstructured

var (
	namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")
	secretKind    = corev1.SchemeGroupVersion.WithKind("Secret")
	configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	leaseKind     = coordinationv1.SchemeGroupVersion.WithKind("Lease")
)

// Job is one run of an uninstall.
type Job struct {
	Kube *guard.Client
	// Preview makes it say what it would do, and write nothing.
	Preview bool
	// Say is told of each change before it is made.
	Say func(change string)
}

// find reads obj in place, and reports whether it exists.
func (j Job) find(ctx context.Context, obj *object) (bool, error) {
	switch err := j.Kube.Refresh(ctx, obj); {
	case errors.Is(err, guard.ErrGone):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("read %s: %w", kube.Describe(obj), err)
	}
	return true, nil
}

// list finds nothing of a kind that is not served.
func (j Job) list(ctx context.Context, kind schema.GroupKind, opts ...client.ListOption) (found []*object, err error) {
	served, err := j.Kube.ServedKind(kind)
	if err == nil {
		found, err = kube.ListAll(ctx, j.Kube, served, opts...)
	}
	if guard.NotServed(err) {
		return nil, nil
	}
	return found, err
}

// remove deletes those of the named objects that exist.
func (j Job) remove(ctx context.Context, objects ...*object) error {
	for _, obj := range objects {
		exists, err := j.find(ctx, obj)
		if exists {
			j.Say("delete " + kube.Describe(obj))
			err = j.delete(ctx, obj)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j Job) delete(ctx context.Context, objects ...*object) error {
	for _, obj := range objects {
		if j.Preview {
			break
		}
		if err := j.Kube.Delete(ctx, obj); err != nil {
			return fmt.Errorf("delete %s: %w", kube.Describe(obj), err)
		}
	}
	return nil
}

// removeLabelled deletes a namespace's ConfigMaps and Secrets that have the label.
func (j Job) removeLabelled(ctx context.Context, namespace, label string) error {
	for _, kind := range []schema.GroupVersionKind{configMapKind, secretKind} {
		found, err := kube.ListAll(ctx, j.Kube, kind, client.InNamespace(namespace), client.HasLabels{label})
		if len(found) > 0 {
			j.Say(fmt.Sprintf("delete the %ss in %s that are labelled %s (%d)", kind.Kind, namespace, label, len(found)))
			err = j.delete(ctx, found...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unmark takes Fairlead's marks off every object of a kind, by an edit that reports whether there were any.
func (j Job) unmark(ctx context.Context, kind schema.GroupKind, what string, edit func(*object) bool) error {
	found, err := j.list(ctx, kind)
	if found = slices.DeleteFunc(found, func(obj *object) bool { return !edit(obj.DeepCopy()) }); len(found) == 0 {
		return err
	}
	j.Say(fmt.Sprintf("take %s off %s (%d)", what, kind, len(found)))
	for _, obj := range found {
		if j.Preview {
			break
		}
		err := j.Kube.Mutate(ctx, obj, func() error {
			edit(obj)
			return nil
		})
		if err != nil && !errors.Is(err, guard.ErrGone) {
			return fmt.Errorf("take %s off %s: %w", what, kube.Describe(obj), err)
		}
	}
	return nil
}

// alone runs work while the process that is being removed cannot, and then deletes its Lease.
func (j Job) alone(ctx context.Context, lease guard.Lease, work func(context.Context) error) error {
	namespace := kube.Named(namespaceKind, "", lease.Namespace)
	exists, err := j.find(ctx, namespace)
	switch {
	case err != nil:
		return err
	case j.Preview, !exists, namespace.GetDeletionTimestamp() != nil: // without its namespace, nobody holds the Lease
		return work(ctx)
	}
	if err := j.Kube.Alone(ctx, lease, work); err != nil {
		return err
	}
	j.Say = func(string) {}
	return j.remove(ctx, kube.Named(leaseKind, lease.Namespace, lease.Name))
}
