package hooks

import (
	"context"
	"crypto/sha1"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

const (
	revisionGroupLabel    = "metacontroller.k8s.io/apiGroup"
	revisionResourceLabel = "metacontroller.k8s.io/resource"
	revisionPrefixLength  = 212
)

// revision is one state of the parent that children may still follow.
type revision struct {
	name string
	// stored is nil for a revision that has yet to be created.
	stored *store.Object
	patch  protocol.JSON
	// had are the children that stored lists, and has those that it is to list.
	had, has sets.Set[childID]
	plan     *plan
}

// revisionHistory reads and writes one parent's ControllerRevisions, which the parent adopts as it does its children.
type revisionHistory struct {
	def   *definition
	cache *store.Store
	// of is the parent's resource.
	of       schema.GroupResource
	client   *guard.Client
	parent   *parentWriter
	children *childWriter
}

func (h revisionHistory) revisionLabels() labels.Set {
	return labels.Set{revisionGroupLabel: h.of.Group, revisionResourceLabel: h.of.Resource}
}

// load finds the latest revision by its patch, so that one restored under an old parent's UID still counts.
func (h revisionHistory) load(ctx context.Context) (latest *revision, older []*revision, err error) {
	selector := h.children.selector
	if selector != nil {
		own, _ := labels.SelectorFromValidatedSet(h.revisionLabels()).Requirements()
		selector = selector.Add(own...)
	}
	stored, err := h.children.owned(ctx, h.cache, selector)
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(stored, func(a, b *store.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	patch := protocol.JSON{}
	overlay(patch, h.parent.obj.Object, h.def.fieldPaths)
	for _, obj := range stored {
		var typed mc.ControllerRevision
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &typed); err != nil {
			return nil, nil, fmt.Errorf("read %s: %w", store.Describe(obj), err)
		}
		r := &revision{name: obj.GetName(), stored: obj, had: sets.New[childID](), has: sets.New[childID]()}
		r.patch, _ = obj.Object["parentPatch"].(protocol.JSON)
		for _, group := range typed.Children {
			kind := schema.GroupKind{Group: group.APIGroup, Kind: group.Kind}
			for _, name := range group.Names {
				r.had.Insert(childID{kind, store.Key{Namespace: obj.GetNamespace(), Name: path.Base(name)}})
			}
		}
		if latest == nil && apply.DigestOf(r.patch) == apply.DigestOf(patch) {
			latest = r
		} else {
			older = append(older, r)
		}
	}
	if latest == nil {
		data, _ := json.Marshal(patch) // it came from JSON
		hash := sha1.Sum(append([]byte(h.parent.obj.GetUID()), data...))
		name := fmt.Sprintf("%.*s-%x", revisionPrefixLength, h.of.String(), hash)
		latest = &revision{name: name, patch: patch, has: sets.New[childID]()}
	}
	return latest, older, nil
}

// overlay copies the values that from has at these paths.
func overlay(onto, from protocol.JSON, paths [][]string) {
	for _, fields := range paths {
		if value, found, _ := unstructured.NestedFieldNoCopy(from, fields...); found {
			_ = unstructured.SetNestedField(onto, value, fields...) // fails only below a value that is no map any more
		}
	}
}

// save comes before any child is touched. The latest is first: after a crash it wins a child that two list.
func (h revisionHistory) save(ctx context.Context, r *rollout) error {
	for _, rev := range append([]*revision{r.latest}, r.older...) {
		var err error
		switch {
		case rev.stored == nil:
			err = h.create(ctx, rev)
		case rev != r.latest && rev.has.Len() == 0:
			err = h.cache.Delete(ctx, rev.stored)
		case !rev.has.Equal(rev.had):
			updated := rev.stored.DeepCopy()
			updated.Object["children"] = listChildren(rev.has)
			err = h.cache.Write(ctx, h.client.Update, updated)
		}
		if err != nil {
			return fmt.Errorf("save ControllerRevision %s: %w", rev.name, err)
		}
	}
	return nil
}

func (h revisionHistory) create(ctx context.Context, rev *revision) error {
	selected := labels.Set{uidLabel: string(h.parent.obj.GetUID())}
	if !h.def.generateSelector {
		selected, _, _ = unstructured.NestedStringMap(h.parent.obj.Object, "spec", "template", "metadata", "labels")
	}
	if h.children.selector != nil && !h.children.selector.Matches(selected) {
		return errors.New("spec.template.metadata.labels must match spec.selector, since revisions are found by them")
	}
	obj := h.cache.Resource.New(store.Key{Namespace: h.parent.obj.GetNamespace(), Name: rev.name})
	obj.SetLabels(labels.Merge(selected, h.revisionLabels()))
	obj.SetOwnerReferences([]metav1.OwnerReference{h.parent.ownerReference()})
	obj.Object["parentPatch"], obj.Object["children"] = rev.patch, listChildren(rev.has)
	err := h.cache.Write(ctx, h.client.Create, obj)
	if errors.Is(err, guard.ErrExists) {
		return errors.New("its name is taken by one that the parent does not control: delete that")
	}
	return err
}

func listChildren(children sets.Set[childID]) []any {
	names := map[schema.GroupKind][]string{}
	for id := range children {
		names[id.kind] = append(names[id.kind], id.key.Name)
	}
	list := []any{}
	byName := func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) }
	for _, gk := range slices.SortedFunc(maps.Keys(names), byName) {
		slices.Sort(names[gk])
		typed := &mc.RevisionChildren{APIGroup: gk.Group, Kind: gk.Kind, Names: names[gk]}
		group, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // strings only
		list = append(list, group)
	}
	return list
}
