package registry

import (
	"encoding/json"
)

func mergePatch[In any](current In, patch []byte) (patched In, err error) {
	data, err := json.Marshal(current)
	if err != nil {
		return patched, err
	}
	// A compileMeta describes one compilation, so two are never mixed.
	var changes map[string]json.RawMessage
	if json.Unmarshal(patch, &changes) == nil && changes["compileMeta"] != nil {
		data = merge(data, json.RawMessage(`{"compileMeta":null}`))
	}
	err = decode(merge(data, patch), &patched)
	return patched, err
}

// merge is RFC 7396, for valid JSON. The usual library also strips nulls inside arrays, which the RFC leaves alone.
func merge(target, patch json.RawMessage) json.RawMessage {
	var changes, fields map[string]json.RawMessage
	if json.Unmarshal(patch, &changes) != nil {
		return patch
	}
	if json.Unmarshal(target, &fields) != nil || fields == nil {
		fields = map[string]json.RawMessage{}
	}
	for name, change := range changes {
		if string(change) == "null" {
			delete(fields, name)
		} else {
			fields[name] = merge(fields[name], change)
		}
	}
	merged, _ := json.Marshal(fields) // each part is valid
	return merged
}
