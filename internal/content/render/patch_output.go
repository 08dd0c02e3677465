package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

// patchManifests moves a JSON list of manifests to a namespace, if one is given, and then patches it.
func patchManifests(list []byte, namespace string, p patcher) ([]byte, error) {
	var values []any
	if _, err := manifest.Parse(list); err != nil {
		return nil, err
	}
	if err := utiljson.Unmarshal(list, &values); err != nil {
		return nil, err
	}
	var documents []manifest.Document
	for i, value := range values {
		documents = append(documents, manifest.Document{At: fmt.Sprintf("resources[%d]", i), Value: value})
	}
	if documents = manifest.Flatten(documents); len(documents) == 0 {
		return list, nil // resources: [] asks for everything to be pruned
	}
	var err error
	if namespace != "" {
		if documents, err = moveToNamespace(documents, namespace); err != nil {
			return nil, err
		}
	}
	if err := p.apply(&patchSubjects{documents: documents, namespace: "default"}); err != nil {
		return nil, err
	}
	if documents = manifest.Flatten(documents); len(documents) == 0 {
		return nil, errors.New("the patches delete every object, and delivering that would delete everything: narrow their targets")
	}
	if list, err = encode(valuesOf(documents)); err != nil {
		return nil, err
	}
	if _, err := manifest.Objects(documents); err != nil {
		return nil, fmt.Errorf("after the patches, %w", err)
	}
	return list, nil
}

// renderedPart is one YAML document of a template's output. Its objects are documents[from:to] of the subjects.
type renderedPart struct {
	text     string
	from, to int
}

// patchRendered rewrites the templates' output before Helm sorts it, as a post-renderer does. So the release's record
// contains the patched text, and a patch may change what makes an object a hook. Other documents keep their text.
func (r *chartRun) patchRendered(rendered map[string]string) error {
	if len(r.patcher.Patches) == 0 {
		return nil
	}
	// They are not in the output, and only take part so that a patch which names one finds it.
	prerequisites, err := r.prerequisites()
	if err != nil {
		return err
	}
	subjects := patchSubjects{documents: prerequisites, namespace: r.helm.Namespace}
	parts := map[string][]renderedPart{}
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		split := releaseutil.SplitManifests(rendered[name])
		for i := range len(split) {
			text := strings.TrimSuffix(split[fmt.Sprint("manifest-", i)], "\n") + "\n"
			read, err := ReadManifest(fmt.Sprintf("%s, rendered document %d", name, i+1), text)
			if err != nil {
				return err
			}
			parts[name] = append(parts[name], renderedPart{text, len(subjects.documents), len(subjects.documents) + len(read)})
			subjects.documents = append(subjects.documents, read...)
		}
	}
	if err := r.patcher.apply(&subjects); err != nil {
		return err
	}
	for name, parts := range parts {
		if !slices.ContainsFunc(parts, subjects.touched) {
			continue
		}
		if rendered[name], err = subjects.text(parts); err != nil {
			return err
		}
	}
	return nil
}

func (s *patchSubjects) touched(part renderedPart) bool {
	for i := part.from; i < part.to; i++ {
		if s.changed[i] {
			return true
		}
	}
	return false
}

func (s *patchSubjects) text(parts []renderedPart) (string, error) {
	var texts []string
	for _, part := range parts {
		if !s.touched(part) {
			texts = append(texts, part.text)
			continue
		}
		for _, document := range manifest.Flatten(s.documents[part.from:part.to]) {
			text, err := asYAML(document.Value)
			if err != nil {
				return "", err
			}
			texts = append(texts, string(text))
		}
	}
	return strings.Join(texts, "---\n"), nil
}

// patchedPrerequisites are patched apart from the templates' output, since a stored record does not contain them.
func (r *chartRun) patchedPrerequisites() ([]manifest.Document, error) {
	documents, err := r.prerequisites()
	if err == nil {
		err = r.patcher.apply(&patchSubjects{documents: documents, namespace: r.helm.Namespace, partial: true})
	}
	return manifest.Flatten(documents), err
}
