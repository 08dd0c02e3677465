package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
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

// ForwardedHeader marks a request that a standby passed on, and has the address that the standby got it from. Any client
// can send it too, so it must grant nothing.
const ForwardedHeader = "Fairlead-Forwarded"

// Refused reports whether err is a Refusal with that status.
func Refused(err error, code int) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Code == code
}

// JSON sends a reply. Nothing is cacheable, since replies carry install URLs and Secrets.
func JSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Cache-Control", "no-store")
	if code == http.StatusNoContent {
		w.WriteHeader(code)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(Chunked{w}).Encode(body) // fails only when the caller has left
}

// Error sends a Refusal. Any other error counts as a passing one.
func Error(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		refusal = &Refusal{Code: http.StatusServiceUnavailable, Reason: err.Error()}
	}
	switch refusal.Code {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(refusal.RetryAfter.Seconds())))))
	}
	if refusal.notLeading {
		w.Header().Set(NotLeadingHeader, "true")
	}
	JSON(w, refusal.Code, refusal)
}

// maxDrainBytes is how much of a refused body is read and dropped. The server's ReadTimeout bounds the time for that.
const maxDrainBytes = 1 << 30

// Body reads a request's body, and refuses one of more than limit bytes.
func Body(r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	switch {
	case err != nil:
		return nil, Refuse(http.StatusBadRequest, "the body could not be read: %v", err)
	case int64(len(body)) > limit:
		// Closing on a caller that is still sending resets the connection, and it would never see why.
		_, _ = io.CopyN(io.Discard, r.Body, maxDrainBytes)
		return nil, Refuse(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d KiB: send less", limit>>10)
	}
	return body, nil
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
