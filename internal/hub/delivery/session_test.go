package delivery

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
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
			term, _ := reporting(1, 1)
			m := term.published.Load().inOrder()[0]
			m.tag, term.agents, term.statusChanged = "tag", newAgents(silence), kube.NewSignal()
			snap := &snapshot{members: map[string]*member{m.cluster.Name: m}}
			term.agents.admit(snap, []string{m.cluster.Name}, func() { term.published.Store(snap) })
			s, offered := session{term, m.cluster.Name, m.credential()}, m.sources[0]
			report := func() {
				if err := s.Report(link.Report{ID: id, Deliveries: []link.Status{{Source: offered.entry.Source, Entry: offered.id, State: link.Ready}}}); err != nil {
					t.Fatal(err)
				}
			}
			report()
			time.Sleep(c.away)
			for began := time.Now(); time.Since(began) < c.polling; time.Sleep(time.Second) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				reply, err := s.Poll(ctx, c.poll)
				cancel()
				if lacks := term.agents.presence(m).report == nil; err != nil || lacks && c.poll.Reported == id && !reply.NeedReport {
					t.Fatalf("%s: got %+v and %v", name, reply, err)
				}
			}
			if got := term.agents.presence(m).status(offered).State; got != c.want {
				t.Errorf("%s: the delivery is %s, want %s", name, got, c.want)
			}
			report()
			if got := term.agents.presence(m).status(offered).State; got != link.Ready {
				t.Errorf("%s: after a report the delivery is %s", name, got)
			}
		})
	}
}
