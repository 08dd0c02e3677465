package browser

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

// simulated is an agent with no cluster. It enrols, polls and reports over the real link. Unlike the benchmark's, it
// changes its report on cue.
type simulated struct {
	stage
	hub  *link.Client
	stop func()

	mu      sync.Mutex
	id      link.ReportID
	entries []link.Entry
	// troubles has the status of each Bundle that is not ready, by name.
	troubles map[string]link.Status
	nodes    *v1alpha1.NodesStatus
}

// enrol returns an agent that has yet to connect.
func (s stage) enrol(cluster restapi.Cluster) *simulated {
	address, err := url.Parse(cluster.InstallURL)
	must(s, err)
	_, key, err := ed25519.GenerateKey(nil)
	must(s, err)
	a := &simulated{stage: s, id: link.ReportID{Run: rand.Text()}, troubles: map[string]link.Status{}, hub: &link.Client{
		Hub: s.api.Hub, Transport: &http.Transport{}, Credentials: link.Credentials{Cluster: cluster.ID, KubeSystemUID: cluster.ID, Key: key},
	}}
	must(s, a.hub.Enrol(s.Context(), address.Query().Get("token")))
	return a
}

// join registers a cluster and connects its agent.
func (s stage) join(tenant, id string) *simulated {
	return s.enrol(s.cluster(restapi.ClusterInput{ID: id, Tenant: tenant})).connect()
}

func (a *simulated) connect() *simulated {
	a.stop = a.background(func(ctx context.Context) error {
		var poll link.Poll
		for ctx.Err() == nil {
			reply, err := a.hub.Poll(ctx, poll)
			if index := reply.Index; index != nil {
				if err = a.report(ctx, func() { a.entries = index.Entries }); err == nil {
					poll.Tag, poll.Term = index.Tag, index.Timeline.Term
				}
			} else if err == nil && poll.Tag != "" {
				err = a.report(ctx, func() {}) // the hub drops a report after a gap between polls
			}
			if err != nil {
				time.Sleep(100 * time.Millisecond) // the hub's cache may lack the enrolment
			}
		}
		return nil
	})
	return a
}

// says has the agent report that about a Bundle from now on.
func (a *simulated) says(bundle string, status link.Status) {
	eventually(a, func() error { return a.report(a.Context(), func() { a.troubles[bundle] = status }) })
}

func (a *simulated) report(ctx context.Context, change func()) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	a.id.Seq++
	report := link.Report{ID: a.id, AgentVersion: "simulated", KubernetesVersion: "v1.34.3", NodeCount: new(int32(5)), Nodes: a.nodes}
	for _, entry := range a.entries {
		bundle, _ := entry.Source.Bundle()
		status, troubled := a.troubles[bundle.Name]
		if !troubled {
			status = link.Status{State: link.Ready, Objects: 12, ReadyObjects: 12}
		}
		status.Source, status.Entry = entry.Source, entry.ID()
		report.Deliveries = append(report.Deliveries, status)
	}
	return a.hub.Report(ctx, report)
}

func failed(reason, message string) link.Status {
	return link.Status{State: link.Failed, Reason: reason, Message: message, Objects: 12, ReadyObjects: 11, FailedObjects: 1}
}

func held(message string) link.Status {
	return link.Status{State: link.Held, Reason: "DifferentPast", Message: message, Hold: rand.Text(), Objects: 12, ReadyObjects: 12}
}
