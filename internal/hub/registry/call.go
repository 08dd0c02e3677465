package registry

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/serve"
)

const callTimeout = 30 * time.Second

// NewCallerLimit lets a user keep up rate calls a second. Only a few of them run at once, so that another user's calls
// do not queue behind them at the API server.
func NewCallerLimit(rate int) *serve.Limiter {
	return &serve.Limiter{Who: "this user", Rate: rate, Burst: 10 * rate, Running: 32, Waiting: 1000}
}

// call is one request.
type call struct {
	*Registry
	caller
	ctx context.Context
	req *http.Request
	// header is the reply's.
	header http.Header
	// entry is set while the call puts a cluster into a tenant.
	entry *entry
	// atEnd runs once the call has its answer.
	atEnd []func()
	// notes go into the audit line, of which there is none if the call is known to have changed nothing.
	notes     []any
	unchanged bool
}

type reply struct {
	code int
	body any
}

type handler func(*call) (reply, error)

func ok(body any, err error) (reply, error) { return reply{http.StatusOK, body}, err }

// open serves a route that needs no bearer token.
func (r *Registry) open(w http.ResponseWriter, req *http.Request, handle handler) {
	ctx, cancel := context.WithTimeout(req.Context(), callTimeout)
	defer cancel()
	c := &call{Registry: r, ctx: ctx, req: req, header: w.Header()}
	answer, err := handle(c)
	for _, finish := range c.atEnd {
		finish()
	}
	if err != nil {
		serve.Error(w, r.refusal(err))
		return
	}
	serve.JSON(w, answer.code, answer.body)
}

func (r *Registry) authenticated(w http.ResponseWriter, req *http.Request, handle handler) {
	r.open(w, req, func(c *call) (reply, error) {
		if err := r.strangers.Check(c.ctx, req, c.identify); err != nil {
			return reply{}, err
		}
		done, err := r.Callers.Enter(c.ctx, c.user.GetName(), 1)
		if err != nil {
			return reply{}, err
		}
		defer done()
		answer, err := handle(c)
		if err != nil {
			refusal, _ := errors.AsType[*httperr.Refusal](r.refusal(err))
			answer.code, err = refusal.Code, refusal
		}
		if req.Method != http.MethodGet && req.Method != http.MethodHead && !httperr.IsNotLeading(err) {
			c.audit(answer.code)
		}
		return answer, err
	})
}

// refusal gives an error from Kubernetes its status. A lost race is never 409: that is kept for a duplicate id.
func (r *Registry) refusal(err error) error {
	if _, ours := errors.AsType[*httperr.Refusal](err); ours {
		return err
	}
	message := strings.ReplaceAll(err.Error(), `"`, "'")
	switch {
	case apierrors.IsInvalid(err):
		return httperr.Refuse(http.StatusUnprocessableEntity, "%s", strings.ReplaceAll(invalidFields(err), `"`, "'"))
	case apierrors.IsBadRequest(err), errors.Is(err, guard.ErrUnreadable):
		return httperr.Refuse(http.StatusUnprocessableEntity, "%s", message)
	case apierrors.IsForbidden(err):
		return httperr.Refuse(http.StatusForbidden, "Kubernetes refused the hub: %s", message)
	case apierrors.IsRequestEntityTooLargeError(err), tooLargeForEtcd(err):
		return httperr.Refuse(http.StatusRequestEntityTooLarge, "the object would be too large to store: remove some facts or annotations")
	case !errors.Is(err, context.Canceled):
		r.Log.Warn("a call failed", "cause", err)
	}
	return httperr.Refuse(http.StatusServiceUnavailable, "Kubernetes did not complete the call, which may or may not have taken effect: try again (%s)", message)
}

// invalidFields words the server's refusal of an object as a list of fields with their faults. It leaves out the remark
// that rules were not checked, which the server adds under the field "<nil>".
func invalidFields(err error) string {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || status.Status().Details == nil {
		return err.Error()
	}
	var faults []string
	for _, cause := range status.Status().Details.Causes {
		switch {
		case strings.Contains(cause.Message, "some validation rules were not checked"):
		case cause.Field == "", cause.Field == "<nil>":
			faults = append(faults, cause.Message)
		default:
			faults = append(faults, cause.Field+": "+cause.Message)
		}
	}
	return cmp.Or(strings.Join(faults, "; "), err.Error())
}

// tooLargeForEtcd goes by text, since the API server passes etcd's refusal on as a bare 500.
func tooLargeForEtcd(err error) bool {
	return strings.Contains(err.Error(), "etcdserver: request is too large") || strings.Contains(err.Error(), "message larger than max")
}

// hubURL is the address that install URLs and agents use.
func (c *call) hubURL() string {
	switch {
	case c.URL != "":
		return c.URL
	case c.req.TLS != nil, c.BehindProxy && strings.HasPrefix(c.req.Header.Get("X-Forwarded-Proto"), "https"):
		return "https://" + c.req.Host
	}
	return "http://" + c.req.Host
}
