package agent

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// observed is all that the agent keeps of a live object.
type observed struct {
	metav1.ObjectMeta
	// source, sourceUID and applied are our marks on it. Marks that were copied from another object do not count.
	source    link.Source
	sourceUID types.UID
	applied   string
	// fields is a fingerprint of the fields that we manage.
	fields  string
	health  status.Status
	message string
	defines schema.GroupKind
	// precious is Helm's mark for an object that outlives its chart.
	precious bool
}

func observe(obj *unstructured.Unstructured) *observed {
	if obj == nil {
		return nil
	}
	marks := obj.GetAnnotations()
	o := &observed{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
			ResourceVersion: obj.GetResourceVersion(), DeletionTimestamp: obj.GetDeletionTimestamp(),
		},
		defines: definedKind(obj), precious: marks["helm.sh/resource-policy"] == "keep",
	}
	if id := (manifest.ID{GroupKind: obj.GroupVersionKind().GroupKind(), Namespace: o.Namespace, Name: o.Name}); marks[v1alpha1.ObjectKey] == id.String() {
		o.source, o.sourceUID, o.applied = link.Source(marks[v1alpha1.SourceKey]), types.UID(marks[v1alpha1.SourceUIDKey]), marks[guard.DigestKey]
	}
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager == fieldManager && entry.Operation == metav1.ManagedFieldsOperationApply {
			o.fields = link.Fingerprint(entry.FieldsV1)
		}
	}
	if result, err := status.Compute(obj); err != nil {
		o.health, o.message = status.UnknownStatus, fmt.Sprintf("its status cannot be read: %v", err)
	} else if o.health = result.Status; o.health != status.CurrentStatus {
		o.message = result.Message
	}
	return o
}

// readLive returns the object as it is now, or nil if there is none.
func readLive(ctx context.Context, c *guard.Client, gvk schema.GroupVersionKind, key client.ObjectKey) (*observed, error) {
	obj, err := readWhole(ctx, c, gvk, key)
	return observe(obj), err
}

func readWhole(ctx context.Context, c *guard.Client, gvk schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	switch err := c.Get(ctx, key, obj); {
	case err == nil:
		return obj, nil
	case guard.NotServed(err):
		return nil, err // the object may well live on under another version
	default:
		return nil, client.IgnoreNotFound(err)
	}
}

// watches runs an informer for each kind that some delivery has. They see only objects that carry our label.
type watches struct {
	kube    *guard.Client
	changed func(link.Source)
	running sync.WaitGroup

	mu     sync.Mutex
	byKind map[schema.GroupVersionKind]*kindWatch
}

type kindWatch struct {
	informer cache.SharedIndexInformer
	stop     context.CancelFunc
	users    map[link.Source]bool
}

// follow sets the kinds that a delivery has. Informers run until no delivery has their kind, or ctx ends.
func (w *watches) follow(ctx context.Context, source link.Source, kinds map[schema.GroupVersionKind]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for gvk := range kinds {
		if w.byKind[gvk] == nil {
			w.byKind[gvk] = w.start(ctx, gvk)
		}
		w.byKind[gvk].users[source] = true
	}
	maps.DeleteFunc(w.byKind, func(gvk schema.GroupVersionKind, kw *kindWatch) bool {
		if !kinds[gvk] {
			delete(kw.users, source)
		}
		if len(kw.users) == 0 {
			kw.stop()
		}
		return len(kw.users) == 0
	})
}

func (w *watches) start(ctx context.Context, gvk schema.GroupVersionKind) *kindWatch {
	item, list := &unstructured.Unstructured{}, &unstructured.UnstructuredList{}
	item.SetGroupVersionKind(gvk)
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	kw := &kindWatch{informer: kube.NewInformer(w.kube, item, list, client.HasLabels{v1alpha1.SourceUIDKey}), users: map[link.Source]bool{}}
	_ = kw.informer.SetTransform(func(obj any) (any, error) { // fails only once started
		if whole, ok := obj.(*unstructured.Unstructured); ok {
			return observe(whole), nil
		}
		return obj, nil
	})
	kube.OnChange(kw.informer, func(o *observed) { w.changed(o.source) })
	ctx, kw.stop = context.WithCancel(ctx)
	w.running.Go(func() { kw.informer.RunWithContext(ctx) })
	w.running.Go(func() {
		// An object deleted before the first list leaves no event, so everyone looks again once that list is in.
		if cache.WaitFor(ctx, "", kw.informer.HasSyncedChecker()) {
			w.mu.Lock()
			users := maps.Clone(kw.users)
			w.mu.Unlock()
			for source := range users {
				w.changed(source)
			}
		}
	})
	return kw
}

// cached returns the object as last seen, or nil. It may lag, so it can spare a read or supply a precondition, no more.
func (w *watches) cached(i *item) *observed {
	w.mu.Lock()
	kw := w.byKind[i.gvk()]
	w.mu.Unlock()
	if kw == nil {
		return nil
	}
	return kube.Cached[observed](kw.informer, cache.NewObjectName(i.Namespace, i.Name).String())
}
