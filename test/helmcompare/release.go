package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/testing/helmrig"
)

// headings divide the output of helm get all.
var headings = []string{"USER-SUPPLIED VALUES", "COMPUTED VALUES", "HOOKS", "MANIFEST", "NOTES"}

// hookID has no namespace, since a hook's manifest mostly leaves that out.
type hookID struct{ resource, name string }

// readRelease adds what helm history and helm get all print, but for times.
func (s *side) readRelease(ctx context.Context, chart *helmrig.Chart) error {
	history, err := s.cluster.Helm(ctx, chart, "history", chart.Name, "--output", "json")
	if err != nil && strings.HasSuffix(err.Error(), "release: not found") {
		return nil
	} else if err != nil {
		return err
	}
	var revisions []map[string]any
	if err := json.Unmarshal(history, &revisions); err != nil {
		return fmt.Errorf("read helm history: %w", err)
	}
	for _, revision := range revisions {
		delete(revision, "updated")
		s.now[fmt.Sprint("helm history, revision ", revision["revision"])] = item{fields: flatten(revision)}
	}
	all, err := s.cluster.Helm(ctx, chart, "get", "all", chart.Name)
	if err != nil {
		return err
	}
	sections := splitSections(string(all))
	s.now["helm get metadata"], s.now["helm get notes"] = item{fields: lineFields(sections[""])}, item{fields: lineFields(sections["NOTES"])}
	return errors.Join(
		s.addValues("helm get values", sections["USER-SUPPLIED VALUES"]),
		s.addValues("helm get values --all", sections["COMPUTED VALUES"]),
		s.addDocuments("hooks", sections["HOOKS"]),
		s.addDocuments("manifest", sections["MANIFEST"]),
	)
}

// splitSections returns the text under each heading, and under "" what comes before the first.
func splitSections(text string) map[string]string {
	sections, current := map[string]string{}, ""
	for _, heading := range headings {
		if before, after, found := strings.Cut(text, "\n"+heading+":\n"); found {
			sections[current], current, text = before+"\n", heading, "\n"+after
		}
	}
	sections[current] = text
	return sections
}

func lineFields(text string) fields {
	lines := fields{}
	for i, line := range strings.Split(strings.TrimSpace(text), "\n") {
		if !strings.HasPrefix(line, "LAST DEPLOYED:") {
			lines.add(fmt.Sprint("line ", i+1), line)
		}
	}
	return lines
}

func (s *side) addValues(name, text string) error {
	var values any
	if err := yaml.Unmarshal([]byte(text), &values); err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	s.now[name] = item{fields: flatten(values)}
	return nil
}

// addDocuments names each document by its template and its place in that, since a test's own name may be random.
func (s *side) addDocuments(part, text string) error {
	documents, inTemplate := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))), map[string]int{}
	for position := 1; ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var object unstructured.Unstructured
		if err := errors.Join(err, yaml.Unmarshal(document, &object.Object)); err != nil {
			return fmt.Errorf("read helm get %s: %w", part, err)
		}
		if len(object.Object) == 0 {
			continue
		}
		_, template, _ := strings.Cut(string(document), "# Source: ")
		template, _, _ = strings.Cut(template, "\n")
		inTemplate[template]++
		found := objectFields(object.Object)
		found.add("position", position)
		position++
		s.now[fmt.Sprintf("helm get %s, %s #%d", part, template, inTemplate[template])] = item{fields: found}
		if part == "hooks" {
			resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
			s.hooks[hookID{resource.Resource, object.GetName()}] = true
		}
	}
}
