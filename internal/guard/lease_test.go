package guard_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/child"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// With this variable set, the test binary holds the Lease "crashed" until it is killed.
const leaderKubeconfig = "GUARD_TEST_LEADER_KUBECONFIG"

func leadForever(kubeconfig string) {
	cfg, err := kube.LoadConfig(kubeconfig)
	if err != nil {
		panic(err)
	}
	c, err := guard.New(cfg, scheme.All, "leader")
	if err != nil {
		panic(err)
	}
	panic(c.Lead(context.Background(), guard.Lease{Namespace: "default", Name: "crashed"}, func(context.Context) error { select {} }))
}

func TestASecondLeaderStartsOnlyWhenTheFirstHasStopped(t *testing.T) {
	s := newStage(t, configMap)
	ctx, stopFirst := context.WithCancel(t.Context())
	defer stopFirst()
	lease := guard.Lease{Namespace: "default", Name: kubetest.Name("lease")}
	var firstWorks atomic.Bool
	started, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- s.guard.Lead(ctx, lease, func(ctx context.Context) error {
			firstWorks.Store(true)
			close(started)
			<-ctx.Done()
			firstWorks.Store(false)
			return nil
		})
	}()
	<-started
	second := lease
	second.OnStandby = func(string) { stopFirst() }
	must(t, s.guard.Lead(t.Context(), second, func(context.Context) error {
		if firstWorks.Load() {
			t.Error("both work at once")
		}
		return nil
	}))
	stopFirst()
	must(t, <-ended)
}

func TestTheLeaseOfADeadProcessIsTakenWithoutWaiting(t *testing.T) {
	s := newStage(t, configMap)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), leaderKubeconfig+"="+kubetest.Shared(t, "only").Kubeconfig)
	leader, err := child.Start(cmd)
	must(t, err)
	defer leader.Kill()
	kubetest.Eventually(t, func() error {
		return s.rival.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "crashed"}, &coordinationv1.Lease{})
	})
	leader.Kill()

	ctx, giveUp := context.WithCancelCause(t.Context())
	defer giveUp(nil)
	lease := guard.Lease{Namespace: "default", Name: "crashed", OnStandby: func(holder string) { giveUp(fmt.Errorf("waited for %s", holder)) }}
	must(t, s.guard.Lead(ctx, lease, func(context.Context) error { return nil }))
	must(t, context.Cause(ctx))
}
