package index

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/rollout"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy"
	"github.com/fairlead-io/fairlead/internal/link"
)

// An agent refuses an index with too many entries or bytes, and with it every Bundle. So the hub leaves out the Bundles
// that do not fit, and fails those. That withdraws nothing, since Confirm still finds them wanted.

// maxIndexBytes bounds the entries of one index, and leaves room in a reply for the rest.
const maxIndexBytes = link.MaxContentBytes * 3 / 4

// overfull reports whether the member's offers make an index that its agent would refuse.
func (m *Member) overfull() bool {
	var size int
	for _, o := range m.Offers {
		size += o.Bytes()
	}
	return len(m.Offers) > link.MaxDeliveries || size > maxIndexBytes
}

// fit moves the offers that have no room to LeftOut. before is the member that this one follows, or nil.
func (m *Member) fit(plans rollout.Plans, before *Member) {
	if !m.overfull() {
		return
	}
	isOffered := func(b *v1alpha1.Bundle) bool {
		return before != nil && before.Offer(link.BundleSource(b.Namespace, b.Name)) != nil
	}
	candidates := slices.SortedFunc(slices.Values(m.Offers), func(a, b *rollout.Offer) int {
		return tenancy.BySeniority(plans[a.Entry.Source].Bundle.Object, plans[b.Entry.Source].Bundle.Object, isOffered)
	})
	m.Offers = nil
	room := maxIndexBytes
	for _, o := range candidates {
		status := link.Status{Source: o.Entry.Source, State: link.Failed, Reason: v1alpha1.ReasonClusterFull}
		switch {
		case len(m.Offers) == link.MaxDeliveries:
			status.Message = fmt.Sprintf("the cluster has reached its limit of %d Bundles: merge or delete some", link.MaxDeliveries)
		case o.Bytes() > room:
			status.Message = fmt.Sprintf("the settings and values of the cluster's Bundles exceed the limit of %d MiB together: "+
				"move values from overrides into helm.values", maxIndexBytes>>20)
		default:
			m.Offers, room = append(m.Offers, o), room-o.Bytes()
			continue
		}
		if m.LeftOut == nil {
			m.LeftOut = map[link.Source]link.Status{}
		}
		m.LeftOut[status.Source] = status
	}
	slices.SortFunc(m.Offers, func(a, b *rollout.Offer) int { return cmp.Compare(a.Entry.Source, b.Entry.Source) })
}
