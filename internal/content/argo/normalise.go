package argo

import "slices"

// normalise does to a spec what Argo CD's controller would, or the two would undo each other's writes for ever.
func normalise(spec map[string]any) {
	spec["project"] = ProjectOf(spec)
	if policy := Field[map[string]any](spec, "syncPolicy"); policy["automated"] == nil && policy["retry"] == nil &&
		policy["managedNamespaceMetadata"] == nil && withoutZeros(policy) == nil {
		delete(spec, "syncPolicy")
	}
	for _, source := range append(Maps(spec, "sources"), Field[map[string]any](spec, "source")) {
		for _, tool := range []string{"directory", "helm", "kustomize"} {
			if !configures(Field[map[string]any](source, tool)) {
				delete(source, tool)
			}
		}
	}
}

var (
	// freeForm are the settings of a tool that have users' own keys, whose false, 0 and "" mean something.
	freeForm = []string{"commonLabels", "commonAnnotations"}
	// modifiers only qualify other settings of Kustomize. Argo CD drops a block that has nothing else.
	modifiers = []string{
		"forceCommonLabels", "forceCommonAnnotations", "commonAnnotationsEnvsubst", "labelWithoutSelector", "labelIncludeTemplates",
	}
)

// configures reports whether Argo CD keeps a source's block for a tool.
func configures(block map[string]any) bool {
	for key, value := range block {
		switch {
		case key == "valuesObject" && value != nil:
			return true
		case slices.Contains(freeForm, key) && len(Field[map[string]any](block, key)) > 0:
			return true
		case !slices.Contains(modifiers, key) && withoutZeros(value) != nil:
			return true
		}
	}
	return false
}

// withoutZeros leaves out what a round trip through Go structs may add or drop. It returns nil if that is all.
func withoutZeros(value any) any {
	switch v := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, field := range v {
			if field = withoutZeros(field); field != nil {
				kept[key] = field
			}
		}
		if len(kept) > 0 {
			return kept
		}
	case []any:
		var kept []any
		for _, item := range v {
			kept = append(kept, withoutZeros(item))
		}
		if len(kept) > 0 {
			return kept
		}
	default:
		if v != "" && v != false && v != int64(0) {
			return v
		}
	}
	return nil
}
