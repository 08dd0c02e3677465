package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/chunk"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	// partLabel tells the agent's records and content from other objects in its namespace.
	partLabel = link.AgentPartLabel
	// deliveryLabel ties them to their delivery.
	deliveryLabel = "fairlead.io/delivery"
	recordKey     = "record.json"
	// A record of more than plainRecordBytes is kept gzipped, under packedRecordKey.
	packedRecordKey  = "record.json.gz"
	plainRecordBytes = 256 << 10
)

// store keeps the agent's records, their content and its place in the hub's past, in the agent's namespace.
type store struct {
	kube *guard.Client
	log  *slog.Logger

	mu sync.Mutex
	// known is the past of the last index that was accepted.
	known past

	saving sync.Mutex
	// saved is the past that the cluster holds.
	saved past
}

func storeMeta(source link.Source, part, suffix string) metav1.ObjectMeta {
	id := link.Fingerprint(source)
	return metav1.ObjectMeta{
		Namespace: link.AgentNamespace, Name: part + "-" + id + suffix,
		Labels: map[string]string{partLabel: part, deliveryLabel: id}, Annotations: map[string]string{v1alpha1.SourceKey: string(source)},
	}
}

// sources names every delivery that has a record or content.
func (s *store) sources(ctx context.Context) (sources []link.Source, err error) {
	for _, kind := range []string{"ConfigMapList", "SecretList"} {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
		if err := s.kube.List(ctx, list, client.InNamespace(link.AgentNamespace), client.HasLabels{partLabel}); err != nil {
			return nil, fmt.Errorf("list the records in namespace %s: %w", link.AgentNamespace, err)
		}
		for _, obj := range list.Items {
			sources = append(sources, link.Source(obj.Annotations[v1alpha1.SourceKey]))
		}
	}
	return sources, nil
}

// stored is one delivery as the cluster holds it. After a failed write it must be loaded again.
type stored struct {
	source link.Source
	// record is nil if there is none. It runs ahead of object until it is saved.
	record *record
	object *corev1.ConfigMap
	// saved is the record in object, as JSON.
	saved []byte
	// chunks are the delivery's content Secrets, without their data.
	chunks map[string]*corev1.Secret
}

func nothingStored(source link.Source) *stored {
	return &stored{source: source, object: &corev1.ConfigMap{ObjectMeta: storeMeta(source, "record", "")}, chunks: map[string]*corev1.Secret{}}
}

// load reads a delivery live. Content is nil if there is no record, or if someone removed a part of it.
func (s *store) load(ctx context.Context, source link.Source) (*stored, holding, error) {
	st := nothingStored(source)
	switch err := s.kube.Refresh(ctx, st.object); {
	case err == nil:
		st.saved = append([]byte(st.object.Data[recordKey]), chunk.Unpack(st.object.BinaryData[packedRecordKey], link.MaxContentBytes)...)
		err = json.Unmarshal(st.saved, &st.record)
		if st.record != nil && st.record.Format > recordFormat {
			return nil, holding{}, fmt.Errorf("read ConfigMap %s: %w", st.object.Name, errNewerFormat)
		}
		if err != nil || st.record == nil || st.record.Source != source || slices.Contains(st.record.Inventory, nil) {
			// With no record nothing is deleted, and the objects are found again by their marks.
			s.log.Error("ignoring a damaged record", "configMap", st.object.Name, "source", source)
			st.record = nil
		}
	case !errors.Is(err, guard.ErrGone):
		return nil, holding{}, fmt.Errorf("read the record of %s: %w", source, err)
	}
	h, err := s.loadContent(ctx, st)
	return st, h, err
}

// save writes the record if it differs from the stored one, after all that it points at.
func (s *store) save(ctx context.Context, st *stored, contents ...*content) error {
	st.record.Format = st.record.lowestFormat()
	st.record.Inventory.Sort()
	data, err := json.Marshal(st.record)
	if err != nil {
		return err
	}
	for _, c := range contents {
		if c == nil {
			continue
		}
		if err := s.saveContent(ctx, st, c); err != nil {
			return fmt.Errorf("store the content: %w", err)
		}
	}
	if bytes.Equal(st.saved, data) && st.object.UID != "" {
		return nil
	}
	// A record that is ahead of the saved past could pass for part of a restored hub's history, and be withdrawn.
	if err := s.savePast(ctx); err != nil {
		return err
	}
	st.object.Data, st.object.BinaryData = map[string]string{recordKey: string(data)}, nil
	if len(data) > plainRecordBytes {
		st.object.Data, st.object.BinaryData = nil, map[string][]byte{packedRecordKey: chunk.Pack(data)}
	}
	if err := s.kube.Save(ctx, st.object); err != nil {
		return fmt.Errorf("write the record: %w", err)
	}
	st.saved = data
	return nil
}

// forget deletes the record. Its content is left to sweep.
func (s *store) forget(ctx context.Context, st *stored) error {
	if st.object.UID != "" {
		if err := s.kube.DeleteUnchanged(ctx, st.object); err != nil {
			return fmt.Errorf("delete the record: %w", err)
		}
	}
	st.record, st.saved, st.object = nil, nil, nothingStored(st.source).object
	return nil
}
