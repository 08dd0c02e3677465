package link

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlead-io/fairlead/internal/platform/serve"
)

// These tests run on synctest's clock, so the times in them are exact.

// served is a transport straight into a handler.
type served struct{ http.Handler }

func (s served) RoundTrip(req *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	s.ServeHTTP(reply, req)
	resp := reply.Result()
	resp.Request = req
	return resp, req.Context().Err()
}

func clientOf(cluster string, hub http.Handler) *Client {
	_, key, _ := ed25519.GenerateKey(nil)
	return &Client{Hub: "http://hub", Transport: served{hub}, Credentials: Credentials{Cluster: cluster, Key: key}}
}

type newsAtOnce struct{ Session }

func (newsAtOnce) Poll(context.Context, Poll) (PollReply, error) {
	return PollReply{NeedReport: true}, nil
}

func TestAStormIsAdmittedAtTheRateAndComesBackWhenTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		Server{AgentRate: 50, AdmitRate: 10, Authenticate: func(_ context.Context, c Caller) (Session, error) {
			if c.Cluster == "stranger" {
				return nil, ErrNotEnrolled
			}
			return newsAtOnce{}, nil
		}}.Register(mux)
		for range 100 {
			_, _ = clientOf("stranger", mux).Poll(t.Context(), Poll{})
		}
		var admitted, refused []*Client
		var longest time.Duration
		for i := range 40 {
			c := clientOf(string(rune('A'+i)), mux)
			_, err := c.Poll(t.Context(), Poll{})
			if refusal, ok := errors.AsType[*serve.Refusal](err); ok && refusal.Code == http.StatusTooManyRequests {
				refused, longest = append(refused, c), refusal.RetryAfter
			} else if err == nil {
				admitted = append(admitted, c)
			}
		}
		if len(admitted) != 10 || len(refused) != 30 || longest != 3*time.Second {
			t.Fatalf("%d were admitted and %d refused, the last for %s", len(admitted), len(refused), longest)
		}
		if _, err := admitted[0].Poll(t.Context(), Poll{}); err != nil {
			t.Errorf("an admitted agent got %v", err)
		}
		began := time.Now()
		if _, err := refused[29].Poll(t.Context(), Poll{}); err != nil || time.Since(began) < longest {
			t.Errorf("the last came back after %s and got %v", time.Since(began), err)
		}
	})
}

func TestASilentHubIsGivenUpOnAndASlowOneStillGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clientOf("c-a", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			sleep(r.Context(), 15*time.Second)
			_, _ = io.WriteString(w, "{}")
		}))
		for _, want := range []time.Duration{12 * time.Second, 10 * time.Second} {
			began := time.Now()
			if _, err := c.Poll(t.Context(), Poll{}); !errors.Is(err, errSilent) || time.Since(began) != want {
				t.Fatalf("got %v after %s, want silence after %s", err, time.Since(began), want)
			}
		}
		if _, err := c.Poll(t.Context(), Poll{}); err != nil {
			t.Error(err)
		}
	})
}

func TestALargeFleetsHubIsGivenTheSlackThatItAsksFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delays := []time.Duration{0, 20 * time.Second, time.Hour}
		c := clientOf("c-a", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			sleep(r.Context(), delays[0])
			delays = delays[1:]
			_, _ = io.WriteString(w, `{"slackMillis":9000}`)
		}))
		for range 2 {
			if _, err := c.Poll(t.Context(), Poll{}); err != nil {
				t.Fatal(err)
			}
		}
		began := time.Now()
		if _, err := c.Poll(t.Context(), Poll{}); !errors.Is(err, errSilent) || time.Since(began) != 21*time.Second {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
	})
}

func TestBackoffIsJitteredAndStaysShortDuringAFailover(t *testing.T) {
	var b Backoff
	seen := map[time.Duration]bool{}
	for range 100 {
		pause := b.next(20 * time.Second)
		if seen[pause] = true; pause > 2*time.Second {
			t.Fatalf("a pause of %s", pause)
		}
	}
	if len(seen) < 90 {
		t.Errorf("only %d different pauses", len(seen))
	}
}

func TestACrowdAtAStartingHubIsToldToStayAwayLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		Server{AdmitRate: 1, Authenticate: func(context.Context, Caller) (Session, error) { return nil, serve.NotLeading("starting") }}.Register(mux)
		for _, want := range []time.Duration{time.Second, maxComeBack} {
			_, err := clientOf("c-a", mux).Poll(t.Context(), Poll{})
			if refusal, ok := errors.AsType[*serve.Refusal](err); !ok || refusal.RetryAfter != want {
				t.Errorf("got %#v, want to be sent away for %s", err, want)
			}
		}
	})
}
