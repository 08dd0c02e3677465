package kube

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Redact drops the server's wording from an error about a Secret, since validation and admission quote what they
// refuse.
func Redact(obj *unstructured.Unstructured, err error) error {
	var status apierrors.APIStatus
	if obj.GetKind() != "Secret" || !errors.As(err, &status) {
		return err
	}
	text := fmt.Sprintf("the API server answered %d %s", status.Status().Code, status.Status().Reason)
	if details := status.Status().Details; details != nil {
		for _, cause := range details.Causes {
			field, _, _ := strings.Cut(cause.Field, "[")
			text += strings.TrimRight(fmt.Sprintf(", %s %s", cause.Type, field), " ")
		}
	}
	return redacted{text, err}
}

type redacted struct {
	text  string
	cause error
}

func (e redacted) Error() string { return e.text }
func (e redacted) Unwrap() error { return e.cause }
