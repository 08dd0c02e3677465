package store

import (
	"fmt"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

// event is one write to the only name there is. Its version is its position in the history, from 1.
type event struct {
	obj     *Object
	deleted bool
}

// Replies, live reads, watch events and lists arrive in any order that a server allows. The Store must always show the
// state at the latest point of which it has been told.
func TestTheStoreNeverGoesBackInTime(t *testing.T) {
	key := Key{Namespace: "a", Name: "b"}
	rapid.Check(t, func(t *rapid.T) {
		s := newStore(nil, Resource{}, func(*Object) []string { return nil })
		watch := feed{s, func() {}}
		history := []event{{deleted: true}}
		watched, told, incarnation := 0, 0, 0
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				previous := history[len(history)-1]
				if previous.deleted {
					incarnation++
				}
				obj := s.Resource.New(key)
				obj.SetUID(types.UID(fmt.Sprint("uid-", incarnation)))
				obj.SetResourceVersion(strconv.Itoa(len(history)))
				history = append(history, event{obj, !previous.deleted && rapid.Bool().Draw(t, "delete")})
			},
			"watch": func(*rapid.T) {
				if watched+1 == len(history) {
					return
				}
				watched++
				if told = max(told, watched); history[watched].deleted {
					_ = watch.Delete(history[watched].obj)
				} else {
					_ = watch.Update(history[watched].obj)
				}
			},
			"list": func(t *rapid.T) {
				if watched = rapid.IntRange(watched, len(history)-1).Draw(t, "at"); watched == 0 {
					return
				}
				var items []any
				if told = max(told, watched); !history[watched].deleted {
					items = append(items, history[watched].obj)
				}
				_ = watch.Replace(items, strconv.Itoa(watched))
			},
			"reply": func(t *rapid.T) {
				if at := rapid.IntRange(0, len(history)-1).Draw(t, "at"); !history[at].deleted {
					told = max(told, at)
					s.observe(history[at].obj)
				}
			},
			"read finds it gone": func(*rapid.T) {
				if known, now := s.Get(key), len(history)-1; known != nil && history[now].deleted {
					// All that this proves is that the known object has ended.
					for !history[told].deleted {
						told++
					}
					s.observeGone(known)
				}
			},
			"": func(t *rapid.T) {
				want := history[told].obj
				if history[told].deleted {
					want = nil
				}
				if got := s.Get(key); got != want {
					t.Fatalf("told of version %d, it shows %v and not %v", told, got, want)
				}
			},
		})
	})
}

func TestAListFromARestoredEtcdReplacesEverything(t *testing.T) {
	s := newStore(nil, Resource{}, func(*Object) []string { return nil })
	at := func(name, version string) *Object {
		obj := s.Resource.New(Key{Name: name})
		obj.SetUID(types.UID(name))
		obj.SetResourceVersion(version)
		return obj
	}
	_ = feed{s, func() {}}.Replace([]any{at("old", "90"), at("young", "95")}, "100")
	_ = feed{s, func() {}}.Replace([]any{at("old", "10")}, "20")
	if all := s.List(); len(all) != 1 || all[0].GetResourceVersion() != "10" {
		t.Fatalf("it shows %v", all)
	}
}
