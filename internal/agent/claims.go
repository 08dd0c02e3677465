package agent

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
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

// neighbours tells the applier about all deliveries but one.
type neighbours struct {
	all    *reconciler
	except link.Source
}

func (n neighbours) KeptBy(owner string, id manifest.ID, wanted *unstructured.Unstructured) (kept, alike bool) {
	r := n.all
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.deliveries[link.Source(owner)]
	if d == nil || !d.active {
		return false, false
	}
	if d.content == nil {
		return true, false
	}
	theirs := d.content.set.Find(id)
	return theirs != nil, theirs != nil && equality.Semantic.DeepEqual(theirs.Object, wanted.Object)
}

func (n neighbours) NeededBy(candidate apply.Candidate) string {
	r := n.all
	r.mu.Lock()
	defer r.mu.Unlock()
	var first link.Source
	for source, d := range r.deliveries {
		needs := r.offered(source).mayNeed(candidate) || d.active && d.content != nil && d.content.needs(candidate)
		if needs && source != n.except && (first == "" || source < first) {
			first = source
		}
	}
	return string(first)
}

// stillOffers reports whether the hub is still followed, and still says about a source what it said in v.
func (r *reconciler) stillOffers(v *view, source link.Source) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.linked && r.latest.past.Epoch == v.past.Epoch && r.latest.offers[source].id() == v.offers[source].id()
}
