package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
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
	// objectWorkers is how many objects of one delivery are written at once.
	objectWorkers = 8
	// maxAttempts bounds the races lost over one object in one pass.
	maxAttempts = 5
)

// target is a manifest with its place in the inventory.
type target struct {
	manifest *unstructured.Unstructured
	item     *item
	// err is why the manifest has no place.
	err error
}

// applyAll applies the delivery's content stage by stage. One object's failure does not stop the others.
func (p *pass) applyAll(ctx context.Context, saveFirst bool) error {
	var targets []target
	for stage := range stages {
		// Kinds are looked up again after the CRDs, and not in between.
		if stage == stageContainers || stage == stageCustom {
			var grew bool
			if targets, grew = p.takeInventory(); grew || saveFirst {
				// An object that was created without being listed could never be pruned.
				if err := p.save(ctx); err != nil {
					return err
				}
			}
			saveFirst = false
			p.followKinds(ctx)
		}
		staged := slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return stageOf(t.manifest.GroupVersionKind().GroupKind()) != stage })
		for _, r := range inParallel(staged, func(t target) result { return p.apply(ctx, t) }) {
			p.outcome.addWanted(r)
		}
	}
	return nil
}

func inParallel[T any](inputs []T, do func(T) result) []result {
	results := make([]result, len(inputs))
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

// takeInventory lists each object of the content whose kind the cluster serves, and says whether any was new.
func (p *pass) takeInventory() (targets []target, grew bool) {
	listed, taken := map[manifest.ID]*item{}, map[*item]bool{}
	for _, i := range p.record.Inventory {
		listed[i.id()] = i
	}
	kinds := map[schema.GroupVersionKind]func() (bool, error){} // each miss costs a round of discovery
	for _, obj := range p.d.content.objects {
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
			t.item = &item{Kind: gvk.Kind, Namespace: id.Namespace, Name: id.Name, SourceUID: p.record.UID}
			p.record.Inventory, listed[id], grew = append(p.record.Inventory, t.item), t.item, true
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
func (p *pass) namespaced(gvk schema.GroupVersionKind) (bool, error) {
	mapping, err := p.kube.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return false, err
	}
	spelled, err := p.kube.RESTMapper().KindFor(mapping.Resource)
	if err == nil && spelled.Kind != gvk.Kind {
		err = fmt.Errorf("the kind is spelled %s", spelled.Kind)
	}
	return mapping.Scope.Name() == meta.RESTScopeNameNamespace, err
}

// marked returns the manifest as it is written, and its digest.
func (p *pass) marked(t target) (*unstructured.Unstructured, string) {
	obj := t.manifest.DeepCopy()
	obj.SetNamespace(t.item.Namespace)
	uid := labels.Set{v1alpha1.SourceUIDKey: string(p.record.UID)}
	obj.SetLabels(labels.Merge(obj.GetLabels(), uid))
	obj.SetAnnotations(labels.Merge(labels.Merge(obj.GetAnnotations(), uid), labels.Set{
		v1alpha1.SourceKey: string(p.record.Source), v1alpha1.ObjectKey: t.item.id().String(),
	}))
	return obj, guard.Stamp(obj)
}

// apply brings one object in line with its manifest.
func (p *pass) apply(ctx context.Context, t target) result {
	if t.err != nil {
		id := manifest.IDOf(t.manifest)
		id.Namespace = t.manifest.GetNamespace()
		return p.applyFailed(id, t.err)
	}
	i, id := t.item, t.item.id()
	obj, digest := p.marked(t)
	live := p.watches.cached(i)
	if i.current(live, digest) {
		return health(id, live)
	}
	// A first write of new content goes straight out on the cache's word; the preconditions catch a cache that is wrong.
	trustCache := !p.d.troubled && i.Applied != digest && (live == nil && i.UID == "" || live != nil && live.UID == i.UID && live.source == p.d.source)
	ignored := ignoredPaths(p.record.Policy.IgnoreDrift, id)
	var whole *unstructured.Unstructured
	var err error
	for range maxAttempts {
		if !trustCache || live != nil && len(ignored) > 0 {
			if whole, err = readWhole(ctx, p.kube, i.gvk(), client.ObjectKeyFromObject(obj)); err != nil {
				break
			}
			live = observe(whole)
		}
		trustCache = false
		if r, done := p.leaveAlone(t, live, digest); done {
			return r
		}
		var stored *unstructured.Unstructured
		if live == nil {
			stored, err = p.kube.ApplyNew(ctx, obj)
		} else if len(ignored) == 0 {
			stored, err = p.kube.Apply(ctx, obj, live)
		} else if theirs := withLiveFields(obj, whole, ignored); live.UID == i.UID && i.Applied == digest && holds(whole.Object, theirs.Object) {
			i.Fields = live.fields // someone took over an ignored field, and nothing else
			return health(id, live)
		} else {
			stored, err = p.kube.Apply(ctx, theirs, live)
		}
		if err == nil {
			return p.noteWrite(i, observe(stored), digest)
		}
		if !guard.LostRace(err) {
			break
		}
	}
	return p.applyFailed(id, err)
}

func (p *pass) applyFailed(id manifest.ID, err error) result {
	if guard.NotServed(err) && p.d.content.defines(id.GroupKind) {
		return result{reason: reasonWaiting, message: fmt.Sprintf("%s: its CRD does not serve this version yet", id), retry: true}
	}
	return p.stepFailed(reasonApplyFailed, "apply "+id.String(), id, err)
}

// leaveAlone returns the result for an object that needs no write or must not get one.
func (p *pass) leaveAlone(t target, live *observed, digest string) (result, bool) {
	id := t.item.id()
	switch {
	case live == nil:
		return result{}, false
	case t.item.current(live, digest):
		return health(id, live), true
	case live.DeletionTimestamp != nil:
		return result{reason: reasonWaiting, message: fmt.Sprintf("%s is being deleted, and is created again once it is gone", id), retry: true}, true
	case live.source == p.d.source:
		return result{}, false
	case live.source == "":
		refuse := live.UID != t.item.UID && !p.record.Policy.AdoptExisting
		return result{reason: reasonNotOurs, retry: true, message: fmt.Sprintf(
			"apply %s: it exists and someone else made it: delete it, or set adoptExisting on the Bundle", id)}, refuse
	}
	kept, alike := p.keptBy(live.source, id, t.manifest)
	r := result{reason: reasonNotOurs, message: fmt.Sprintf("apply %s: it belongs to %s: remove it from one of the two", id, live.source)}
	if alike {
		r = health(id, live)
	}
	r.contended = true
	return r, kept
}

func (p *pass) noteWrite(i *item, stored *observed, digest string) result {
	r := health(i.id(), stored)
	if i.Applied == digest {
		r.repaired = i.id().String()
		p.metrics.repaired.Inc()
	} else {
		p.metrics.applied.Inc()
	}
	i.SourceUID, i.UID, i.Applied, i.Fields = p.record.UID, stored.UID, digest, stored.fields
	return r
}

func health(id manifest.ID, live *observed) result {
	switch live.health {
	case status.CurrentStatus:
		return result{settled: true}
	case status.FailedStatus:
		return result{settled: true, reason: reasonUnhealthy, message: fmt.Sprintf("%s has failed: %s", id, live.message)}
	}
	return result{settled: true, reason: reasonWaiting, message: fmt.Sprintf("%s is not ready: %s", id, live.message)}
}
