package protocol_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
)

func TestWhichAnswersAreRefused(t *testing.T) {
	composite := func(body string, strict bool) error {
		_, err := protocol.ParseComposite([]byte(body), strict)
		return err
	}
	decorator := func(body string, strict bool) error {
		_, err := protocol.ParseDecorator([]byte(body), strict)
		return err
	}
	customize := func(body string, strict bool) error {
		_, err := protocol.ParseCustomize([]byte(body), strict)
		return err
	}
	const child = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}`
	rule := func(more string) string {
		return `{"relatedResources": [{"apiVersion": "v1", "resource": "pods", ` + more + `}]}`
	}
	for _, c := range []struct {
		parse  func(string, bool) error
		body   string
		strict bool
		why    string
	}{
		{composite, `{"children": null, "status": null}`, true, ""},
		{composite, `{"Children": 1, "finalized": true, "finalized": true}`, false, ""},
		{composite, `{"Children": []}`, true, `unknown field "Children"`},
		{composite, `{"finalized": true, "finalized": true}`, true, `duplicate field "finalized"`},
		{composite, `{"status": {"a": 1, "a": 1}}`, true, ""},
		{composite, `{"status": {"text": "` + strings.Repeat(`[\"`, 500) + `"}}`, true, ""},
		{composite, `{"finalized": 31337}`, false, "finalized cannot take this number"},
		{composite, `{} {}`, false, "not JSON"},
		{composite, ``, false, "not a JSON object"},
		{composite, `{"children": [` + strings.Repeat(child+",", protocol.MaxChildren) + child + `]}`, false, "the limit is 10000"},
		{composite, `{"children": [{"kind": "Secret", "metadata": {"name": "a"}}]}`, false, "needs an apiVersion"},
		{composite, `{"children": [` + strings.Replace(child, `"a"`, `"../a"`, 1) + `]}`, false, "holds / or %"},
		{composite, `{"children": [` + strings.Replace(child, `"a"`, `"a", "labels": {"n": 31337}`, 1) + `]}`, false, "wrong shape"},
		{decorator, `{"labels": {"a": null}, "attachments": [` + child + `]}`, true, ""},
		{decorator, `{"labels": {"a": "31337 !"}}`, false, "invalid labels"},
		{decorator, `{"children": []}`, true, "unknown field"},
		{customize, rule(`"namespace": "a", "labelSelector": {}`), true, ""},
		{customize, rule(`"names": ["a"], "labelSelector": {}`), false, "names and a selector"},
		{customize, rule(`"namespace": "a", "namespaceSelector": {}`), false, "use one of them"},
		{customize, `{"relatedResources": [null]}`, false, "needs an apiVersion"},
	} {
		err := c.parse(c.body, c.strict)
		if text := fmt.Sprint(err); (err == nil) != (c.why == "") || !strings.Contains(text, c.why) || strings.Contains(text, "31337") {
			t.Errorf("%.100s: got %v, want %q and no value", c.body, err, c.why)
		}
	}
}

func TestResyncAfterSecondsIsBounded(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"-1": 0, "0": 0, "1e-30": time.Millisecond, "1.5": 1500 * time.Millisecond, "1e300": 365 * 24 * time.Hour,
	} {
		if answer, err := protocol.ParseComposite([]byte(`{"resyncAfterSeconds": `+text+`}`), true); err != nil ||
			answer.ResyncAfter != want {
			t.Errorf("%s: got %+v, %v; want %s", text, answer, err, want)
		}
	}
}

// Each answer is a good one with one value swapped for another of any type, and perhaps cut short.
func TestADamagedAnswerIsRefusedOrUsableAndNeverQuoted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		metadata := protocol.JSON{
			"name": "a", "namespace": "b", "labels": protocol.JSON{"a": "b"}, "annotations": protocol.JSON{}, "ownerReferences": []any{},
		}
		child := protocol.JSON{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": protocol.JSON{"a": "hunter2"}}
		answer := protocol.JSON{"status": protocol.JSON{}, "attachments": []any{child}, "labels": protocol.JSON{}, "finalized": true}
		place := rapid.SampledFrom([]protocol.JSON{metadata, child, answer}).Draw(t, "place")
		key := rapid.SampledFrom(slices.Sorted(maps.Keys(place))).Draw(t, "key")
		place[key] = rapid.SampledFrom([]any{
			nil, "", "hunter2 /", 7, 1.5, true, []any{nil}, []any{"hunter2"}, protocol.JSON{"a": "hunter2 /"}, protocol.JSON{"a": 1},
		}).Draw(t, "value")
		body, _ := json.Marshal(answer)
		if rapid.IntRange(0, 4).Draw(t, "cut") == 0 {
			body = body[:rapid.IntRange(0, len(body)).Draw(t, "length")]
		}
		parsed, err := protocol.ParseDecorator(body, rapid.Bool().Draw(t, "strict"))
		if err != nil {
			if strings.Contains(err.Error(), "hunter2") {
				t.Fatalf("the error quotes the answer: %v", err)
			}
			return
		}
		for _, c := range parsed.Children {
			if c.DeepCopy().GetName() == "" || c.GroupVersionKind().Version == "" || c.GetKind() == "" {
				t.Fatalf("accepted %v", c)
			}
		}
	})
}
