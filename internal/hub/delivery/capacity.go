package delivery

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

// An agent refuses an index with too many entries or bytes, and with it every Bundle. So the hub leaves out the Bundles
// that do not fit, and fails those. That withdraws nothing, since Confirm still finds them wanted.

// maxIndexBytes bounds the entries of one index, and leaves room in a reply for the rest.
const maxIndexBytes = link.MaxContentBytes * 3 / 4

// entryBytes is the size of an entry as JSON, or a little more, without its values.
func entryBytes(entry link.Entry) int {
	const filledInLater = 200
	data, _ := json.Marshal(entry) // it came from JSON
	return len(data) + filledInLater
}

// bytes is no less than the size of the source's entry as JSON.
func (s *source) bytes() int {
	size := s.baseBytes
	if values := s.entry.Values; values != nil {
		const longestEscape = len(`\u0000`)
		size += len(values.Helm)
		for name, value := range values.Variables {
			size += longestEscape * (len(name) + len(value) + 1)
		}
	}
	return size
}

// overfull reports whether the member's sources make an index that its agent would refuse.
func (m *member) overfull() bool {
	var size int
	for _, s := range m.sources {
		size += s.bytes()
	}
	return len(m.sources) > link.MaxDeliveries || size > maxIndexBytes
}

// fit moves the sources that have no room to leftOut. before is the member that this one follows, or nil.
func (m *member) fit(plans map[link.Source]*plan, before *member) {
	if !m.overfull() {
		return
	}
	isOffered := func(b *v1alpha1.Bundle) bool {
		return before != nil && before.source(link.BundleSource(b.Namespace, b.Name)) != nil
	}
	candidates := slices.SortedFunc(slices.Values(m.sources), func(a, b *source) int {
		return bySeniority(plans[a.entry.Source].bundle, plans[b.entry.Source].bundle, isOffered)
	})
	m.sources = nil
	room := maxIndexBytes
	for _, s := range candidates {
		status := link.Status{Source: s.entry.Source, State: link.Failed, Reason: v1alpha1.ReasonClusterFull}
		switch {
		case len(m.sources) == link.MaxDeliveries:
			status.Message = fmt.Sprintf("the cluster has reached its limit of %d Bundles: merge or delete some", link.MaxDeliveries)
		case s.bytes() > room:
			status.Message = fmt.Sprintf("the settings and values of the cluster's Bundles exceed the limit of %d MiB together: "+
				"move values from overrides into helm.values", maxIndexBytes>>20)
		default:
			m.sources, room = append(m.sources, s), room-s.bytes()
			continue
		}
		if m.leftOut == nil {
			m.leftOut = map[link.Source]link.Status{}
		}
		m.leftOut[status.Source] = status
	}
	slices.SortFunc(m.sources, func(a, b *source) int { return cmp.Compare(a.entry.Source, b.entry.Source) })
}

// bySeniority orders Bundles by their claim to a place: the hub's own first, and then the older. Creation times have
// whole seconds, so among equals one that has a place keeps it.
func bySeniority(a, b *v1alpha1.Bundle, hasPlace func(*v1alpha1.Bundle) bool) int {
	first := func(a, b bool) int {
		switch {
		case a == b:
			return 0
		case a:
			return -1
		}
		return 1
	}
	if order := cmp.Or(
		first(a.Namespace == v1alpha1.HubNamespace, b.Namespace == v1alpha1.HubNamespace),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
	); order != 0 {
		return order
	}
	return cmp.Or(first(hasPlace(a), hasPlace(b)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
