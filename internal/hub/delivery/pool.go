package delivery

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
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
	// A pool's name stands in for a Bundle's in the marks on its Secrets, and in the keeper's queue.
	poolPrefix = "Pool/"
	// everyPool, in the queue, sweeps what earlier terms left.
	everyPool = link.Source(poolPrefix + "*")
)

func (r reach) pool() link.Source { return link.Source(poolPrefix + r.owner()) }

func isPool(key link.Source) bool { return strings.HasPrefix(string(key), poolPrefix) }

func (r *revision) isLarge() bool {
	var size int
	for _, c := range r.contents {
		size += len(c.data)
	}
	return size >= minPooledBytes
}

// lockPool does not wait, so that one tenant's large revisions occupy one worker at most.
func (k *keeper) lockPool(pool link.Source) (unlock func(), locked bool) {
	if _, taken := k.lockedPools.LoadOrStore(pool, true); taken {
		return nil, false
	}
	return func() { k.lockedPools.Delete(pool) }, true
}

// storePooled points entry at a whole copy of the revision in its pool, which it writes if there is none.
func (k *keeper) storePooled(ctx context.Context, b *book, data []byte, entry *storedRevision) error {
	books, err := listBooks(ctx, k.kube)
	if err != nil {
		return err
	}
	tried := map[string]bool{}
	for _, other := range books {
		stored := other.find(func(r storedRevision) bool { return r.Pool == entry.Pool && r.ID == entry.ID })
		if stored.Number == 0 || tried[stored.Key] {
			continue
		}
		tried[stored.Key] = true
		switch _, err := loadRevision(ctx, k.kube, other.Source, stored); {
		case err == nil:
			entry.Key, entry.Chunks = stored.Key, stored.Chunks
			return nil
		case !errors.Is(err, errRevisionLost):
			return err
		}
	}
	return b.storeRevision(ctx, k.kube, data, entry, k.published.Load().timeline.Term)
}

// sweepLater queues the pools in which a journal names other revisions than it did.
func (k *keeper) sweepLater(before, after []storedRevision) {
	for _, r := range slices.Concat(before, after) {
		same := func(other storedRevision) bool { return other.Key == r.Key }
		if kept := slices.ContainsFunc(before, same) && slices.ContainsFunc(after, same); r.Pool != "" && !kept {
			k.queue.AddAfter(r.Pool, bookkeepingDelay)
		}
	}
}

// sweepPool deletes the Secrets of a pool that no journal names.
func (k *keeper) sweepPool(ctx context.Context, pool link.Source) error {
	if pool == everyPool {
		chunks, err := listSecrets(ctx, k.kube, map[string]string{partLabel: partPooled})
		for _, c := range chunks {
			if named := link.Source(c.Annotations[v1alpha1.SourceKey]); isPool(named) && named != everyPool {
				k.queue.Add(named)
			}
		}
		return err
	}
	unlock, locked := k.lockPool(pool)
	if !locked {
		k.queue.AddAfter(pool, bookkeepingDelay)
		return nil
	}
	defer unlock()
	chunks, err := listSecrets(ctx, k.kube, partMeta(pool, partPooled, "").Labels)
	if err != nil {
		return err
	}
	books, err := listBooks(ctx, k.kube)
	if err != nil {
		return err
	}
	var named journal
	for _, b := range books {
		if b.Format > journalFormat {
			return errNewerJournal
		}
		for _, r := range b.History {
			if r.Pool == pool {
				named.History = append(named.History, r)
			}
		}
	}
	if err := checkLedger(ctx, k.kube, k.published.Load().timeline); err != nil {
		return err
	}
	return named.sweep(ctx, k.kube, chunks)
}
