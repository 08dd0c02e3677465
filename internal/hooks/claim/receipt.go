package claim

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

const (
	receiptPrefix  = "claim.fairlead.io/"
	receiptVersion = 1
	maxIDBytes     = 64
)

// receipt is an annotation on a parent, written before the Claim is. A restored parent has a new UID just as a namesake
// has, and only the receipt tells them apart. Whoever may edit the parent can forge it, so it never decides which key
// a parent gets.
type receipt struct {
	Version int `json:"v"`
	// Parent is the namespace/name that the receipt was written on, so that a copy under another name is void.
	Parent string    `json:"parent"`
	UID    types.UID `json:"uid"`
	// Claim is the Claim's name.
	Claim string `json:"claim"`
	// ID is the Claim's id. It is empty while the parent waits.
	ID string `json:"id,omitempty"`
	// Done is set once the hook has finalized, before the parent leaves the Claim. It tells a Claim that was given up
	// from one that was deleted under its holder.
	Done bool `json:"done,omitempty"`
}

// holds reports whether the parent was granted the Claim and has yet to finalize.
func (r receipt) holds() bool { return r.ID != "" && !r.Done }

// Annotation is the key of the receipts that one controller, given as KIND/NAME, writes.
func Annotation(controller string) string {
	return fmt.Sprintf("%s%.8x", receiptPrefix, sha256.Sum256([]byte(controller)))
}

func parseReceipt(parent *store.Object, text string) receipt {
	var r receipt
	if json.Unmarshal([]byte(text), &r) != nil || r.Version != receiptVersion || r.Parent != store.QualifiedName(parent) ||
		len(r.ID) > maxIDBytes {
		return receipt{}
	}
	return r
}

func receiptOf(parent *store.Object, controller string) receipt {
	return parseReceipt(parent, parent.GetAnnotations()[Annotation(controller)])
}

// Tags finds Claims by their holders, and parents by the Claims they have receipts for.
func Tags(obj *store.Object) (tags []string) {
	if obj.GroupVersionKind() == claimKind {
		for _, holder := range salvage(obj).Spec.Holders {
			tags = append(tags, holderTag(holder))
		}
	}
	for _, name := range Receipts(obj) {
		tags = append(tags, Tag(name))
	}
	return tags
}

// Tag is the tag of the parents that hold the named Claim or wait for it.
func Tag(name string) string { return "claim:" + name }

// Receipts returns the names of the Claims that a parent holds or waits for.
func Receipts(parent *store.Object) (names []string) {
	for key, text := range parent.GetAnnotations() {
		if strings.HasPrefix(key, receiptPrefix) {
			names = append(names, parseReceipt(parent, text).Claim)
		}
	}
	return names
}
