package fleetsim_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/testing/fleetsim"
)

// keepCreating registers clusters through the balancer until stop is called, which returns those that got a 201.
func keepCreating(t *testing.T, site *fleetsim.Site) (stop func() []string) {
	transport := site.Transport()
	transport.DisableKeepAlives = true // so that each call may reach either replica
	api := restapi.Client{Hub: site.URL, Token: site.API.Token, Transport: transport}
	ctx, cancel := context.WithCancel(t.Context())
	var acknowledged []string
	var running sync.WaitGroup
	running.Go(func() {
		pace := time.NewTicker(100 * time.Millisecond)
		defer pace.Stop()
		for i := 0; ctx.Err() == nil; i++ {
			call, done := context.WithTimeout(ctx, time.Second)
			if id := fmt.Sprintf("c-new-%d", i); api.Create(call, "/clusters", restapi.ClusterInput{ID: id, Tenant: fleetsim.Tenant}, nil) == nil {
				acknowledged = append(acknowledged, id)
			}
			done()
			<-pace.C
		}
	})
	return func() []string { cancel(); running.Wait(); return acknowledged }
}

// How long each failover takes is for the benchmark to say.
func TestDeliveryOutlivesAFrozenLeaderAKilledOneAndTheAPIServer(t *testing.T) {
	t.Parallel()
	ctx, site := t.Context(), newSite(t, 2)
	agents := enrol(t, site, "sim", 20)
	defer fleetsim.Run(ctx, agents...)()
	bundle, err := site.Deliver(ctx, "base", "sim", fleetsim.ConfigMap("a", "first"))
	must(t, err)
	delivers := func(after string) {
		t.Helper()
		began := time.Now()
		eventually(t, func() error { return site.Edit(ctx, bundle, fleetsim.ConfigMap("a", after)) })
		eventually(t, func() error { return fleetsim.Has(agents, bundle) })
		eventually(t, func() error { return site.ReadyOn(ctx, bundle, len(agents)) })
		t.Logf("after %s: %s", after, time.Since(began))
	}
	everyReplicaAnswers := func() {
		t.Helper()
		for _, hub := range site.Hubs {
			eventually(t, func() error {
				var status restapi.BundleStatus
				err := site.Direct(hub).Do(ctx, http.MethodGet, "/bundles/fairlead-system/base", nil, &status)
				if err == nil && !status.Ready {
					return fmt.Errorf("not ready: %s", status.Message)
				}
				return err
			})
		}
	}
	leader := func() (hub *fleetsim.Program) {
		eventually(t, func() (err error) { hub, err = site.Leader(ctx); return err })
		return hub
	}
	stopCreating := keepCreating(t, site)
	defer stopCreating()
	delivers("the start")
	everyReplicaAnswers()

	frozen := leader()
	must(t, frozen.Process.Signal(syscall.SIGSTOP))
	delivers("SIGSTOP")
	must(t, frozen.Process.Signal(syscall.SIGCONT))
	delivers("SIGCONT")
	everyReplicaAnswers()

	leader().Process.Kill()
	delivers("SIGKILL")

	site.Plane.Stop()
	must(t, site.StartPlane(ctx))
	delivers("a restart of the API server")

	acknowledged := stopCreating()
	if len(acknowledged) == 0 {
		t.Error("no create was acknowledged")
	}
	for _, id := range acknowledged {
		must(t, site.Kube.Get(ctx, client.ObjectKey{Name: id}, &v1alpha1.Cluster{}))
	}
	for _, agent := range agents {
		if agent.Dropped.Load() > 0 {
			t.Errorf("%s was offered an index without its Bundle", agent.Link.Credentials.Cluster)
		}
	}
}
