package manifest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SecretKind is the kind whose data must reach no message.
var SecretKind = schema.GroupKind{Kind: "Secret"}

// serverFields come along when a manifest was exported with kubectl get.
var serverFields = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields",
	"selfLink",
}

// serverAnnotations come along too, and their writers would fight us for them.
var serverAnnotations = []string{
	"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation", "kubectl.kubernetes.io/last-applied-configuration",
}

var clusterRoleKind = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}

// normalise checks what can be checked without a cluster, and drops what belongs to the server.
func normalise(obj *unstructured.Unstructured) error {
	if gv, err := schema.ParseGroupVersion(obj.GetAPIVersion()); err != nil || gv.Version == "" {
		return errors.New("apiVersion is missing or malformed: write it like v1 or apps/v1")
	}
	if obj.GetKind() == "" {
		return errors.New("kind is missing")
	}
	metadata, _ := obj.Object["metadata"].(map[string]any)
	for _, field := range []string{"name", "namespace"} {
		text, isText := metadata[field].(string)
		if !isText && metadata[field] != nil {
			return fmt.Errorf("metadata.%s is not a string: put it in quotes", field)
		}
		if len(content.IsPathSegmentName(text)) > 0 || len(text) > 253 {
			return fmt.Errorf("metadata.%s is not a valid name: it has at most 253 characters, and no / or %%", field)
		}
	}
	if obj.GetName() == "" {
		return errors.New("metadata.name is missing (generateName cannot be kept applied)")
	}
	for _, field := range []string{"labels", "annotations"} {
		if _, err := stringMap(metadata, "metadata.", field); err != nil {
			return err
		}
	}
	for _, field := range serverFields {
		delete(metadata, field)
	}
	for _, annotation := range serverAnnotations {
		unstructured.RemoveNestedField(metadata, "annotations", annotation)
	}
	delete(obj.Object, "status")
	if obj.GroupVersionKind().GroupKind() == clusterRoleKind && obj.Object["aggregationRule"] != nil {
		delete(obj.Object, "rules") // the aggregation controller fills these in
	}
	if obj.GroupVersionKind().GroupKind() == SecretKind {
		return foldStringData(obj.Object)
	}
	return nil
}

// foldStringData moves a Secret's stringData into data. The server would do that too, but without recording us as the
// owner of those keys, so that neither drift nor a dropped key would show.
func foldStringData(secret map[string]any) error {
	data, err := stringMap(secret, "", "data")
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if _, err := base64.StdEncoding.DecodeString(data[key].(string)); err != nil {
			return fmt.Errorf("data[%.300q] is not base64: encode it, or put it under stringData", key)
		}
	}
	plain, err := stringMap(secret, "", "stringData")
	if err != nil {
		return err
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value.(string)))
	}
	delete(secret, "stringData")
	if len(data) > 0 {
		secret["data"] = data
	}
	return nil
}

// stringMap returns a field that must map strings to strings, or an empty map if it is absent.
func stringMap(parent map[string]any, prefix, field string) (map[string]any, error) {
	if parent[field] == nil {
		delete(parent, field)
		return map[string]any{}, nil
	}
	m, ok := parent[field].(map[string]any)
	if !ok {
		return nil, fmt.Errorf("%s%s is not a map", prefix, field)
	}
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if m[key] == nil {
			m[key] = "" // as Kubernetes' own decoder reads it
		} else if _, ok := m[key].(string); !ok {
			return nil, fmt.Errorf("%s%s[%.300q] is not a string: put it in quotes", prefix, field, key)
		}
	}
	return m, nil
}
