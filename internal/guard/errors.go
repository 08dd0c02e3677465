package guard

import (
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"golang.org/x/net/http2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Ways to lose a race. Each is routine, and wraps the server's custom error.
var (
	// ErrStale means that the object changed or was replaced since it was read. Read again and decide again.
	ErrStale = errors.New("the object changed since it was read")
	// ErrGone means that the object that was meant no longer exists.
	ErrGone = errors.New("the object is gone")
	// ErrExists means that another object has the name.
	ErrExists = errors.New("the name is taken")
)

var errUnguarded = errors.New("refusing to write without the UID and resourceVersion that were read")

// raceError adds one of the errors above to the server's, and keeps the server's wording.
type raceError struct{ race, cause error }

func (e raceError) Error() string   { return e.cause.Error() }
func (e raceError) Unwrap() []error { return []error{e.race, e.cause} }

func classify(err error) error {
	switch {
	case apierrors.IsConflict(err), refusedUID(err):
		return raceError{ErrStale, err}
	case apierrors.IsNotFound(err):
		return raceError{ErrGone, err}
	}
	return err
}

// LostRace reports whether a write failed because the object was not as the writer knew it.
func LostRace(err error) bool {
	return errors.Is(err, ErrStale) || errors.Is(err, ErrGone) || errors.Is(err, ErrExists)
}

// IgnoreGone returns nil for ErrGone, and any other error as it is.
func IgnoreGone(err error) error {
	if errors.Is(err, ErrGone) {
		return nil
	}
	return err
}

// refusedUID recognises a patch sent to a namesake, which the server takes for an attempt to change the UID.
func refusedUID(err error) bool {
	return apierrors.IsInvalid(err) && slices.ContainsFunc(Causes(err), func(c metav1.StatusCause) bool { return c.Field == "metadata.uid" })
}

// OutcomeUnknown reports whether a write that failed with err may have taken effect, or may still do so.
func OutcomeUnknown(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code >= http.StatusInternalServerError
	}
	var network net.Error
	return errors.As(err, &network) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, &http2.StreamError{})
}

// NotServed reports whether a request failed because the server has no such kind in that version. Its 404 then says
// nothing about the object.
func NotServed(err error) bool {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || !errors.As(err, &status) {
		return meta.IsNoMatchError(err)
	}
	details := status.Status().Details
	return details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)
}
