package registry

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// ownAnnotations are Fairlead's bookkeeping, which callers neither see nor set.
var ownAnnotations = []string{requestAnnotation, closingAnnotation, v1alpha1.LieutenantAnnotation}

func withoutOwn(annotations map[string]string) map[string]string {
	annotations = maps.Clone(annotations)
	for _, key := range ownAnnotations {
		delete(annotations, key)
	}
	if len(annotations) == 0 {
		return nil
	}
	return annotations
}

func shownAnnotations(obj client.Object) map[string]string { return withoutOwn(obj.GetAnnotations()) }

func storeMetadata(obj client.Object, labels, given map[string]string) {
	annotations := withoutOwn(given)
	for _, key := range ownAnnotations {
		annotations = keepKey(annotations, obj.GetAnnotations(), key)
	}
	obj.SetAnnotations(annotations)
	obj.SetLabels(labels)
}

// reserved picks the keys in Fairlead's domain that callers do see, such as a hook's claims or a label that grants a Bundle.
func reserved(values map[string]string) map[string]string {
	values = withoutOwn(values)
	maps.DeleteFunc(values, func(key, _ string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return !strings.HasSuffix("."+domain, "."+v1alpha1.Group)
	})
	return values
}

// keepKey returns given with current's value for key, unless it has one of its own. It changes neither map.
func keepKey(given, current map[string]string, key string) map[string]string {
	if value, had := current[key]; had {
		return labels.Merge(labels.Set{key: value}, given)
	}
	return given
}
