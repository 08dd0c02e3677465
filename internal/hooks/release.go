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
		return promisedBy(controller) // in doubt, release nothing
	}
	if d.needsFinalizer() {
		for _, rule := range d.parentRules {
			resources = append(resources, schema.FromAPIVersionAndKind(rule.APIVersion, "").GroupVersion().WithResource(rule.Resource).GroupResource().String())
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}

// promisedBy returns the resources on which a controller's finalizer may still be.
func promisedBy(controller *store.Object) []string {
	return strings.Fields(controller.GetAnnotations()[finalizedAnnotation])
}

// keepPromise releases the parents that the controller no longer finalizes, and then records those that it does.
func (k *keeper) keepPromise(ctx context.Context) error {
	return k.controllers.Attempt(ctx, k.last, func(current *store.Object) error {
		if identityOf(current) != identityOf(k.last) || !current.GetDeletionTimestamp().Equal(k.last.GetDeletionTimestamp()) {
			return fmt.Errorf("the controller changed: %w", guard.ErrGone) // and is tended afresh
		}
		k.last = current
		k.promised = slices.Compact(slices.Sorted(slices.Values(append(promisedBy(current), k.promised...))))
		if len(k.promised) > len(promisedBy(current)) {
			// Stored again first, since the release may fail or be cut short.
			if err := k.promise(ctx, k.promised); err != nil {
				return err
			}
		}
		resources := finalizedBy(k.last)
		if err := k.releaseParents(ctx, k.last, resources); err != nil {
			return err
		}
		return k.promise(ctx, resources)
	})
}

// promise records the resources on which the controller's finalizer may be.
func (k *keeper) promise(ctx context.Context, resources []string) error {
	edited, changed, list := k.last.DeepCopy(), false, (*string)(nil)
	if len(resources) > 0 {
		list = new(strings.Join(resources, " "))
		changed = edited.GetDeletionTimestamp() == nil && controllerutil.AddFinalizer(edited, controllerFinalizer)
	} else {
		changed = controllerutil.RemoveFinalizer(edited, controllerFinalizer)
	}
	if changed || !slices.Equal(resources, promisedBy(k.last)) {
		edited.SetAnnotations(protocol.Patch(edited.GetAnnotations(), map[string]*string{finalizedAnnotation: list}))
		if err := k.controllers.Write(ctx, k.client.Update, edited); err != nil {
			return fmt.Errorf("record which parents get a finalizer: %w", err)
		}
		k.last = edited
	}
	k.promised = resources
	return nil
}

// releaseParents takes a controller's finalizer off all objects of the resources it promised, but for those kept. It
// calls no hook and deletes nothing.
func (k *keeper) releaseParents(ctx context.Context, controller *store.Object, kept []string) error {
	for _, name := range k.promised {
		if slices.Contains(kept, name) {
			continue
		}
		resource, err := k.pool.ResolveAny(ctx, schema.ParseGroupResource(name))
		if err == nil {
			err = k.releaseAll(ctx, resource, finalizerOf(controller))
		}
		if err != nil && !errors.Is(err, store.ErrNotServed) {
			return fmt.Errorf("release the finalizers on %s: %w", name, err)
		}
	}
	return nil
}

func (e *engine) releaseAll(ctx context.Context, resource store.Resource, finalizer string) error {
	var failures []error
	for next := ""; ; {
		page, parents := &unstructured.UnstructuredList{}, e.pool.Unwatched(resource)
		page.SetGroupVersionKind(resource.GVR.GroupVersion().WithKind(resource.Kind + "List"))
		if err := e.client.List(ctx, page, client.Limit(releasePageSize), client.Continue(next)); err != nil {
			return err
		}
		for i := range page.Items {
			_, err := parents.Edit(ctx, e.client.Update, &page.Items[i], func(obj *store.Object) bool { return controllerutil.RemoveFinalizer(obj, finalizer) })
			if !errors.Is(err, guard.ErrGone) {
				failures = append(failures, kube.Redact(&page.Items[i], err))
			}
		}
		if next = page.GetContinue(); next == "" {
			return errors.Join(failures...)
		}
	}
}
