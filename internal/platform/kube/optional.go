package kube

import (
	"context"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FollowCRD runs work once for each state of a CRD that may come and go, and ends it when the CRD's UID or the version
// that pick chooses changes. The version is empty while the kind is not served. It returns when ctx ends.
func FollowCRD(ctx context.Context, source Source, name string, pick func(*apiextensionsv1.CustomResourceDefinition) string,
	work func(ctx context.Context, uid types.UID, version string),
) {
	var running sync.WaitGroup
	defer running.Wait()
	crds := NewInformer(source, &apiextensionsv1.CustomResourceDefinition{}, &apiextensionsv1.CustomResourceDefinitionList{},
		client.MatchingFields{"metadata.name": name})
	crdChanged := NewSignal()
	OnChange(crds, func(any) { crdChanged.Raise() })
	running.Go(func() { crds.RunWithContext(ctx) })
	if !cache.WaitFor(ctx, "", crds.HasSyncedChecker()) {
		return
	}
	served := func() (uid types.UID, version string) {
		for _, crd := range Items[*apiextensionsv1.CustomResourceDefinition](crds) {
			uid, version = crd.UID, pick(crd)
		}
		return uid, version
	}
	for ctx.Err() == nil {
		uid, version := served()
		working, stop := context.WithCancel(ctx)
		var worker sync.WaitGroup
		worker.Go(func() { work(working, uid, version) })
		for nowUID, nowVersion := uid, version; nowUID == uid && nowVersion == version && ctx.Err() == nil; nowUID, nowVersion = served() {
			select {
			case <-ctx.Done():
			case <-crdChanged:
			}
		}
		stop()
		worker.Wait()
	}
}
