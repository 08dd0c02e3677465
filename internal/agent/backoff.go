package agent

import (
	"context"

	"github.com/fairlead-io/fairlead/internal/link"
)

// backoff paces tries at the hub and at the cluster's API server alike.
type backoff struct{ link.Backoff }

func newBackoff() *backoff { return &backoff{} }

// wait sleeps for the next step, and returns false if ctx ended first.
func (b *backoff) wait(ctx context.Context) bool { return b.Wait(ctx) }
