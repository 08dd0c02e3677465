package apply

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/fairlead-io/fairlead/internal/guard"
)

// Nothing can fence a create. If we sent a second one while the first was on its way, the second's Job could end and be
// deleted in time for the first to run it again. So a create that got no answer is waited for.
const (
	// lateCreateWait is an API server's default limit on a request.
	lateCreateWait = time.Minute
	// lateCreatePoll is the pause between two looks for its object.
	lateCreatePoll = time.Second
)

// mayArriveLate reports whether a create that failed with err may yet take effect. One that an admission web hook could
// not judge, or that found no server, does not.
func mayArriveLate(err error) bool {
	ended := apierrors.ReasonForError(err) == metav1.StatusReasonInternalError || utilnet.IsConnectionRefused(err)
	return guard.OutcomeUnknown(err) && !ended
}

// awaitLateCreate returns a wait while a create that went unanswered at that time may arrive, and otherwise nil.
func awaitLateCreate(unanswered time.Time) *Result {
	if time.Since(unanswered) >= lateCreateWait {
		return nil
	}
	return &Result{Reason: ReasonWaiting, After: lateCreatePoll, Message: "its create got no answer, and is given a minute to arrive"}
}
