package race

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
	"github.com/fairlead-io/fairlead/internal/race/state"
)

// entry is one thing that happened. A change's text is made only when it is shown.
type entry struct {
	line     Line
	phase    phase
	step     int
	change   *cluster.Change
	scripted bool // a step had applied the changed object
}

// facts are the history as CEL sees it. The lists only grow, so an evaluation can keep reading an old one.
type facts struct {
	history, calls []any
	replies        map[string]any
}

// note adds to the history, and returns the entry's position. The caller holds t.mu.
func (t *trial) note(e entry) int {
	if t.ctx.Err() == nil {
		e.phase, e.step = t.phase, t.step
		t.history = append(t.history, e)
	}
	return len(t.history)
}

func (t *trial) notef(actor, format string, args ...any) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.note(entry{line: Line{Actor: actor, Text: fmt.Sprintf(format, args...)}})
}

// observe receives every change on every cluster.
func (t *trial) observe(c cluster.Change) {
	actor, verb, subresource := scenario.ActorKubernetes, "", ""
	if c.By != nil {
		actor, verb, subresource = c.By.Actor, c.By.Verb, c.By.Subresource
	} else if c.Key.Noise() {
		return
	}
	t.secrets.addFrom(c.New)
	t.secrets.reveal(c.Key)
	t.mu.Lock()
	seq := t.note(entry{line: Line{Actor: actor}, change: &c, scripted: t.scripts[c.Key] != nil})
	if !c.Key.Noise() {
		t.facts.history = append(t.facts.history, map[string]any{
			"seq": seq, "actor": actor, "verb": verb, "effect": effect(c), "cluster": c.Key.Cluster, "resource": c.Key.Resource,
			"subresource": subresource, "ns": c.Key.Namespace, "name": c.Key.Name, "old": content(c.Old), "new": content(c.New),
		})
		clear(t.repeats)
		t.activity.Add(1)
		t.beginHolds(c)
	}
	t.mu.Unlock()
	t.checkAlways()
}

func content(object *cluster.Object) any {
	if object == nil {
		return nil
	}
	return object.Object
}

func effect(c cluster.Change) string {
	switch {
	case c.Old == nil:
		return "created"
	case c.New == nil:
		return "deleted"
	}
	return "changed"
}

func (t *trial) changes() (changes []cluster.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.history {
		if e.change != nil && e.phase != restarting {
			changes = append(changes, *e.change)
		}
	}
	return changes
}

// timeline tells what happened after the set-up. The caller holds t.mu.
func (t *trial) timeline() (lines []Line) {
	shown := func(e entry) bool { return e.phase != settingUp || t.history[len(t.history)-1].phase == settingUp }
	written := map[cluster.Key]bool{}
	for _, e := range t.history {
		if c := e.change; c != nil {
			if written[c.Key] = written[c.Key] || c.By != nil; !written[c.Key] || c.Key.Noise() {
				continue
			}
			e.line.Text = describe(*c)
		}
		if e.line.Text = t.secrets.redact(e.line.Text); shown(e) {
			lines = append(lines, e.line)
		}
	}
	return slices.Compact(lines)
}

// describe names the fields that changed, and never their values.
func describe(c cluster.Change) string {
	text := effect(c) + " " + c.Key.String()
	if c.Old == nil || c.New == nil {
		return text
	}
	if c.Old.GetDeletionTimestamp() == nil && c.New.GetDeletionTimestamp() != nil {
		return "began to delete " + c.Key.String()
	}
	return text + ": " + cmp.Or(strings.Join(summarise(state.ChangedPaths(c.Old, c.New)), ", "), "metadata")
}

// summarise replaces the deepest of some sorted paths with their parents, until few are left.
func summarise(paths []string) []string {
	const most = 3
	depth := func(path string) int { return strings.Count(path, ".") }
	for len(paths) > most {
		deepest := depth(slices.MaxFunc(paths, func(a, b string) int { return depth(a) - depth(b) }))
		if deepest == 0 {
			break
		}
		for i, path := range paths {
			if depth(path) == deepest {
				paths[i] = path[:strings.LastIndex(path, ".")]
			}
		}
		paths = slices.Compact(paths)
	}
	return paths
}

// dump writes the timeline and the programs' output.
func (t *trial) dump(w io.Writer) {
	result := t.result()
	fmt.Fprintf(w, "=== %s: %s: %s\n", t.scenario.Name, t.schedule, result.Verdict)
	for _, line := range result.Timeline {
		fmt.Fprintf(w, "  %-12s %s\n", line.Actor, line.Text)
	}
	for _, p := range t.scenario.Programs {
		if text, _ := t.programs[p.Name].output.Text(); text != "" {
			fmt.Fprintf(w, "--- output of %s\n%s\n", p.Name, t.secrets.redact(strings.TrimSpace(text)))
		}
	}
}
