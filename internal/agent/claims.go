package agent

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/agent/release"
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
	if d.latest() == nil {
		return true, false
	}
	theirs := d.latest().set.Find(id)
	if theirs == nil && d.content != nil {
		theirs = d.content.set.Find(id)
	}
	return theirs != nil, theirs != nil && equality.Semantic.DeepEqual(theirs.Object, wanted.Object)
}

func (n neighbours) NeededBy(candidate apply.Candidate) string {
	r := n.all
	r.mu.Lock()
	defer r.mu.Unlock()
	var first link.Source
	for source, d := range r.deliveries {
		needs := r.offered(source).mayNeed(candidate) || d.needs(candidate)
		if needs && source != n.except && (first == "" || source < first) {
			first = source
		}
	}
	return string(first)
}

func (h holding) needs(candidate apply.Candidate) bool {
	return h.active && h.has(func(c *content) bool { return c.needs(candidate) })
}

func (h holding) has(match func(*content) bool) bool {
	return slices.ContainsFunc([]*content{h.content, h.next}, func(c *content) bool { return c != nil && match(c) })
}

// keepsRelease reports whether a delivery keeps a release applied.
func (r *reconciler) keepsRelease(owner string, name release.Name) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.deliveries[link.Source(owner)]
	return d != nil && d.active && d.has(func(c *content) bool { return c.release == name })
}

// releaseWantedBy names another delivery that has, or is offered, the same release. If that is not known yet, it names
// one that has yet to render, or fails to.
func (p *pass) releaseWantedBy(state *release.State) (other link.Source, known bool) {
	if state.Latest() == nil {
		return "", true
	}
	same := func(c *content) bool { return c.release == state.Latest().Release }
	p.mu.Lock()
	defer p.mu.Unlock()
	for source, d := range p.deliveries {
		o := p.offered(source)
		switch offered := o != nil && o.rendering != nil; {
		case source == p.d.source:
		case d.active && d.has(same):
			return source, true
		case !offered:
		case o.rendering.content == nil:
			other = source
		case same(o.rendering.content):
			return source, o.rendering.content.err == nil // only its render tells which objects it takes
		}
	}
	return other, other == ""
}

// stillOffers reports whether the hub is still followed, and still says about a source what it said in v.
func (r *reconciler) stillOffers(v *view, source link.Source) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.linked && r.latest.past.Epoch == v.past.Epoch && r.latest.offers[source].id() == v.offers[source].id()
}
