package kube

import (
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Named returns an object that has only a kind and a name, to be read into.
func Named(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

// Describe names an object in a message.
func Describe(obj *unstructured.Unstructured) string {
	return obj.GetKind() + " " + path.Join(obj.GetNamespace(), obj.GetName())
}

// IsTrackingKey reports whether a label or annotation would make a GitOps tool take a copy for its own, and prune it.
func IsTrackingKey(key string) bool {
	switch key {
	case "app.kubernetes.io/instance", "argocd.argoproj.io/instance", "argocd.argoproj.io/tracking-id", "applyset.kubernetes.io/part-of":
		return true
	}
	return false
}
