package apply

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

// serverFields are the metadata that only the server sets. Hooks that echo a child send them back.
var serverFields = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	"managedFields", "selfLink",
}

// clean returns obj without the server's metadata and our own record. Only its metadata and annotations are copies.
func clean(obj object) object {
	cleaned, metadata := object{}, object{}
	maps.Copy(cleaned, obj)
	maps.Copy(metadata, as[object](obj["metadata"]))
	cleaned["metadata"] = metadata
	for _, field := range serverFields {
		delete(metadata, field)
	}
	if annotations := maps.Clone(as[object](metadata["annotations"])); annotations != nil {
		delete(annotations, LastApplied)
		delete(annotations, lastOutline)
		metadata["annotations"] = annotations
	}
	return cleaned
}

// essence is the part of an object in which a difference counts.
func essence(obj object) object {
	e := clean(obj)
	metadata := e["metadata"].(object)
	delete(e, "status")
	delete(metadata, "name")
	delete(metadata, "namespace")
	// Always present, so that a hook which drops its last label does not take everyone else's with it.
	for _, field := range []string{"labels", "annotations"} {
		if as[object](metadata[field]) == nil {
			metadata[field] = object{}
		}
	}
	if plain := as[object](e["stringData"]); e["kind"] == "Secret" && e["apiVersion"] == "v1" && plain != nil {
		// The server never shows stringData, so drift could not be seen there.
		data := object{}
		maps.Copy(data, as[object](e["data"]))
		for key, value := range plain {
			data[key] = base64.StdEncoding.EncodeToString([]byte(as[string](value)))
		}
		e["data"] = data
		delete(e, "stringData")
	}
	delete(e, "apiVersion")
	delete(e, "kind")
	return e
}

// rebuild makes an update for live out of an essence.
func rebuild(e object, live *store.Object) *store.Object {
	obj := &store.Object{Object: runtime.DeepCopyJSON(e)}
	obj.SetGroupVersionKind(live.GroupVersionKind())
	if status, has := live.Object["status"]; has {
		obj.Object["status"] = runtime.DeepCopyJSONValue(status)
	}
	for _, field := range append([]string{"name", "namespace"}, serverFields...) {
		// Without managedFields the server keeps those it has.
		if value, has := as[object](live.Object["metadata"])[field]; has && field != "managedFields" {
			obj.Object["metadata"].(object)[field] = value
		}
	}
	return obj
}

func own(obj *store.Object, owner metav1.OwnerReference) *store.Object {
	owners := obj.GetOwnerReferences()
	if !slices.ContainsFunc(owners, func(r metav1.OwnerReference) bool { return r.UID == owner.UID }) {
		obj.SetOwnerReferences(append(owners, owner))
	}
	return obj
}

// encode gives compact JSON with sorted keys, in which 1 and 1.0 read alike.
func encode(value any) []byte {
	data, _ := json.Marshal(value) // it came from JSON
	return data
}

// Digest identifies JSON values.
type Digest [sha256.Size]byte

// DigestOf returns the digest of some JSON values.
func DigestOf(values ...any) Digest { return sha256.Sum256(encode(values)) }
