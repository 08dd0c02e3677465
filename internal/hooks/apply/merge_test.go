package apply

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) (value any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct{ live, last, desired, want string }{
		"ours are dropped and theirs kept": {"{a: 1, b: 1, c: 1}", "{a: 1, b: 1}", "{a: 2}", "{a: 2, c: 1}"},
		"null empties a map of ours":       {"{m: {a: 1, b: 1}}", "{m: {a: 1}}", "{m: null}", "{m: {b: 1}}"},
		"null for nothing is nothing":      {"{}", "{}", "{a: null}", "{}"},
		"a keyed list keeps live order": {
			"[{name: x}, {name: b}, {name: a, v: 1}]", "[{name: a}, {name: b}]", "[{name: c}, {name: a}]",
			"[{name: x}, {name: a, v: 1}, {name: c}]",
		},
		"the first common key wins": {"[{name: a, port: 1, v: 1}]", "[]", "[{name: b, port: 1}]", "[{name: b, port: 1, v: 1}]"},
		"a key that repeats is passed over": {"[{port: 53, name: tcp, v: 1}, {port: 53, name: udp}]", "[]",
			"[{port: 53, name: tcp}, {port: 53, name: udp}]",
			"[{port: 53, name: tcp, v: 1}, {port: 53, name: udp}]"},
		"any other list is replaced": {"[a, b]", "[a]", "[c]", "[c]"},
	} {
		if diff := cmp.Diff(parse(t, c.want), merge(parse(t, c.live), parse(t, c.last), parse(t, c.desired))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRebase(t *testing.T) {
	for name, c := range map[string]struct{ base, ours, theirs, want string }{
		"without a rival the status is replaced": {"{a: 1}", "{b: 1}", "{a: 1}", "{b: 1}"},
		"both edits survive":                     {"{a: 1, b: 1}", "{a: 1, c: 1}", "{a: 2, b: 1, d: 1}", "{a: 2, c: 1, d: 1}"},
		"ours wins a clash":                      {"null", "{a: 1}", "{a: 2}", "{a: 1}"},
		"conditions merge by type": {
			"[{type: A, s: 1}]", "[{type: A, s: 1}, {type: B}]", "[{type: A, s: 2}, {type: C}]", "[{type: A, s: 2}, {type: B}, {type: C}]",
		},
	} {
		if diff := cmp.Diff(parse(t, c.want), Rebase(parse(t, c.base), parse(t, c.ours), parse(t, c.theirs))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// values draws from few keys, so that the three sides of a merge meet.
func values(depth int) *rapid.Generator[any] {
	scalars := rapid.SampledFrom([]any{nil, "a", "b", int64(1), true})
	if depth == 0 {
		return scalars
	}
	maps := rapid.MapOfN(rapid.SampledFrom([]string{"name", "type", "x"}), values(depth-1), 0, 3).AsAny()
	return rapid.OneOf(scalars, maps, rapid.SliceOfN(maps, 0, 3).AsAny(), rapid.SliceOfN(scalars, 0, 2).AsAny())
}

func TestMergingAnyJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sides := []any{values(3).Draw(t, "live"), values(3).Draw(t, "last"), values(3).Draw(t, "desired")}
		before := runtime.DeepCopyJSONValue(sides)
		live, last, desired := sides[0], sides[1], sides[2]
		merge(live, last, desired)
		project(live, desired)
		Rebase(last, desired, live)
		if !reflect.DeepEqual(before, any(sides)) {
			t.Fatal("an input, which a cache shares, was changed")
		}
		if again := merge(desired, desired, desired); !same(again, desired) {
			t.Fatalf("a child that is just as desired became %v", again)
		}
		if written := Rebase(last, desired, desired); !same(written, desired) {
			t.Fatalf("writing a status that has already landed changed it to %v", written)
		}
	})
}
