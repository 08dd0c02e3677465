package apply

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
)

const (
	// LastApplied is the annotation that contains a child as its hook last described it.
	LastApplied = "metacontroller.k8s.io/last-applied-configuration"
	// lastOutline takes its place on a child that is too large for that. It contains a lastAnswer, as gzipped JSON in base64.
	lastOutline = "fairlead.io/last-applied.v1"

	// annotationRoom leaves some of Kubernetes' limit for the annotations that others add later.
	annotationRoom = validation.TotalAnnotationSizeLimitB - 16<<10
	// maxOutlineBytes bounds what an outline unpacks to, since anyone who may edit the child can write one.
	maxOutlineBytes = 8 << 20
)

// lastAnswer is what a child's annotation tells of the answer that it stems from.
type lastAnswer struct {
	// Fields is the answer's essence, or its outline. Either tells a merge which fields were the hook's.
	Fields object `json:"fields"`
	// Digest is that of the essence, and is set only beside an outline.
	Digest string `json:"digest"`
	known  bool
}

func (l lastAnswer) isOf(desired *store.Object) bool {
	if l.Digest != "" {
		return l.Digest == answerDigest(desired)
	}
	return same(l.Fields, essence(desired.Object))
}

func answerDigest(desired *store.Object) string {
	return fmt.Sprintf("%x", DigestOf(essence(desired.Object)))
}

// recorded reads a child's record. One that is missing or unreadable claims no field.
func recorded(live *store.Object) lastAnswer {
	annotations := as[object](as[object](live.Object["metadata"])["annotations"])
	var whole object
	if json.Unmarshal([]byte(as[string](annotations[LastApplied])), &whole) == nil {
		return lastAnswer{Fields: essence(whole), known: true}
	}
	if last, err := unpack(as[string](annotations[lastOutline])); err == nil {
		return last
	}
	return lastAnswer{Fields: essence(nil)}
}

// record notes on obj that it stems from desired.
func record(obj, desired *store.Object) *store.Object {
	annotations := withoutRecord(obj).GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	room := annotationRoom
	for key, value := range annotations {
		room -= len(key) + len(value)
	}
	if whole := encode(clean(desired.Object)); len(whole) <= room {
		annotations[LastApplied] = string(whole)
	} else {
		annotations[lastOutline] = pack(lastAnswer{Fields: outline(essence(desired.Object), false).(object), Digest: answerDigest(desired)})
	}
	obj.SetAnnotations(annotations)
	return obj
}

func hasRecord(obj *store.Object) bool {
	annotations := obj.GetAnnotations()
	_, whole := annotations[LastApplied]
	_, outlined := annotations[lastOutline]
	return whole || outlined
}

func withoutRecord(obj *store.Object) *store.Object {
	annotations := as[object](as[object](obj.Object["metadata"])["annotations"])
	delete(annotations, LastApplied)
	delete(annotations, lastOutline)
	return obj
}

// outline drops every value but those by which a merge tells the elements of a list apart.
func outline(value any, inList bool) any {
	switch value := value.(type) {
	case object:
		fields := make(object, len(value))
		for key, field := range value {
			if fields[key] = field; !inList || !slices.Contains(listKeys, key) {
				fields[key] = outline(field, false)
			}
		}
		return fields
	case []any:
		elements := make([]any, len(value))
		for i, element := range value {
			elements[i] = outline(element, true)
		}
		return elements
	}
	return nil
}

func pack(last lastAnswer) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(encode(last)) // a Buffer does not fail
	_ = w.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func unpack(text string) (lastAnswer, error) {
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return lastAnswer{}, err
	}
	data, err := io.ReadAll(io.LimitReader(r, maxOutlineBytes))
	if err != nil {
		return lastAnswer{}, err
	}
	last := lastAnswer{known: true}
	err = json.Unmarshal(data, &last)
	return last, err
}

// recordRemedy returns the words to put before a refusal of a child's annotations as too large, and none for other errors.
func recordRemedy(err error) string {
	for _, cause := range guard.Causes(err) {
		if cause.Field == "metadata.annotations" && cause.Type == metav1.CauseTypeTooLong {
			return "its annotations are too large, with any record of its fields (split it, or use --apply-strategy server-side-apply): "
		}
	}
	return ""
}
