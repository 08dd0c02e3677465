// Package store keeps watched objects in memory, and upholds the reading half of read-your-writes: once a write through
// a Store has returned, the Store shows that write or something later, however far its watch lags. After a write of
// unknown outcome the same holds from the next Settle on.
//
// It says nothing about other processes' writes, which arrive when the watch brings them.
//
// A Pool runs one watch for each resource. Its events, the replies to writes and live reads all enter the resource's
// Store, which keeps the newest state of each object and tells its listeners of each change.
package store

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/fairlead-io/fairlead/internal/guard"
)

// Object is a Kubernetes object of any kind. Those that a Store returns are shared: copy one before changing it.
type Object = unstructured.Unstructured

// Key names an object within its kind.
type Key = types.NamespacedName

// KeyOf returns an object's key.
func KeyOf(obj *Object) Key { return Key{Namespace: obj.GetNamespace(), Name: obj.GetName()} }

// Listener is told of each change. Before is nil for a new object and after for a deleted one; the two may be
// namesakes. It must not block.
type Listener func(before, after *Object)

// Store contains the newest known state of each object of one resource, whether a watch or a reply brought it.
type Store struct {
	Resource Resource
	client   *guard.Client

	mu      sync.RWMutex
	objects cache.ThreadSafeStore
	// gone contains objects known to be deleted whose deletion the watch has yet to bring.
	gone map[Key]*Object
	// position is the resourceVersion up to which the watch has brought everything.
	position string
	doubts   map[Key]doubt
	// doubted is the serial of the latest doubt.
	doubted   int
	listeners map[*Listener]struct{}
}

const tagIndex = "tag"

// Tagger gives the tags under which Tagged finds an object.
type Tagger func(*Object) []string

func newStore(client *guard.Client, resource Resource, tags Tagger) *Store {
	index := func(obj any) ([]string, error) { return tags(obj.(*Object)), nil }
	return &Store{
		Resource: resource, client: client,
		objects: cache.NewThreadSafeStore(cache.Indexers{tagIndex: index}, cache.Indices{}),
		gone:    map[Key]*Object{}, doubts: map[Key]doubt{}, listeners: map[*Listener]struct{}{},
	}
}

// Get returns the object of that name, or nil.
func (s *Store) Get(key Key) *Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.get(key)
}

func (s *Store) get(key Key) *Object {
	item, _ := s.objects.Get(key.String())
	obj, _ := item.(*Object)
	return obj
}

// List returns all objects, in no order.
func (s *Store) List() []*Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return objectsOf(s.objects.List())
}

// Tagged returns the objects that have a tag, in no order.
func (s *Store) Tagged(tag string) []*Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	items, _ := s.objects.ByIndex(tagIndex, tag) // fails only for an unknown index
	return objectsOf(items)
}

func objectsOf(items []any) []*Object {
	objects := make([]*Object, len(items))
	for i, item := range items {
		objects[i] = item.(*Object)
	}
	return objects
}

// notNewer reports whether version a is known to be b or to precede it. Some aggregated APIs have versions without an
// order; for those the latest arrival wins.
func notNewer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order <= 0
}

type change struct{ before, after *Object }

// update runs edit under the lock, and then tells the listeners what it changed.
func (s *Store) update(edit func() []change) {
	s.mu.Lock()
	changes := edit()
	listeners := slices.Collect(maps.Keys(s.listeners))
	s.mu.Unlock()
	for _, c := range changes {
		for _, listener := range listeners {
			(*listener)(c.before, c.after)
		}
	}
}

// put keeps obj unless something later is known about its name.
func (s *Store) put(obj *Object) []change {
	key := KeyOf(obj)
	if dead := s.gone[key]; dead != nil {
		if dead.GetUID() == obj.GetUID() || notNewer(obj.GetResourceVersion(), dead.GetResourceVersion()) {
			return nil
		}
	}
	known := s.get(key)
	if known != nil && notNewer(obj.GetResourceVersion(), known.GetResourceVersion()) {
		return nil
	}
	delete(s.gone, key)
	s.objects.Update(key.String(), obj)
	return []change{{known, obj}}
}

func (s *Store) remove(known *Object) []change {
	s.objects.Delete(KeyOf(known).String())
	return []change{{known, nil}}
}

// observe takes in an object from a reply.
func (s *Store) observe(obj *Object) {
	s.update(func() []change {
		if notNewer(obj.GetResourceVersion(), s.position) {
			return nil // the watch has brought it, and perhaps its deletion too
		}
		return s.put(obj)
	})
}

// observeGone takes in that obj was found deleted.
func (s *Store) observeGone(obj *Object) {
	s.update(func() []change {
		known := s.get(KeyOf(obj))
		if known == nil || known.GetUID() != obj.GetUID() {
			return nil
		}
		s.gone[KeyOf(obj)] = known
		return s.remove(known)
	})
}

// feed is the side of a Store that its watch writes to.
type feed struct {
	store  *Store
	listed func()
}

func (f feed) Add(item any) error { return f.Update(item) }
func (f feed) Resync() error      { return nil }

func (f feed) Update(item any) error {
	obj := item.(*Object)
	f.store.update(func() []change {
		f.store.position = obj.GetResourceVersion()
		return f.store.put(obj)
	})
	return nil
}

func (f feed) Delete(item any) error {
	obj := item.(*Object)
	key := KeyOf(obj)
	f.store.update(func() []change {
		f.store.position = obj.GetResourceVersion()
		if dead := f.store.gone[key]; dead != nil && dead.GetUID() == obj.GetUID() {
			delete(f.store.gone, key)
		}
		if known := f.store.get(key); known != nil && known.GetUID() == obj.GetUID() {
			return f.store.remove(known)
		}
		return nil
	})
	return nil
}

// Replace takes in a complete list. What was written after the list was taken survives it.
func (f feed) Replace(items []any, version string) error {
	f.store.update(func() (changes []change) {
		// Versions go backwards when etcd is restored, and then nothing known so far counts.
		rewound := f.store.position != "" && !notNewer(f.store.position, version)
		f.store.position = version
		listed := map[types.UID]bool{}
		for _, obj := range objectsOf(items) {
			listed[obj.GetUID()] = true
		}
		ended := func(obj *Object) bool {
			deleted := !listed[obj.GetUID()] && notNewer(obj.GetResourceVersion(), version)
			return rewound || deleted
		}
		maps.DeleteFunc(f.store.gone, func(_ Key, dead *Object) bool { return ended(dead) })
		for _, known := range objectsOf(f.store.objects.List()) {
			if ended(known) {
				changes = append(changes, f.store.remove(known)...)
			}
		}
		for _, obj := range objectsOf(items) {
			changes = append(changes, f.store.put(obj)...)
		}
		return changes
	})
	f.listed()
	return nil
}
