package scenario

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Place is a field in a file.
type Place struct {
	file string
	root *yaml.Node
	path []string
}

// Field returns the place of a key or an index below this one.
func (p Place) Field(keys ...any) Place {
	p.path = slices.Clone(p.path)
	for _, key := range keys {
		p.path = append(p.path, fmt.Sprint(key))
	}
	return p
}

// line is that of the field, or of the nearest field above it that is in the file.
func (p Place) line() int {
	node, line := p.root, p.root.Line
	for _, key := range p.path {
		if node.Kind == yaml.AliasNode {
			node = node.Alias
		}
		var next *yaml.Node
		for i, child := range node.Content {
			if node.Kind == yaml.SequenceNode && strconv.Itoa(i) == key {
				next, line = child, child.Line
			} else if node.Kind == yaml.MappingNode && i%2 == 0 && child.Value == key {
				next, line = node.Content[i+1], child.Line
			}
		}
		if node = next; node == nil {
			break
		}
	}
	return line
}

// String is "file:line: field".
func (p Place) String() string {
	var field strings.Builder
	for _, key := range p.path {
		if _, err := strconv.Atoi(key); err == nil {
			field.WriteString("[" + key + "]")
		} else {
			field.WriteString("." + key)
		}
	}
	if field.Len() == 0 {
		return fmt.Sprintf("%s:%d", p.file, p.line())
	}
	return fmt.Sprintf("%s:%d: %s", p.file, p.line(), strings.TrimPrefix(field.String(), "."))
}

// Errorf returns an error that starts with the place.
func (p Place) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// locate tells each part of one file where it stands, before includes mix the parts of several.
func (s *Scenario) locate(at Place) {
	for i := range s.Programs {
		s.Programs[i].At = at.Field("programs", i)
	}
	for i := range s.Services {
		s.Services[i].At = at.Field("services", i)
	}
	for i := range s.Rivals {
		r := &s.Rivals[i]
		r.At, r.Before.At = at.Field("rivals", i), at.Field("rivals", i, "before")
		locateSteps(r.Steps, r.At.Field("steps"))
	}
	locateSteps(s.Setup, at.Field("setup"))
	locateSteps(s.Steps, at.Field("steps"))
	for field, invariants := range map[string][]Invariant{"always": s.Always, "finally": s.Finally} {
		for i := range invariants {
			invariants[i].At = at.Field(field, i)
		}
	}
	for field, selectors := range map[[2]string][]Selector{
		{"explore", "only"}: s.Explore.Only, {"explore", "skip"}: s.Explore.Skip,
		{"checks", "ignore"}: s.Checks.Ignore, {"checks", "restartWrites"}: s.Checks.RestartWrites,
	} {
		for i := range selectors {
			selectors[i].At = at.Field(field[0], field[1], i)
		}
	}
}

func locateSteps(steps []Step, at Place) {
	for i := range steps {
		steps[i].At = at.Field(i)
		locateSteps(steps[i].Parallel, at.Field(i, "parallel"))
	}
}
