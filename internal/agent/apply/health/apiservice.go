package health

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// apiServiceHealth never fails an APIService, since each is unavailable until its pods are up. It leaves out the
// condition's message, which has addresses.
func apiServiceHealth(obj *unstructured.Unstructured) Result {
	available := conditionOf(obj, "Available")
	if available.isTrue() {
		return healthy
	}
	message := "it is not available"
	if name := text(obj, "spec", "service", "name"); name != "" {
		message += fmt.Sprintf(" from Service %s/%s", text(obj, "spec", "service", "namespace"), name)
	}
	return progressing(fmt.Sprintf("%s (%s)", message, cmp.Or(available.reason, "not checked yet")))
}
