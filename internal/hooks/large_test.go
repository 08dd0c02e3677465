package hooks_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

func TestALargeChildIsCreatedAndKeptUpToDate(t *testing.T) {
	// Each case gives a child's fields around a text, and the path of that text.
	for name, c := range map[string]struct {
		apiVersion, kind, method, path string
		size                           int
		fields                         func(text string) dict
	}{
		"a ConfigMap": {"v1", "ConfigMap", "InPlace", "data.text", 300 << 10, func(text string) dict {
			return dict{"data": dict{"text": text}}
		}},
		"recreated": {"v1", "ConfigMap", "Recreate", "data.text", 900 << 10, func(text string) dict {
			return dict{"data": dict{"text": text}}
		}},
		"a Secret": {"v1", "Secret", "InPlace", "data.text", 400 << 10, func(text string) dict { return dict{"data": dict{"text": text}} }},
		"many fields": {"test.example/v1", "Part", "InPlace", "spec.text", 4, func(text string) dict {
			var rules []any
			for i := range 3000 {
				rules = append(rules, dict{"name": fmt.Sprint("rule-", i), "expression": strings.Repeat("x", 100)})
			}
			return dict{"spec": dict{"text": text, "rules": rules}}
		}},
		"an annotation": {"v1", "ConfigMap", "InPlace", "metadata.annotations.text", 200 << 10, func(text string) dict {
			return dict{"metadata": dict{"annotations": dict{"text": text}}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			text := func(letter string) string { return strings.Repeat(letter, c.size) }
			s.answer(func(call *call) any {
				letter := field(call.Parent, "spec.letter")
				child := &object{Object: dict{}}
				if letter != "" {
					child.Object = c.fields(text(letter))
				}
				child.SetAPIVersion(c.apiVersion)
				child.SetKind(c.kind)
				child.SetName("large")
				child.SetLabels(map[string]string{"letter-" + letter + "1": "set"})
				return dict{"children": []any{child.Object}}
			})
			s.composite(ofWidgets, syncHook, everySecond,
				fmt.Sprintf("childResources: [{apiVersion: %s, resource: %ss, updateStrategy: {method: %s}}]", c.apiVersion,
					strings.ToLower(c.kind), c.method))
			ref := s.ref(c.apiVersion, c.kind, "large")
			await := func(letter string) (live *object) {
				s.await("the text of "+letter, func() bool {
					live = s.live(ref)
					return live != nil && field(live, c.path) == text(letter)
				})
				return live
			}
			parent := s.widget("w", "letter: a")
			await("a")
			s.patch(parent, "spec: {letter: b}")
			s.equal("the label that the hook dropped", await("b").GetLabels()["letter-a1"], "")

			// A new engine has only the annotation to go by.
			s.stop()
			s.patch(ref, "metadata: {labels: {rival: kept}}")
			version := s.live(ref).GetResourceVersion()
			s.start()
			s.awaitMoreCalls(parent)
			s.equal("the version after a restart", s.live(ref).GetResourceVersion(), version)

			s.patch(ref, strings.ReplaceAll(c.path, ".", ": {")+": AAAA"+strings.Repeat("}", strings.Count(c.path, ".")))
			await("b")
			s.patch(parent, "spec: {letter: null}")
			small := s.awaitField(ref, c.path, "").GetAnnotations()
			s.equal("the annotations of the child once it is small", sortedKeys(small), []string{lastApplied})
		})
	}
}

func TestAChildWithTooManyFieldsToRecordNamesTheRemedy(t *testing.T) {
	s := newStage(t)
	child := configMap("child", "a")
	for i := range 8000 {
		child["data"].(dict)[fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))] = ""
	}
	s.answer(func(*call) any { return dict{"children": []any{child}} })
	s.composite(ofWidgets, withMaps, syncHook)
	s.awaitEvent(s.widget("w", ""), "SyncError", "too large", "server-side-apply")
}
