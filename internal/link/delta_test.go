package link

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestChangesRebuildTheWholeOrAreRefused(t *testing.T) {
	statuses := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Status {
		return Status{Source: Source(rapid.StringMatching("[a-e]").Draw(t, "source")), Objects: rapid.IntRange(0, 1).Draw(t, "objects")}
	}), 0, 6)
	sameSource := func(a, b Status) bool { return a.Source == b.Source }
	rapid.Check(t, func(t *rapid.T) {
		base, next := slices.CompactFunc(inOrder(statuses.Draw(t, "base")), sameSource), inOrder(statuses.Draw(t, "next"))
		lacks := slices.ContainsFunc(base, func(b Status) bool {
			return !slices.ContainsFunc(next, func(n Status) bool { return sameSource(b, n) })
		})
		repeats := len(slices.CompactFunc(slices.Clone(next), sameSource)) != len(next)
		changed, ok := Changes(base, next, statusKey, (*Status).Equal)
		if ok == (lacks || repeats) {
			t.Fatalf("ok is %t", ok)
		}
		if merged := Merge(base, changed, statusKey); ok && Fingerprint(merged) != Fingerprint(append([]Status{}, next...)) {
			t.Fatalf("rebuilt as %v", merged)
		}
	})
}

// A field that Equal overlooks would never reach the hub when it alone changes.
func TestEqualSeesEveryFieldOfAStatus(t *testing.T) {
	for field := range reflect.TypeFor[Status]().Fields() {
		var changed Status
		switch value := reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.String:
			value.SetString("x")
		case reflect.Slice:
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		default:
			value.SetInt(1)
		}
		if changed.Equal(&Status{}) {
			t.Errorf("Equal overlooks %s", field.Name)
		}
	}
}

func TestDifferencesFromAnUnknownIndexAreRefused(t *testing.T) {
	for _, have := range []*Index{nil, {Tag: "another"}} {
		if reply := (PollReply{Since: "tag", Index: &Index{}}); reply.complete(have) == nil {
			t.Errorf("with %v at hand, they passed for an empty index", have)
		}
	}
}
