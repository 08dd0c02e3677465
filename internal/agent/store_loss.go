package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// Someone may delete the agent's records and content. A running agent writes them again from memory. One that starts
// without them rebuilds their inventories from the marks on its objects.

// watch reports each deletion of a record or of content, until ctx ends.
func (s *store) watch(ctx context.Context, deleted func(link.Source, types.UID)) {
	var informers sync.WaitGroup
	for _, kind := range []string{"ConfigMapList", "SecretList"} {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
		informer := kube.NewInformer(s.kube, &metav1.PartialObjectMetadata{}, list, client.InNamespace(link.AgentNamespace), client.HasLabels{partLabel})
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) { // fails only once stopped
			if tombstone, missed := obj.(cache.DeletedFinalStateUnknown); missed {
				obj = tombstone.Obj
			}
			if part, ok := obj.(*metav1.PartialObjectMetadata); ok {
				deleted(link.Source(part.Annotations[v1alpha1.SourceKey]), part.UID)
			}
		}})
		informers.Go(func() { informer.RunWithContext(ctx) })
	}
	informers.Wait()
}

// noteDeleted has the next save write those parts again, if they are still in use.
func (st *stored) noteDeleted(uids []types.UID) {
	if st.record != nil && slices.Contains(uids, st.object.UID) {
		st.object = nothingStored(st.source).object
	}
	maps.DeleteFunc(st.chunks, func(_ string, secret *corev1.Secret) bool { return slices.Contains(uids, secret.UID) })
}

// restore fills in a record that is missing from the cluster with the one that was last saved. It reports whether it did.
// A withdrawal's record may be missing because its deletion worked, and its reply was lost.
func (st *stored) restore(before *stored) bool {
	var last *record
	if json.Unmarshal(before.saved, &last) != nil || last == nil || last.Withdrawing && len(last.Inventory) == 0 {
		return false
	}
	st.record, st.saved = last, before.saved
	return true
}

// matching returns what a record refers to, out of the content at hand.
func (h holding) matching(rec *record) holding {
	find := func(digest string) *content {
		for _, c := range []*content{h.content, h.next} {
			if c != nil && c.digest == digest {
				return c
			}
		}
		return nil
	}
	found := holding{active: !rec.Withdrawing, content: find(rec.Digest)}
	if next := rec.next(); next != nil {
		found.next = find(next.Digest)
	}
	return found
}

// rebuildLost gives a record to each delivery that has content and none. If there is no record at all, it does so for
// every source whose mark it finds. Such a record is of no known past, so that its objects are held if the source is gone.
func (r *reconciler) rebuildLost(ctx context.Context) error {
	recorded := 0
	for _, d := range r.deliveries {
		if d.stored.record != nil {
			recorded++
		}
	}
	if recorded > 0 && recorded == len(r.deliveries) {
		return nil
	}
	found, err := r.applier.Rediscover(ctx, r.opts.Config)
	if err != nil {
		return fmt.Errorf("look for objects whose record is lost: %w", err)
	}
	for owner, inventory := range found {
		source := link.Source(owner)
		if r.deliveries[source] == nil && recorded == 0 {
			r.deliveries[source] = newDelivery(source)
		}
		if d := r.deliveries[source]; d != nil && d.stored.record == nil {
			r.log.Warn("rebuilt a lost record from the marks on its objects", "source", source, "objects", len(inventory))
			d.stored.record = &record{Source: source, UID: inventory[0].SourceUID, Inventory: inventory, Rebuilt: true}
			d.active = true
		}
	}
	return nil
}
