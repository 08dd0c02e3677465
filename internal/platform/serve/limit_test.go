package serve

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

func TestACallerQueuesBehindItselfAloneAndIsRefusedPastItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Limiter{Running: 1, Waiting: 1}
		first, _ := l.Enter(t.Context(), "greedy", 1)
		second := make(chan error, 1)
		go func() {
			_, err := l.Enter(t.Context(), "greedy", 1)
			second <- err
		}()
		synctest.Wait()
		if _, err := l.Enter(t.Context(), "greedy", 1); !httperr.Refused(err, http.StatusTooManyRequests) || len(second) > 0 {
			t.Fatalf("the third got %v, and %d ran out of turn", err, len(second))
		}
		if _, err := l.Enter(t.Context(), "modest", 1); err != nil {
			t.Fatal(err)
		}
		first()
		if err := <-second; err != nil {
			t.Fatal(err)
		}
	})
}

func TestRetryAfterIsWhenTheRateAllowsTheCallAndIdleCallersAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Limiter{Rate: 2, Burst: 10, Running: 1}
		enter := func(caller string, cost int) error {
			done, err := l.Enter(t.Context(), caller, cost)
			if err == nil {
				done()
			}
			return err
		}
		_ = enter("a", 10)
		refusal, refused := errors.AsType[*httperr.Refusal](enter("a", 6))
		if !refused || refusal.RetryAfter != 3*time.Second {
			t.Fatalf("got %+v", refusal)
		}
		time.Sleep(refusal.RetryAfter)
		if err := enter("a", 6); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * forgetAfter)
		if err := enter("b", 1); err != nil || len(l.shares) != 1 {
			t.Errorf("got %v, with %d callers remembered", err, len(l.shares))
		}
	})
}
