// Package state compares a run with the clean runs. UIDs and generated names are renamed, not masked, so a reference
// to a namesake shows. A value that differs between clean runs may be anything, but fields that shared such a value
// must still share one. Secret data is compared and never shown.
//
// A history of changes is reduced to the objects that survive it, each flattened into paths and values and then renamed.
// NewBaseline does that for the clean runs, and Diff and Excess compare another run with them.
package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
)

// Baseline is what the clean runs have in common.
type Baseline struct {
	ignore []scenario.Selector
	words  map[string]bool // of names, in every run
	values map[string]bool // of fields, in every run
	ends   []map[string]fields
	most   map[event]int
}

// event is the creation or the deletion of an object.
type event struct {
	key  cluster.Key
	verb string
}

// NewBaseline learns from the histories of two or more clean runs.
func NewBaseline(clean [][]cluster.Change, ignore []scenario.Selector) *Baseline {
	b := &Baseline{ignore: ignore, most: map[event]int{}}
	for _, history := range clean {
		words, values := map[string]bool{}, map[string]bool{}
		for _, c := range history {
			for _, word := range nameWord.FindAllString(c.Key.Namespace+"."+c.Key.Name, -1) {
				words[word] = true
			}
		}
		for _, object := range survivors(written(history)) {
			for _, f := range flatten(object) {
				values[f.value] = true
			}
		}
		b.words, b.values = intersect(b.words, words), intersect(b.values, values)
	}
	for _, history := range clean {
		b.ends = append(b.ends, b.endState(history))
		for e, n := range b.count(history) {
			b.most[e] = max(b.most[e], n)
		}
	}
	return b
}

func intersect(sofar, next map[string]bool) map[string]bool {
	if sofar != nil {
		maps.DeleteFunc(next, func(key string, _ bool) bool { return !sofar[key] })
	}
	return next
}

// Exempt reports whether a rule covers a field, or with an empty path the whole object.
func Exempt(rules []scenario.Selector, key cluster.Key, path string) bool {
	return slices.ContainsFunc(rules, func(s scenario.Selector) bool {
		onPath := path != "" && s.MatchesPath(path)
		covered := len(s.Paths) == 0 || onPath
		return covered && s.MatchesObject(key.Cluster, key.Resource, key.Namespace, key.Name)
	})
}

// count goes by effect, so an apply that creates counts as a creation.
func (b *Baseline) count(history []cluster.Change) map[event]int {
	counts := map[event]int{}
	for _, c := range written(history) {
		switch {
		case Exempt(b.ignore, c.Key, ""):
		case c.Old == nil:
			counts[event{b.Rename(c.Key), "created"}]++
		case c.New == nil:
			counts[event{b.Rename(c.Key), "deleted"}]++
		}
	}
	return counts
}

// Excess describes what a run created or deleted more often than any clean run.
func (b *Baseline) Excess(history []cluster.Change) (lines []string) {
	for e, n := range b.count(history) {
		if n > b.most[e] {
			lines = append(lines, fmt.Sprintf("%s was %s %d×, but %d× in a clean run", e.key, e.verb, n, b.most[e]))
		}
	}
	slices.Sort(lines)
	return lines
}

// expectation is what the clean runs say about one field.
type expectation struct {
	values []string // one for each clean run that has the field
	field  field
}

func (e expectation) fixed() bool { return len(slices.Compact(slices.Clone(e.values))) == 1 }

// expect returns an object's fields, and how many clean runs have the object.
func (b *Baseline) expect(name string) (want map[string]expectation, runs int) {
	want = map[string]expectation{}
	for _, end := range b.ends {
		if end[name] != nil {
			runs++
		}
		for path, f := range end[name] {
			want[path] = expectation{append(want[path].values, f.value), f}
		}
	}
	return want, runs
}

// Unstable lists the objects and fields that differ between clean runs.
func (b *Baseline) Unstable() (lines []string) {
	for _, name := range unionOfKeys(b.ends...) {
		want, runs := b.expect(name)
		if runs < len(b.ends) {
			lines = append(lines, name)
			continue
		}
		for _, path := range unionOfKeys(want) {
			if e := want[path]; len(e.values) < runs || !e.fixed() {
				lines = append(lines, name+": "+path)
			}
		}
	}
	return lines
}

// Diff describes how a run's end state departs from the clean one.
func (b *Baseline) Diff(history []cluster.Change) (lines []string) {
	got, shared := b.endState(history), links{}
	for _, name := range unionOfKeys(append([]map[string]fields{got}, b.ends...)...) {
		switch want, runs := b.expect(name); {
		case runs == 0:
			lines = append(lines, name+" exists, but not after a clean run")
		case got[name] != nil:
			lines = append(lines, diffFields(name, got[name], want, runs, shared)...)
		case runs == len(b.ends):
			lines = append(lines, name+" is missing")
		}
	}
	return lines
}

// links remembers, for each random value of the clean runs, the first field that had it and what it contains now.
type links map[string]struct{ where, value string }

// shortestRandom keeps counters, which can be equal by chance, from being linked.
const shortestRandom = 8

func diffFields(name string, got fields, want map[string]expectation, runs int, shared links) (lines []string) {
	var open []string // maps and lists whose keys differ between clean runs
	for _, e := range want {
		if len(e.values) < runs {
			open = append(open, stableParent(e.field.parent, want, runs)+".")
		}
	}
	for _, path := range unionOfKeys(got) {
		_, known := want[path]
		if !known && !slices.ContainsFunc(open, func(p string) bool { return strings.HasPrefix(path, p) }) {
			lines = append(lines, fmt.Sprintf("%s: %s is %s, but unset after a clean run", name, path, got[path]))
		}
	}
	for _, path := range unionOfKeys(want) {
		e := want[path]
		f, set := got[path]
		switch identity := strings.Join(e.values, "\x00"); {
		case len(e.values) < runs:
		case !set:
			lines = append(lines, fmt.Sprintf("%s: %s is unset, but %s after a clean run", name, path, e.field))
		case e.fixed():
			if f.value != e.field.value {
				lines = append(lines, fmt.Sprintf("%s: %s is %s, but %s after a clean run", name, path, f, e.field))
			}
		case len(e.field.value) >= shortestRandom:
			if first, linked := shared[identity]; !linked {
				shared[identity] = struct{ where, value string }{name + ": " + path, f.value}
			} else if first.value != f.value {
				lines = append(lines, fmt.Sprintf("%s: %s differs from %s, which it equals after a clean run", name, path, first.where))
			}
		}
	}
	return lines
}

// stableParent climbs from a path to the nearest map or list that every clean run has.
func stableParent(path string, want map[string]expectation, runs int) string {
	for ; strings.Contains(path, "."); path = path[:strings.LastIndex(path, ".")] {
		for other, e := range want {
			if strings.HasPrefix(other, path+".") && len(e.values) == runs {
				return path
			}
		}
	}
	return path
}

func (f field) String() string {
	if f.secret {
		return "(Secret data)"
	}
	return fmt.Sprintf("%q", f.value)
}
