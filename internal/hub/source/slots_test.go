package source

import (
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy"
)

func TestStalledDownloadsLeaveSlotsForOtherHostsAndTenants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots()
		// stall starts ten downloads that never end, and returns how many of them got a slot.
		stall := func(tenant, host string) int32 {
			var entered atomic.Int32
			for range 10 {
				go func() {
					if _, err := s.enter(t.Context(), tenancy.Reach{Tenant: tenant}, host); err == nil {
						entered.Add(1)
					}
				}()
			}
			synctest.Wait()
			return entered.Load()
		}
		got := [...]int32{stall("a", "one"), stall("a", "two"), stall("a", "three"), stall("b", "one"), stall("c", "one"), stall("d", "one")}
		if want := [...]int32{2, 2, 0, 2, 2, 0}; got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAPanicWhileReadingASourceFailsThatSource(t *testing.T) {
	// With no slots to wait for, the fetch panics before it reaches any server.
	r := &builder{bundle: &v1alpha1.Bundle{}}
	r.bundle.Spec.Git = &v1alpha1.GitSource{}
	if _, err := r.buildWithin(t.Context(), slog.New(slog.DiscardHandler), time.Hour, nil); err == nil || !strings.Contains(err.Error(), "internal error") {
		t.Errorf("got %v", err)
	}
}
