package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestMain(m *testing.M) { os.Exit(kubetest.Main(m)) }

func TestARecordFitsTwoRevisionsOfTheLargestBundle(t *testing.T) {
	kube, err := guard.New(kubetest.Start(t, localkube.Options{NoControllers: true}).Config(), scheme.All, apply.FieldManager)
	kubetest.Must(t, err)
	kubetest.Must(t, kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: link.AgentNamespace}}))
	s, st := &Store{kube: kube, log: slog.New(slog.DiscardHandler)}, NewDelivery("Bundle/a/b")
	st.Record = &Record{Format: recordFormat, Source: st.source, UID: uuid.NewUUID()}
	for range 2 * manifest.MaxObjects {
		st.Record.Inventory = append(st.Record.Inventory, &apply.Item{
			APIVersion: "v1", Kind: "ConfigMap", Namespace: rand.Text(), Name: rand.Text() + rand.Text() + rand.Text(),
			SourceUID: st.Record.UID, UID: uuid.NewUUID(), Applied: link.Digest([]byte(rand.Text()))[:32],
			Fields: link.Fingerprint(rand.Text()),
		})
	}
	kubetest.Must(t, s.Save(t.Context(), st, nil))
	loaded, _, err := s.Load(t.Context(), st.source)
	kubetest.Must(t, err)
	if !cmp.Equal(loaded.Record, st.Record) {
		t.Fatal("the record came back changed")
	}

	st.object.Data, st.object.BinaryData = map[string]string{recordKey: fmt.Sprintf(`{"format":%d}`, recordFormat+1)}, nil
	kubetest.Must(t, kube.Save(t.Context(), st.object))
	if _, _, err := s.Load(t.Context(), st.source); !errors.Is(err, ErrNewerFormat) {
		t.Fatalf("a newer format gave %v", err)
	}
}
