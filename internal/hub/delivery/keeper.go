package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	keeperWorkers = 4
	// bookkeepingDelay keeps the journal off an ordinary edit's critical path, and ahead of the status.
	bookkeepingDelay = 100 * time.Millisecond
	// quotaPeriod is how often a revision that had no room is tried again.
	quotaPeriod = 5 * time.Second
)

// keeper keeps each Bundle's journal in line with its source and its clusters. What it decides is stored before it is
// published, so a crash or a new leader repeats a step of a rollout and never skips one.
type keeper struct {
	*term
	queue       workqueue.TypedRateLimitingInterface[link.Source]
	followers   *followers
	lockedPools sync.Map

	mu    sync.Mutex
	books map[link.Source]*book
	// notes belong to the worker that has the Bundle.
	notes map[link.Source]*notes
}

// notes are what the keeper knows of a Bundle beyond its book.
type notes struct {
	// sure means that the book is what is stored, as far as our own writes go.
	sure bool
	// readySince has the clusters in flight that are ready with the revision of id readyFor.
	readySince map[string]time.Time
	readyFor   string
}

// newKeeper reads the journals before the first index is made, so that a restart changes no index.
func newKeeper(ctx context.Context, t *term) (*keeper, error) {
	k := &keeper{term: t, notes: map[link.Source]*notes{}}
	var err error
	if k.books, err = listBooks(ctx, t.kube); err != nil {
		return nil, err
	}
	for source, b := range k.books {
		if err := b.loadInUse(ctx, t.kube, nil); err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		b.fetching, k.notes[source] = true, &notes{sure: true}
	}
	k.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[link.Source](50*time.Millisecond, 30*time.Second))
	context.AfterFunc(ctx, k.queue.ShutDown)
	k.followers = newFollowers(t.Service, k.queue.Add)
	for source := range k.books {
		k.queue.Add(source) // its Bundle may have been deleted meanwhile
	}
	k.queue.Add(everyPool)
	return k, nil
}

func (k *keeper) allBooks() map[link.Source]*book {
	k.mu.Lock()
	defer k.mu.Unlock()
	return maps.Clone(k.books)
}

func (k *keeper) run(ctx context.Context) {
	var workers sync.WaitGroup
	for range keeperWorkers {
		workers.Go(func() {
			for source, stop := k.queue.Get(); !stop && ctx.Err() == nil; source, stop = k.queue.Get() {
				if err := k.keep(ctx, source); err == nil {
					k.queue.Forget(source)
				} else if k.queue.AddRateLimited(source); ctx.Err() == nil {
					k.log.Warn("a Bundle's journal is out of date", "source", source, "cause", err)
				}
				k.queue.Done(source)
			}
		})
	}
	workers.Wait()
	k.followers.running.Wait()
}

// look has the keeper attend to a Bundle whose plan has changed. The plan is nil if the Bundle is gone.
func (k *keeper) look(source link.Source, p *plan) {
	if p == nil || p.direct() {
		k.queue.AddAfter(source, bookkeepingDelay)
	} else {
		k.queue.Add(source)
	}
}

func (k *keeper) keep(ctx context.Context, source link.Source) error {
	if isPool(source) {
		return k.sweepPool(ctx, source)
	}
	k.mu.Lock()
	if k.notes[source] == nil {
		k.notes[source] = &notes{}
	}
	last, n := k.books[source], k.notes[source]
	k.mu.Unlock()

	snap := k.published.Load()
	p := snap.plans[source]
	if p != nil && p.dormant() {
		k.followers.follow(ctx, source, nil)
		return k.keepDormant(ctx, source, n)
	}
	fetched := k.followers.follow(ctx, source, p)
	if p == nil {
		n.sure = false
		return k.forget(ctx, source)
	}
	if fetched.revision != nil && fetched.revision.isLarge() {
		unlock, locked := k.lockPool(p.reach.pool())
		if !locked {
			k.queue.AddAfter(source, bookkeepingDelay)
			return nil
		}
		defer unlock()
	}
	next, err := k.update(ctx, snap, p, last, n, fetched)
	if n.sure = err == nil; err != nil {
		// One failure is mostly a lost race or a lost reply, which the next pass settles.
		if k.queue.NumRequeues(source) == 0 || errors.Is(err, guard.ErrStale) {
			return err
		}
		next = &book{}
		if last != nil && last.UID == p.bundle.UID {
			*next = *last
		}
		next.UID, next.fetching, next.fault = p.bundle.UID, false, fault{v1alpha1.ReasonStoreFailed, fmt.Sprintf("%.500v", err)}
	}
	if last == nil || !last.same(next) {
		k.mu.Lock()
		k.books[source] = next
		k.mu.Unlock()
		k.inputsChanged.Raise()
	}
	return err
}

// keepDormant leaves the journal of a dormant Bundle as it is, but for the deletion policy. A Bundle with no journal gets none.
func (k *keeper) keepDormant(ctx context.Context, source link.Source, n *notes) error {
	policies := k.unstored.of(source)
	if len(policies) == 0 {
		return nil
	}
	n.sure = false
	b, err := readBook(ctx, k.kube, source)
	if err != nil {
		return err
	}
	if b.object.UID == "" {
		k.unstored.stored(source, policies)
		return nil
	}
	return k.storeLastPolicies(ctx, source, b, k.published.Load().timeline)
}

// update returns the next book, once it is stored.
func (k *keeper) update(ctx context.Context, snap *snapshot, p *plan, last *book, n *notes, fetched fetched) (*book, error) {
	var b book
	atHand := map[string]*revision{}
	if last != nil {
		b = *last
		maps.Copy(atHand, last.revisions)
	}
	if !n.sure || last == nil {
		read, err := readBook(ctx, k.kube, p.key)
		if err != nil {
			return nil, err
		}
		if b.object == nil || b.object.ResourceVersion != read.object.ResourceVersion {
			// A successor's journal is no more ours than its ledger, and our spec may be older than either.
			if read.object.UID != "" {
				if err := checkLedger(ctx, k.kube, snap.timeline); err != nil {
					return nil, err
				}
			}
			b = *read
		}
	}
	if b.Format > journalFormat {
		return nil, errNewerJournal
	}
	history := b.History
	b.adopt(p.declared, snap.timeline.Ledger)
	b.fetching, b.fault = fetched.revision == nil && fetched.err == nil && fetched.late.reason == "", fault{}
	b.passedOver = fetched.passedOver
	if fetched.err != nil {
		b.fault = fault{v1alpha1.ReasonFetchFailed, fmt.Sprintf("%.1000v", fetched.err)}
	} else if firstFetch := len(b.History) == 0 && fetched.late.reason == v1alpha1.ReasonFetchFailed; !firstFetch {
		b.fault = fetched.late
	}
	// The journal comes before any revision, so that whatever a crash leaves can be found and deleted. A deletion policy
	// does too, since storing the revision may fail.
	policies := k.unstored.of(p.key)
	if changed := b.takeNotes(policies); changed || b.object.UID == "" {
		if err := b.save(ctx, k.kube); err != nil {
			return nil, err
		}
	}
	k.unstored.stored(p.key, policies)
	chunks, err := k.record(ctx, &b, p, fetched, atHand)
	if err != nil {
		return nil, err
	}
	target := b.Target
	b.follow(&p.bundle.Spec, p.inputs)
	b.trim()
	if err := b.loadInUse(ctx, k.kube, atHand); err != nil {
		return nil, err
	}
	// Reports count only if the indexes that they answer were made from this very journal.
	if last != nil && p.book == last && b.object == last.object && p.target != nil && b.Target == target && b.Rolling {
		if err := k.advance(ctx, snap, p, &b, n); err != nil {
			return nil, err
		}
	}
	if err := b.save(ctx, k.kube); err != nil {
		return nil, err
	}
	k.sweepLater(history, b.History)
	return &b, b.sweep(ctx, k.kube, chunks)
}

// record stores what the source gave, if that is new or was lost. It then returns the chunks that there were before.
func (k *keeper) record(ctx context.Context, b *book, p *plan, fetched fetched, atHand map[string]*revision) ([]metav1.PartialObjectMetadata, error) {
	r := fetched.revision
	if r == nil || p.fault.reason == v1alpha1.ReasonInvalidSelector { // its overrides may be for the wrong clusters
		return nil, nil
	}
	if p.inline == nil && r.id != b.latest().ID {
		// A commit must not overtake a pause or a rollout that the cache has yet to show.
		if current, err := k.isCurrent(ctx, p); !current {
			return nil, err
		}
	}
	loaded, tried := atHand[r.id]
	atHand[r.id] = r
	entry, earlier := b.latest(), b.History
	switch {
	case entry.ID != r.id:
		entry = storedRevision{PastRevision: link.PastRevision{
			Revision: v1alpha1.Revision{Number: entry.Number + 1, ID: r.id, Origin: fetched.origin}, Created: time.Now().UTC().Truncate(time.Second),
		}}
	case tried && loaded == nil:
		earlier = earlier[1:]
	default:
		b.Inputs = p.inputs
		return nil, nil
	}
	data, err := r.encode()
	if err != nil {
		return nil, err
	}
	entry.Bytes, entry.Pool = len(data), ""
	if r.isLarge() {
		entry.Pool = p.reach.pool()
	}
	history, fits := k.makeRoom(p, b, slices.Concat([]storedRevision{entry}, earlier))
	if !fits {
		b.fault = p.reach.tooMuchStored()
		k.queue.AddAfter(p.key, quotaPeriod)
		return nil, nil
	}
	b.Inputs, b.History = p.inputs, history
	chunks, err := listChunks(ctx, k.kube, p.key)
	switch {
	case err != nil:
		return nil, err
	case entry.Pool != "":
		return chunks, k.storePooled(ctx, b, data, &history[0])
	}
	return chunks, b.storeRevision(ctx, k.kube, data, &history[0], "")
}

// advance takes a rollout one step further.
func (k *keeper) advance(ctx context.Context, snap *snapshot, p *plan, b *book, n *notes) error {
	since := map[string]time.Time{}
	if n.readyFor != p.target.id {
		n.readySince = nil
	}
	step := p.rollout(snap.candidates(p, k.agents.presence), func(id string) bool {
		if since[id] = n.readySince[id]; since[id].IsZero() {
			since[id] = time.Now()
		}
		left := p.minReady() - time.Since(since[id])
		if left > 0 {
			k.queue.AddAfter(p.key, left)
		}
		return left <= 0
	})
	n.readySince, n.readyFor = since, p.target.id
	if step.admits > 0 {
		// A pause that has been answered admits nobody, however far the cache lags.
		if current, err := k.isCurrent(ctx, p); !current {
			return err
		}
	}
	b.Admitted = step.admitted
	if step.reachedAll {
		b.settle()
	}
	if step.over {
		b.Rolling, b.Admitted = false, nil
	}
	return nil
}

// isCurrent reads the Bundle live. If it has moved on, the keeper gets another look once the cache follows.
func (k *keeper) isCurrent(ctx context.Context, p *plan) (bool, error) {
	key, _ := p.key.Bundle()
	live, err := readMeta(ctx, k.kube, bundleKind, key)
	return err == nil && live.UID == p.bundle.UID && live.Generation == p.bundle.Generation, err
}

// forget deletes what is stored for a Bundle that is gone.
func (k *keeper) forget(ctx context.Context, source link.Source) error {
	b, err := readBook(ctx, k.kube, source)
	if err != nil {
		return err
	}
	timeline := k.published.Load().timeline
	if err := k.storeLastPolicies(ctx, source, b, timeline); err != nil {
		return err
	}
	// A journal from another ledger came out of a backup, and its Bundle may follow.
	if key, isBundle := source.Bundle(); isBundle && b.Ledger == timeline.Ledger {
		chunks, err := listChunks(ctx, k.kube, source)
		if err != nil {
			return err
		}
		if live, err := readMeta(ctx, k.kube, bundleKind, key); err != nil || live.UID != "" && live.DeletionTimestamp == nil {
			return err
		}
		if err := (&journal{}).sweep(ctx, k.kube, chunks); err != nil {
			return err
		}
		history := b.History
		if len(b.Orphaned) > 0 {
			b.journal = journal{Format: journalFormat, Source: source, Ledger: b.Ledger, Orphaned: b.Orphaned}
			if err := b.save(ctx, k.kube); err != nil {
				return err
			}
		} else if err := k.kube.DeleteUnchanged(ctx, b.object); err != nil {
			return fmt.Errorf("delete the journal: %w", err)
		}
		k.sweepLater(history, nil)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.books, source)
	delete(k.notes, source)
	return nil
}

// storeLastPolicies writes deletion policies into a journal that no Bundle is using, which it makes if need be.
func (k *keeper) storeLastPolicies(ctx context.Context, source link.Source, b *book, timeline link.Timeline) error {
	policies := k.unstored.of(source)
	if b.takeNotes(policies) {
		if b.Format > journalFormat {
			return errNewerJournal
		}
		// A successor may know of a later policy.
		if err := checkLedger(ctx, k.kube, timeline); err != nil {
			return err
		}
		b.Format, b.Source, b.Ledger = journalFormat, source, cmp.Or(b.Ledger, timeline.Ledger)
		if err := b.save(ctx, k.kube); err != nil {
			return err
		}
	}
	k.unstored.stored(source, policies)
	return nil
}
