package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// backoff paces calls to the hub. The jitter keeps a fleet from returning all at once.
type backoff struct{ wait.Backoff }

func newBackoff() *backoff {
	return &backoff{wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.6, Jitter: 1, Steps: 100, Cap: 4 * time.Second}}
}

// wait sleeps for the next step, and returns false if ctx ended first.
func (b *backoff) wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(b.Step()):
		return true
	}
}
