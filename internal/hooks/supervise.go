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

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

// supervisor starts and stops the controller of one name.
type supervisor struct {
	client     *guard.Client
	log        *slog.Logger
	selector   labels.Selector
	start      func(context.Context, *store.Object, *slog.Logger) (*controller, error)
	finalizers finalizerTracker

	running  *controller
	identity apply.Digest
	// lastFailure is the last failure that was reported for this identity.
	lastFailure string
}

// supervise runs one kind of controller until ctx ends.
func (e *engine) supervise(ctx context.Context, resource store.Resource) error {
	queue := worker.NewQueue[store.Key](50*time.Millisecond, e.opts.DiscoveryInterval)
	defer queue.ShutDown()
	changed := func(before, after *store.Object) { queue.Add(store.KeyOf(cmp.Or(after, before))) }
	controllers, err := e.openWithRetry(ctx, resource, changed)
	if err != nil {
		return err
	}
	for _, obj := range controllers.List() {
		changed(nil, obj)
	}
	e.onCRDChange(ctx, func() {
		for _, obj := range controllers.List() {
			if key := store.KeyOf(obj); queue.NumRequeues(key) > 0 {
				queue.Forget(key)
				queue.Add(key)
			}
		}
	})
	var supervisors sync.Map
	reconcile := func(ctx context.Context, key store.Key) error {
		stored, _ := supervisors.LoadOrStore(key, &supervisor{
			client: e.client, log: e.opts.Log.With("controller", resource.Kind+"/"+key.Name), selector: e.opts.Selector, start: e.start,
			finalizers: finalizerTracker{client: e.client, pool: e.pool, controllers: controllers},
		})
		s := stored.(*supervisor)
		err := s.reconcile(ctx, controllers.Get(key))
		if err != nil {
			s.reportFailure(ctx, err)
		} else if s.finalizers.last == nil {
			supervisors.Delete(key)
		}
		return err
	}
	// No pool, since stopping one controller waits for its hooks.
	worker.Runner[store.Key]{Queue: queue, Log: e.opts.Log, Sync: reconcile}.Run(ctx)
	var stopping sync.WaitGroup
	for _, s := range supervisors.Range {
		stopping.Go(func() { s.(*supervisor).stop(ctx) })
	}
	stopping.Wait()
	return nil
}

// openWithRetry outlasts an API server that is briefly away, but not a lack of rights.
func (e *engine) openWithRetry(ctx context.Context, resource store.Resource, listener store.Listener) (*store.Store, error) {
	for {
		opened, err := e.pool.Open(ctx, resource, listener)
		if err == nil || ctx.Err() != nil || apierrors.IsForbidden(err) {
			return opened, err
		}
		e.opts.Log.Warn("cannot list controllers yet", "error", err)
		worker.Sleep(ctx, time.Second)
	}
}

// onCRDChange calls changed whenever a CRD changes, so that a controller need not wait out its back-off.
func (e *engine) onCRDChange(ctx context.Context, changed func()) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(crdKind.GroupVersion().WithKind(crdKind.Kind + "List"))
	informer := kube.NewInformer(e.client, &metav1.PartialObjectMetadata{}, list)
	kube.OnChange(informer, func(*metav1.PartialObjectMetadata) { changed() })
	go informer.RunWithContext(ctx)
}

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// reconcile is given the object that has the controller's name, or nil.
func (s *supervisor) reconcile(ctx context.Context, obj *store.Object) error {
	served := obj != nil && s.selector.Matches(labels.Set(obj.GetLabels()))
	wanted := served && obj.GetDeletionTimestamp() == nil
	if !wanted || identityOf(obj) != s.identity {
		s.stop(ctx)
	}
	if err := s.finalizers.follow(ctx, obj, served); err != nil || !wanted || s.running != nil {
		return err
	}
	if identity := identityOf(obj); identity != s.identity {
		s.identity, s.lastFailure = identity, ""
		s.client.Event(ctx, obj, corev1.EventTypeNormal, "Starting", "Starting the controller")
	}
	var err error
	if s.running, err = s.start(ctx, obj, s.log); err != nil {
		return fmt.Errorf("cannot start: %w", err)
	}
	s.log.Info("started")
	s.client.Event(ctx, obj, corev1.EventTypeNormal, "Started", "Started the controller")
	return nil
}

func (s *supervisor) stop(ctx context.Context) {
	if s.running == nil {
		return
	}
	announce := func(reason string) {
		if ctx.Err() == nil {
			s.client.Event(ctx, s.running.def.object, corev1.EventTypeNormal, reason, reason+" the controller")
		}
	}
	announce("Stopping")
	s.running.stop()
	announce("Stopped")
	s.log.Info("stopped")
	s.running, s.identity = nil, apply.Digest{}
}

func (s *supervisor) reportFailure(ctx context.Context, err error) {
	if ctx.Err() == nil && err.Error() != s.lastFailure && !guard.LostRace(err) {
		s.lastFailure = err.Error()
		s.log.Warn("will try again", "error", err)
		s.client.Event(ctx, s.finalizers.last, corev1.EventTypeWarning, "CreateError", s.lastFailure)
	}
}
