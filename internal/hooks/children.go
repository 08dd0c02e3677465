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

// complete gives the hook's children their namespaces and marks, and checks them all before any is written.
func (p *pass) complete(children []*store.Object) ([]wantedChild, error) {
	var wanted []wantedChild
	position := map[childID]int{}
	for _, child := range children {
		w := wantedChild{desired: child, kind: p.childKindOf(child.GroupVersionKind().GroupKind())}
		w.in, w.unknown = p.storeFor(w.kind, child.GroupVersionKind())
		switch {
		case errors.Is(w.unknown, errMisspelt):
			return nil, fmt.Errorf("%s: %w", store.Describe(child), w.unknown)
		case w.in != nil && !w.in.Resource.Namespaced:
			child.SetNamespace("")
		case child.GetNamespace() != "":
		case w.in != nil && p.parent.GetNamespace() == "":
			return nil, fmt.Errorf("%s needs a namespace, since its parent has none", store.Describe(child))
		default:
			child.SetNamespace(p.parent.GetNamespace())
		}
		if !p.composite {
			child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{decoratorAnnotation: p.object.GetName()}))
		} else if p.generateSelector {
			child.SetLabels(labels.Merge(labels.Set{uidLabel: string(p.parent.GetUID())}, child.GetLabels()))
		}
		if p.selector != nil && !p.selector.Matches(labels.Set(child.GetLabels())) {
			return nil, fmt.Errorf("the labels of %s do not match the parent's selector %s", store.Describe(child), p.selector)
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
func (p *pass) storeFor(declared *childKind, gvk schema.GroupVersionKind) (*store.Store, error) {
	if declared != nil && declared.cache.Resource.GVR.Version == gvk.Version {
		return declared.cache, nil
	}
	mapper := p.client.RESTMapper()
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
	return p.pool.Unwatched(store.Resource{GVR: mapping.Resource, Kind: gvk.Kind, Namespaced: mapping.Scope == meta.RESTScopeNamespace}), nil
}

// reconcileChildren deletes, and then creates and updates. One failure does not stop the others.
func (p *pass) reconcileChildren(ctx context.Context, wanted []wantedChild) error {
	var failures []error
	unwanted, present := maps.Clone(p.observed), sets.New[types.UID]()
	for _, child := range p.observed {
		present.Insert(child.GetUID())
	}
	p.memory.history.children.Keep(present)
	for _, w := range wanted {
		delete(unwanted, w.id)
		if w.in == nil {
			// It may be a misspelling of a child that exists.
			clear(unwanted)
			failures = append(failures, fmt.Errorf("%s cannot be written, so no child is deleted: %w", store.Describe(w.desired), w.unknown))
		}
	}
	for id, child := range unwanted {
		failures = append(failures, p.applier.Delete(ctx, p.childKindOf(id.kind).cache, child))
	}
	var taken []childID
	for _, w := range wanted {
		if w.in == nil {
			continue
		}
		if err := p.reconcileChild(ctx, w); errors.Is(err, guard.ErrExists) {
			taken = append(taken, w.id)
		} else {
			failures = append(failures, err)
		}
	}
	p.awaitNames(taken)
	return errors.Join(failures...)
}

// mayDelete allows the deletion only of a child exactly as the hook saw it. Any change may have released it, or would
// have changed the answer.
func (p *pass) mayDelete(ctx context.Context, child *store.Object) error {
	if seen := p.observed[idOf(child)]; seen == nil || seen.GetResourceVersion() != child.GetResourceVersion() {
		return errOvertaken
	}
	return p.confirmParent(ctx)
}

// reconcileChild returns guard.ErrExists if a foreign object has the child's name.
func (p *pass) reconcileChild(ctx context.Context, w wantedChild) (err error) {
	if w.kind != nil && w.in != w.kind.cache {
		// The next call is made from the declared version's store, which a write in another version passes by.
		defer w.kind.cache.Doubt(w.id.key, p.parent.GetUID())
	}
	live, err := p.liveChild(ctx, w)
	switch {
	case err != nil:
		return err
	case live == nil:
		if err = p.applier.Create(ctx, w.in, w.desired); !errors.Is(err, guard.ErrExists) && !guard.OutcomeUnknown(err) {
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
	case p.observed[w.id] != nil && !w.frozen:
		return p.applier.Update(ctx, w.in, w.kind.strategy.Method, live, w.desired)
	}
	if !metav1.IsControlledBy(live, p.parent) || !p.composite && live.GetAnnotations()[decoratorAnnotation] != p.object.GetName() {
		return guard.ErrExists
	}
	return nil
}

// liveChild returns whatever has a child's name, in the version that the hook used.
func (p *pass) liveChild(ctx context.Context, w wantedChild) (*store.Object, error) {
	if w.kind == nil || w.in != w.kind.cache {
		return w.in.Refresh(ctx, w.id.key)
	}
	return cmp.Or(p.observed[w.id], w.in.Get(w.id.key)), nil
}

// awaitNames reports the names that foreign objects hold, and has the parent synced once one is free.
func (p *pass) awaitNames(taken []childID) {
	if len(taken) == 0 {
		p.blocked.Delete(p.key)
		return
	}
	p.blocked.Store(p.key, taken)
	var names []string
	for _, id := range taken {
		names = append(names, id.kind.Kind+" "+strings.TrimPrefix(id.key.String(), "/"))
		if kind := p.childKindOf(id.kind); kind != nil && kind.cache.Get(id.key) == nil {
			p.demand(p.key, urgent) // it went before we were listening
		}
	}
	p.warn("SyncError", "the name is taken by an object that this parent does not control, which is left alone until it is deleted: "+strings.Join(names, ", "))
}
