package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
)

// result is the outcome of one step.
type result struct {
	differences []string
	// known counts the intended differences, by name.
	known   map[string]int
	objects int
	// order is Helm's.
	order []string
}

func compare(theirs, ours *side, generated generatedFields) result {
	r := result{known: map[string]int{}}
	changed := changedOnBoth(theirs, ours)
	r.order = order(theirs.writes, theirs.hooks, changed)
	if ourOrder := order(ours.writes, theirs.hooks, changed); !slices.Equal(r.order, ourOrder) {
		r.differences = append(r.differences, "order (- Helm, + Fairlead):\n"+gocmp.Diff(r.order, ourOrder))
	}
	for _, name := range keysOf(theirs.now, ours.now) {
		their, onTheirs := theirs.now[name]
		our, onOurs := ours.now[name]
		if their.object != nil {
			r.objects++
		}
		switch {
		case !onTheirs && isSpared(our):
			r.known["spared"]++
		case !onTheirs:
			r.differences = append(r.differences, name+": only with Fairlead")
		case !onOurs:
			r.differences = append(r.differences, name+": only with Helm")
		default:
			r.compareFields(name, theirs, ours, generated)
		}
	}
	return r
}

func (r *result) compareFields(name string, theirs, ours *side, generated generatedFields) {
	for _, path := range keysOf(theirs.now[name].fields, ours.now[name].fields) {
		their, our := theirs.now[name].fields[path], ours.now[name].fields[path]
		if our == "" && isInheritedLabel(path, theirs.now[name].fields, ours.now[name].fields) {
			r.known["inherited labels"]++
			continue
		}
		if generated.has(name, path) {
			their, our = theirs.origin(name, path), ours.origin(name, path)
		}
		if their != our {
			their, our = excerpts(cmp.Or(their, "nothing"), cmp.Or(our, "nothing"))
			r.differences = append(r.differences, fmt.Sprintf("%s %s: Helm has %s, Fairlead %s", name, path, their, our))
		}
	}
}

// isSpared is true of an object whose deletion takes data with it. Fairlead deletes those only with alsoDelete.
func isSpared(it item) bool {
	spared := []string{"namespaces", "customresourcedefinitions", "persistentvolumeclaims"}
	return it.object != nil && slices.Contains(spared, it.object.Resource.Resource)
}

// isInheritedLabel is true of a label that the server copied from the template of a Job that has none of its own. It
// does not do that for Fairlead's, which has a label as its mark.
func isInheritedLabel(path string, theirs, ours fields) bool {
	isLabel := func(path string) bool { return strings.HasPrefix(path, "/metadata/labels/") }
	isCopy := theirs["/kind"] == `"Job"` && isLabel(path) && theirs[path] == theirs["/spec/template"+path]
	return isCopy && !slices.ContainsFunc(slices.Collect(maps.Keys(ours)), isLabel)
}

// excerpts cuts two long values down to where they part.
func excerpts(a, b string) (string, string) {
	const context = 60
	var same int
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	cut := func(text string) string {
		if same > context {
			text = "..." + text[same-context:]
		}
		return fmt.Sprintf("%.*s", 2*context, text)
	}
	return cut(a), cut(b)
}

func (r result) print(chart, step string, took time.Duration) {
	verdict, hooks, notes := "same", 0, ""
	if len(r.differences) > 0 {
		verdict = "DIFFERS"
	}
	for _, line := range r.order {
		if strings.HasPrefix(line, "hook: create ") {
			hooks++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.known)) {
		notes += fmt.Sprintf("  %d %s", r.known[name], name)
	}
	fmt.Printf("%-30s %-9s %-8s %4d objects %3d hooks %5.1f s%s\n", chart, step, verdict, r.objects, hooks, took.Seconds(), notes)
	lines := r.differences
	if len(lines) > *details {
		lines = append(slices.Clone(lines[:*details]), fmt.Sprintf("and %d more: raise -details", len(lines)-*details))
	}
	if *verbose {
		lines = append(lines, r.order...)
	}
	for _, line := range lines {
		fmt.Println("    " + strings.ReplaceAll(strings.TrimSpace(line), "\n", "\n    "))
	}
}
