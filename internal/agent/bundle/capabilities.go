package bundle

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/fairlead-io/fairlead/internal/content/render"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

const (
	// discoveryLag gathers changes to CRDs, and lets discovery catch up with them.
	discoveryLag = time.Second
	// discoveryPeriod bounds how long an upgrade of Kubernetes goes unnoticed.
	discoveryPeriod = time.Minute
)

// capabilities follows the cluster's version and APIs, from the moment that a chart depends on them.
type capabilities struct {
	config  *rest.Config
	source  kube.Source
	changed func()

	wanted kube.Signal
	// discovering keeps an older answer from replacing a newer one.
	discovering sync.Mutex
	last        atomic.Pointer[render.Capabilities]
}

// known returns the last answer, which is nil at first.
func (c *capabilities) known() *render.Capabilities {
	c.wanted.Raise()
	return c.last.Load()
}

// discover asks the cluster.
func (c *capabilities) discover(ctx context.Context) (render.Capabilities, error) {
	c.wanted.Raise()
	c.discovering.Lock()
	defer c.discovering.Unlock()
	now, err := render.Discover(ctx, c.config)
	if err == nil && !reflect.DeepEqual(c.last.Swap(&now), &now) {
		c.changed()
	}
	return now, err
}

func (c *capabilities) run(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-c.wanted:
	}
	var informers sync.WaitGroup
	defer informers.Wait()
	stale := kube.NewSignal()
	for _, kind := range []schema.GroupVersionKind{
		{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinitionList"},
		{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIServiceList"},
	} {
		informer := kube.NamesOf(c.source, kind)
		kube.OnChange(informer, func(*metav1.PartialObjectMetadata) { stale.Raise() })
		informers.Go(func() { informer.RunWithContext(ctx) })
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-stale:
		case <-time.After(discoveryPeriod):
		}
		if worker.Sleep(ctx, discoveryLag) {
			_, _ = c.discover(ctx) // the next round tries again
		}
	}
}
