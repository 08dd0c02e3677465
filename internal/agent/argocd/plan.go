package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
)

// plan is an index with its content, by the names that things have on the cluster. It does not change once made.
type plan struct {
	view    *View
	entries map[argo.Key]*entry
}

type entry struct {
	offer link.ArgoEntry
	scope link.Scope
	// content is nil for a mirror, and for a source that moved on before it was fetched.
	content *argo.Content
	essence string
	// savePast is that of the first index that had the entry as it is, so that later ones delay no backlog.
	savePast func(context.Context) error
}

func (e *entry) identity() string { return cmp.Or(e.offer.Identity, string(e.offer.UID)) }

func (e *entry) same(other *entry) bool {
	if e == nil || other == nil {
		return e == other
	}
	return e.offer == other.offer && e.scope == other.scope && e.essence == other.essence
}

func (p *plan) sameHub(view *View) bool {
	return p.view.Hub == view.Hub && p.view.Epoch == view.Epoch && p.view.Term == view.Term
}

// unusable says why the cluster's objects are not known, if they are not.
func (e *exchange) unusable() string {
	switch filled, err := e.store.State(); {
	case err != nil:
		return "the agent cannot " + err.Error()
	case !filled:
		return "the agent " + argo.StillReading
	}
	return ""
}

// follow puts an index in force, and returns false if that has to be tried again.
func (e *exchange) follow(ctx context.Context, view *View) bool {
	e.mu.Lock()
	last := e.plan
	e.mu.Unlock()
	var next *plan
	var err error
	problem := cmp.Or(view.Index.Problem, e.unusable())
	if problem == "" {
		if next, err = e.newPlan(ctx, view, last); err != nil {
			problem = err.Error()
		}
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	wasSound := e.problem == ""
	if e.problem, e.lagging = problem, strings.HasSuffix(problem, argo.StillReading); next == nil {
		return err == nil
	}
	e.plan = next
	if slices.Contains(view.Released, sumOf(e.unlisted)) {
		e.released = map[string]bool{}
		for _, hold := range e.unlisted {
			e.released[hold] = true
		}
	}
	for key, entry := range next.entries {
		if last == nil || !entry.same(last.entries[key]) {
			if e.managed() && key.Kind != argo.Application {
				e.awaited[key] = true
			}
			e.enqueue(key)
		}
	}
	if last != nil {
		for key := range last.entries {
			if next.entries[key] == nil {
				e.enqueue(key)
			}
		}
	}
	resumed := e.relinked.Swap(false) || last == nil || !wasSound
	if resumed || !last.sameHub(view) || !slices.Equal(last.view.Released, view.Released) {
		e.syncAll()
		e.outbox.sweep()
	}
	e.outbox.wake.Raise()
	return true
}

func (e *exchange) newPlan(ctx context.Context, view *View, last *plan) (*plan, error) {
	p := &plan{view, make(map[argo.Key]*entry, len(view.Index.Entries))}
	lacking := map[string][]*entry{}
	for _, offered := range view.Index.Entries {
		key := argo.Split(offered.Source)
		if _, watched := e.store.Scope[key.Kind]; !watched || offered.Scope < 0 || offered.Scope >= len(view.Index.Scopes) {
			return nil, errors.New("the hub sent an index that this agent cannot read: upgrade the agent")
		}
		next := &entry{offer: offered, scope: view.Index.Scopes[offered.Scope], savePast: view.SavePast}
		next.offer.Scope, key.Namespace = 0, cmp.Or(offered.Namespace, e.spec.Namespace) // the position may shift
		if p.entries[key] = next; !e.managed() {
			continue
		}
		if last != nil && last.entries[key] != nil && last.entries[key].offer.Digest == offered.Digest {
			next.content, next.essence = last.entries[key].content, last.entries[key].essence
			if last.sameHub(view) && next.same(last.entries[key]) {
				next.savePast = last.entries[key].savePast
			}
		}
		// A copy that matches is as good as the hub's content, so a restart fetches nothing.
		if obj := e.store.Cached(key); next.content == nil && obj != nil {
			if content := argo.ContentOf(obj); content.Digest() == offered.Digest {
				next.content, next.essence = content, content.Essence()
			}
		}
		if next.content == nil {
			lacking[offered.Digest] = append(lacking[offered.Digest], next)
		}
	}
	return p, fetch(ctx, view.Hub, lacking)
}

// fetch leaves out what the hub no longer offers: the next index is on its way.
func fetch(ctx context.Context, hub *link.Client, lacking map[string][]*entry) error {
	for len(lacking) > 0 {
		var digests []string
		for digest := range lacking {
			if digests = append(digests, digest); len(digests) == link.MaxArgoBatch {
				break
			}
		}
		contents, err := hub.ArgoContents(ctx, digests)
		if err != nil {
			return fmt.Errorf("fetch content: %w", err)
		}
		before := len(lacking)
		for digest, data := range contents {
			content, err := argo.DecodeContent(link.ArgoPart{Digest: digest, Data: data})
			if err != nil {
				return err
			}
			for _, e := range lacking[digest] {
				e.content, e.essence = content, content.Essence()
			}
			delete(lacking, digest)
		}
		if len(lacking) == before {
			for _, digest := range digests {
				delete(lacking, digest)
			}
		}
	}
	return nil
}
