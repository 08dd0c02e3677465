package argo

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fairlead-io/fairlead/internal/link"
)

// localAnnotations belong to the side that they are on. They neither travel nor count as drift.
var localAnnotations = []string{
	SourceUIDKey, RefreshKey, StampKey, TakenKey, RefreshNonceKey, corev1.LastAppliedConfigAnnotation,
	RefreshTimestampKey, HydrateKey, HydrateTimestampKey, "argocd.argoproj.io/principal-uid", "notified.notifications.argoproj.io",
}

// Content is the part of an object that a copy shares with its source.
type Content struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Finalizers has only an Application's resources finalizer: nothing on the other side would release another.
	Finalizers []string `json:"finalizers,omitempty"`
	// Body is the spec, or a Secret's data.
	Body map[string]any `json:"body"`
}

func (k Kind) bodyField() string {
	if k == Secret {
		return "data"
	}
	return "spec"
}

// ContentOf returns obj's content, which shares no memory with it.
func ContentOf(obj *Object) *Content {
	kind := Kind(obj.GetKind())
	c := &Content{Labels: obj.GetLabels(), Annotations: obj.GetAnnotations(), Body: map[string]any{}}
	maps.DeleteFunc(c.Annotations, func(key, _ string) bool { return slices.Contains(localAnnotations, key) })
	if body := Field[map[string]any](obj.Object, kind.bodyField()); body != nil {
		c.Body = runtime.DeepCopyJSON(body)
	}
	if kind == Application {
		c.Finalizers = slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool { return !cascades(f) })
		normalise(c.Body)
	}
	return c
}

// Encode returns a value from JSON as JSON, with its digest.
func Encode(value any) link.ArgoPart {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return link.ArgoPart{Digest: digest(data), Data: data}
}

func digest(data []byte) string { return link.Digest(data)[:32] }

// Decode checks a part against its digest, and reads it with whole numbers kept exact.
func Decode(part link.ArgoPart, into any) error {
	if digest(part.Data) != part.Digest || kjson.Unmarshal(part.Data, into) != nil {
		return fmt.Errorf("content %.32q arrived damaged", part.Digest) // the decoder's error might quote a Secret
	}
	return nil
}

// DecodeContent is Decode for a Content.
func DecodeContent(part link.ArgoPart) (*Content, error) {
	c := &Content{}
	err := Decode(part, c)
	if c.Body == nil {
		c.Body = map[string]any{}
	}
	return c, err
}

// Digest names the content.
func (c *Content) Digest() string { return Encode(c).Digest }

// Essence leaves out the metadata, which backup tools add to.
func (c *Content) Essence() string { return Encode(c.Body).Digest }

// Upserts reports whether a copy of an earlier source of this name is updated in place.
func (c *Content) Upserts() bool { return c.Annotations[MismatchPolicyKey] == "upsert" }

// Adopts reports whether an object that is nobody's copy may be taken over.
func (c *Content) Adopts() bool { return c.Annotations[AdoptionPolicyKey] != "never" }

// PutInto replaces obj's content.
func (c *Content) PutInto(obj *Object) {
	kind, annotations := Kind(obj.GetKind()), map[string]string{}
	maps.Copy(annotations, c.Annotations)
	for _, key := range localAnnotations {
		delete(annotations, key)
		if value := Annotation(obj, key); value != "" {
			annotations[key] = value
		}
	}
	obj.SetAnnotations(annotations)
	obj.SetLabels(c.Labels)
	if kind == Application {
		obj.SetFinalizers(append(slices.DeleteFunc(obj.GetFinalizers(), cascades), c.Finalizers...))
	}
	obj.Object[kind.bodyField()] = runtime.DeepCopyJSON(c.Body)
}

// AimAt points an Application at a cluster by name.
func (c *Content) AimAt(cluster string) {
	destination := map[string]any{"name": cluster}
	if namespace := Field[string](c.Body, "destination", "namespace"); namespace != "" {
		destination["namespace"] = namespace
	}
	c.Body["destination"] = destination
}

// StatusOf returns an Application's status without copying it. It is never nil.
func StatusOf(app *Object) map[string]any {
	if status := Field[map[string]any](app.Object, "status"); status != nil {
		return status
	}
	return map[string]any{}
}
