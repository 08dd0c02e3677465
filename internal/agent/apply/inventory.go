package apply

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

// Inventory lists every object that may exist because of one owner. Its JSON is a stored format.
type Inventory []*Item

// Sort gives equal inventories equal JSON.
func (v Inventory) Sort() {
	slices.SortFunc(v, func(a, b *Item) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.APIVersion, b.APIVersion))
	})
}

// kinds names each kind once.
func (v Inventory) kinds() (kinds []schema.GroupVersionKind) {
	for _, i := range v {
		if gvk := i.GVK(); !slices.Contains(kinds, gvk) {
			kinds = append(kinds, gvk)
		}
	}
	return kinds
}

// Without returns the items that a set lacks.
func (v Inventory) Without(set *Set) Inventory {
	return slices.DeleteFunc(slices.Clone(v), func(i *Item) bool { return set.Find(i.ID()) != nil })
}

// Item is one object of an inventory.
type Item struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// SourceUID is the source that the object was last marked with, or is about to be.
	SourceUID types.UID `json:"sourceUID"`
	// UID, Applied and Fields describe the object as our last write left it, and are empty before the first.
	UID     types.UID `json:"uid,omitempty"`
	Applied string    `json:"applied,omitempty"`
	Fields  string    `json:"fields,omitempty"`
	// Unanswered is when a create of a Job that expires ended in a way that may still let it arrive.
	Unanswered time.Time `json:"unanswered,omitzero"`
	// Ran is set once a Job or a Pod has ended.
	Ran *Ran `json:"ran,omitempty"`
}

// GVK is the kind, in the version that was last applied.
func (i *Item) GVK() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(i.APIVersion, i.Kind)
}

// IsNamespace reports whether the object is a Namespace.
func (i *Item) IsNamespace() bool { return i.GVK().GroupKind() == namespaceKind }

// ID identifies the object.
func (i *Item) ID() manifest.ID {
	return manifest.ID{GroupKind: i.GVK().GroupKind(), Namespace: i.Namespace, Name: i.Name}
}

// current reports whether the object is as our write of that manifest left it. Whoever changes or removes a field
// takes it out of our managed fields, so that set shows drift without comparing values that the server defaults.
func (i *Item) current(live *observed, digest string) bool {
	return live != nil && live.DeletionTimestamp == nil &&
		live.UID == i.UID && live.marks.applied == digest && i.Applied == digest && live.fields == i.Fields
}
