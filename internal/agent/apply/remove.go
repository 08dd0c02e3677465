package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

// prune deletes what the content has dropped, once all that it still has is applied.
func (p *pass) prune(ctx context.Context) {
	dropped := slices.DeleteFunc(slices.Clone(p.record.Inventory), func(i *item) bool { return p.d.content.find(i.id()) != nil })
	switch {
	case len(dropped) == 0, p.outcome.unsettled > 0:
	case p.mustWaitToDelete():
		p.outcome.wait(fmt.Sprintf("about to prune %s", dropped[0].id()))
	default:
		p.removeAll(ctx, dropped, "prune %s")
	}
}

// withdraw deletes all of the delivery's objects and then its record. A replacement follows in the same pass.
func (p *pass) withdraw(ctx context.Context) error {
	p.record.Withdrawing = true
	if err := p.save(ctx); err != nil {
		return err
	}
	p.hold(p.d, holding{content: p.d.content})
	step := "delete %s"
	if p.offer != nil {
		step = "delete the previous %s before creating its replacement"
	}
	blocked := p.removeAll(ctx, slices.Clone(p.record.Inventory), step)
	switch {
	case p.offer != nil && !blocked:
		// What other Bundles need passes on to the successor, which must not wait for them.
		p.outcome = outcome{}
		return p.deliver(ctx)
	case len(p.record.Inventory) > 0:
		return p.save(ctx)
	}
	if err := p.store.forget(ctx, p.d.stored); err != nil {
		return err
	}
	p.log.Info("withdrew", "source", p.d.source, "uid", p.record.UID)
	p.record = nil
	p.hold(p.d, holding{})
	return nil
}

// removeAll goes through the stages backwards, and starts on one only when the later ones are gone, so that a
// controller outlives the objects that it must finalize. It reports whether it had to stop.
func (p *pass) removeAll(ctx context.Context, items []*item, step string) (blocked bool) {
	for stage := stages - 1; stage >= 0 && !blocked; stage-- {
		staged := slices.DeleteFunc(slices.Clone(items), func(i *item) bool { return stageOf(i.gvk().GroupKind()) != stage })
		removed := map[*item]bool{}
		for n, r := range inParallel(staged, func(i *item) result { return p.remove(ctx, i, step) }) {
			p.outcome.add(r)
			removed[staged[n]] = r.reason == ""
			blocked = blocked || r.reason != "" && !r.contended
		}
		p.record.Inventory = slices.DeleteFunc(p.record.Inventory, func(i *item) bool { return removed[i] })
	}
	return blocked
}

// remove deletes one object if it is ours to delete. An empty result means that it can leave the inventory.
func (p *pass) remove(ctx context.Context, i *item, stepFormat string) result {
	id := i.id()
	if p.spares(id) {
		return result{}
	}
	step := fmt.Sprintf(stepFormat, id)
	gvk, key := i.gvk(), client.ObjectKey{Namespace: i.Namespace, Name: i.Name}
	live, err := readLive(ctx, p.kube, gvk, key)
	if guard.NotServed(err) {
		// The cluster may have moved on to another version, or have lost the kind and all its objects.
		if gvk, err = p.kube.ServedKind(id.GroupKind); meta.IsNoMatchError(err) {
			return result{}
		} else if err == nil {
			live, err = readLive(ctx, p.kube, gvk, key)
		}
	}
	for attempt := 0; err == nil; attempt++ {
		if r, done := p.mustNotDelete(i, live, step); done {
			return r
		}
		if attempt == maxAttempts {
			return result{reason: reasonWaiting, message: step + ": someone keeps changing it", retry: true}
		}
		target := &metav1.PartialObjectMetadata{ObjectMeta: live.ObjectMeta}
		target.SetGroupVersionKind(gvk)
		if err = p.kube.DeleteUnchanged(ctx, target); err == nil {
			p.metrics.deleted.Inc()
		}
		if err == nil || errors.Is(err, guard.ErrStale) {
			live, err = readLive(ctx, p.kube, gvk, key)
		}
	}
	return p.stepFailed(reasonDeleteFailed, step, id, err)
}

// mustNotDelete returns the result for an object that needs no deleting or must not get it.
func (p *pass) mustNotDelete(i *item, live *observed, step string) (result, bool) {
	switch {
	case live == nil, !p.record.owns(i, live), live.precious:
		return result{}, true
	case p.d.active && slices.ContainsFunc(p.record.Inventory, func(other *item) bool { return other.UID == live.UID && p.d.content.find(other.id()) != nil }):
		return result{}, true // the content has this very object, under another API group
	case live.DeletionTimestamp != nil:
		return result{reason: reasonWaiting, message: step + ": waiting for its finalizers", retry: true}, true
	case !p.stillOffers(p.view, p.d.source):
		return result{reason: reasonWaiting, message: step + ": put off, since the hub's word has changed"}, true
	}
	// It stays listed until it is taken over, so that it is still deleted if the other source never gets to that.
	if other := p.neededBy(p.d.source, i.id(), live); other != "" {
		return result{reason: reasonWaiting, message: fmt.Sprintf("%s: it stays, since %s needs it", step, other), contended: true}, true
	}
	// A Namespace or CRD that was dropped while its contents were not would take them along.
	if p.d.active && p.d.content.needs(i.id(), live) {
		return result{reason: reasonWaiting, message: step + ": it stays while the Bundle has objects that depend on it", contended: true}, true
	}
	return result{}, false
}

// spares reports whether an object is left in the cluster when nobody wants it any more.
func (p *pass) spares(id manifest.ID) bool {
	if id.GroupKind == namespaceKind && (id.Name == link.AgentNamespace || id.Name == v1alpha1.HubNamespace) {
		return true
	}
	holdsData := id.GroupKind == namespaceKind || id.GroupKind == crdKind || id.GroupKind == pvcKind
	return holdsData && !slices.Contains(p.record.Policy.AlsoDelete, v1alpha1.SparedKind(id.Kind))
}
