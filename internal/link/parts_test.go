package link

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/fairlead-io/fairlead/internal/platform/serve"
)

type reportKeeper struct {
	Session
	last *Report
}

func (k reportKeeper) Report(r Report) error {
	*k.last = r
	return nil
}

// hubFor returns a hub that keeps the last report in got.
func hubFor(got *Report) http.Handler {
	mux := http.NewServeMux()
	Server{AgentRate: 50, AdmitRate: 10, Authenticate: func(context.Context, Caller) (Session, error) {
		return reportKeeper{last: got}, nil
	}}.Register(mux)
	return mux
}

// largeReport has about 4 MB.
func largeReport(run string) Report {
	report := Report{ID: ReportID{Run: run, Seq: 1}}
	for i := range MaxDeliveries {
		status := Status{Source: Source(fmt.Sprintf("Bundle/a/%04d", i)), State: Failed, Message: strings.Repeat("m", maxMessage)}
		for range MaxDetails {
			status.Details = append(status.Details, strings.Repeat("d", maxDetail))
		}
		report.Deliveries = append(report.Deliveries, status)
	}
	return report
}

func TestLargeReportsPassAProxyAndTheRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got Report
		hub := hubFor(&got)
		c := clientOf("c-a", http.MaxBytesHandler(hub, 1<<20))
		for i := range 6 { // more than the agent has saved up
			want := largeReport(fmt.Sprint(i))
			if err := c.Report(t.Context(), want); err != nil || Fingerprint(got) != Fingerprint(want) {
				t.Fatalf("report %d: got %v with %d deliveries: %v", i, got.ID, len(got.Deliveries), err)
			}
		}
	})
}

func TestAHubWithoutPartsGetsAReportWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got Report
		earlier := http.NewServeMux()
		earlier.Handle(reportPath, hubFor(&got))
		if err := clientOf("c-a", earlier).Report(t.Context(), largeReport("a")); err != nil || len(got.Deliveries) != MaxDeliveries {
			t.Fatalf("got %d deliveries: %v", len(got.Deliveries), err)
		}
	})
}

func TestPartsJoinOnlyInOrderAndWithinTheLimits(t *testing.T) {
	us, part := &uploads{pending: map[uploadKey]*upload{}}, make([]byte, maxReportBytes/2)
	at := func(cluster, id string, parts int) position {
		return position{uploadKey{cluster, reportPath}, id, fmt.Sprint(parts * len(part))}
	}
	for i, step := range []struct {
		at   position
		code int
	}{
		{at("c-a", "x", 0), 0},
		{at("c-b", "x", 1), http.StatusConflict},
		{at("c-a", "y", 1), http.StatusConflict},
		{at("c-a", "x", 2), http.StatusConflict},
		{at("c-a", "x", 1), 0},
		{at("c-a", "x", 2), http.StatusRequestEntityTooLarge},
	} {
		if err := us.add(step.at, part); (err == nil) != (step.code == 0) || err != nil && !serve.Refused(err, step.code) {
			t.Errorf("step %d: got %v, want %d", i, err, step.code)
		}
	}
	if _, err := us.take(at("c-a", "x", 2)); err == nil {
		t.Error("the parts of a refused report were kept")
	}
}
