// Package apply makes one child match a hook's answer. It upholds quiet: a child differs only if someone changed a
// field that the hook sets, or the hook changed its answer. What the server defaulted, normalised or injected, and
// our own bookkeeping, never cause an update or a re-create.
//
// An Applier compares the hook's child with the live one (differs.go), merges the two with the record of the last
// answer (merge.go) or applies on the server, and writes through the child's Store.
package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// Strategy says how children are written.
type Strategy struct {
	Client *guard.Client
	// Manager, if set, selects server-side apply. It is Client's field manager.
	Manager string
}

// Applier writes the children of one parent. It is not safe for concurrent use.
type Applier struct {
	Strategy Strategy
	Owner    metav1.OwnerReference
	Memory   Memory
	// MayDelete is asked before each attempt at a deletion, with the child as it would be deleted.
	MayDelete func(context.Context, *store.Object) error
}

func (a *Applier) serverSide() bool { return a.Strategy.Manager != "" }

// Create makes a child. It returns guard.ErrExists if the name is taken.
func (a *Applier) Create(ctx context.Context, in *store.Store, desired *store.Object) error {
	obj := a.manifest(desired)
	if err := in.Write(ctx, a.create(a.Strategy.Client), obj); err != nil {
		return failed("create", desired, err)
	}
	a.settled(obj, desired)
	return nil
}

// Update brings a child into line, as far as its update method allows.
func (a *Applier) Update(ctx context.Context, in *store.Store, method mc.UpdateMethod, live, desired *store.Object) error {
	if method == "" || method == mc.OnDelete {
		return nil
	}
	inPlace := method == mc.InPlace || method == mc.RollingInPlace
	return a.attempt(ctx, "update", in, live, func(live *store.Object) error {
		outdated := a.madeFromAnother(live, desired)
		if inPlace && outdated {
			return a.write(ctx, in, live, desired)
		}
		differs, err := a.differs(ctx, live, desired)
		mayDiffer := differs || errors.Is(err, errUndecided)
		switch {
		case inPlace && mayDiffer:
			return a.write(ctx, in, live, desired)
		case err != nil:
			return err
		case differs:
			return a.makeWay(ctx, in, live, desired)
		case outdated && !a.serverSide():
			return in.Write(ctx, a.Strategy.Client.Update, record(live.DeepCopy(), desired))
		}
		return nil
	})
}

// Delete removes a child that the hook no longer wants.
func (a *Applier) Delete(ctx context.Context, in *store.Store, live *store.Object) error {
	return a.attempt(ctx, "delete", in, live, func(live *store.Object) error { return a.delete(ctx, in, live) })
}

// attempt decides again after each conflict, for as long as the child is ours.
func (a *Applier) attempt(ctx context.Context, action string, in *store.Store, child *store.Object, try func(*store.Object) error) error {
	err := in.Attempt(ctx, child, func(live *store.Object) error {
		if owner := metav1.GetControllerOfNoCopy(live); owner == nil || owner.UID != a.Owner.UID || live.GetDeletionTimestamp() != nil {
			return nil
		}
		return try(live)
	})
	if errors.Is(err, guard.ErrGone) {
		_, err = in.Refresh(ctx, store.KeyOf(child)) // which leads to another sync
	}
	return failed(action, child, err)
}

func (a *Applier) delete(ctx context.Context, in *store.Store, live *store.Object) error {
	if err := a.MayDelete(ctx, live); err != nil {
		return err
	}
	return in.Delete(ctx, live)
}

// makeWay deletes a child so that the next sync creates it anew, if a trial shows only the old one in the way.
func (a *Applier) makeWay(ctx context.Context, in *store.Store, live, desired *store.Object) error {
	switch err := a.Strategy.Client.TryCreate(ctx, a.manifest(desired)); {
	case err == nil:
		return a.delete(ctx, in, live)
	case refusal(err):
		return fmt.Errorf("it is kept, since its replacement would be refused: %w", err)
	default:
		return fmt.Errorf("it is kept, since its replacement could not be tried: %w", err)
	}
}

func (a *Applier) write(ctx context.Context, in *store.Store, live, desired *store.Object) error {
	if a.serverSide() && hasRecord(live) {
		live = withoutRecord(live.DeepCopy())
		if err := in.Write(ctx, a.Strategy.Client.Update, live); err != nil {
			return err
		}
	}
	obj, verb := a.update(a.Strategy.Client, live, desired)
	err := in.Write(ctx, verb, obj)
	if apierrors.IsInvalid(err) && !guard.LostRace(err) {
		err = a.reshape(ctx, in, live, desired, obj, err)
	}
	if err != nil {
		return err
	}
	a.settled(obj, desired)
	return nil
}

// reshape follows the refusal of obj, which was to update live. It gets past what the child has that cannot stand beside
// the hook's answer, such as a default beside a changed type. It leaves the stored child in obj.
func (a *Applier) reshape(ctx context.Context, in *store.Store, live, desired, obj *store.Object, refused error) error {
	err := in.Write(ctx, inPlace(func(ctx context.Context, obj *store.Object) (*store.Object, error) {
		if a.serverSide() {
			return a.Strategy.Client.Reshape(ctx, obj, live, refused)
		}
		return a.Strategy.Client.UpdateRefused(ctx, a.manifest(desired), obj, refused)
	}), obj)
	if errors.Is(err, guard.ErrImmutable) {
		return immutableError(err)
	}
	if err != nil {
		in.Doubt(store.KeyOf(live), a.Owner.UID) // the first of several writes may have landed
	}
	return err
}

// immutableError leaves out the server's wording, which can quote a whole pod template before it gives the reason.
func immutableError(refused error) error {
	fields := sets.New[string]()
	for _, cause := range guard.Causes(refused) {
		field, _, _ := strings.Cut(cause.Field, "[")
		fields.Insert(field)
	}
	return fmt.Errorf(
		"the change of %s needs a new object, since it is immutable: delete the child, or set its updateStrategy.method to Recreate",
		strings.Join(sets.List(fields), ", "))
}

// manifest is what creates a child, and under server-side apply also what updates it.
func (a *Applier) manifest(desired *store.Object) *store.Object {
	obj := own(&store.Object{Object: runtime.DeepCopyJSON(clean(desired.Object))}, a.Owner)
	if a.serverSide() {
		delete(obj.Object, "status")
		return obj
	}
	return record(obj, desired)
}

func (a *Applier) create(c *guard.Client) store.Verb {
	if a.serverSide() {
		return inPlace(c.ApplyNew)
	}
	return c.Create
}

// update returns the object to send for an update, and how to send it.
func (a *Applier) update(c *guard.Client, live, desired *store.Object) (*store.Object, store.Verb) {
	if a.serverSide() {
		return a.manifest(desired), inPlace(func(ctx context.Context, obj *store.Object) (*store.Object, error) {
			return c.Apply(ctx, obj, live)
		})
	}
	merged := mergeMaps(essence(live.Object), recorded(live).Fields, essence(desired.Object))
	return record(own(rebuild(merged, live), a.Owner), desired), c.Update
}

func inPlace(apply func(context.Context, *store.Object) (*store.Object, error)) store.Verb {
	return func(ctx context.Context, obj client.Object) error {
		stored, err := apply(ctx, obj.(*store.Object))
		if err == nil {
			*obj.(*store.Object) = *stored
		}
		return err
	}
}

func failed(action string, obj *store.Object, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %s%w", action, store.Describe(obj), recordRemedy(err), kube.Redact(obj, err))
}
