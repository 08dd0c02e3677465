package ledger

import (
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestMain(m *testing.M) { os.Exit(kubetest.Main(m)) }

func TestALongOutageIsNoRestore(t *testing.T) {
	kube, err := guard.New(kubetest.Shared(t, "hub").Config(), scheme.All, "test")
	kubetest.Must(t, err)
	kubetest.Must(t, kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.HubNamespace}}))
	begin := func() *Ledger {
		l, err := BeginTerm(t.Context(), kube)
		kubetest.Must(t, err)
		return l
	}
	// Each outage is followed by a term that publishes, and all that an agent may have heard must still be in the past.
	var heard []link.Timeline
	for range 3 {
		l := begin()
		kubetest.Must(t, l.Confirm(t.Context()))
		for _, position := range heard {
			if position.Relate(l.timeline) != link.Continues {
				t.Fatalf("the hub has forgotten %+v", position.Position)
			}
		}
		heard = append(heard, l.timeline)
		for range link.MaxHistory + 1 {
			begin()
		}
	}
}
