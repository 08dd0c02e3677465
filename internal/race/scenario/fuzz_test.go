package scenario

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A file is refused with a line, or gives a scenario that the explorer can run without further checks.
func FuzzLoad(f *testing.F) {
	const program = "programs: [{name: p, command: [./x, 1], exits: [0]}]\n"
	for _, seed := range []string{
		sample,
		"\ufeff---\r\n---\r\n" + `{"programs": [{"name": "p", "command": "./x"}], "settle": {"quiet": "1s"}}`,
		program + "include: [s.yaml]\nsteps: [{apply: m.yaml}, {parallel: [{await: p}, {run: ./y a}]}, {sleep: 1s}]",
		program + "rivals: [{name: r, before: &b {verb: update}, steps: [{delete: {resource: pods, name: a}}]}]\nexplore: " +
			"{only: [{<<: *b}]}",
		program + "services: [{name: s, body: {at: 2026-01-02}}]\nsetup: [{patch: {resource: pods, name: '${services.s}', merge: {}}}]",
		program + "build: [go build]\nsteps: [{apply: [{kind: List, items: []}]}]\nfinally: [{name: f, cel: \"present('pods', 'a')\"}]",
	} {
		f.Add(seed)
	}
	dir, located := f.TempDir(), regexp.MustCompile(`\.yaml:\d+`)
	if err := os.WriteFile(filepath.Join(dir, "m.yaml"), []byte("{apiVersion: v1, kind: Pod, metadata: {name: a}}"), 0o600); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path := filepath.Join(dir, "s.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if len(text) > MaxFileBytes || readsElsewhere(path) {
			return
		}
		s, err := Load(path)
		if err != nil {
			if !located.MatchString(err.Error()) {
				t.Fatalf("no line in: %v", err)
			}
			return
		}
		shortest := min(s.Settle.Quiet.Duration, s.Settle.Patience.Duration, s.Settle.Timeout.Duration)
		if len(s.Programs) == 0 || len(s.Clusters) == 0 || shortest <= 0 {
			t.Fatalf("accepted %+v", s)
		}
		if strings.ContainsAny(s.Name, `/\`) {
			t.Fatalf("the name %q cannot be part of a replay file's", s.Name)
		}
		commands, names := slices.Clone(s.Build), []string{""}
		for _, p := range s.Programs {
			if slices.Contains(names, p.Name) {
				t.Fatalf("the program name %q is empty or repeated", p.Name)
			}
			commands, names = append(commands, p.Command), append(names, p.Name)
		}
		for _, step := range s.allSteps() {
			if step.Action() == "" || !slices.Contains(names, step.Program()) {
				t.Fatalf("%s: accepted the step %q", step.At, step.String())
			}
			if step.Run != nil {
				commands = append(commands, step.Run)
			}
		}
		if slices.ContainsFunc(commands, func(c Command) bool { return len(c) == 0 }) {
			t.Fatalf("accepted an empty command among %q", commands)
		}
	})
}

// readsElsewhere keeps the fuzzer from opening files outside the scenario's directory.
func readsElsewhere(path string) bool {
	s, _, err := parseFile(path)
	if err != nil {
		return false
	}
	files := s.Include
	for _, step := range s.allSteps() {
		if step.Apply != nil && step.Apply.File != "" {
			files = append(files, step.Apply.File)
		}
	}
	return slices.ContainsFunc(files, func(file string) bool { return !filepath.IsLocal(file) })
}
