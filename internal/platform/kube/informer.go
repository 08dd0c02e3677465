package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Source lists and watches. guard.Client is one.
type Source interface {
	List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error
	Watch(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error)
}

// NewInformer returns an informer, not yet running, for the kind of item and list. They may be typed, unstructured or
// metadata only. Its lists are consistent reads, so it never starts from a state older than one already acted on.
func NewInformer(source Source, item client.Object, list client.ObjectList, filter ...client.ListOption) cache.SharedIndexInformer {
	options := func(raw metav1.ListOptions) *client.ListOptions {
		return (&client.ListOptions{Raw: &raw, Limit: raw.Limit, Continue: raw.Continue}).ApplyOptions(filter)
	}
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			raw.ResourceVersion, raw.ResourceVersionMatch = "", ""
			page := list.DeepCopyObject().(client.ObjectList)
			return page, source.List(ctx, page, options(raw))
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			return source.Watch(ctx, list.DeepCopyObject().(client.ObjectList), options(raw))
		},
	}, item, 0, cache.Indexers{})
}

// OnChange calls changed for each object that is added or deleted, and for both sides of an update, since an update
// may be a deletion and a namesake's creation in one.
func OnChange[T any](informer cache.SharedInformer, changed func(T)) {
	call := func(obj any) {
		if gone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = gone.Obj
		}
		if typed, ok := obj.(T); ok {
			changed(typed)
		}
	}
	// Adding a handler fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: call, DeleteFunc: call, UpdateFunc: func(before, after any) { call(before); call(after) },
	})
}

// Cached returns an informer's object of that key, or nil. It is shared: copy it before changing it.
func Cached[T any](informer cache.SharedInformer, key string) *T {
	obj, _, _ := informer.GetStore().GetByKey(key) // a store in memory does not fail
	typed, _ := obj.(*T)
	return typed
}

// Items returns what an informer contains. The objects are shared: copy one before changing it.
func Items[T any](informer cache.SharedInformer) []T {
	stored := informer.GetStore().List()
	items := make([]T, len(stored))
	for i, obj := range stored {
		items[i] = obj.(T)
	}
	return items
}

// NamesOf returns an informer that keeps next to nothing of each object.
func NamesOf(source Source, listKind schema.GroupVersionKind) cache.SharedIndexInformer {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(listKind)
	informer := NewInformer(source, &metav1.PartialObjectMetadata{}, list)
	_ = informer.SetTransform(func(obj any) (any, error) { // fails only once started
		if named, ok := obj.(*metav1.PartialObjectMetadata); ok {
			named.Labels, named.Annotations, named.ManagedFields = nil, nil, nil
		}
		return obj, nil
	})
	return informer
}
