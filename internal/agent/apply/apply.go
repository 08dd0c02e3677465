package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/guard"
)

const (
	// objectWorkers is how many objects of one owner are written at once.
	objectWorkers = 8
	// maxAttempts bounds the races lost over one object in one pass.
	maxAttempts = 5
)

// target is a manifest with its place in the inventory.
type target struct {
	manifest *unstructured.Unstructured
	item     *Item
	// err is why the manifest has no place.
	err error
}

// Apply applies a set stage by stage. One object's failure does not stop the others, and the only error is that of Save.
// With saveFirst, Save comes before any write even if the inventory has not grown.
func (p *Pass) Apply(ctx context.Context, set *Set, saveFirst bool) error {
	var targets []target
	for stage := range stages {
		// Kinds are looked up again after the CRDs, and not in between.
		if stage == stageContainers || stage == stageCustom {
			var grew bool
			if targets, grew = p.takeInventory(set); grew || saveFirst {
				// An object that was created without being listed could never be pruned.
				if err := p.Save(ctx); err != nil {
					return err
				}
			}
			saveFirst = false
			p.Applier.Follow(ctx, p.Owner.Name, p.Inventory.Kinds())
		}
		staged := slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return stageOf(t.manifest.GroupVersionKind().GroupKind()) != stage })
		for _, r := range inParallel(staged, func(t target) Result { return p.apply(ctx, set, t) }) {
			p.Outcome.addWanted(r)
		}
	}
	return nil
}

func inParallel[T any](inputs []T, do func(T) Result) []Result {
	results := make([]Result, len(inputs))
	var workers errgroup.Group
	workers.SetLimit(objectWorkers)
	for i, input := range inputs {
		workers.Go(func() error {
			results[i] = do(input)
			return nil
		})
	}
	_ = workers.Wait() // none fails
	return results
}

// takeInventory lists each object of the set whose kind the cluster serves, and says whether any was new.
func (p *Pass) takeInventory(set *Set) (targets []target, grew bool) {
	listed, taken := map[manifest.ID]*Item{}, map[*Item]bool{}
	for _, i := range *p.Inventory {
		listed[i.ID()] = i
	}
	kinds := map[schema.GroupVersionKind]func() (bool, error){} // each miss costs a round of discovery
	for _, obj := range set.Objects {
		gvk, id := obj.GroupVersionKind(), manifest.IDOf(obj)
		if kinds[gvk] == nil {
			kinds[gvk] = sync.OnceValues(func() (bool, error) { return p.namespaced(gvk) })
		}
		namespaced, err := kinds[gvk]()
		if !namespaced {
			id.Namespace = ""
		}
		t := target{manifest: obj, item: listed[id], err: err}
		switch {
		case t.err != nil:
		case taken[t.item]:
			t.err = errors.New("it is listed twice, under two namespaces, but its kind has none: keep one")
		case t.item == nil:
			t.item = &Item{Kind: gvk.Kind, Namespace: id.Namespace, Name: id.Name, SourceUID: p.Owner.UID}
			*p.Inventory, listed[id], grew = append(*p.Inventory, t.item), t.item, true
			fallthrough
		default:
			t.item.APIVersion, taken[t.item] = obj.GetAPIVersion(), true
		}
		targets = append(targets, t)
	}
	return targets, grew
}

// namespaced looks a kind up. It insists on the server's spelling: the mapper also takes lower case, and an inventory
// with two spellings of one object would prune it as dropped.
func (p *Pass) namespaced(gvk schema.GroupVersionKind) (bool, error) {
	mapping, err := p.Applier.kube.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return false, err
	}
	spelled, err := p.Applier.kube.RESTMapper().KindFor(mapping.Resource)
	if err == nil && spelled.Kind != gvk.Kind {
		err = fmt.Errorf("the kind is spelled %s", spelled.Kind)
	}
	return mapping.Scope.Name() == meta.RESTScopeNameNamespace, err
}

// marked returns the manifest as it is written, and its digest.
func (p *Pass) marked(t target) (*unstructured.Unstructured, string) {
	obj := t.manifest.DeepCopy()
	obj.SetNamespace(t.item.Namespace)
	uid := labels.Set{v1alpha1.SourceUIDKey: string(p.Owner.UID)}
	obj.SetLabels(labels.Merge(obj.GetLabels(), uid))
	obj.SetAnnotations(labels.Merge(labels.Merge(obj.GetAnnotations(), uid), labels.Set{
		v1alpha1.SourceKey: p.Owner.Name, v1alpha1.ObjectKey: t.item.ID().String(),
	}))
	return obj, guard.Stamp(obj)
}

// apply brings one object in line with its manifest.
func (p *Pass) apply(ctx context.Context, set *Set, t target) Result {
	if t.err != nil {
		id := manifest.IDOf(t.manifest)
		id.Namespace = t.manifest.GetNamespace()
		return p.applyFailed(set, id, t.err)
	}
	i, id := t.item, t.item.ID()
	obj, digest := p.marked(t)
	live := p.Applier.watches.cached(i)
	if i.current(live, digest) {
		return p.readiness(ctx, i, live)
	}
	// A first write of new content goes straight out on the cache's word; the preconditions catch a cache that is wrong.
	trustCache := !p.Memory.Troubled && i.Applied != digest && (live == nil && i.UID == "" || live != nil && live.UID == i.UID && live.source == p.Owner.Name)
	ignored := ignoredPaths(p.Policy.IgnoreDrift, id)
	var whole *unstructured.Unstructured
	var err error
	for range maxAttempts {
		if !trustCache || live != nil && len(ignored) > 0 {
			if whole, err = readWhole(ctx, p.Applier.kube, i.GVK(), client.ObjectKeyFromObject(obj)); err != nil {
				break
			}
			live = observe(whole)
		}
		trustCache = false
		if r, done := p.leaveAlone(ctx, t, live, digest); done {
			return r
		}
		var stored *unstructured.Unstructured
		if live == nil {
			stored, err = p.Applier.kube.ApplyNew(ctx, obj)
		} else if len(ignored) == 0 {
			stored, err = p.Applier.kube.Apply(ctx, obj, live)
		} else if theirs := withLiveFields(obj, whole, ignored); live.UID == i.UID && i.Applied == digest && holds(whole.Object, theirs.Object) {
			i.Fields = live.fields // someone took over an ignored field, and nothing else
			return p.readiness(ctx, i, live)
		} else {
			stored, err = p.Applier.kube.Apply(ctx, theirs, live)
		}
		if err == nil {
			return p.noteWrite(ctx, i, observe(stored), digest)
		}
		if !guard.LostRace(err) {
			break
		}
	}
	return p.applyFailed(set, id, err)
}

func (p *Pass) applyFailed(set *Set, id manifest.ID, err error) Result {
	if guard.NotServed(err) && set.defines(id.GroupKind) {
		return Result{Reason: ReasonWaiting, Message: fmt.Sprintf("%s: its CRD does not serve this version yet", id), Retry: true}
	}
	return p.stepFailed(ReasonApplyFailed, "apply "+id.String(), id, err)
}

// leaveAlone returns the result for an object that needs no write or must not get one.
func (p *Pass) leaveAlone(ctx context.Context, t target, live *observed, digest string) (Result, bool) {
	id := t.item.ID()
	switch {
	case live == nil:
		return Result{}, false
	case t.item.current(live, digest):
		return p.readiness(ctx, t.item, live), true
	case live.DeletionTimestamp != nil:
		return Result{Reason: ReasonWaiting, Message: fmt.Sprintf("%s is being deleted, and is created again once it is gone", id), Retry: true}, true
	case live.source == p.Owner.Name:
		return Result{}, false
	case live.source == "":
		refuse := live.UID != t.item.UID && !p.Policy.AdoptExisting
		return Result{Reason: ReasonNotOurs, Retry: true, Message: fmt.Sprintf(
			"apply %s: it exists and someone else made it: delete it, or set adoptExisting on the Bundle", id)}, refuse
	}
	kept, alike := p.Neighbours.KeptBy(live.source, id, t.manifest)
	r := Result{Reason: ReasonNotOurs, Message: fmt.Sprintf("apply %s: it belongs to %s: remove it from one of the two", id, live.source)}
	if alike {
		r = p.readiness(ctx, t.item, live)
	}
	r.Contended = true
	return r, kept
}

func (p *Pass) noteWrite(ctx context.Context, i *Item, stored *observed, digest string) Result {
	r := p.readiness(ctx, i, stored)
	if i.Applied == digest {
		r.Repaired = i.ID().String()
		p.Applier.metrics.repaired.Inc()
	} else {
		p.Applier.metrics.applied.Inc()
	}
	i.SourceUID, i.UID, i.Applied, i.Fields = p.Owner.UID, stored.UID, digest, stored.fields
	return r
}
