package ledger

import (
	"errors"
	"net/http"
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

func hubClient(t *testing.T, wire *kubetest.Wire) *guard.Client {
	kube, err := guard.New(wire.Config(kubetest.Shared(t, "hub").Config()), scheme.All, "test")
	kubetest.Must(t, err)
	err = kube.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.HubNamespace}})
	if !errors.Is(err, guard.ErrExists) {
		kubetest.Must(t, err)
	}
	return kube
}

func TestAnAdvanceGetsPastALostMessageButNotPastASuccessor(t *testing.T) {
	var wire kubetest.Wire
	kube, rival := hubClient(t, &wire), hubClient(t, &kubetest.Wire{})
	succeed := func() {
		_, err := BeginTerm(t.Context(), rival)
		kubetest.Must(t, err)
	}
	thenSuccessor := func(fault kubetest.Fault) kubetest.Fault {
		return func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			defer succeed()
			return fault(req, send)
		}
	}
	for name, c := range map[string]struct {
		fault kubetest.Fault
		want  error
	}{
		"a lost request":                 {kubetest.LoseRequest, nil},
		"a lost reply":                   {kubetest.LoseReply, nil},
		"a successor":                    {kubetest.Before(succeed), ErrMoved},
		"a lost request and a successor": {thenSuccessor(kubetest.LoseRequest), ErrMoved},
		"a lost reply and a successor":   {thenSuccessor(kubetest.LoseReply), ErrMoved},
	} {
		l, err := BeginTerm(t.Context(), kube)
		kubetest.Must(t, err)
		want := link.Position{Term: l.Timeline().Term, Counter: l.Timeline().Counter + 1}
		wire.Once(http.MethodPut, ledgerName, c.fault)
		if err := l.Advance(t.Context()); !errors.Is(err, c.want) {
			t.Fatalf("%s: got %v, want %v", name, err, c.want)
		}
		if c.want != nil {
			continue
		}
		live, err := read(t.Context(), rival)
		if err != nil || l.Timeline().Position != want || live.Timeline().Position != want {
			t.Errorf("%s: the hub is at %v and the ledger at %v (%v), want %v", name, l.Timeline().Position, live.Timeline().Position, err, want)
		}
		kubetest.Must(t, l.Advance(t.Context()))
	}
}

func TestALongOutageIsNoRestore(t *testing.T) {
	kube := hubClient(t, &kubetest.Wire{})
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
