package apply

import (
	"context"
	"fmt"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
)

// readiness is the result for an object that matches its manifest. Several goroutines of a pass call it at once.
func (p *Pass) readiness(_ context.Context, i *Item, live *observed) Result {
	switch live.health {
	case status.CurrentStatus:
		return Result{Settled: true}
	case status.FailedStatus:
		return Result{Settled: true, Reason: ReasonUnhealthy, Message: fmt.Sprintf("%s has failed: %s", i.ID(), live.message)}
	}
	return Result{Settled: true, Reason: ReasonWaiting, Message: fmt.Sprintf("%s is not ready: %s", i.ID(), live.message)}
}
