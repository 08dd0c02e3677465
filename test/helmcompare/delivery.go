package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fairlead-io/fairlead/internal/restapi"
)

const (
	// grace is how long a Bundle may stay failed, or unready after its release is deployed.
	grace = 20 * time.Second
	poll  = 100 * time.Millisecond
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
		status, err := t.rig.Status(ctx, t.chart)
		if err != nil {
			return nil, err
		}
		state := describe(status)
		isDeployed := !deployedAt.IsZero()
		switch {
		case status.Ready, isDeployed && waitsForAPIService(status):
			return complaints, nil
		case isDeployed && time.Since(deployedAt) > grace:
			return append(complaints, "the release was deployed, but "+state), nil
		case !hasFailed(status):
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

// waitsForAPIService is true of a Bundle that is rightly unready here, where no pod serves its aggregated API.
func waitsForAPIService(status restapi.BundleStatus) bool {
	return status.Reason == "Progressing" && len(status.Clusters) == 1 && isOnlyAPIService(status.Clusters[0])
}

func isOnlyAPIService(d restapi.Delivery) bool {
	return d.ReadyObjects == d.Objects-1 && strings.Contains(d.Message, "APIService")
}

func describe(status restapi.BundleStatus) string {
	text := fmt.Sprintf("the Bundle said %s: %s", status.Reason, status.Message)
	for _, d := range status.Clusters {
		text += fmt.Sprintf(" (%d of %d objects are ready: %s)", d.ReadyObjects, d.Objects, d.Message)
	}
	return text
}

func hasFailed(status restapi.BundleStatus) bool {
	return slices.Contains([]string{"Failed", "FetchFailed", "InvalidManifest"}, status.Reason)
}
