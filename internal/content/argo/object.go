// Package argo has what the hub's side and the cluster's side of the Argo CD feature share: the three kinds, their
// content, the stamp that ties a copy to its source, requests, and a store. It imports nothing of Argo CD's, and treats
// specs and statuses as JSON, so that fields it does not know still travel.
//
// Each side watches its objects through a Store. ContentOf takes from a source what travels, and Content.PutInto and
// Stamp.PutOn make the copy in one write. A request goes down through AskedOf and Take, and its answer comes back through
// Progress and Asked.Settle, so that it runs once.
package argo

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairlead-io/fairlead/internal/link"
)

// Keys that Argo CD and argocd-agent define.
const (
	SourceUIDKey      = "argocd.argoproj.io/source-uid"
	MismatchPolicyKey = "argocd.argoproj.io/source-uid-mismatch-policy"
	AdoptionPolicyKey = "argocd.argoproj.io/adoption-policy"
	RemappedKey       = "argocd.argoproj.io/namespace-remapped"
	RefreshKey        = "argocd.argoproj.io/refresh"
	IgnoreKey         = "argocd-agent.argoproj-labs.io/ignore-sync"
	SecretTypeKey     = "argocd.argoproj.io/secret-type"

	// The timestamps tell one request from the next. Argo CD's controller removes each along with its request.
	RefreshTimestampKey = "argocd.argoproj.io/refresh-timestamp"
	HydrateKey          = "argocd.argoproj.io/hydrate"
	HydrateTimestampKey = "argocd.argoproj.io/hydrate-timestamp"
	// SkipReconcileKey keeps the application controller of one Argo CD off an Application.
	SkipReconcileKey = "argocd.argoproj.io/skip-reconcile"
	// DeletionApprovedKey is a time. It approves the deletions that began no later.
	DeletionApprovedKey = "argocd.argoproj.io/deletion-approved"

	// ResourcesFinalizer makes Argo CD delete an Application's workloads. It may end in /foreground or /background.
	ResourcesFinalizer = "resources-finalizer.argocd.argoproj.io"
)

const version = "v1alpha1"

// Object is an object of one of the kinds.
type Object = unstructured.Unstructured

// Kind is a kind that travels.
type Kind string

// The kinds.
const (
	Application Kind = "Application"
	Project     Kind = "AppProject"
	Secret      Kind = "Secret"
)

// GVK names the kind as the server knows it.
func (k Kind) GVK() schema.GroupVersionKind {
	if k == Secret {
		return schema.GroupVersionKind{Version: "v1", Kind: string(k)}
	}
	return schema.GroupVersionKind{Group: "argoproj.io", Version: version, Kind: string(k)}
}

// CRD names the definition that objects of the kind depend on. A Secret travels only with its project.
func (k Kind) CRD() string {
	if k == Application {
		return "applications.argoproj.io"
	}
	return "appprojects.argoproj.io"
}

// Key names an object.
type Key struct {
	Kind            Kind
	Namespace, Name string
}

// KeyOf names obj.
func KeyOf(obj *Object) Key { return Key{Kind(obj.GetKind()), obj.GetNamespace(), obj.GetName()} }

// Split is the reverse of Key.Source.
func Split(source link.Source) Key {
	kind, rest, _ := strings.Cut(string(source), "/")
	namespace, name, _ := strings.Cut(rest, "/")
	return Key{Kind(kind), namespace, name}
}

// ParseSource is Split for a source from outside, and accepts only what could name an object.
func ParseSource(source link.Source) (Key, bool) {
	key := Split(source)
	return key, slices.Contains([]Kind{Application, Project, Secret}, key.Kind) &&
		len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) == 0
}

// Source is the key as the link has it.
func (k Key) Source() link.Source {
	return link.Source(string(k.Kind) + "/" + k.Namespace + "/" + k.Name)
}

func (k Key) String() string { return string(k.Kind) + " " + k.Namespace + "/" + k.Name }

// New returns an empty object of that name.
func (k Key) New() *Object {
	obj := &Object{}
	obj.SetGroupVersionKind(k.Kind.GVK())
	obj.SetNamespace(k.Namespace)
	obj.SetName(k.Name)
	return obj
}

// Field returns the value at a path without copying it, or the zero value if there is none of that type.
func Field[T any](fields map[string]any, path ...string) T {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	typed, _ := value.(T)
	return typed
}

// Maps returns the objects in the list at a path, without copying them.
func Maps(fields map[string]any, path ...string) (found []map[string]any) {
	for _, item := range Field[[]any](fields, path...) {
		if m, ok := item.(map[string]any); ok {
			found = append(found, m)
		}
	}
	return found
}

// Annotation returns one annotation.
func Annotation(obj *Object, key string) string {
	return Field[string](obj.Object, "metadata", "annotations", key)
}

// Label returns one label.
func Label(obj *Object, key string) string {
	return Field[string](obj.Object, "metadata", "labels", key)
}

// Annotate sets an annotation, or removes it if the value is empty.
func Annotate(obj *Object, key, value string) {
	if value == "" {
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", key)
		return
	}
	_ = unstructured.SetNestedField(obj.Object, value, "metadata", "annotations", key) // metadata is made of maps
}

// Editable returns a copy of obj whose metadata may be changed. Its other fields are shared, and may only be replaced.
func Editable(obj *Object) *Object {
	fields := maps.Clone(obj.Object)
	fields["metadata"] = runtime.DeepCopyJSONValue(fields["metadata"])
	return &Object{Object: fields}
}

// Identity is what the copies of a source know it by.
func Identity(source *Object) string {
	return cmp.Or(Annotation(source, SourceUIDKey), string(source.GetUID()))
}

// Ignored reports whether obj opted out.
func Ignored(obj *Object) bool { return Label(obj, IgnoreKey) == "true" }

// Terminating reports whether obj is being deleted.
func Terminating(obj *Object) bool { return obj.GetDeletionTimestamp() != nil }

var repositoryTypes = []string{"repository", "repo-creds"}

// IsRepository reports whether a Secret is of a type that travels.
func IsRepository(secret *Object) bool {
	return slices.Contains(repositoryTypes, Label(secret, SecretTypeKey))
}

// ProjectOf names the project in an Application's spec.
func ProjectOf(spec map[string]any) string { return cmp.Or(Field[string](spec, "project"), "default") }

func cascades(finalizer string) bool {
	return finalizer == ResourcesFinalizer || strings.HasPrefix(finalizer, ResourcesFinalizer+"/")
}

// Cascades reports whether deleting an Application deletes its workloads.
func Cascades(app *Object) bool { return slices.ContainsFunc(app.GetFinalizers(), cascades) }

// Disarmed returns a copy of obj without Argo CD's finalizers, those for delete hooks included, or nil if it has none.
func Disarmed(obj *Object) *Object {
	kept := slices.DeleteFunc(obj.GetFinalizers(), func(finalizer string) bool {
		domain, _, _ := strings.Cut(finalizer, "/")
		return strings.HasSuffix(domain, "-finalizer.argocd.argoproj.io")
	})
	if len(kept) == len(obj.GetFinalizers()) {
		return nil
	}
	obj = obj.DeepCopy()
	obj.SetFinalizers(kept)
	return obj
}
