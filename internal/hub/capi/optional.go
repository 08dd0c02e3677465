package capi

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

const byCluster = "cluster"

// optionalKind watches a Cluster API kind for as long as its CRD exists.
type optionalKind[T any] struct {
	kube      *guard.Client
	kind, crd string
	// read returns the metadata even with an error.
	read func(*unstructured.Unstructured) (T, error)
	// cluster names the source that an object belongs to.
	cluster func(T) types.NamespacedName
	changed func(T)
	// settled is called each time that the cache has become complete.
	settled func()

	// complete is nil while the cache is filling, and empty while the kind is not served.
	complete atomic.Pointer[cache.Indexer]
}

// servedVersion picks the newest version that we can read, or none.
func servedVersion(crd *apiextensionsv1.CustomResourceDefinition) string {
	for _, version := range []string{"v1beta2", "v1beta1"} {
		if apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) && apihelpers.HasServedCRDVersion(crd, version) {
			return version
		}
	}
	return ""
}

func (k *optionalKind[T]) gvk(version string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: group, Version: version, Kind: k.kind}
}

func (k *optionalKind[T]) run(ctx context.Context) {
	kube.FollowCRD(ctx, k.kube, k.crd, servedVersion, func(ctx context.Context, _ types.UID, version string) {
		k.watch(ctx, version)
		<-ctx.Done()
		k.complete.Store(nil)
	})
}

func (k *optionalKind[T]) watch(ctx context.Context, version string) {
	item, list := &unstructured.Unstructured{}, &unstructured.UnstructuredList{}
	item.SetGroupVersionKind(k.gvk(version))
	list.SetGroupVersionKind(k.gvk(version).GroupVersion().WithKind(k.kind + "List"))
	informer := kube.NewInformer(k.kube, item, list)
	// Neither call can fail before the informer runs.
	_ = informer.AddIndexers(cache.Indexers{byCluster: func(obj any) ([]string, error) {
		return []string{k.cluster(obj.(T)).String()}, nil
	}})
	_ = informer.SetTransform(func(obj any) (any, error) {
		if whole, ok := obj.(*unstructured.Unstructured); ok {
			// An error here would fail the whole list. The live read before any write reports it, for this object alone.
			readable, _ := k.read(whole)
			return readable, nil
		}
		return obj, nil
	})
	if version != "" {
		var running sync.WaitGroup
		defer running.Wait()
		kube.OnChange(informer, k.changed)
		running.Go(func() {
			// Discovery lags behind a new CRD, and the informer would back off for seconds.
			_ = k.kube.AwaitCRD(ctx, k.crd)
			informer.RunWithContext(ctx)
		})
		if !cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
			return
		}
	}
	k.complete.Store(new(informer.GetIndexer()))
	k.settled()
}

// of returns the cached objects of one source, and whether the cache is complete.
func (k *optionalKind[T]) of(key types.NamespacedName) (objects []T, complete bool) {
	indexer := k.complete.Load()
	if indexer == nil {
		return nil, false
	}
	found, _ := (*indexer).ByIndex(byCluster, key.String())
	for _, obj := range found {
		objects = append(objects, obj.(T))
	}
	return objects, true
}

// clusters names the sources that have cached objects.
func (k *optionalKind[T]) clusters() (keys []types.NamespacedName) {
	if indexer := k.complete.Load(); indexer != nil {
		for _, obj := range (*indexer).List() {
			keys = append(keys, k.cluster(obj.(T)))
		}
	}
	return keys
}
