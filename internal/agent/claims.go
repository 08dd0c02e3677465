package agent

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/link"
)

// hold sets what a delivery keeps applied.
func (r *reconciler) hold(d *delivery, h holding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d.holding != h {
		d.holding = h
		r.wakeContenders(d.source)
	}
}

// keptBy reports whether the delivery that marked an object still keeps it, and if so whether with this very manifest.
func (r *reconciler) keptBy(owner link.Source, id manifest.ID, wanted *unstructured.Unstructured) (kept, alike bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.deliveries[owner]
	if d == nil || !d.active {
		return false, false
	}
	if d.content == nil {
		return true, false
	}
	theirs := d.content.find(id)
	return theirs != nil, theirs != nil && equality.Semantic.DeepEqual(theirs.Object, wanted.Object)
}

// neededBy names another delivery that has, or is offered, this object or one inside it.
func (r *reconciler) neededBy(except link.Source, id manifest.ID, live *observed) link.Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	var first link.Source
	for source, d := range r.deliveries {
		needs := r.offered(source).mayNeed(id, live) || d.active && d.content != nil && d.content.needs(id, live)
		if needs && source != except && (first == "" || source < first) {
			first = source
		}
	}
	return first
}

// stillOffers reports whether the hub is still followed, and still says about a source what it said in v.
func (r *reconciler) stillOffers(v *view, source link.Source) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.linked && r.latest.past.Epoch == v.past.Epoch && r.latest.offers[source].id() == v.offers[source].id()
}
