package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

var errMisspelt = errors.New("the API server spells this kind")

// childID leaves out the version, since all versions of a kind are the same objects.
type childID struct {
	kind schema.GroupKind
	key  store.Key
}

func idOf(obj *store.Object) childID {
	return childID{obj.GroupVersionKind().GroupKind(), store.KeyOf(obj)}
}

type wantedChild struct {
	id      childID
	desired *store.Object
	// kind is nil if the controller does not declare it.
	kind *childKind
	// in is where the child is read and written. It is nil, and unknown says why, if the server lacks the kind.
	in      *store.Store
	unknown error
	// frozen keeps an existing child as it is.
	frozen bool
}

// childWriter reads and writes one parent's children during one sync.
type childWriter struct {
	def      *definition
	caches   *caches
	client   *guard.Client
	strategy apply.Strategy
	parent   *parentWriter
	history  *history

	// selector is what a composite's children must match.
	selector labels.Selector
	// observed are the children that the hook is shown. observe sets it, and the applier.
	observed map[childID]*store.Object
	applier  *apply.Applier
}

// complete gives the hook's children their namespaces and marks, and checks them all before any is written.
func (c *childWriter) complete(children []*store.Object) ([]wantedChild, error) {
	var wanted []wantedChild
	position := map[childID]int{}
	for _, child := range children {
		w := wantedChild{desired: child, kind: c.caches.childKindOf(child.GroupVersionKind().GroupKind())}
		w.in, w.unknown = c.storeFor(w.kind, child.GroupVersionKind())
		switch {
		case errors.Is(w.unknown, errMisspelt):
			return nil, fmt.Errorf("%s: %w", store.Describe(child), w.unknown)
		case w.in != nil && !w.in.Resource.Namespaced:
			child.SetNamespace("")
		case child.GetNamespace() != "":
		case w.in != nil && c.parent.obj.GetNamespace() == "":
			return nil, fmt.Errorf("%s needs a namespace, since its parent has none", store.Describe(child))
		default:
			child.SetNamespace(c.parent.obj.GetNamespace())
		}
		if !c.def.composite {
			child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{decoratorAnnotation: c.def.object.GetName()}))
		} else if c.def.generateSelector {
			child.SetLabels(labels.Merge(labels.Set{uidLabel: string(c.parent.obj.GetUID())}, child.GetLabels()))
		}
		if c.selector != nil && !c.selector.Matches(labels.Set(child.GetLabels())) {
			return nil, fmt.Errorf("the labels of %s do not match the parent's selector %s", store.Describe(child), c.selector)
		}
		w.id = idOf(child)
		if i, repeated := position[w.id]; repeated {
			wanted[i] = w
		} else {
			position[w.id], wanted = len(wanted), append(wanted, w)
		}
	}
	return wanted, nil
}

// storeFor returns the declared kind's store, or an unwatched one for any other kind or version.
func (c *childWriter) storeFor(declared *childKind, gvk schema.GroupVersionKind) (*store.Store, error) {
	if declared != nil && declared.cache.Resource.GVR.Version == gvk.Version {
		return declared.cache, nil
	}
	mapper := c.client.RESTMapper()
	mapping, err := mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return nil, err
	}
	// The mapper also takes a kind in lower case or with List appended. Neither would match the child that exists.
	resource := mapping.Resource
	if item, isList := strings.CutSuffix(gvk.Kind, "List"); isList {
		if ofItem, err := mapper.RESTMapping(schema.GroupKind{Group: gvk.Group, Kind: item}, gvk.Version); err == nil {
			resource = ofItem.Resource
		}
	}
	if served, err := mapper.KindFor(resource); err != nil {
		return nil, err
	} else if served.Kind != gvk.Kind {
		return nil, fmt.Errorf("%w %s", errMisspelt, served.Kind)
	}
	namespaced := mapping.Scope == meta.RESTScopeNamespace
	return c.caches.pool.Unwatched(store.Resource{GVR: mapping.Resource, Kind: gvk.Kind, Namespaced: namespaced}), nil
}

// reconcile deletes, and then creates and updates. One failure does not stop the others. It also returns the children
// whose names foreign objects have.
func (c *childWriter) reconcile(ctx context.Context, wanted []wantedChild) (taken []childID, _ error) {
	var failures []error
	unwanted, present := maps.Clone(c.observed), sets.New[types.UID]()
	for _, child := range c.observed {
		present.Insert(child.GetUID())
	}
	c.history.children.Keep(present)
	for _, w := range wanted {
		delete(unwanted, w.id)
		if w.in == nil {
			// It may be a misspelling of a child that exists.
			clear(unwanted)
			failures = append(failures,
				fmt.Errorf("%s cannot be written, so no child is deleted: %w", store.Describe(w.desired), w.unknown))
		}
	}
	for id, child := range unwanted {
		failures = append(failures, c.applier.Delete(ctx, c.caches.childKindOf(id.kind).cache, child))
	}
	for _, w := range wanted {
		if w.in == nil {
			continue
		}
		if err := c.reconcileChild(ctx, w); errors.Is(err, guard.ErrExists) {
			taken = append(taken, w.id)
		} else {
			failures = append(failures, err)
		}
	}
	return taken, errors.Join(failures...)
}

// mayDelete allows the deletion only of a child exactly as the hook saw it. Any change may have released it, or would
// have changed the answer.
func (c *childWriter) mayDelete(ctx context.Context, child *store.Object) error {
	if seen := c.observed[idOf(child)]; seen == nil || seen.GetResourceVersion() != child.GetResourceVersion() {
		return errOvertaken
	}
	return c.parent.confirm(ctx)
}

// reconcileChild returns guard.ErrExists if a foreign object has the child's name.
func (c *childWriter) reconcileChild(ctx context.Context, w wantedChild) (err error) {
	if w.kind != nil && w.in != w.kind.cache {
		// The next call is made from the declared version's store, which a write in another version passes by.
		defer w.kind.cache.Doubt(w.id.key, c.parent.obj.GetUID())
	}
	live, err := c.liveChild(ctx, w)
	switch {
	case err != nil:
		return err
	case live == nil:
		if err = c.applier.Create(ctx, w.in, w.desired); !errors.Is(err, guard.ErrExists) && !guard.OutcomeUnknown(err) {
			return err
		}
		var readErr error
		if live, readErr = w.in.Refresh(ctx, w.id.key); readErr != nil {
			return readErr
		} else if live == nil && errors.Is(err, guard.ErrExists) {
			return errOvertaken
		} else if live == nil {
			return err
		}
	case c.observed[w.id] != nil && !w.frozen:
		return c.applier.Update(ctx, w.in, w.kind.strategy.Method, live, w.desired)
	}
	if !metav1.IsControlledBy(live, c.parent.obj) || !c.isOurs(live) {
		return guard.ErrExists
	}
	return nil
}

// liveChild returns whatever has a child's name, in the version that the hook used.
func (c *childWriter) liveChild(ctx context.Context, w wantedChild) (*store.Object, error) {
	if w.kind == nil || w.in != w.kind.cache {
		return w.in.Refresh(ctx, w.id.key)
	}
	return cmp.Or(c.observed[w.id], w.in.Get(w.id.key)), nil
}

// compare returns the child, unless it is missing, and whether it differs from what is wanted.
func (c *childWriter) compare(ctx context.Context, w wantedChild) (live *store.Object, differs bool, err error) {
	if child := c.observed[w.id]; child == nil || child.GetDeletionTimestamp() != nil {
		return nil, false, nil
	}
	if live, err = c.liveChild(ctx, w); live != nil {
		differs, err = c.applier.Differs(ctx, live, w.desired)
	}
	return live, differs, err
}
