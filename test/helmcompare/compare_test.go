package main

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/testing/helmrig"
)

func ref(resource, name string) helmrig.Ref {
	return helmrig.Ref{Resource: schema.GroupVersionResource{Resource: resource}, Name: name}
}

// lived returns a side on which one object went through these states, in YAML. An empty state is its absence.
func lived(t *testing.T, resource string, states ...string) *side {
	t.Helper()
	s, object := newSide(nil), ref(resource, "x")
	for i, text := range states {
		if i > 0 {
			s.endStep()
		}
		var content map[string]any
		if err := yaml.Unmarshal([]byte(text), &content); err != nil {
			t.Fatal(err)
		}
		s.now = state{}
		if content != nil {
			s.now[object.String()] = item{object: &object, fields: objectFields(content)}
		}
	}
	return s
}

func expectDifference(t *testing.T, found result, want string) {
	t.Helper()
	got := strings.Join(found.differences, "\n")
	if (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatCountsAsADifference(t *testing.T) {
	generated := findGenerated(lived(t, "things", "key: a").now, lived(t, "things", "key: b").now)
	for name, c := range map[string]struct {
		resource     string
		theirs, ours []string
		want         string
	}{
		"a value":             {"things", []string{"size: 1"}, []string{"size: '1'"}, `/size: Helm has 1, Fairlead "1"`},
		"a missing object":    {"namespaces", []string{"size: 1"}, []string{""}, "only with Helm"},
		"an object left over": {"things", []string{""}, []string{"size: 1"}, "only with Fairlead"},
		"a spared kind":       {"namespaces", []string{""}, []string{"size: 1"}, ""},
		"our marks":           {"things", []string{"a: 1"}, []string{"{a: 1, metadata: {labels: {fairlead.io/source-uid: u}}}"}, ""},
		"Helm's marks":        {"things", []string{"{a: 1, metadata: {annotations: {meta.helm.sh/release-name: x}}}"}, []string{"a: 1"}, "release-name"},
		"a password kept":     {"things", []string{"key: a", "key: a"}, []string{"key: b", "key: b"}, ""},
		"a password replaced": {"things", []string{"key: a", "key: a"}, []string{"key: b", "key: c"}, "Fairlead (newly generated)"},
		"an empty password":   {"things", []string{"key: a"}, []string{"key: ''"}, `Fairlead ""`},
		"a rollback that keeps the newer password": {
			"things", []string{"key: a", "key: b", "key: a"}, []string{"key: c", "key: d", "key: d"}, "Fairlead (as generated for revision 2)",
		},
		"an object made again": {
			"things", []string{"metadata: {uid: a}", "metadata: {uid: a}"}, []string{"metadata: {uid: b}", "metadata: {uid: c}"}, "/metadata/uid",
		},
		"a Secret, unprinted": {"secrets", []string{"{kind: Secret, data: {k: a}}"}, []string{"{kind: Secret, data: {k: b}}"}, "Helm has (digest "},
	} {
		t.Run(name, func(t *testing.T) {
			expectDifference(t, compare(lived(t, c.resource, c.theirs...), lived(t, c.resource, c.ours...), generated), c.want)
		})
	}
}

func TestHooksMustComeInHelmsOrder(t *testing.T) {
	withWrites := func(writes string) *side {
		s := lived(t, "things", "a: 1")
		s.hooks = map[hookID]bool{{"jobs", "a"}: true, {"jobs", "b"}: true}
		for write := range strings.SplitSeq(writes, ", ") {
			words := strings.Fields(write)
			s.writes = append(s.writes, helmrig.Write{Action: helmrig.Action(words[0]), Object: ref(words[1], words[2])})
		}
		return s
	}
	const helm = "create jobs a, finish jobs a, create jobs b, finish jobs b, create things x"
	for ours, want := range map[string]string{
		helm + ", update things x": "",
		helm + ", delete jobs a":   "order",
		helm + ", create jobs b":   "order",
		"create jobs b, finish jobs b, create jobs a, finish jobs a, create things x": "order",
		"create jobs a, create jobs b, finish jobs a, finish jobs b, create things x": "order",
		"create jobs a, finish jobs a, create jobs b, create things x, finish jobs b": "order",
	} {
		t.Run(ours, func(t *testing.T) { expectDifference(t, compare(withWrites(helm), withWrites(ours), nil), want) })
	}
}
