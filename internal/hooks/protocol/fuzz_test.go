package protocol_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
)

// An answer that loses a child on its way in has that child deleted, so each parser is compared with encoding/json.
func FuzzAnswer(f *testing.F) {
	const secret = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "labels": {"a": "b"}}, "stringData": {"k": "v"}}`
	for _, seed := range []string{
		`{"status": {"n": 1152921504606846976}, "children": [` + secret + `], "resyncAfterSeconds": 1.5, "finalized": true}`,
		`{"attachments": [` + secret + `], "labels": {"a": null}, "annotations": {"b": "c"}, "resyncAfterSeconds": 1e300}`,
		`{"relatedResources": [{"apiVersion": "v1", "resource": "pods", "namespace": "a", "labelSelector": {"matchLabels": {"a": "b"}}}]}`,
		`{"children": [null], "Children": []}`, `{"children": [` + secret + `], "children": []}`, `{"status": {"a": "[\"["}}`, `null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if answer, ok := parseBothWays(t, protocol.ParseComposite, body); ok {
			checkAnswer(t, answer, entries(t, body, "children"))
		}
		if answer, ok := parseBothWays(t, protocol.ParseDecorator, body); ok {
			checkAnswer(t, answer, entries(t, body, "attachments"))
		}
		if rules, ok := parseBothWays(t, protocol.ParseCustomize, body); ok && len(rules) != entries(t, body, "relatedResources") {
			t.Fatalf("got %d rules", len(rules))
		}
	})
}

// parseBothWays checks that strictness only ever refuses more.
func parseBothWays[T any](t *testing.T, parse func([]byte, bool) (T, error), body []byte) (_ T, accepted bool) {
	loose, err := parse(body, false)
	if strict, strictErr := parse(body, true); strictErr == nil {
		if err != nil || !reflect.DeepEqual(strict, loose) {
			t.Fatalf("strictly it reads %+v, but loosely %+v, %v", strict, loose, err)
		}
	}
	return loose, err == nil
}

// entries counts one list of an answer that was accepted.
func entries(t *testing.T, body []byte, key string) int {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil || fields == nil {
		t.Fatalf("accepted what is no JSON object: %v", err)
	}
	var list []json.RawMessage
	if raw := fields[key]; raw != nil && json.Unmarshal(raw, &list) != nil {
		t.Fatalf("accepted %s that are no list", key)
	}
	return len(list)
}

func checkAnswer(t *testing.T, answer *protocol.Answer, children int) {
	if len(answer.Children) != children {
		t.Fatalf("got %d children, want %d", len(answer.Children), children)
	}
	if answer.ResyncAfter < 0 || answer.ResyncAfter > 365*24*time.Hour {
		t.Fatalf("got a resync after %s", answer.ResyncAfter)
	}
	for _, child := range answer.Children {
		child = child.DeepCopy() // panics at a value that is not JSON's
		gvk := child.GroupVersionKind()
		if gvk.Version == "" || gvk.Kind == "" || child.GetName() == "" || strings.ContainsAny(child.GetNamespace()+child.GetName(), "/%") {
			t.Fatalf("accepted a child that no URL names: %v", child)
		}
	}
}
