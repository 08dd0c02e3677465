package agent

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/agent/release"
	"github.com/fairlead-io/fairlead/internal/link"
)

// recordFormat is the newest. Format 2 adds Release and Orphan. A record that has neither is written in format 1.
const recordFormat = 2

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
	Scope  link.Scope              `json:"ground"`
	// Withdrawing stops drift repair from undoing a withdrawal that a restart interrupted.
	Withdrawing bool `json:"withdrawing,omitempty"`
	// HeldAt is the source as it stood when the hold on it began. Any later generation ends the hold.
	HeldAt *heldAt `json:"heldAt,omitempty"`
	// Inventory lists every object that may exist because of this delivery. An object is listed before it is created.
	Inventory apply.Inventory `json:"inventory"`

	// Release is set for a chart, unless that was delivered before Fairlead made releases. Digest and Input are then
	// those of its running revision, and empty before the first.
	Release *release.State `json:"release,omitempty"`
	// Plain means that the content is known not to be a chart's.
	Plain bool `json:"plain,omitempty"`
	// Retries are the requests to run failed hooks again that were seen so far.
	Retries retries `json:"retries,omitzero"`
	// DependsOn orders withdrawals.
	DependsOn []link.Source `json:"dependsOn,omitempty"`
	// SuspendedUntil is when drift is repaired again.
	SuspendedUntil time.Time `json:"suspendedUntil,omitzero"`
	// Rebuilt means that the record was lost, and that all it has comes from the marks on its objects.
	Rebuilt bool `json:"rebuilt,omitempty"`
	// Orphan has a withdrawal leave the objects running.
	Orphan bool `json:"orphan,omitempty"`
}

type retries struct {
	Source  int64 `json:"source,omitempty"`
	Cluster int64 `json:"cluster,omitempty"`
}

// input names what the delivery began with last.
func (r *record) input() string {
	if next := r.next(); next != nil {
		return next.Input
	}
	return cmp.Or(r.Input, r.Digest)
}

// next is the revision that is in its pre-hooks, or nil.
func (r *record) next() *release.Revision {
	if r.Release == nil {
		return nil
	}
	return r.Release.Next
}

// unmanagedChart reports whether the running content may be a chart's that has no release.
func (r *record) unmanagedChart() bool {
	hasRelease := r.Release != nil && r.Release.Running != nil
	return r.Digest != "" && !r.Plain && !r.Withdrawing && !hasRelease
}

// lowestFormat is the oldest format that holds the record, so that an older agent can take over wherever it does no harm.
func (r *record) lowestFormat() int {
	if r.Release != nil || r.Orphan {
		return 2
	}
	return 1
}

type heldAt struct {
	Epoch      string    `json:"epoch"`
	UID        types.UID `json:"uid"`
	Generation int64     `json:"generation"`
}

// narrow takes back permissions to delete that a later word on the source no longer gives.
func (r *record) narrow(later v1alpha1.DeliveryPolicy) {
	r.Policy.AlsoDelete = slices.DeleteFunc(slices.Clone(r.Policy.AlsoDelete), func(kind v1alpha1.SparedKind) bool { return !slices.Contains(later.AlsoDelete, kind) })
}

// inventory is empty if there is no record.
func (r *record) inventory() apply.Inventory {
	if r == nil {
		return nil
	}
	return r.Inventory
}

// revision is the latest of the record's release. It is nil without either.
func (r *record) revision() *release.Revision {
	if r == nil {
		return nil
	}
	return r.Release.Latest()
}
