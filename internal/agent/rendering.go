package agent

import (
	"context"
	"errors"
	"time"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/content/render"
	"github.com/fairlead-io/fairlead/internal/link"
)

// rendering is one input on its way to content. Offers share it for as long as the input stays, so that a chart with
// random values is rendered once. Its fields are under the reconciler's lock.
type rendering struct {
	// source is nil once the content is final.
	source []byte
	// content is nil before the first render.
	content *content
	// early means that a dependency was not ready, so that the chart may not have seen its APIs.
	early bool
	at    time.Time
}

// pause is the time before a failed chart is tried again, since the cluster may have gained what it lacked.
func (r *rendering) pause() time.Duration {
	if errors.Is(r.content.err, render.ErrInterrupted) {
		return 2 * time.Second
	}
	return time.Minute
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
		return &rendering{content: r.renderContent(ctx, o, source)}, nil
	}
	return &rendering{source: source}, nil // its own worker renders it, so that a slow chart delays no other delivery
}

func (r *reconciler) atHand(o *offer) *rendering {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d := r.deliveries[o.Source]; d != nil && d.content != nil && d.content.input == o.input {
		return &rendering{content: d.content}
	}
	if r.latest != nil {
		if last := r.latest.offers[o.Source]; last != nil && last.input == o.input {
			return last.rendering
		}
	}
	return nil
}

func (r *reconciler) renderContent(ctx context.Context, o *offer, source []byte) *content {
	data, err := o.Values.Render(ctx, source, func(ctx context.Context) (render.Capabilities, error) { return render.Discover(ctx, r.opts.Config) })
	switch {
	case err == nil:
		return parseContent(data, o.input)
	case render.IsInline(source):
		c := parseContent(source, o.input) // its manifests still claim their objects
		c.err = err
		return c
	}
	return &content{input: o.input, err: err, set: &apply.Set{}, mayName: render.MayName(source)}
}

// render returns the offer's content, and renders it if that is due.
func (p *pass) render(ctx context.Context, early bool) *content {
	cell := p.offer.rendering
	p.mu.Lock()
	now := *cell
	p.mu.Unlock()
	if now.source == nil {
		return now.content
	}
	if now.content == nil || !early && (now.early || time.Since(now.at) >= now.pause()) {
		now.content, now.early, now.at = p.renderContent(ctx, p.offer, now.source), early, time.Now()
		if now.content.err == nil && !early {
			now.source = nil
		}
		p.mu.Lock()
		*cell = now
		p.wakeContenders(p.d.source)
		p.mu.Unlock()
	}
	if now.content.err != nil && !early {
		p.queue.AddAfter(p.d.source, now.pause()-time.Since(now.at))
	}
	return now.content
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
