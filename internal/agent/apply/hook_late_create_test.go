package apply

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyACreateThatMayStillArriveIsWaitedFor(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"the server timed out":     {apierrors.NewTimeoutError("too slow", 0), true},
		"etcd timed out":           {&apierrors.StatusError{ErrStatus: metav1.Status{Code: 500}}, true},
		"the connection broke":     {io.ErrUnexpectedEOF, true},
		"no server listens":        {&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, false},
		"a web hook is not up yet": {apierrors.NewInternalError(errors.New("failed calling webhook")), false},
		"it was refused":           {apierrors.NewForbidden(batchv1.Resource("jobs"), "migrate", errors.New("no")), false},
		"it succeeded":             {nil, false},
	} {
		if got := mayArriveLate(c.err); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestTheWaitForALateCreateEnds(t *testing.T) {
	if awaitLateCreate(time.Now()) == nil {
		t.Error("a create that has just gone unanswered is not waited for")
	}
	for _, unanswered := range []time.Time{{}, time.Now().Add(-lateCreateWait)} {
		if wait := awaitLateCreate(unanswered); wait != nil {
			t.Errorf("still waiting for a create of %s: %s", unanswered, wait.Message)
		}
	}
}
