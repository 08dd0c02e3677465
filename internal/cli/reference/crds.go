package main

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

func crdPage(files fs.FS) (string, error) {
	var page strings.Builder
	fmt.Fprintf(&page, notice+`# Custom resources

A length counts characters, items or keys. The kinds of %s are in the [hooks reference](hooks-reference.md).
`, "api/v1alpha1", code("metacontroller.k8s.io"))
	names, _ := fs.Glob(files, "crds/*.yaml") // the pattern is valid
	for _, name := range names {
		var crd apiextensionsv1.CustomResourceDefinition
		data, err := fs.ReadFile(files, name)
		if err == nil {
			err = yaml.Unmarshal(data, &crd)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		for _, version := range crd.Spec.Versions {
			root := version.Schema.OpenAPIV3Schema
			scope := "namespaced"
			if crd.Spec.Scope == apiextensionsv1.ClusterScoped {
				scope = "cluster-scoped"
			}
			fmt.Fprintf(&page, "\n## %s\n\n%s\n\n%s, %s, %s.\n",
				crd.Spec.Names.Kind, prose(root.Description), code(crd.Name), code(version.Name), scope)
			table(&page, "Field", "Type", "Rules", "Meaning")
			maps.DeleteFunc(root.Properties, func(field string, _ schema) bool { return field != "spec" && field != "status" })
			describeFields(&page, "", root)
		}
	}
	return page.String(), nil
}

func describeFields(w io.Writer, prefix string, parent *schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field := parent.Properties[name]
		kind, inner, suffix := typeOf(&field)
		// A Go comment opens with the Go name, where the reader needs the field's.
		meaning := field.Description
		if first, rest, _ := strings.Cut(meaning, " "); strings.EqualFold(first, name) {
			meaning = code(name) + " " + rest
		}
		row(w, code(prefix+name), kind, strings.Join(rules(&field, slices.Contains(parent.Required, name)), "; "), prose(meaning))
		if inner != nil {
			describeFields(w, prefix+name+suffix+".", inner)
		}
	}
}

// typeOf names a type. If it has fields to describe it returns their parent, and what leads there in a path.
func typeOf(s *schema) (name string, inner *schema, suffix string) {
	has := func(field string) bool { _, ok := s.Properties[field]; return ok }
	switch {
	case has("matchExpressions"):
		return "label selector", nil, ""
	case has("lastTransitionTime") && has("reason"):
		return "condition", nil, ""
	case s.Items != nil:
		name, inner, suffix = typeOf(s.Items.Schema)
		return "list of " + name, inner, "[]" + suffix
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		name, inner, suffix = typeOf(s.AdditionalProperties.Schema)
		return "map of " + name, inner, ".*" + suffix
	case s.Format == "date-time":
		return "time", nil, ""
	}
	return cmp.Or(s.Type, "any"), s, ""
}

func rules(s *schema, required bool) (all []string) {
	if required {
		all = append(all, "required")
	}
	if s.Default != nil && s.Type != "object" {
		all = append(all, "default "+code(strings.Trim(string(s.Default.Raw), `"`)))
	}
	var choices []string
	for _, value := range s.Enum {
		choices = append(choices, code(strings.Trim(string(value.Raw), `"`)))
	}
	if len(choices) > 0 {
		all = append(all, "one of "+strings.Join(choices, ", "))
	}
	if s.Minimum != nil {
		all = append(all, fmt.Sprintf("at least %.0f", *s.Minimum))
	}
	if s.Maximum != nil {
		all = append(all, fmt.Sprintf("at most %.0f", *s.Maximum))
	}
	if least := cmp.Or(s.MinLength, s.MinItems, s.MinProperties); least != nil {
		all = append(all, fmt.Sprintf("length from %d", *least))
	}
	if most := cmp.Or(s.MaxLength, s.MaxItems, s.MaxProperties); most != nil {
		all = append(all, fmt.Sprintf("length up to %d", *most))
	}
	if s.Pattern != "" && s.Format != "date-time" {
		all = append(all, code(s.Pattern))
	}
	for _, rule := range s.XValidations {
		refusal, _, _ := strings.Cut(rule.Message, ": ")
		all = append(all, "may refuse with “"+prose(refusal)+"”")
	}
	if s.Items != nil {
		if _, inner, _ := typeOf(s); inner != nil {
			for _, rule := range rules(inner, false) {
				all = append(all, "each: "+rule)
			}
		}
	}
	return all
}
