package agent

import (
	"context"
	"time"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/content/render"
	"github.com/fairlead-io/fairlead/internal/link"
)

// rendering is one input on its way to content. Offers share it for as long as the input stays. Its fields are under the
// reconciler's lock.
//
// A chart's content is at first a draft, which shows what it claims and whether it renders at all. It is final once a
// revision has begun with it.
type rendering struct {
	// source is nil once the content is final.
	source []byte
	// content is nil before the first render.
	content *content
	// early means that a dependency was not ready, so that the chart may not have seen its APIs.
	early bool
	at    time.Time
}

// renderingFor finds what is at hand for an offer, or else fetches its content.
func (r *reconciler) renderingFor(ctx context.Context, hub *link.Client, o *offer) (*rendering, error) {
	if o.Digest == "" {
		return nil, nil
	}
	if known := r.atHand(o); known != nil {
		return known, nil
	}
	source, err := hub.Content(ctx, o.Digest)
	if err != nil {
		return nil, err
	}
	if render.IsInline(source) {
		return &rendering{content: renderManifests(ctx, o, source)}, nil
	}
	return &rendering{source: source}, nil // its own worker renders it, so that a slow chart delays no other delivery
}

func (r *reconciler) atHand(o *offer) *rendering {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d := r.deliveries[o.Source]; d != nil && d.latest() != nil && d.latest().input == o.input {
		return &rendering{content: d.latest()}
	}
	if r.latest != nil {
		if last := r.latest.offers[o.Source]; last != nil && last.input == o.input {
			return last.rendering
		}
	}
	return nil
}

// renderManifests renders a source that is no chart.
func renderManifests(ctx context.Context, o *offer, source []byte) *content {
	data, err := render.ForCluster(ctx, source, o.Values, nil)
	switch {
	case err == nil:
		return parseContent(data, o.input)
	case render.IsInline(source):
		c := parseContent(source, o.input) // its manifests still claim their objects
		c.err = err
		return c
	}
	return &content{input: o.input, err: err, set: &apply.Set{}, claims: render.Claims(source)}
}

// renderSource renders the offer's source, whatever it holds.
func (p *pass) renderSource(ctx context.Context, source []byte, refresh bool) *content {
	chart := render.OpenChart(source)
	if chart == nil {
		return renderManifests(ctx, p.offer, source)
	}
	c := &content{}
	in, err := render.InputFor(p.offer.Values)
	if err == nil {
		c, err = p.renderChart(ctx, chart, in, refresh)
	}
	if err != nil {
		return &content{input: p.offer.input, release: c.release, err: err, set: &apply.Set{}, claims: render.Claims(source)}
	}
	return c
}

// render returns the offer's content, and renders it if that is due.
func (p *pass) render(ctx context.Context, early bool) *content {
	p.mu.Lock()
	now := *p.offer.rendering
	p.mu.Unlock()
	if now.source == nil {
		return now.content
	}
	retry := now.content != nil && now.content.err != nil && time.Since(now.at) >= now.content.pause()
	if now.content == nil || !early && (now.early || retry) {
		now.content, now.early, now.at = p.renderSource(ctx, now.source, false), early, time.Now()
		p.rendered = true
		if now.content.err == nil && now.content.chart == nil {
			now.source = nil
		}
		p.setRendering(now)
	}
	if now.content.err != nil && !early {
		p.queue.AddAfter(p.d.source, now.content.pause()-time.Since(now.at))
	}
	return now.content
}

func (p *pass) setRendering(now rendering) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*p.offer.rendering = now
	p.wakeContenders(p.d.source)
}

// source returns what the offer is rendered from, and fetches that again if it was dropped.
func (p *pass) source(ctx context.Context) ([]byte, error) {
	p.mu.Lock()
	source := p.offer.rendering.source
	p.mu.Unlock()
	if source != nil {
		return source, nil
	}
	return p.view.hub.Content(ctx, p.offer.Digest)
}

// offered returns what the last index has for a source, or nil. The caller holds the lock.
func (r *reconciler) offered(source link.Source) *offer {
	if r.latest == nil {
		return nil
	}
	return r.latest.offers[source]
}

// mayNeed reports whether the offer has an object or one inside it, or has yet to show. The caller holds the lock.
func (o *offer) mayNeed(candidate apply.Candidate) bool {
	return o != nil && o.rendering != nil && (o.rendering.content == nil || o.rendering.content.needs(candidate))
}
