package delivery

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// An agent may ask about a Bundle long after it is gone, without ever having seen its deletionPolicy. So the hub notes
// the policy of each version that its watch brings, and the keeper moves the notes into the journal.

// maxOrphaned is how many Bundles of one name a journal remembers as orphaned.
const maxOrphaned = 100

// orphanNotes says of each Bundle of one name whether its policy was Orphan when last seen.
type orphanNotes map[types.UID]bool

// unstoredNotes has the notes that may be in no journal yet. It outlasts a term.
type unstoredNotes struct {
	mu       sync.Mutex
	bySource map[link.Source]orphanNotes
}

// note is an informer's transform. Unlike a handler it runs before the cache changes, so no index is ever ahead of it.
func (u *unstoredNotes) note(obj any) (any, error) {
	bundle, isBundle := obj.(*v1alpha1.Bundle)
	if !isBundle {
		return obj, nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	source := link.BundleSource(bundle.Namespace, bundle.Name)
	if u.bySource[source] == nil {
		u.bySource[source] = orphanNotes{}
	}
	u.bySource[source][bundle.UID] = orphans(bundle)
	return obj, nil
}

func orphans(bundle *v1alpha1.Bundle) bool {
	return bundle.Spec.DeletionPolicy == v1alpha1.DeletionOrphan
}

func (u *unstoredNotes) of(source link.Source) orphanNotes {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.bySource[source])
}

func (u *unstoredNotes) sources() []link.Source {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Collect(maps.Keys(u.bySource))
}

// stored drops the notes that a journal now has, unless they have changed meanwhile.
func (u *unstoredNotes) stored(source link.Source, notes orphanNotes) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.drop(source, func(uid types.UID, orphan bool) bool {
		was, known := notes[uid]
		return known && was == orphan
	})
}

// beginTerm drops the notes that allow a deletion, since another leader may have seen a later policy.
func (u *unstoredNotes) beginTerm() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for source := range u.bySource {
		u.drop(source, func(_ types.UID, orphan bool) bool { return !orphan })
	}
}

// drop needs the lock.
func (u *unstoredNotes) drop(source link.Source, done func(uid types.UID, orphan bool) bool) {
	maps.DeleteFunc(u.bySource[source], done)
	if len(u.bySource[source]) == 0 {
		delete(u.bySource, source)
	}
}

// takeNotes brings the list of orphaned Bundles up to date, and reports whether it changed.
func (j *journal) takeNotes(notes orphanNotes) bool {
	before := j.Orphaned
	j.Orphaned = slices.Clone(before)
	for _, uid := range slices.Sorted(maps.Keys(notes)) {
		switch at := slices.Index(j.Orphaned, uid); {
		case notes[uid] && at < 0:
			j.Orphaned = append(j.Orphaned, uid)
		case !notes[uid] && at >= 0:
			j.Orphaned = slices.Delete(j.Orphaned, at, at+1)
		}
	}
	j.Orphaned = j.Orphaned[max(0, len(j.Orphaned)-maxOrphaned):]
	return !slices.Equal(before, j.Orphaned)
}

// orphanUnstored means that the Bundle's policy is Orphan, and that a new leader would not know it once the Bundle is gone.
func (p *plan) orphanUnstored() bool {
	return orphans(p.bundle) && !p.dormant() && (p.book == nil || !slices.Contains(p.book.Orphaned, p.bundle.UID))
}

// wasOrphaned reports whether the last known policy of a Bundle that is gone was Orphan. It looks where that news is,
// in the order in which the news travels, so that it cannot slip past.
func (t *term) wasOrphaned(ctx context.Context, source link.Source, uid types.UID) (bool, error) {
	key, _ := source.Bundle()
	if cached := kube.Cached[v1alpha1.Bundle](t.bundles, key.String()); cached != nil && cached.UID == uid {
		return false, httperr.Refuse(http.StatusServiceUnavailable, "the hub has yet to see the Bundle's last state")
	}
	if orphan, noted := t.unstored.of(source)[uid]; noted {
		return orphan, nil
	}
	b, err := readBook(ctx, t.kube, source)
	if err != nil {
		return false, err
	}
	if b.Format > journalFormat {
		return false, errNewerJournal
	}
	return slices.Contains(b.Orphaned, uid), nil
}
