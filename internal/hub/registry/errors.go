package registry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// asRefusal gives an error from Kubernetes its status. A lost race is never 409: that is kept for a duplicate id.
func asRefusal(log *slog.Logger, err error) error {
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
		log.Warn("a call failed", "cause", err)
	}
	return httperr.Refuse(http.StatusServiceUnavailable,
		"Kubernetes did not complete the call, which may or may not have taken effect: try again (%s)", message)
}

// invalidFields turns the server's refusal of an object into a list of fields with their faults. It leaves out the remark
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
