package rollout

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/index/ledger"
	"github.com/fairlead-io/fairlead/internal/hub/source"
	"github.com/fairlead-io/fairlead/internal/link"
)

// A large revision is stored once for all of a tenant's Bundles, in its pool, and lasts while any journal names it.
//
// One worker at a time adds to a pool or sweeps it. Between leaders there is no lock, and two rules stand in for one: a
// stored copy is reused only if a journal names it, and a sweep deletes only what no journal named while its own term
// still ran. So what a deposed leader's sweep deletes, its successor never uses.

const (
	// minPooledBytes keeps the list of all journals, which a pool needs, away from ordinary edits.
	minPooledBytes = 256 << 10
	// A pool's name stands in for a Bundle's in the marks on its Secrets, and in the Controller's queue.
	poolPrefix = "Pool/"
	// everyPool, in the queue, sweeps what earlier terms left.
	everyPool = link.Source(poolPrefix + "*")
)

func poolOf(b *source.Bundle) link.Source { return link.Source(poolPrefix + b.Reach.Account()) }

func isPool(key link.Source) bool { return strings.HasPrefix(string(key), poolPrefix) }

func isPooled(r *source.Revision) bool { return r.Size() >= minPooledBytes }

// lockPool does not wait, so that one tenant's large revisions occupy one worker at most.
func (c *Controller) lockPool(pool link.Source) (unlock func(), locked bool) {
	if _, taken := c.lockedPools.LoadOrStore(pool, true); taken {
		return nil, false
	}
	return func() { c.lockedPools.Delete(pool) }, true
}

// storePooled points entry at a whole copy of the revision in its pool, which it writes if there is none.
func (c *Controller) storePooled(ctx context.Context, s *State, data []byte, entry *storedRevision) error {
	states, err := listStates(ctx, c.Kube)
	if err != nil {
		return err
	}
	tried := map[string]bool{}
	for _, other := range states {
		stored := other.Journal.find(func(r storedRevision) bool { return r.Pool == entry.Pool && r.ID == entry.ID })
		if stored.Number == 0 || tried[stored.Key] {
			continue
		}
		tried[stored.Key] = true
		switch _, err := loadRevision(ctx, c.Kube, other.Journal.Source, stored); {
		case err == nil:
			entry.Key, entry.Chunks = stored.Key, stored.Chunks
			return nil
		case !errors.Is(err, source.ErrRevisionLost):
			return err
		}
	}
	return s.storeRevision(ctx, c.Kube, data, entry, c.published.Load().Timeline.Term)
}

// sweepLater queues the pools in which a journal names other revisions than it did.
func (c *Controller) sweepLater(before, after []storedRevision) {
	for _, r := range slices.Concat(before, after) {
		same := func(other storedRevision) bool { return other.Key == r.Key }
		if kept := slices.ContainsFunc(before, same) && slices.ContainsFunc(after, same); r.Pool != "" && !kept {
			c.queue.AddAfter(r.Pool, journalDelay)
		}
	}
}

// sweepPool deletes the Secrets of a pool that no journal names.
func (c *Controller) sweepPool(ctx context.Context, pool link.Source) error {
	if pool == everyPool {
		chunks, err := listSecrets(ctx, c.Kube, map[string]string{partLabel: partPooled})
		for _, chunk := range chunks {
			if named := link.Source(chunk.Annotations[v1alpha1.SourceKey]); isPool(named) && named != everyPool {
				c.queue.Add(named)
			}
		}
		return err
	}
	unlock, locked := c.lockPool(pool)
	if !locked {
		c.queue.AddAfter(pool, journalDelay)
		return nil
	}
	defer unlock()
	chunks, err := listSecrets(ctx, c.Kube, partMeta(pool, partPooled, "").Labels)
	if err != nil {
		return err
	}
	states, err := listStates(ctx, c.Kube)
	if err != nil {
		return err
	}
	var named Journal
	for _, s := range states {
		if s.isNewerFormat() {
			return errNewerJournal
		}
		for _, r := range s.Journal.History {
			if r.Pool == pool {
				named.History = append(named.History, r)
			}
		}
	}
	if err := ledger.Check(ctx, c.Kube, c.published.Load().Timeline); err != nil {
		return err
	}
	return named.sweep(ctx, c.Kube, chunks)
}
