package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/guard"
)

// withMarks returns a copy of a manifest that says whose it is.
func (p *Pass) withMarks(wanted *unstructured.Unstructured, id manifest.ID) *unstructured.Unstructured {
	obj := wanted.DeepCopy()
	obj.SetNamespace(id.Namespace)
	uid := labels.Set{v1alpha1.SourceUIDKey: string(p.Owner.UID)}
	obj.SetLabels(labels.Merge(obj.GetLabels(), uid))
	obj.SetAnnotations(labels.Merge(labels.Merge(obj.GetAnnotations(), uid), labels.Set{v1alpha1.SourceKey: p.Owner.Name, v1alpha1.ObjectKey: id.String()}))
	return obj
}

// written returns a manifest as it is written, and its digest.
func (p *Pass) written(set *Set, t target) (*unstructured.Unstructured, string) {
	obj := p.withMarks(t.manifest, t.item.ID())
	if !slices.Contains(set.Prerequisites, t.manifest) {
		obj.SetLabels(labels.Merge(obj.GetLabels(), set.Labels))
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), set.Annotations))
	}
	digest := guard.Stamp(obj)
	set.digests.Store(digestKey{t.manifest, p.Owner}, digest)
	return obj, digest
}

// apply brings one object in line with its manifest.
func (p *Pass) apply(ctx context.Context, set *Set, t target) Result {
	if t.err != nil {
		id := manifest.IDOf(t.manifest)
		id.Namespace = t.manifest.GetNamespace()
		return p.applyFailed(set, id, t.err)
	}
	i, id := t.item, t.item.ID()
	live := p.Applier.watches.cached(i)
	if digest, known := set.digests.Load(digestKey{t.manifest, p.Owner}); known && i.current(live, digest.(string)) {
		return p.readiness(ctx, i, live)
	}
	if _, accepted := set.accepted.Load(t.manifest); accepted && !p.Memory.Troubled {
		return Result{Settled: true}
	}
	obj, digest := p.written(set, t)
	if i.current(live, digest) {
		return p.readiness(ctx, i, live)
	}
	if r, wait := p.awaitNewWebhook(set, id); wait {
		return r
	}
	// A first write of new content goes straight out on the cache's word; the preconditions catch a cache that is wrong.
	neverMade := live == nil && i.UID == ""
	stillOurs := live != nil && live.UID == i.UID && live.source == p.Owner.Name
	trustCache := !p.Memory.Troubled && i.Applied != digest && (neverMade || stillOurs)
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
		if r, done := p.leaveAlone(ctx, set, t, live, digest); done {
			return r
		}
		wanted := obj
		if live != nil && len(ignored) > 0 {
			wanted = withLiveFields(obj, whole, ignored)
			if live.UID == i.UID && i.Applied == digest && holds(whole.Object, wanted.Object) {
				i.Fields = live.fields // someone took over an ignored field, and nothing else
				return p.readiness(ctx, i, live)
			}
		}
		var stored *unstructured.Unstructured
		if stored, err = p.write(ctx, wanted, live, whole); err == nil {
			return p.noteWrite(ctx, i, observe(stored), digest)
		}
		if !guard.LostRace(err) {
			break
		}
	}
	return p.applyFailed(set, id, err)
}

// write creates, adopts or updates an object. Whole is the same as live, and must be given if that is nobody's.
func (p *Pass) write(ctx context.Context, wanted *unstructured.Unstructured, live *observed, whole *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	switch {
	case live == nil:
		stored, err := p.Applier.kube.ApplyNew(ctx, wanted)
		if len(webhooksIn(wanted)) > 0 {
			p.Memory.webhookMade.Store(new(time.Now()))
		}
		return stored, err
	case live.source == "":
		if err := p.Applier.kube.TakeFields(ctx, whole, isPredecessor); err != nil {
			return nil, err
		}
		return p.Applier.kube.Apply(ctx, wanted, whole)
	}
	return p.Applier.kube.Apply(ctx, wanted, live)
}

func (p *Pass) applyFailed(set *Set, id manifest.ID, err error) Result {
	if guard.NotServed(err) && set.defines(id.GroupKind) {
		return Result{Reason: ReasonWaiting, Message: fmt.Sprintf("%s: its CRD does not serve this version yet", id), Retry: true}
	}
	if r, wait := set.awaitOwnWebhook(id, err); wait {
		return r
	}
	return p.Memory.stepFailed(ReasonApplyFailed, "apply "+id.String(), id, err)
}

// leaveAlone returns the result for an object that needs no write or must not get one.
func (p *Pass) leaveAlone(ctx context.Context, set *Set, t target, live *observed, digest string) (Result, bool) {
	id := t.item.ID()
	prerequisite := slices.Contains(set.Prerequisites, t.manifest)
	switch {
	case live == nil:
		return Result{}, false
	case p.Policy.AcceptChanges && live.UID == t.item.UID && live.applied == digest && t.item.Applied == digest:
		t.item.Fields = live.fields
		return p.readiness(ctx, t.item, live), true
	case t.item.current(live, digest):
		return p.readiness(ctx, t.item, live), true
	case live.DeletionTimestamp != nil:
		return Result{Reason: ReasonWaiting, Message: fmt.Sprintf("%s is being deleted, and is created again once it is gone", id), Retry: true}, true
	case live.source == p.Owner.Name:
		return Result{}, false
	case live.source == "" && prerequisite && live.UID != t.item.UID:
		set.accepted.Store(t.manifest, true)
		return Result{Settled: true}, true
	case live.source == "":
		refuse := live.UID != t.item.UID && !p.Policy.AdoptExisting
		return Result{Reason: ReasonNotOurs, Retry: true, Message: fmt.Sprintf(
			"apply %s: it exists and someone else made it: delete it, or set adoptExisting on the Bundle", id)}, refuse
	}
	kept, alike := p.Neighbours.KeptBy(live.source, id, t.manifest)
	r := Result{Reason: ReasonNotOurs, Message: fmt.Sprintf("apply %s: it belongs to %s: remove it from one of the two", id, live.source)}
	if alike || prerequisite {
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
