package hooks

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// keeper starts and stops the controller of one name.
type keeper struct {
	*engine
	controllers *store.Store
	key         store.Key
	log         *slog.Logger

	// last is the object as it was last served, for when it vanishes.
	last *store.Object
	// promised is where last's finalizer may be. It outlasts the annotation, which replacing the object strips.
	promised []string
	running  *controller
	identity apply.Digest
	// complaint is the last failure that was reported for this identity.
	complaint string
}

// supervise runs one kind of controller until ctx ends.
func (e *engine) supervise(ctx context.Context, resource store.Resource) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[store.Key](50*time.Millisecond, e.opts.DiscoveryInterval))
	defer queue.ShutDown()
	context.AfterFunc(ctx, queue.ShutDown)
	var keepers sync.Map
	changed := func(before, after *store.Object) { queue.Add(store.KeyOf(cmp.Or(after, before))) }
	controllers, err := e.openPatiently(ctx, resource, changed)
	if err != nil {
		return err
	}
	for _, obj := range controllers.List() {
		changed(nil, obj)
	}
	e.hurryOnNewKinds(ctx, func() {
		for _, obj := range controllers.List() {
			if key := store.KeyOf(obj); queue.NumRequeues(key) > 0 {
				queue.Forget(key)
				queue.Add(key)
			}
		}
	})
	// A goroutine for each, since stopping one controller waits for its hooks. The queue hands out a name once at a time.
	var tending sync.WaitGroup
	for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
		tending.Go(func() {
			defer queue.Done(key)
			stored, _ := keepers.LoadOrStore(key, &keeper{engine: e, controllers: controllers, key: key, log: e.opts.Log.With("controller", resource.Kind+"/"+key.Name)})
			k := stored.(*keeper)
			if err := k.tend(ctx); err != nil {
				k.complain(ctx, err)
				queue.AddRateLimited(key)
				return
			}
			queue.Forget(key)
			if k.last == nil {
				keepers.Delete(key)
			}
		})
	}
	tending.Wait()
	for _, k := range keepers.Range {
		tending.Go(func() { k.(*keeper).stop(ctx) })
	}
	tending.Wait()
	return nil
}

// openPatiently outlasts an API server that is briefly away, but not a lack of rights.
func (e *engine) openPatiently(ctx context.Context, resource store.Resource, listener store.Listener) (*store.Store, error) {
	for {
		opened, err := e.pool.Open(ctx, resource, listener)
		if err == nil || ctx.Err() != nil || apierrors.IsForbidden(err) {
			return opened, err
		}
		e.opts.Log.Warn("cannot list controllers yet", "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// hurryOnNewKinds calls hurry whenever a CRD changes, so that a controller need not wait out its back-off.
func (e *engine) hurryOnNewKinds(ctx context.Context, hurry func()) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(crdKind.GroupVersion().WithKind(crdKind.Kind + "List"))
	informer := kube.NewInformer(e.client, &metav1.PartialObjectMetadata{}, list)
	kube.OnChange(informer, func(*metav1.PartialObjectMetadata) { hurry() })
	go informer.RunWithContext(ctx)
}

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

func (k *keeper) tend(ctx context.Context) error {
	obj := k.controllers.Get(k.key)
	served := obj != nil && k.opts.Selector.Matches(labels.Set(obj.GetLabels()))
	if !served || obj.GetDeletionTimestamp() != nil || identityOf(obj) != k.identity {
		k.stop(ctx)
	}
	if k.last != nil && (obj == nil || obj.GetUID() != k.last.GetUID()) {
		// Someone took our finalizer off the controller. A namesake keeps what it needs itself.
		if err := k.releaseParents(ctx, k.last, finalizedBy(obj)); err != nil {
			return err
		}
		k.promised = nil
	}
	if k.last = nil; !served {
		k.promised = nil
		return nil
	}
	k.last = obj
	if err := k.keepPromise(ctx); err != nil || k.running != nil || obj.GetDeletionTimestamp() != nil {
		return err
	}
	if identity := identityOf(obj); identity != k.identity {
		k.identity, k.complaint = identity, ""
		k.client.Event(ctx, obj, corev1.EventTypeNormal, "Starting", "Starting the controller")
	}
	var err error
	if k.running, err = k.start(ctx, obj, k.log); err != nil {
		return fmt.Errorf("cannot start: %w", err)
	}
	k.log.Info("started")
	k.client.Event(ctx, obj, corev1.EventTypeNormal, "Started", "Started the controller")
	return nil
}

func (k *keeper) stop(ctx context.Context) {
	if k.running == nil {
		return
	}
	announce := func(reason string) {
		if ctx.Err() == nil {
			k.client.Event(ctx, k.running.object, corev1.EventTypeNormal, reason, reason+" the controller")
		}
	}
	announce("Stopping")
	k.running.stop()
	announce("Stopped")
	k.log.Info("stopped")
	k.running, k.identity = nil, apply.Digest{}
}

func (k *keeper) complain(ctx context.Context, err error) {
	if ctx.Err() == nil && err.Error() != k.complaint && !guard.LostRace(err) {
		k.complaint = err.Error()
		k.log.Warn("will try again", "error", err)
		k.client.Event(ctx, k.last, corev1.EventTypeWarning, "CreateError", k.complaint)
	}
}
