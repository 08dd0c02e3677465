package apply

import (
	"fmt"
	"maps"
	"slices"
)

type object = map[string]any

// listKeys identify the elements of a list, in order of preference.
var listKeys = []string{"containerPort", "port", "mountPath", "name", "uid", "ip", "path"}

// merge lays desired over live and drops what last has and desired lacks. The result shares parts of its inputs.
func merge(live, last, desired any) any {
	switch live := live.(type) {
	case object:
		return mergeMaps(live, as[object](last), as[object](desired))
	case []any:
		return mergeLists(live, as[[]any](last), as[[]any](desired))
	}
	return desired
}

// as gives the zero value for a null or a value of another type.
func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

func mergeMaps(live, last, desired object) object {
	merged := object{}
	maps.Copy(merged, live)
	for key := range last {
		if _, kept := desired[key]; !kept {
			delete(merged, key)
		}
	}
	for key, value := range desired {
		if current, exists := live[key]; exists || value != nil {
			merged[key] = merge(current, last[key], value)
		}
	}
	return merged
}

func mergeLists(live, last, desired []any) []any {
	key := commonKey(live, last, desired)
	if key == "" {
		return append([]any{}, desired...)
	}
	return inOrder(mergeMaps(byKey(live, key), byKey(last, key), byKey(desired, key)), key, slices.Concat(live, desired))
}

// inOrder empties elements into a list, in the order in which their keys first appear in order.
func inOrder(elements object, key string, order []any) []any {
	list := []any{}
	for _, element := range order {
		if id := idOf(element, key); elements[id] != nil {
			list = append(list, elements[id])
			delete(elements, id)
		}
	}
	return list
}

// commonKey finds a key that tells apart all elements of each list. One that repeats, as a port served over both TCP
// and UDP does, would lose elements.
func commonKey(lists ...[]any) string {
next:
	for _, key := range listKeys {
		for _, list := range lists {
			if len(byKey(list, key)) != len(list) {
				continue next
			}
		}
		return key
	}
	return ""
}

func byKey(list []any, key string) object {
	elements := object{}
	for _, element := range list {
		if _, has := as[object](element)[key]; has {
			elements[idOf(element, key)] = element
		}
	}
	return elements
}

func idOf(element any, key string) string { return fmt.Sprint(as[object](element)[key]) }

// project reduces live to the places where shape has a value: all of live that merging shape could change.
func project(live, shape any) any {
	switch live := live.(type) {
	case object:
		part := object{}
		for key, value := range as[object](shape) {
			part[key] = project(live[key], value)
		}
		return part
	case []any:
		if key := commonKey(live, as[[]any](shape)); key != "" {
			return project(byKey(live, key), byKey(as[[]any](shape), key))
		}
	}
	return live
}
