package agent

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/agent/apply"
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
	Inventory apply.Inventory `json:"inventory"`
}

func (r *record) input() string { return cmp.Or(r.Input, r.Digest) }

type heldAt struct {
	Epoch      string    `json:"epoch"`
	UID        types.UID `json:"uid"`
	Generation int64     `json:"generation"`
}

// narrow takes back permissions to delete that a later word on the source no longer gives.
func (r *record) narrow(later v1alpha1.DeliveryPolicy) {
	r.Policy.AlsoDelete = slices.DeleteFunc(slices.Clone(r.Policy.AlsoDelete), func(kind v1alpha1.SparedKind) bool { return !slices.Contains(later.AlsoDelete, kind) })
}

// kinds are those to watch. The record may be nil.
func (r *record) kinds() []schema.GroupVersionKind {
	if r == nil {
		return nil
	}
	return r.Inventory.Kinds()
}
