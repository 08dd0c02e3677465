package hooks

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/internal/hooks/claim"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// Listeners may queue a parent more often than needed: a sync calls its hook only if the request would be new.

// tags index every store.
func tags(obj *store.Object) []string {
	found := append(claim.Tags(obj), namespaceTag(obj.GetNamespace()))
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		return append(found, ownerTag(owner.UID))
	}
	if uid := obj.GetLabels()[uidLabel]; uid != "" {
		found = append(found, labelledOrphanTag(types.UID(uid)))
	}
	return append(found, orphanTag(obj.GetNamespace()), anyOrphanTag)
}

const anyOrphanTag = "orphan"

func namespaceTag(namespace string) string { return "namespace:" + namespace }
func orphanTag(namespace string) string    { return "orphan:" + namespace }
func ownerTag(uid types.UID) string        { return "owner:" + string(uid) }

// labelledOrphanTag finds ownerless objects that carry a parent's generated label.
func labelledOrphanTag(uid types.UID) string { return "stray:" + string(uid) }

// vanished reports whether a change is the end of an object.
func vanished(before, after *store.Object) bool {
	if before == nil {
		return false
	}
	return after == nil || after.GetUID() != before.GetUID()
}

func (c *caches) onParent(kind *parentKind) store.Listener {
	receipt := claim.Annotation(c.def.id())
	return func(before, after *store.Object) {
		gone := vanished(before, after)
		if kind.ignoreStatusChanges && before != nil && !gone && after.GetDeletionTimestamp() == nil &&
			before.GetGeneration() == after.GetGeneration() &&
			maps.Equal(before.GetLabels(), after.GetLabels()) && maps.Equal(before.GetAnnotations(), after.GetAnnotations()) {
			return
		}
		if c.handles(kind, before) || c.handles(kind, after) {
			c.queue.enqueue(parentKey{kind, store.KeyOf(cmp.Or(after, before))}, urgent)
		}
		// A holder that vanishes or drops its receipt changes no Claim, so only this tells those who wait.
		if c.def.policy == nil || !c.watching.Load() || before == nil {
			return
		}
		if gone || before.GetAnnotations()[receipt] != after.GetAnnotations()[receipt] {
			for _, name := range claim.Receipts(before) {
				c.wakeClaimants(name)
			}
		}
	}
}

func (c *caches) onClaim(before, after *store.Object) {
	c.wakeClaimants(cmp.Or(after, before).GetName())
}

func (c *caches) wakeClaimants(name string) {
	for _, kind := range c.parents {
		for _, parent := range kind.cache.Tagged(claim.Tag(name)) {
			c.queue.enqueue(parentKey{kind, store.KeyOf(parent)}, urgent)
		}
	}
}

func (c *caches) onChild(before, after *store.Object) {
	for _, child := range []*store.Object{before, after} {
		if child == nil {
			continue
		}
		if owner := metav1.GetControllerOfNoCopy(child); owner != nil {
			c.wakeOwner(child, owner)
		} else if child == after && c.def.composite {
			c.wakeAdopters(child)
		}
	}
	if vanished(before, after) {
		for key, names := range c.queue.blocked.Range {
			if slices.Contains(names.([]childID), idOf(before)) {
				c.queue.demand(key.(parentKey), urgent)
			}
		}
	}
}

func (c *caches) wakeOwner(child *store.Object, owner *metav1.OwnerReference) {
	kind := c.parentKindOf(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
	if kind == nil {
		return
	}
	key := store.Key{Name: owner.Name}
	if kind.cache.Resource.Namespaced {
		key.Namespace = child.GetNamespace()
	}
	if parent := kind.cache.Get(key); c.handles(kind, parent) && parent.GetUID() == owner.UID {
		c.queue.enqueue(parentKey{kind, key}, urgent)
	}
}

func (c *caches) wakeAdopters(orphan *store.Object) {
	kind, has := c.parents[0], labels.Set(orphan.GetLabels())
	if c.def.generateSelector && !has.Has(uidLabel) {
		return
	}
	namespace := ""
	if kind.cache.Resource.Namespaced {
		namespace = orphan.GetNamespace()
	}
	for _, parent := range kind.cache.Tagged(namespaceTag(namespace)) {
		if selector, err := c.def.childSelector(parent); err == nil && selector.Matches(has) && c.handles(kind, parent) {
			c.queue.enqueue(parentKey{kind, store.KeyOf(parent)}, urgent)
		}
	}
}

func (c *caches) onRelated(resource store.Resource) store.Listener {
	return func(before, after *store.Object) {
		concerned := func(r relatedRule) bool { return r.concerns(resource, before) || r.concerns(resource, after) }
		for key, m := range c.queue.memories.Range {
			rules := m.(*memory).rules.Load()
			if rules != nil && slices.ContainsFunc(*rules, concerned) {
				c.queue.enqueue(key.(parentKey), urgent)
			}
		}
	}
}
