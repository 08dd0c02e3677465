package scenario

import (
	"slices"
	"strings"
)

// Selector matches writes or objects. An empty field matches anything, and "*" any run of characters.
type Selector struct {
	At        Place  `json:"-"`
	Program   string `json:"program"`
	Verb      string `json:"verb"`
	Cluster   string `json:"cluster"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Paths narrows an ignore rule to some fields. Faults narrows an explore rule to some faults.
	Paths  []string `json:"paths"`
	Faults []string `json:"faults"`
}

// MatchesObject compares the fields that name an object. A resource matches with or without its group.
func (s Selector) MatchesObject(cluster, resource, namespace, name string) bool {
	plural, _, _ := strings.Cut(resource, ".")
	ofResource := matches(s.Resource, resource) || s.Resource == plural
	return ofResource && matches(s.Cluster, cluster) && matches(s.Namespace, namespace) && matches(s.Name, name)
}

// MatchesAction compares the fields that say who did what.
func (s Selector) MatchesAction(program, verb, fault string) bool {
	ofFault := len(s.Faults) == 0 || slices.Contains(s.Faults, fault)
	return ofFault && matches(s.Program, program) && matches(s.Verb, verb)
}

// MatchesPath reports whether a field is one of the selector's paths, or lies below one.
func (s Selector) MatchesPath(path string) bool {
	return slices.ContainsFunc(s.Paths, func(p string) bool { return matches(p, path) || matches(p+".*", path) })
}

// matches is a glob in which only "*" is special. Unlike in path.Match it crosses the slashes in annotation keys.
func matches(pattern, s string) bool {
	if pattern == "" {
		return true
	}
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == s
	}
	s, ok := strings.CutPrefix(s, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, s, ok = strings.Cut(s, part)
		}
	}
	return ok && strings.HasSuffix(s, parts[len(parts)-1])
}
