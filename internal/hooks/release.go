package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// A controller that puts finalizers on parents carries one itself, and a list of the resources concerned. Both are
// written before its first sync, so its parents are released even if it is edited or deleted while no engine runs.
const (
	controllerFinalizer = "fairlead.io/release-parents"
	finalizedAnnotation = "fairlead.io/finalizes.v1"
	releasePageSize     = 500
)

// finalizedBy returns the resources on which a controller needs its finalizer now.
func finalizedBy(controller *store.Object) (resources []string) {
	if controller == nil || controller.GetDeletionTimestamp() != nil {
		return nil
	}
	d, err := define(controller)
	if err != nil {
		return recordedBy(controller) // in doubt, release nothing
	}
	if d.needsFinalizer() {
		for _, rule := range d.parentRules {
			group := schema.FromAPIVersionAndKind(rule.APIVersion, "").Group
			resources = append(resources, schema.GroupResource{Group: group, Resource: rule.Resource}.String())
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}

// recordedBy returns the resources on which a controller's finalizer may still be.
func recordedBy(controller *store.Object) []string {
	return strings.Fields(controller.GetAnnotations()[finalizedAnnotation])
}

// finalizerTracker records where the controller of one name has put its finalizer, and takes it off where it is no longer needed.
type finalizerTracker struct {
	client      *guard.Client
	pool        *store.Pool
	controllers *store.Store

	// last is the controller as it was last served, for when it vanishes.
	last *store.Object
	// recorded is where last's finalizer may be. It outlasts the annotation, which replacing the object strips.
	recorded []string
}

// follow moves on to the object that has the controller's name now, which may be nil or not ours to serve.
func (f *finalizerTracker) follow(ctx context.Context, obj *store.Object, served bool) error {
	if vanished(f.last, obj) {
		// Someone took our finalizer off the controller. A namesake keeps what it needs itself.
		if err := f.releaseParents(ctx, f.last, finalizedBy(obj)); err != nil {
			return err
		}
		f.recorded = nil
	}
	if !served {
		f.last, f.recorded = nil, nil
		return nil
	}
	f.last = obj
	return f.sync(ctx)
}

// sync releases the parents that the controller no longer finalizes, and then records those that it does.
func (f *finalizerTracker) sync(ctx context.Context) error {
	return f.controllers.Attempt(ctx, f.last, func(current *store.Object) error {
		if identityOf(current) != identityOf(f.last) || !current.GetDeletionTimestamp().Equal(f.last.GetDeletionTimestamp()) {
			return fmt.Errorf("the controller changed: %w", guard.ErrGone) // and is reconciled afresh
		}
		f.last = current
		f.recorded = slices.Compact(slices.Sorted(slices.Values(append(recordedBy(current), f.recorded...))))
		if len(f.recorded) > len(recordedBy(current)) {
			// Stored again first, since the release may fail or be cut short.
			if err := f.record(ctx, f.recorded); err != nil {
				return err
			}
		}
		resources := finalizedBy(f.last)
		if err := f.releaseParents(ctx, f.last, resources); err != nil {
			return err
		}
		return f.record(ctx, resources)
	})
}

// record stores the resources on which the controller's finalizer may be.
func (f *finalizerTracker) record(ctx context.Context, resources []string) error {
	edited, changed, list := f.last.DeepCopy(), false, (*string)(nil)
	if len(resources) > 0 {
		list = new(strings.Join(resources, " "))
		changed = edited.GetDeletionTimestamp() == nil && controllerutil.AddFinalizer(edited, controllerFinalizer)
	} else {
		changed = controllerutil.RemoveFinalizer(edited, controllerFinalizer)
	}
	if changed || !slices.Equal(resources, recordedBy(f.last)) {
		edited.SetAnnotations(protocol.Patch(edited.GetAnnotations(), map[string]*string{finalizedAnnotation: list}))
		if err := f.controllers.Write(ctx, f.client.Update, edited); err != nil {
			return fmt.Errorf("record which parents get a finalizer: %w", err)
		}
		f.last = edited
	}
	f.recorded = resources
	return nil
}

// releaseParents takes a controller's finalizer off all objects of the resources it recorded, but for those kept. It
// calls no hook and deletes nothing.
func (f *finalizerTracker) releaseParents(ctx context.Context, controller *store.Object, kept []string) error {
	for _, name := range f.recorded {
		if slices.Contains(kept, name) {
			continue
		}
		resource, err := f.pool.ResolveAny(ctx, schema.ParseGroupResource(name))
		if err == nil {
			err = f.releaseAll(ctx, resource, finalizerOf(controller))
		}
		if err != nil && !errors.Is(err, store.ErrNotServed) {
			return fmt.Errorf("release the finalizers on %s: %w", name, err)
		}
	}
	return nil
}

func (f *finalizerTracker) releaseAll(ctx context.Context, resource store.Resource, finalizer string) error {
	var failures []error
	remove := func(obj *store.Object) bool { return controllerutil.RemoveFinalizer(obj, finalizer) }
	for next := ""; ; {
		page, parents := &unstructured.UnstructuredList{}, f.pool.Unwatched(resource)
		page.SetGroupVersionKind(resource.GVR.GroupVersion().WithKind(resource.Kind + "List"))
		if err := f.client.List(ctx, page, client.Limit(releasePageSize), client.Continue(next)); err != nil {
			return err
		}
		for i := range page.Items {
			_, err := parents.Edit(ctx, f.client.Update, &page.Items[i], remove)
			if !errors.Is(err, guard.ErrGone) {
				failures = append(failures, kube.Redact(&page.Items[i], err))
			}
		}
		if next = page.GetContinue(); next == "" {
			return errors.Join(failures...)
		}
	}
}
