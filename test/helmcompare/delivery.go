package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// grace is how long a Bundle may stay failed, or unready after its release is deployed.
	grace = 20 * time.Second
	poll  = 50 * time.Millisecond
)

// awaitDelivery returns once the Bundle is ready. Helm calls the same step a success, so it is a complaint if the
// Bundle failed on the way, which would halt a rollout, or if it stays unready.
func (t *trial) awaitDelivery(ctx context.Context, revision int) (complaints []string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	deployed := make(chan error, 1)
	go func() { deployed <- t.rig.Ours.AwaitDeployed(ctx, t.chart, revision) }()
	var deployedAt, failedAt time.Time
	for {
		ready, err := t.rig.Readiness(ctx, t.chart)
		if err != nil {
			return nil, err
		}
		state := fmt.Sprintf("the Bundle said %s: %s", ready.Reason, ready.Message)
		isDeployed := !deployedAt.IsZero()
		switch {
		case ready.Status == metav1.ConditionTrue, isDeployed && waitsForAPIService(ready):
			return complaints, nil
		case isDeployed && time.Since(deployedAt) > grace:
			return append(complaints, "the release was deployed, but "+state), nil
		case !hasFailed(ready):
			failedAt = time.Time{}
		case failedAt.IsZero():
			failedAt, complaints = time.Now(), append(complaints, "on the way, "+state)
		case !isDeployed && time.Since(failedAt) > grace:
			return nil, fmt.Errorf("for %s %s", grace, state)
		}
		select {
		case err := <-deployed:
			if err != nil {
				return nil, fmt.Errorf("%w, and %s", err, state)
			}
			deployedAt = time.Now()
		case <-time.After(poll):
		}
	}
}

// waitsForAPIService is true of a Bundle that is rightly unready here, where no pod serves an aggregated API.
func waitsForAPIService(ready metav1.Condition) bool {
	return ready.Reason == "Progressing" && strings.Contains(ready.Message, "APIService")
}

func hasFailed(ready metav1.Condition) bool {
	return slices.Contains([]string{"Failed", "FetchFailed", "InvalidManifest"}, ready.Reason)
}
