package main

import (
	"fmt"
	"slices"

	"github.com/fairlead-io/fairlead/internal/testing/helmrig"
)

// order tells a step as a list: each hook's creation, end and deletion, and between them the objects that were written.
// Objects between two hooks are sorted, since each tool has its own order for them.
func order(writes []helmrig.Write, hooks map[hookID]bool, objects map[string]bool) (lines []string) {
	sortedUpTo, listed := 0, map[string]bool{}
	for _, write := range writes {
		name := write.Object.String()
		isHook := hooks[hookID{write.Object.Resource.Resource, write.Object.Name}]
		switch {
		case isHook && write.Action != helmrig.Update:
			slices.Sort(lines[sortedUpTo:])
			lines = append(lines, fmt.Sprintf("hook: %s %s", write.Action, name))
			sortedUpTo = len(lines)
		case !isHook && write.Action != helmrig.Finish && objects[name] && !listed[name]:
			lines, listed[name] = append(lines, "write "+name), true
		}
	}
	slices.Sort(lines[sortedUpTo:])
	return lines
}

// changedOnBoth leaves out the objects that Helm applies again unchanged, and those that get only Fairlead's marks.
// One that changed on one side alone shows as a difference of its own.
func changedOnBoth(theirs, ours *side) map[string]bool {
	both, changedByUs := map[string]bool{}, ours.changed()
	for name := range theirs.changed() {
		both[name] = changedByUs[name]
	}
	return both
}
