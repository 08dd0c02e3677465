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

func (p *pass) revisionLabels() labels.Set {
	return labels.Set{revisionGroupLabel: p.key.kind.cache.Resource.GVR.Group, revisionResourceLabel: p.key.kind.cache.Resource.GVR.Resource}
}

// loadRevisions finds the latest revision by its patch, so that one restored under an old parent's UID still counts.
func (p *pass) loadRevisions(ctx context.Context) (latest *revision, older []*revision, err error) {
	selector := p.selector
	if selector != nil {
		own, _ := labels.SelectorFromValidatedSet(p.revisionLabels()).Requirements()
		selector = selector.Add(own...)
	}
	stored, err := p.owned(ctx, p.revisions, selector)
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(stored, func(a, b *store.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	patch := protocol.JSON{}
	overlay(patch, p.parent.Object, p.fieldPaths)
	for _, obj := range stored {
		var typed mc.ControllerRevision
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &typed); err != nil {
			return nil, nil, fmt.Errorf("read %s: %w", store.Describe(obj), err)
		}
		r := &revision{name: obj.GetName(), stored: obj, had: sets.New[childID](), has: sets.New[childID]()}
		r.patch, _ = obj.Object["parentPatch"].(protocol.JSON)
		for _, group := range typed.Children {
			for _, name := range group.Names {
				r.had.Insert(childID{schema.GroupKind{Group: group.APIGroup, Kind: group.Kind}, store.Key{Namespace: obj.GetNamespace(), Name: path.Base(name)}})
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
		name := fmt.Sprintf("%.*s-%x", revisionPrefixLength, p.key.kind.cache.Resource.GVR.GroupResource().String(), sha1.Sum(append([]byte(p.parent.GetUID()), data...)))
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

// saveRevisions comes before any child is touched. The latest is first: after a crash it wins a child that two list.
func (p *pass) saveRevisions(ctx context.Context, r *rollout) error {
	for _, rev := range append([]*revision{r.latest}, r.older...) {
		var err error
		switch {
		case rev.stored == nil:
			err = p.createRevision(ctx, rev)
		case rev != r.latest && rev.has.Len() == 0:
			err = p.revisions.Delete(ctx, rev.stored)
		case !rev.has.Equal(rev.had):
			updated := rev.stored.DeepCopy()
			updated.Object["children"] = listChildren(rev.has)
			err = p.revisions.Write(ctx, p.client.Update, updated)
		}
		if err != nil {
			return fmt.Errorf("save ControllerRevision %s: %w", rev.name, err)
		}
	}
	return nil
}

func (p *pass) createRevision(ctx context.Context, rev *revision) error {
	selected := labels.Set{uidLabel: string(p.parent.GetUID())}
	if !p.generateSelector {
		selected, _, _ = unstructured.NestedStringMap(p.parent.Object, "spec", "template", "metadata", "labels")
	}
	if p.selector != nil && !p.selector.Matches(selected) {
		return errors.New("spec.template.metadata.labels must match spec.selector, since revisions are found by them")
	}
	obj := p.revisions.Resource.New(store.Key{Namespace: p.parent.GetNamespace(), Name: rev.name})
	obj.SetLabels(labels.Merge(selected, p.revisionLabels()))
	obj.SetOwnerReferences([]metav1.OwnerReference{p.ownerReference()})
	obj.Object["parentPatch"], obj.Object["children"] = rev.patch, listChildren(rev.has)
	err := p.revisions.Write(ctx, p.client.Create, obj)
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
	for _, gk := range slices.SortedFunc(maps.Keys(names), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) }) {
		slices.Sort(names[gk])
		group, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&mc.RevisionChildren{APIGroup: gk.Group, Kind: gk.Kind, Names: names[gk]}) // strings only
		list = append(list, group)
	}
	return list
}
