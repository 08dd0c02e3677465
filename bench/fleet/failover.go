package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

// failover times an edit that is made at the moment the leader fails, behind a balancer with no health check.
func (b *bench) failover(ctx context.Context) error {
	if !wanted("failover") {
		return nil
	}
	f, err := b.newFleet(ctx, "failover", *clusters/10, 2)
	if err != nil {
		return err
	}
	defer func() { f.stop() }()
	if _, err := f.fill(ctx); err != nil {
		return err
	}
	for _, failure := range []struct {
		name   string
		signal syscall.Signal
	}{{"SIGSTOP", syscall.SIGSTOP}, {"SIGKILL", syscall.SIGKILL}} {
		b.say("%s of the leader", failure.name)
		leader, err := f.site.Leader(ctx)
		if err != nil {
			return err
		}
		began := time.Now()
		if err := errors.Join(leader.Process.Signal(failure.signal), f.reach(ctx)); err != nil {
			return err
		}
		b.within(fmt.Sprintf("%s of the leader until an edit has reached %d agents*", failure.name, len(f.agents)), seconds(time.Since(began)), seconds(20*time.Second), "")
		_ = leader.Process.Signal(syscall.SIGCONT) // it fails for the killed one
		if err := f.awaitReady(ctx, f.bundles...); err != nil {
			return err
		}
		if _, err := f.quiet(ctx); err != nil {
			return err
		}
	}
	b.say("restart of the API server")
	f.site.Plane.Stop()
	if err := f.site.StartPlane(ctx); err != nil {
		return err
	}
	began := time.Now()
	if err := f.reach(ctx); err != nil {
		return err
	}
	b.within("the same once a restarted API server is ready", seconds(time.Since(began)), seconds(20*time.Second), "")
	b.within("  Bundles that left an index", count(f.dropped()), count(0), "")
	return nil
}
