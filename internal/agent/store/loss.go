package store

import (
	"context"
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

// Watch reports each deletion of a record or of content, until ctx ends.
func (s *Store) Watch(ctx context.Context, deleted func(link.Source, types.UID)) {
	var informers sync.WaitGroup
	for _, kind := range []string{"ConfigMapList", "SecretList"} {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
		informer := kube.NewInformer(s.kube, &metav1.PartialObjectMetadata{}, list,
			client.InNamespace(link.AgentNamespace), client.HasLabels{partLabel})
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

// MarkDeleted has the next save write those parts again, if they are still in use.
func (st *Delivery) MarkDeleted(uids []types.UID) {
	if st.Record != nil && slices.Contains(uids, st.object.UID) {
		st.object = NewDelivery(st.source).object
	}
	maps.DeleteFunc(st.chunks, func(_ string, secret *corev1.Secret) bool { return slices.Contains(uids, secret.UID) })
}

// Restore fills in a record that is missing from the cluster with the one that was last saved. It reports whether it did.
// A withdrawal's record may be missing because its deletion worked, and its reply was lost.
func (st *Delivery) Restore(before *Delivery) bool {
	last, _ := decodeRecord(before.saved, st.source) // one of a newer format was never loaded
	if last == nil {
		return false
	}
	if withdrawn := last.Withdrawing && len(last.Inventory) == 0; withdrawn {
		return false
	}
	st.Record, st.saved = last, before.saved
	return true
}
