package apply

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

func matches(rule v1alpha1.ObjectMatch, id manifest.ID) bool {
	return strings.EqualFold(rule.Kind, id.GroupKind.Kind) &&
		cmp.Or(rule.Name, id.Name) == id.Name && cmp.Or(rule.Namespace, id.Namespace) == id.Namespace
}

// ignoredPaths returns the paths that an object leaves to others.
func ignoredPaths(rules []v1alpha1.IgnoredFields, id manifest.ID) (paths [][]string) {
	for _, rule := range rules {
		if !matches(v1alpha1.ObjectMatch{Kind: rule.Kind, Namespace: rule.Namespace, Name: rule.Name}, id) {
			continue
		}
		for _, pointer := range rule.Paths {
			path := strings.Split(pointer, "/")[1:]
			for i := range path {
				path[i] = unescapePointer.Replace(path[i])
			}
			if id.GroupKind == manifest.SecretKind && path[0] == "stringData" {
				path[0] = "data" // where it is by now, in the manifest and on the server
			}
			paths = append(paths, path)
		}
	}
	return paths
}

// withLiveFields returns the manifest with the live value at each path that it sets. Leaving those fields out would
// not do: an apply deletes what it owned and no longer names.
func withLiveFields(wanted, live *unstructured.Unstructured, paths [][]string) *unstructured.Unstructured {
	obj := wanted.DeepCopy()
	if len(paths) == 0 {
		return obj
	}
	for _, path := range paths {
		takeLive(obj.Object, live.Object, path)
	}
	// Whatever the paths say, the object keeps its identity and our marks.
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	obj.Object["metadata"] = wanted.DeepCopy().Object["metadata"]
	obj.SetGroupVersionKind(wanted.GroupVersionKind())
	obj.SetLabels(withMarks(labels, wanted.GetLabels()))
	obj.SetAnnotations(withMarks(annotations, wanted.GetAnnotations()))
	return obj
}

func withMarks(theirs, ours map[string]string) map[string]string {
	for key := range ours {
		if value, kept := theirs[key]; strings.HasPrefix(key, v1alpha1.Group+"/") {
			continue
		} else if kept {
			ours[key] = value
		} else {
			delete(ours, key)
		}
	}
	return ours
}

// takeLive returns wanted with what live has at the path. It changes wanted in place.
func takeLive(wanted, live any, path []string) any {
	if len(path) == 0 {
		return live
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		live, _ := live.(map[string]any)
		for key, value := range wanted {
			if path[0] == "*" || path[0] == key {
				if wanted[key] = takeLive(value, live[key], path[1:]); wanted[key] == nil {
					delete(wanted, key)
				}
			}
		}
	case []any:
		live, _ := live.([]any)
		for i, item := range wanted {
			onPath := path[0] == "*" || path[0] == strconv.Itoa(i)
			if twin := counterpart(item, i, live); twin != nil && onPath {
				wanted[i] = takeLive(item, twin, path[1:])
			}
		}
	}
	return wanted
}

// counterpart finds a list item in the live list: by its name if it has one, since others may insert items.
func counterpart(item any, i int, live []any) any {
	nameOf := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	if name := nameOf(item); name != "" {
		i = slices.IndexFunc(live, func(other any) bool { return nameOf(other) == name })
	}
	if i < 0 || i >= len(live) {
		return nil
	}
	return live[i]
}

// includes reports whether live has all that wanted has. In doubt it says no, which costs one apply.
func includes(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		live, _ := live.(map[string]any)
		for key, value := range wanted {
			if !includes(live[key], value) {
				return false
			}
		}
		return true
	case []any:
		live, _ := live.([]any)
		return slices.EqualFunc(live, wanted, includes)
	}
	// The server drops many a field that has its zero value.
	dropped := live == nil && wanted != nil && reflect.ValueOf(wanted).IsZero()
	return wanted == nil || live == wanted || dropped
}
