package guard

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second

	// A standby looks up to 2.2 periods late, both at the last renewal and at its expiry. So these hand over within 17 s.
	briskDuration = 12 * time.Second
	briskDeadline = 9 * time.Second
	briskPeriod   = time.Second
)

// Lease names a Lease to compete for.
type Lease struct {
	Namespace, Name string
	// OnStandby, if set, is told of each other process that is seen holding the Lease.
	OnStandby func(holder string)
	// Brisk hands over sooner after a failure, for twice the renewals.
	Brisk bool
	// Contact is stored in the Lease while this process holds it.
	Contact string
	// OnContact, if set, is told the Contact of the other process that holds the Lease, each time the Lease is read or
	// written. It is told "" if there is no such process, or if that has no Contact or has stopped renewing.
	OnContact func(contact string)
}

// Lead runs work whenever this process holds the Lease, until ctx ends or work returns by itself. Losing the Lease
// cancels work's context, and work is run again when it is regained. A Lease does not fence: a paused process can
// still be writing after it has lost it.
func (c *Client) Lead(ctx context.Context, lease Lease, work func(context.Context) error) error {
	leases, err := coordinationv1.NewForConfig(c.config)
	if err != nil {
		return err
	}
	// One identity for all rounds, so that after an outage this process does not wait for its own Lease to expire.
	identity := newIdentity()
	for ctx.Err() == nil {
		lock := &leaseLock{Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name},
			Client:     &contactLeases{LeaseInterface: leases.Leases(lease.Namespace), lease: lease, identity: identity},
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		}}
		if finished, err := leadOnce(ctx, lock, lease, work); finished {
			return err
		}
	}
	return nil
}

// leadOnce waits for the Lease and works until it is lost.
func leadOnce(ctx context.Context, lock *leaseLock, lease Lease, work func(context.Context) error) (finished bool, err error) {
	won := make(chan context.Context, 1)
	// The election outlives ctx, so that the Lease is renewed until work has really stopped.
	election, resign := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), klog.FromContext(ctx).V(4)))
	defer resign()
	config := leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) {
				lock.deposed.Store(&resign)
				won <- held
			},
			OnStoppedLeading: func() {},
			OnNewLeader: func(holder string) {
				if lease.OnStandby != nil && holder != "" && holder != lock.Identity() {
					lease.OnStandby(holder)
				}
			},
		},
	}
	if lease.Brisk {
		config.LeaseDuration, config.RenewDeadline, config.RetryPeriod = briskDuration, briskDeadline, briskPeriod
	}
	elector, err := leaderelection.NewLeaderElector(config)
	if err != nil {
		return true, fmt.Errorf("compete for Lease %s: %w", lock.Describe(), err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(election)
	}()
	select {
	case <-ctx.Done():
	case held := <-won:
		workCtx, cancel := context.WithCancel(ctx)
		context.AfterFunc(held, cancel)
		err = work(workCtx)
		finished = workCtx.Err() == nil
		cancel()
	}
	resign()
	<-ended
	lock.release(ctx)
	return finished, err
}

// leaseLock treats a Lease as free when its holder is known to be dead, so that a restart need not wait it out.
type leaseLock struct {
	resourcelock.Interface
	// deposed is set once the Lease is won. Without it, a process that wakes up to find another holder would work on
	// until its renewals time out.
	deposed atomic.Pointer[context.CancelFunc]
}

func (l *leaseLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if deposed := l.deposed.Load(); err == nil && deposed != nil && record.HolderIdentity != l.Identity() {
		(*deposed)()
	}
	if err == nil && knownDead(record.HolderIdentity) {
		record.HolderIdentity, raw = "", append(raw, "dead"...) // the elector compares raw to notice a change
	}
	return record, raw, err
}

// release frees the Lease if it is still ours. After a failure it simply expires.
func (l *leaseLock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryPeriod)
	defer cancel()
	if record, _, err := l.Get(ctx); err == nil && record.HolderIdentity == l.Identity() {
		record.HolderIdentity = ""
		_ = l.Update(ctx, *record)
	}
}
