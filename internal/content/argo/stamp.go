package argo

import (
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	// StampKey is the annotation that has a Stamp.
	StampKey    = "fairlead.io/copy"
	stampFormat = 1
)

// Stamp is the record of one copy or mirror. It is kept on the object, so the two are born and changed in one write.
type Stamp struct {
	Format int         `json:"format"`
	Source link.Source `json:"source"`
	UID    types.UID   `json:"uid"`
	// Identity is also in the annotation SourceUIDKey.
	Identity string `json:"identity"`
	// On names the object itself, so that one made from its export is not taken for it.
	On     link.Source `json:"on"`
	Digest string      `json:"digest"`
	Scope  link.Scope  `json:"ground"`

	// These are on copies.
	Epoch   string `json:"epoch,omitempty"`
	Essence string `json:"essence,omitempty"`
	HeldAt  HeldAt `json:"heldAt,omitzero"`

	// These are on mirrors. Rendered is the digest of the content after renaming.
	Cluster  string `json:"cluster,omitempty"`
	Rendered string `json:"rendered,omitempty"`
}

// HeldAt is the source as it stood when a hold began, so that a later edit can be told from it.
type HeldAt struct {
	Epoch   string    `json:"epoch"`
	UID     types.UID `json:"uid"`
	Digest  string    `json:"digest"`
	Cascade bool      `json:"cascade,omitempty"`
}

// StampOf returns nil if obj is nil, or has no stamp of its own that can be read.
func StampOf(obj *Object) (*Stamp, error) {
	if obj == nil {
		return nil, nil
	}
	var s Stamp
	readable := json.Unmarshal([]byte(Annotation(obj, StampKey)), &s) == nil
	if s.Format > stampFormat {
		return nil, errors.New("a newer Fairlead wrote it: run that version")
	}
	if !readable || s.On != KeyOf(obj).Source() {
		return nil, nil
	}
	return &s, nil
}

// PutOn stamps obj.
func (s Stamp) PutOn(obj *Object) {
	s.Format, s.On = stampFormat, KeyOf(obj).Source()
	Annotate(obj, StampKey, string(Encode(s).Data))
	Annotate(obj, SourceUIDKey, s.Identity)
}
