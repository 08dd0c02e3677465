package agent

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

const versionPeriod = time.Minute

// facts follows the cluster's Kubernetes version and node count.
type facts struct {
	agent   *Agent
	changed func()
	nodes   cache.SharedIndexInformer
	version atomic.Value
}

func newFacts(a *Agent, changed func()) *facts {
	f := &facts{agent: a, changed: changed, nodes: namesOf(a.kube, corev1.SchemeGroupVersion.WithKind("NodeList"))}
	_, _ = f.nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { changed() }, DeleteFunc: func(any) { changed() }})
	return f
}

// namesOf returns an informer that keeps next to nothing of each object.
func namesOf(source kube.Source, listKind schema.GroupVersionKind) cache.SharedIndexInformer {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(listKind)
	informer := kube.NewInformer(source, &metav1.PartialObjectMetadata{}, list)
	_ = informer.SetTransform(func(obj any) (any, error) { // fails only once started
		if named, ok := obj.(*metav1.PartialObjectMetadata); ok {
			named.Labels, named.Annotations, named.ManagedFields = nil, nil, nil
		}
		return obj, nil
	})
	return informer
}

// get returns what is known so far.
func (f *facts) get() (version string, nodes *int32) {
	version, _ = f.version.Load().(string)
	if f.nodes.HasSynced() {
		nodes = new(int32(len(f.nodes.GetStore().ListKeys())))
	}
	return version, nodes
}

func (f *facts) run(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { f.nodes.RunWithContext(ctx) })
	background.Go(func() {
		if cache.WaitFor(ctx, "", f.nodes.HasSyncedChecker()) {
			f.changed()
		}
	})
	for {
		next := versionPeriod
		if err := f.readVersion(ctx); err != nil {
			next = 2 * time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(next):
		}
	}
}

func (f *facts) readVersion(ctx context.Context) error {
	server, err := discovery.NewDiscoveryClientForConfig(f.agent.opts.Config)
	if err != nil {
		return err
	}
	info, err := server.ServerVersionWithContext(ctx)
	if err == nil && f.version.Swap(info.GitVersion) != info.GitVersion {
		f.changed()
	}
	return err
}
