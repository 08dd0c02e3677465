package capi

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// SourceKind is the kind that is imported.
var SourceKind = schema.GroupKind{Group: group, Kind: "Cluster"}

// Unmark takes a departing hub's marks off a source, and reports whether it had any. The annotation of a removal stays.
func Unmark(obj *unstructured.Unstructured, hub types.UID) bool {
	s := &source{whole: obj}
	s.Namespace, s.Name, s.Annotations, s.Finalizers = obj.GetNamespace(), obj.GetName(), obj.GetAnnotations(), obj.GetFinalizers()
	marked := s.lacks(hub, marks{})
	*obj = *s.with(hub, marks{})
	return marked
}
