// Package httperr is the one form of an error between a hub and its callers, agents and REST clients alike. A handler
// returns a Refusal, platform/serve writes it as a status and a reason, and ReadRefusal gives it back to the caller.
package httperr

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// Refusal is an error with the HTTP status that it gets. As JSON it is the body of every error reply.
type Refusal struct {
	Code   int    `json:"-"`
	Reason string `json:"reason"`
	// RetryAfter is how long the caller should stay away, in whole seconds.
	RetryAfter time.Duration `json:"-"`
	notLeading bool
}

func (r *Refusal) Error() string { return r.Reason }

// Refuse returns a Refusal.
func Refuse(code int, format string, args ...any) error {
	return &Refusal{Code: code, Reason: fmt.Sprintf(format, args...)}
}

// NotLeadingHeader marks the reply to a request that had no effect, and that the leading hub can answer.
const NotLeadingHeader = "Fairlead-Not-Leading"

// NotLeading returns the Refusal that makes a standby pass the request on to the leader, whatever its method. Return
// it only before the request has had any effect.
func NotLeading(reason string) error {
	return &Refusal{Code: http.StatusServiceUnavailable, Reason: reason, notLeading: true}
}

// IsNotLeading reports whether err came from NotLeading.
func IsNotLeading(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.notLeading
}

// Refused reports whether err is a Refusal with that status.
func Refused(err error, code int) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Code == code
}

// TooMany returns a Refusal that tells the caller when to come back. The request must have had no effect.
func TooMany(retryAfter time.Duration, format string, args ...any) error {
	return &Refusal{
		Code: http.StatusTooManyRequests, RetryAfter: retryAfter,
		Reason: fmt.Sprintf(format, args...) + ": wait as Retry-After says, and try again",
	}
}

// ReadRefusal turns an error reply back into a Refusal. The reply may also be a proxy's.
func ReadRefusal(resp *http.Response) error {
	refusal := &Refusal{Code: resp.StatusCode, RetryAfter: retryAfter(resp.Header.Get("Retry-After"))}
	if err := json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(refusal); err != nil || refusal.Reason == "" {
		refusal.Reason = fmt.Sprintf("%s answered %s, and not as a Fairlead hub would", resp.Request.URL.Host, resp.Status)
	}
	return refusal
}

// maxRetryAfter keeps a misconfigured proxy from sending a fleet away for hours.
const maxRetryAfter = time.Minute

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(date), 0), maxRetryAfter)
	}
	return 0
}
