package cluster

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

type resource struct {
	typ     Type
	objects map[types.NamespacedName]*Object
	version uint64 // of the newest change seen
	synced  func() bool
	stop    context.CancelFunc
}

func (c *Cluster) mirrorBuiltIns(ctx context.Context, config *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	lists, err := client.ServerPreferredResources()
	if err != nil {
		return err
	}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return err
		}
		for _, r := range list.APIResources {
			t := Type{version.WithResource(r.Name), r.Kind, r.Namespaced}
			// events.k8s.io is a second view of the core Events.
			if slices.Contains(r.Verbs, "watch") && version.Group != "events.k8s.io" {
				c.track(t)
			} else {
				c.untracked[t.Name()] = true
			}
		}
	}
	return c.awaitMirror(ctx)
}

func (c *Cluster) awaitMirror(ctx context.Context) error {
	return poll(ctx, "the first list of every resource", func() bool {
		c.mu.RLock()
		defer c.mu.RUnlock()
		for _, r := range c.resources {
			if !r.synced() {
				return false
			}
		}
		return true
	})
}

func (c *Cluster) track(t Type) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.resources[t.Name()]; old != nil {
		if old.typ == t {
			return
		}
		old.stop()
	}
	ctx, stop := context.WithCancel(c.life)
	r := &resource{typ: t, objects: map[types.NamespacedName]*Object{}, stop: stop}
	client := c.client.Resource(t.GVR)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &Object{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return client.List(ctx, o) },
			WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
				return client.Watch(ctx, o)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { c.record(r, object, false) },
			UpdateFunc: func(_, object any) { c.record(r, object, false) },
			DeleteFunc: func(object any) { c.record(r, object, true) },
		},
	})
	r.synced = func() bool {
		select {
		case <-informer.HasSyncedChecker().Done():
			return true
		default:
			return false
		}
	}
	c.resources[t.Name()] = r
	go informer.RunWithContext(ctx)
}

func (c *Cluster) record(r *resource, item any, removed bool) {
	if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	object := item.(*Object)
	id := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	c.delivery.Lock()
	defer c.delivery.Unlock()
	change := Change{Key: Key{c.name, r.typ.Name(), id.Namespace, id.Name}, Old: r.objects[id], New: object, Version: versionOf(object)}
	if !removed && change.Old != nil && versionOf(change.Old) == change.Version {
		return // a relist
	}
	if removed {
		change.New = nil
	}
	claimed := c.pending.claims(change)
	c.mu.Lock()
	r.objects[id], r.version = object, max(r.version, change.Version)
	if removed {
		delete(r.objects, id)
	}
	if claimed {
		change.By = c.pending
		if _, known := c.originals[slot{r.typ.Name(), id}]; !known {
			c.originals[slot{r.typ.Name(), id}] = change.Old
		}
	}
	c.mu.Unlock()
	if r.typ.Name() == CRDs {
		c.followCRD(object, removed)
	}
	if c.observer != nil {
		c.observer(change)
	}
}

func (c *Cluster) followCRD(object *Object, removed bool) {
	var crd apiextensionsv1.CustomResourceDefinition
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd) != nil {
		return
	}
	version := ""
	for _, v := range crd.Spec.Versions {
		preferred := v.Storage || version == ""
		if v.Served && preferred {
			version = v.Name
		}
	}
	served := !removed && version != "" && apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established)
	c.mu.Lock()
	r := c.resources[crd.Name]
	if r == nil && served {
		c.newCRDs[crd.Name] = true
	} else if r != nil && !served {
		r.stop()
		delete(c.newCRDs, crd.Name)
		delete(c.resources, crd.Name)
	}
	c.mu.Unlock()
	if served {
		gvr := schema.GroupVersionResource{Group: crd.Spec.Group, Version: version, Resource: crd.Spec.Names.Plural}
		c.track(Type{gvr, crd.Spec.Names.Kind, crd.Spec.Scope == apiextensionsv1.NamespaceScoped})
	}
}

func versionOf(object metav1.Object) uint64 {
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64) // etcd's revision, on our own servers
	return version
}

// Get returns the mirror's copy of an object, or nil.
func (c *Cluster) Get(key Key) *Object {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if r := c.resources[key.Resource]; r != nil {
		return r.objects[types.NamespacedName{Namespace: key.Namespace, Name: key.Name}]
	}
	return nil
}

// List returns the mirror's copies of a resource's objects, by namespace and name.
func (c *Cluster) List(resource string) (objects []*Object) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if r := c.resources[resource]; r != nil {
		for _, object := range r.objects {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b *Object) int {
		return strings.Compare(a.GetNamespace()+" "+a.GetName(), b.GetNamespace()+" "+b.GetName())
	})
	return objects
}

// AwaitVersion returns once the observer has seen a resource's changes up to that resourceVersion.
func (c *Cluster) AwaitVersion(ctx context.Context, name string, version uint64) error {
	return c.await(ctx, name, func(r *resource) bool { return r.version >= version })
}

func (c *Cluster) await(ctx context.Context, name string, done func(*resource) bool) error {
	return poll(ctx, "the watch on "+name, func() bool {
		c.delivery.Lock()
		defer c.delivery.Unlock()
		c.mu.RLock()
		defer c.mu.RUnlock()
		r := c.resources[name]
		return r != nil && r.synced() && done(r)
	})
}
