package argo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// StillReading ends the problem that either side has while its caches fill. It passes by itself.
const StillReading = "is still reading Argo CD's objects"

// Store watches some of the kinds, each for as long as its CRD exists, and writes them. It reads its own writes.
type Store struct {
	Kube *guard.Client
	// Scope has the namespace to watch for each kind. Empty means all.
	Scope map[Kind]string
	// Changed is called for each object that changes, and Shifted whenever a kind's cache fills, fails or is dropped.
	Changed func(Key)
	Shifted func()

	mu      sync.RWMutex
	watches map[Kind]watched
	// written has the version that a write left, until the cache shows it. Empty means that it is not known.
	written map[Key]string
}

type watched struct {
	// objects is nil until the cache has filled.
	objects cache.Store
	crd     types.UID
	served  bool
	err     error
}

func servedVersion(crd *apiextensionsv1.CustomResourceDefinition) string {
	if apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) && apihelpers.HasServedCRDVersion(crd, version) {
		return version
	}
	return ""
}

// Run watches until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var running sync.WaitGroup
	for kind := range s.Scope {
		running.Go(func() {
			kube.FollowCRD(ctx, s.Kube, kind.CRD(), servedVersion, func(ctx context.Context, crd types.UID, version string) {
				defer s.set(kind, watched{})
				if version == "" {
					s.set(kind, watched{objects: cache.NewStore(cache.MetaNamespaceKeyFunc)})
					<-ctx.Done()
					return
				}
				s.watch(ctx, kind, crd)
			})
		})
	}
	running.Wait()
}

func (s *Store) watch(ctx context.Context, kind Kind, crd types.UID) {
	list, filter := &unstructured.UnstructuredList{}, []client.ListOption{client.InNamespace(s.Scope[kind])}
	list.SetGroupVersionKind(kind.GVK().GroupVersion().WithKind(string(kind) + "List"))
	if kind == Secret {
		repositories, _ := labels.Parse(SecretTypeKey + " in (" + strings.Join(repositoryTypes, ",") + ")")
		filter = append(filter, client.MatchingLabelsSelector{Selector: repositories})
	} else if _, err := s.Kube.RESTMapper().RESTMapping(kind.GVK().GroupKind(), version); err != nil {
		_ = s.Kube.AwaitCRD(ctx, kind.CRD()) // discovery lags behind a new CRD, and the informer would back off for seconds
	}
	informer := kube.NewInformer(s.Kube, Key{Kind: kind}.New(), list, filter...)
	// Neither call can fail before the informer runs. An update without managedFields keeps them.
	_ = informer.SetTransform(func(item any) (any, error) {
		if obj, ok := item.(*Object); ok {
			obj.SetManagedFields(nil)
		}
		return item, nil
	})
	_ = informer.SetWatchErrorHandlerWithContext(func(_ context.Context, _ *cache.Reflector, err error) {
		if !informer.HasSynced() {
			s.set(kind, watched{err: err})
		}
	})
	kube.OnChange(informer, func(obj *Object) {
		key := KeyOf(obj)
		if s.Cached(key) == nil {
			s.mu.Lock()
			delete(s.written, key) // nobody may ask for it again
			s.mu.Unlock()
		}
		s.Changed(key)
	})
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	if cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
		s.set(kind, watched{objects: informer.GetStore(), crd: crd, served: true})
	}
	running.Wait()
}

func (s *Store) set(kind Kind, w watched) {
	s.mu.Lock()
	if s.watches == nil {
		s.watches = map[Kind]watched{}
	}
	s.watches[kind] = w
	s.mu.Unlock()
	s.Shifted()
}

func (s *Store) of(kind Kind) watched {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.watches[kind]
}

// State says whether every cache has filled, and what keeps one from it, if that is known.
func (s *Store) State() (filled bool, err error) {
	filled = true
	for _, kind := range []Kind{Application, Project, Secret} {
		if _, wanted := s.Scope[kind]; wanted {
			w := s.of(kind)
			if w.err != nil {
				return false, fmt.Errorf("list each %s: %w", kind, w.err)
			}
			filled = filled && w.objects != nil
		}
	}
	return filled, nil
}

// Serves reports whether the kind's CRD is installed.
func (s *Store) Serves(kind Kind) bool { return s.of(kind).served }

// Cached returns the cached object, or nil. It is shared: copy it before changing it.
func (s *Store) Cached(key Key) *Object {
	objects := s.of(key.Kind).objects
	if objects == nil {
		return nil
	}
	item, _, _ := objects.GetByKey(key.Namespace + "/" + key.Name)
	obj, _ := item.(*Object)
	return obj
}

// Keys names all cached objects.
func (s *Store) Keys() (keys []Key) {
	for kind := range s.Scope {
		if objects := s.of(kind).objects; objects != nil {
			names := objects.ListKeys()
			keys = slices.Grow(keys, len(names))
			for _, both := range names {
				namespace, name, _ := strings.Cut(both, "/")
				keys = append(keys, Key{kind, namespace, name})
			}
		}
	}
	return keys
}
