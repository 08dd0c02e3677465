package bundle

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/agent/release"
	"github.com/fairlead-io/fairlead/internal/agent/store"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/link"
)

// setDesired sets what a delivery keeps applied.
func (t *tracker) setDesired(d *delivery, w desired) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if d.desired != w {
		d.desired = w
		t.wakeContenders(d.source)
	}
}

// neighbours tells the applier about all deliveries but one.
type neighbours struct {
	all    *tracker
	except link.Source
}

func (n neighbours) KeptBy(owner string, id manifest.ID, wanted *unstructured.Unstructured) (kept, alike bool) {
	t := n.all
	t.mu.Lock()
	defer t.mu.Unlock()
	d := t.deliveries[link.Source(owner)]
	if d == nil || !d.desired.active {
		return false, false
	}
	if d.desired.latest() == nil {
		return true, false
	}
	theirs := d.desired.latest().set.Find(id)
	if theirs == nil && d.desired.content != nil {
		theirs = d.desired.content.set.Find(id)
	}
	return theirs != nil, theirs != nil && equality.Semantic.DeepEqual(theirs.Object, wanted.Object)
}

func (n neighbours) NeededBy(candidate apply.Candidate) string {
	t := n.all
	t.mu.Lock()
	defer t.mu.Unlock()
	var first link.Source
	for source, d := range t.deliveries {
		needs := t.offered(source).mayNeed(candidate) || d.desired.needs(candidate)
		if needs && source != n.except {
			first = min(cmp.Or(first, source), source)
		}
	}
	return string(first)
}

func (w desired) needs(candidate apply.Candidate) bool {
	return w.active && w.has(func(c *content) bool { return c.needs(candidate) })
}

func (w desired) has(match func(*content) bool) bool {
	return slices.ContainsFunc([]*content{w.content, w.next}, func(c *content) bool { return c != nil && match(c) })
}

// keepsRelease reports whether a delivery keeps a release applied.
func (t *tracker) keepsRelease(owner string, name release.Name) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	d := t.deliveries[link.Source(owner)]
	return d != nil && d.desired.active && d.desired.has(func(c *content) bool { return c.release == name })
}

// releaseWantedBy names another delivery that has, or is offered, the same release. If that is not known yet, it names
// one that has yet to render, or fails to.
func (t *tracker) releaseWantedBy(except link.Source, state *release.State) (other link.Source, known bool) {
	if state.Latest() == nil {
		return "", true
	}
	same := func(c *content) bool { return c.release == state.Latest().Release }
	t.mu.Lock()
	defer t.mu.Unlock()
	for source, d := range t.deliveries {
		o := t.offered(source)
		switch offered := o != nil && o.rendering != nil; {
		case source == except:
		case d.desired.active && d.desired.has(same):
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
func (t *tracker) stillOffers(v *View, source link.Source) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.linked && t.latest.past.Epoch == v.past.Epoch && t.latest.offers[source].id() == v.offers[source].id()
}

// matching returns what a record refers to, out of the content at hand.
func (w desired) matching(rec *store.Record) desired {
	find := func(digest string) *content {
		for _, c := range []*content{w.content, w.next} {
			if c != nil && c.digest == digest {
				return c
			}
		}
		return nil
	}
	found := desired{active: !rec.Withdrawing, content: find(rec.Digest)}
	if next := rec.Next(); next != nil {
		found.next = find(next.Digest)
	}
	return found
}
