package gateway

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/index"
	"github.com/fairlead-io/fairlead/internal/hub/rollout"
	"github.com/fairlead-io/fairlead/internal/link"
)

func TestAReportCountsOnlyWhileItsAgentStandsByIt(t *testing.T) {
	const silence = 20 * time.Second
	id := link.ReportID{Run: "first", Seq: 1}
	following := link.Poll{Tag: "tag", Reported: id}
	for name, c := range map[string]struct {
		away, polling time.Duration
		poll          link.Poll
		want          link.State
	}{
		"it follows":              {0, 3 * silence, following, link.Ready},
		"it restarts quickly":     {silence / 2, time.Second, link.Poll{}, link.Ready},
		"it is back from silence": {silence, time.Second, following, link.Unknown},
		"it restarts slowly":      {silence, time.Second, link.Poll{}, link.Unknown},
		"it cannot take an index": {0, 2 * silence, link.Poll{Reported: id}, link.Unknown},
		"its reports do not come": {0, 2 * silence, link.Poll{Tag: "tag", Reported: link.ReportID{Run: id.Run, Seq: 2}}, link.Unknown},
	} {
		synctest.Test(t, func(t *testing.T) {
			offered := &rollout.Offer{Entry: link.Entry{Source: "Bundle/a/b"}, ID: "entry"}
			cluster := &v1alpha1.Cluster{Spec: v1alpha1.ClusterSpec{Enrolment: &v1alpha1.Enrolment{Agent: &v1alpha1.AgentIdentity{PublicKey: "key"}}}}
			snapshot, changes := (&index.Snapshot{}).Next(nil, []*v1alpha1.Cluster{cluster}, nil)
			m, g := snapshot.InOrder()[0], &Gateway{Silence: silence, Reported: func() {}}
			g.Publish(snapshot, changes.Ordered)
			s := g.SessionOf(m)
			if c.poll.Tag != "" {
				c.poll.Tag = snapshot.Tag(m)
			}
			report := func() {
				if err := s.Report(link.Report{ID: id, Deliveries: []link.Status{{Source: offered.Entry.Source, Entry: offered.ID, State: link.Ready}}}); err != nil {
					t.Fatal(err)
				}
			}
			report()
			time.Sleep(c.away)
			for began := time.Now(); time.Since(began) < c.polling; time.Sleep(time.Second) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				reply, err := s.Poll(ctx, c.poll)
				cancel()
				if lacks := g.Presence(m).Report == nil; err != nil || lacks && c.poll.Reported == id && !reply.NeedReport {
					t.Fatalf("%s: got %+v and %v", name, reply, err)
				}
			}
			if got := g.Presence(m).Status(offered).State; got != c.want {
				t.Errorf("%s: the delivery is %s, want %s", name, got, c.want)
			}
			report()
			if got := g.Presence(m).Status(offered).State; got != link.Ready {
				t.Errorf("%s: after a report the delivery is %s", name, got)
			}
		})
	}
}
