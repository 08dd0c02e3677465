package delivery

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/chunk"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	// partLabel tells journals and revisions from other objects in the hub's namespace.
	partLabel    = v1alpha1.HubPartLabel
	partJournal  = "journal"
	partRevision = "revision"
	partPooled   = "pooled"
	// bundleLabel ties them to their Bundle.
	bundleLabel = "fairlead.io/bundle"
	journalKey  = "journal.json"
	// revisionType carries the format's version.
	revisionType = corev1.SecretType("fairlead.io/revision.v1")
)

var errNewerJournal = errors.New("a newer Fairlead wrote the Bundle's journal: run that version")

func partMeta(source link.Source, part, suffix string) metav1.ObjectMeta {
	id := link.Fingerprint(source)
	return metav1.ObjectMeta{
		Namespace: v1alpha1.HubNamespace, Name: part + "-" + id + suffix,
		Labels: map[string]string{partLabel: part, bundleLabel: id}, Annotations: map[string]string{v1alpha1.SourceKey: string(source)},
	}
}

func (r storedRevision) chunkMeta(source link.Source, n int) metav1.ObjectMeta {
	suffix := fmt.Sprintf("-%s-%d", r.Key, n)
	if r.Pool != "" {
		return partMeta(r.Pool, partPooled, suffix)
	}
	return partMeta(source, partRevision, suffix)
}

// book is a journal as it is stored, with the revisions that are in use. It does not change once shared.
type book struct {
	journal
	object *corev1.ConfigMap
	// revisions has the target and the stable one by id, unless they were lost.
	revisions map[string]*revision
	// fault is why the journal does not follow the Bundle.
	fault fault
	// fetching means that the source has not answered yet.
	fetching bool
	// passedOver is what the source last said of that. It is no part of a revision, since it changes nothing on a cluster.
	passedOver []string
}

func (b *book) revision(number int64) *revision { return b.revisions[b.numbered(number).ID] }

// same reports whether two books would give the same plan.
func (b *book) same(other *book) bool {
	return b.object == other.object && b.fault == other.fault && b.fetching == other.fetching &&
		maps.Equal(b.revisions, other.revisions) && slices.Equal(b.passedOver, other.passedOver)
}

// openBook reads a journal. A missing or damaged one is empty, which withdraws nothing: the source is read again.
func openBook(object *corev1.ConfigMap) *book {
	b := &book{object: object}
	switch err := json.Unmarshal([]byte(object.Data[journalKey]), &b.journal); {
	case b.Format > journalFormat:
		b.journal, b.fault = journal{Format: b.Format}, fault{v1alpha1.ReasonStoreFailed, errNewerJournal.Error()}
	case err != nil:
		b.journal = journal{}
	}
	return b
}

func readBook(ctx context.Context, kube *guard.Client, source link.Source) (*book, error) {
	object := &corev1.ConfigMap{ObjectMeta: partMeta(source, partJournal, "")}
	if err := kube.Refresh(ctx, object); err != nil && !errors.Is(err, guard.ErrGone) {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	return openBook(object), nil
}

// listBooks reads every journal.
func listBooks(ctx context.Context, kube *guard.Client) (map[link.Source]*book, error) {
	var journals corev1.ConfigMapList
	if err := kube.List(ctx, &journals, client.InNamespace(v1alpha1.HubNamespace), client.MatchingLabels{partLabel: partJournal}); err != nil {
		return nil, fmt.Errorf("list the journals: %w", err)
	}
	books := map[link.Source]*book{}
	for _, object := range journals.Items {
		if source := link.Source(object.Annotations[v1alpha1.SourceKey]); object.Name == partMeta(source, partJournal, "").Name {
			books[source] = openBook(&object)
		}
	}
	return books, nil
}

// save writes the journal by compare-and-swap, if it differs from the stored one.
func (b *book) save(ctx context.Context, kube *guard.Client) error {
	data, err := json.Marshal(b.journal)
	if err != nil || string(data) == b.object.Data[journalKey] {
		return err
	}
	object := b.object.DeepCopy()
	object.Data = map[string]string{journalKey: string(data)}
	if err := kube.Save(ctx, object); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	b.object = object
	return nil
}

// storeRevision writes a revision's Secrets, and notes that in entry. Tries for one version of the journal share their
// key, so that a write which keeps failing does not fill etcd with copies, unless they differ in salt.
func (b *book) storeRevision(ctx context.Context, kube *guard.Client, data []byte, entry *storedRevision, salt string) error {
	entry.Key = link.Fingerprint(b.object.UID, b.object.ResourceVersion, entry.ID, salt)[:12]
	for n, part := range chunk.Split(data) {
		if _, err := chunk.Save(ctx, kube, entry.chunkMeta(b.Source, n), revisionType, part); err != nil {
			return fmt.Errorf("store revision %d: %w", entry.Number, err)
		}
		entry.Chunks = n + 1
	}
	return nil
}

func loadRevision(ctx context.Context, kube *guard.Client, source link.Source, entry storedRevision) (*revision, error) {
	var packed bytes.Buffer
	for n := range entry.Chunks {
		secret := &corev1.Secret{ObjectMeta: entry.chunkMeta(source, n)}
		if err := kube.Refresh(ctx, secret); err != nil && !errors.Is(err, guard.ErrGone) {
			return nil, fmt.Errorf("read revision %d: %w", entry.Number, err)
		}
		packed.Write(secret.Data[chunk.Key])
	}
	return decodeRevision(chunk.Unpack(packed.Bytes(), int64(entry.Bytes)), entry.ID)
}

// loadInUse sets the book's revisions, from those at hand where it can.
func (b *book) loadInUse(ctx context.Context, kube *guard.Client, atHand map[string]*revision) error {
	b.revisions = map[string]*revision{}
	for _, entry := range []storedRevision{b.numbered(b.Target), b.numbered(b.Stable)} {
		r, known := atHand[entry.ID]
		if _, done := b.revisions[entry.ID]; done || entry.Number == 0 {
			continue
		}
		if !known {
			var err error
			if r, err = loadRevision(ctx, kube, b.Source, entry); err != nil && !errors.Is(err, errRevisionLost) {
				return err
			}
		}
		b.revisions[entry.ID] = r
	}
	return nil
}

// listChunks returns the metadata of a Bundle's Secrets.
func listChunks(ctx context.Context, kube *guard.Client, source link.Source) ([]metav1.PartialObjectMetadata, error) {
	return listSecrets(ctx, kube, partMeta(source, partRevision, "").Labels)
}

func listSecrets(ctx context.Context, kube *guard.Client, labels map[string]string) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := kube.List(ctx, list, client.InNamespace(v1alpha1.HubNamespace), client.MatchingLabels(labels)); err != nil {
		return nil, fmt.Errorf("list the revisions: %w", err)
	}
	return list.Items, nil
}

// sweep deletes the chunks that the journal does not name. They must have been listed before it was written: whoever
// wrote one of them for another journal has then lost the swap.
func (j *journal) sweep(ctx context.Context, kube *guard.Client, chunks []metav1.PartialObjectMetadata) error {
	for _, c := range chunks {
		if j.find(func(r storedRevision) bool { return strings.Contains(c.Name, "-"+r.Key+"-") }).Number != 0 {
			continue
		}
		if err := kube.Delete(ctx, &corev1.Secret{ObjectMeta: c.ObjectMeta}); err != nil {
			return fmt.Errorf("delete an old revision: %w", err)
		}
	}
	return nil
}
