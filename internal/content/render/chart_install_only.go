package render

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

var (
	asksForAction = regexp.MustCompile(`\.Is(Install|Upgrade)\b`)
	escapePointer = strings.NewReplacer("~", "~0", "/", "~1")
)

// installOnly finds the fields that a chart sets on an install and not on an upgrade. That is how a chart hands a field
// to its own controller, as Istio's does with a web hook's failurePolicy, and repairing it would start a fight.
func (r *chartRun) installOnly(installed []manifest.Document, where placement) (fields []v1alpha1.IgnoredFields) {
	// Stored output may be that of an install.
	freshUpgrade := r.revision.Upgrade && r.revision.Stored == nil
	if freshUpgrade || !r.mentions(asksForAction) {
		return nil
	}
	asUpgrade := r.revision
	asUpgrade.Upgrade = true
	// A chart may well refuse to be upgraded before it is installed. It then hands nothing over.
	record, _ := r.output(asUpgrade)
	documents, _ := ReadManifest("", record.Manifest)
	where.place(documents)
	if manifest.CheckRendered(lastOfEach(documents)) != nil {
		return nil
	}
	upgraded := map[manifest.ID]any{}
	for _, document := range documents {
		upgraded[manifest.IDOf(object(document))] = document.Value
	}
	for _, document := range installed {
		obj := object(document)
		if paths := droppedPaths("", obj.Object, upgraded[manifest.IDOf(obj)]); paths != nil {
			fields = append(fields, v1alpha1.IgnoredFields{Kind: obj.GetKind(), Name: obj.GetName(), Paths: paths})
		}
	}
	return fields
}

func (r *chartRun) mentions(pattern *regexp.Regexp) bool {
	for _, text := range templatesOf(r.chart) {
		if pattern.Match(text) {
			return true
		}
	}
	return false
}

// droppedPaths returns JSON pointers to the keys that before has and after lacks.
func droppedPaths(at string, before, after any) (paths []string) {
	switch before := before.(type) {
	case map[string]any:
		after, isMap := after.(map[string]any)
		if !isMap {
			return nil
		}
		for _, key := range slices.Sorted(maps.Keys(before)) {
			pointer := at + "/" + escapePointer.Replace(key)
			if _, kept := after[key]; !kept {
				paths = append(paths, pointer)
			}
			paths = append(paths, droppedPaths(pointer, before[key], after[key])...)
		}
	case []any:
		if after, _ := after.([]any); len(after) == len(before) {
			for i := range before {
				paths = append(paths, droppedPaths(at+"/"+strconv.Itoa(i), before[i], after[i])...)
			}
		}
	}
	return paths
}
