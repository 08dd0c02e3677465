package kube

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// The API server checks a custom resource against its schema and not against our Go types, and keeps what an earlier
// schema let in. A plain decoder fails a whole list or watch over one such object.

// unreadableKey marks an object that lacks a part of its spec. It is no valid annotation, on purpose: nobody can forge
// it, and the server would refuse to store an object that has it.
const unreadableKey = "unreadable spec"

// Unreadable says which field Salvage had to leave out of an object's spec, and why. It is empty for a whole object.
func Unreadable(obj metav1.Object) string { return obj.GetAnnotations()[unreadableKey] }

// Salvage decodes the JSON of a custom resource, or of a list of them, as far as it can. It leaves out a status that
// does not decode, which its controller then writes anew. It leaves out each such field of a spec, and marks the object.
func Salvage(data []byte, into runtime.Object) error {
	switch {
	case decodeAfresh(data, into) == nil:
		return nil
	case meta.IsListType(into):
		return salvageList(data, into)
	}
	return salvageObject(data, into)
}

func decodeAfresh(data []byte, into runtime.Object) error {
	reflect.ValueOf(into).Elem().SetZero()
	return utiljson.Unmarshal(data, into)
}

func decodeValue(value any, into runtime.Object) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return decodeAfresh(data, into)
}

func salvageList(data []byte, into runtime.Object) error {
	var list struct {
		Metadata json.RawMessage   `json:"metadata"`
		Items    []json.RawMessage `json:"items,omitempty"`
	}
	if err := utiljson.Unmarshal(data, &list); err != nil {
		return err
	}
	items := list.Items
	list.Items = slices.Repeat([]json.RawMessage{[]byte("{}")}, len(items))
	if err := decodeValue(list, into); err != nil {
		return err
	}
	blanks, err := meta.ExtractList(into) // these point into the list
	if err != nil {
		return err
	}
	for i, blank := range blanks {
		if err := Salvage(items[i], blank); err != nil {
			return err
		}
	}
	return nil
}

type objectParts struct {
	Metadata json.RawMessage            `json:"metadata,omitempty"`
	Spec     map[string]json.RawMessage `json:"spec,omitempty"`
	Status   json.RawMessage            `json:"status,omitempty"`
}

func salvageObject(data []byte, into runtime.Object) error {
	var parts objectParts
	if err := utiljson.Unmarshal(data, &parts); err != nil {
		return err
	}
	if decodeValue(objectParts{Status: parts.Status}, into) != nil {
		parts.Status = nil
	}
	var problem string
	for _, field := range slices.Sorted(maps.Keys(parts.Spec)) {
		if err := decodeValue(objectParts{Spec: map[string]json.RawMessage{field: parts.Spec[field]}}, into); err != nil {
			problem = fmt.Sprintf("spec.%s cannot be read (%.300v): correct it with kubectl", field, err)
			delete(parts.Spec, field)
		}
	}
	if err := decodeValue(parts, into); err != nil || problem == "" {
		return err
	}
	obj, err := meta.Accessor(into)
	if err != nil {
		return err
	}
	annotations := map[string]string{unreadableKey: problem}
	maps.Copy(annotations, obj.GetAnnotations())
	obj.SetAnnotations(annotations)
	return nil
}
