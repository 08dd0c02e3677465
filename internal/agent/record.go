package agent

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/link"
)

const recordFormat = 1

// record is what the agent remembers of one delivery.
type record struct {
	Format int         `json:"format"`
	Source link.Source `json:"source"`
	UID    types.UID   `json:"uid"`
	// Epoch names the hub's past that the record was made in.
	Epoch string `json:"epoch"`
	// Digest names the rendered content, and Input what it was rendered from, if that differs.
	Digest string                  `json:"digest"`
	Input  string                  `json:"input,omitempty"`
	Policy v1alpha1.DeliveryPolicy `json:"policy"`
	Ground link.Ground             `json:"ground"`
	// Withdrawing stops drift repair from undoing a withdrawal that a restart interrupted.
	Withdrawing bool `json:"withdrawing,omitempty"`
	// HeldAt is the source as it stood when the hold on it began. Any later generation ends the hold.
	HeldAt *heldAt `json:"heldAt,omitempty"`
	// Inventory lists every object that may exist because of this delivery. An object is listed before it is created.
	Inventory []*item `json:"inventory"`
}

func (r *record) input() string { return cmp.Or(r.Input, r.Digest) }

type heldAt struct {
	Epoch      string    `json:"epoch"`
	UID        types.UID `json:"uid"`
	Generation int64     `json:"generation"`
}

// item is one object of an inventory.
type item struct {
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
}

func (i *item) gvk() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(i.APIVersion, i.Kind)
}

func (i *item) id() manifest.ID {
	return manifest.ID{GroupKind: i.gvk().GroupKind(), Namespace: i.Namespace, Name: i.Name}
}

// current reports whether the object is as our write of that manifest left it. Whoever changes or removes a field
// takes it out of our managed fields, so that set shows drift without comparing values that the server defaults.
func (i *item) current(live *observed, digest string) bool {
	return live != nil && live.DeletionTimestamp == nil &&
		live.UID == i.UID && live.applied == digest && i.Applied == digest && live.fields == i.Fields
}

// owns reports whether the object is the delivery's to delete: marked with its source's UID, or the very object that
// it wrote, unless another source has taken that over.
func (r *record) owns(i *item, live *observed) bool {
	marked := live.source == r.Source && (live.sourceUID == r.UID || live.sourceUID == i.SourceUID)
	return marked || live.UID == i.UID && live.source == ""
}

// narrow takes back permissions to delete that a later word on the source no longer gives.
func (r *record) narrow(later v1alpha1.DeliveryPolicy) {
	r.Policy.AlsoDelete = slices.DeleteFunc(slices.Clone(r.Policy.AlsoDelete), func(kind v1alpha1.SparedKind) bool { return !slices.Contains(later.AlsoDelete, kind) })
}

func (r *record) sortInventory() {
	slices.SortFunc(r.Inventory, func(a, b *item) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
	})
}
