package render

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// checkSchemas validates values as Helm does. Helm's own function loads references from disk and network, and quotes
// the values.
func checkSchemas(c *chart.Chart, values map[string]any) error {
	schema, err := compileSchema(c)
	if err != nil {
		return err
	}
	if schema != nil {
		if failure, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); ok {
			found := violations(failure)
			slices.Sort(found)
			return fmt.Errorf("the values do not fit %s/values.schema.json: %s", c.ChartFullPath(), strings.Join(slices.Compact(found), "; "))
		}
	}
	for _, sub := range c.Dependencies() {
		if subValues, ok := values[sub.Name()].(map[string]any); ok {
			if err := checkSchemas(sub, subValues); err != nil {
				return err
			}
		}
	}
	return nil
}

// compileSchema returns nil for a chart that has none.
func compileSchema(c *chart.Chart) (schema *jsonschema.Schema, err error) {
	const url = "file:///values.schema.json"
	if len(c.Schema) == 0 {
		return nil, nil
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noReferences{})
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(c.Schema))
	if err == nil {
		err = compiler.AddResource(url, document)
	}
	if err == nil {
		schema, err = compiler.Compile(url)
	}
	if err != nil {
		return nil, fmt.Errorf("%s/values.schema.json: %w", c.ChartFullPath(), err)
	}
	return schema, nil
}

// noReferences lets a $ref to another file or to a URL allow anything, since the child can load neither.
type noReferences struct{}

func (noReferences) Load(string) (any, error) { return true, nil }

func violations(failure *jsonschema.ValidationError) (found []string) {
	for _, cause := range failure.Causes {
		found = append(found, violations(cause)...)
	}
	if found != nil {
		return found
	}
	what := "breaks the rule " + strings.Join(failure.ErrorKind.KeywordPath(), "/")
	switch k := failure.ErrorKind.(type) {
	case *kind.Type:
		what = fmt.Sprintf("is of type %s, not %s", k.Got, strings.Join(k.Want, " or "))
	case *kind.Required:
		what = "lacks " + strings.Join(k.Missing, ", ")
	case *kind.AdditionalProperties:
		what = "may not have " + strings.Join(slices.Sorted(slices.Values(k.Properties)), ", ")
	case *kind.Enum:
		what = fmt.Sprintf("is not one of %v", k.Want)
	}
	return []string{"/" + strings.Join(failure.InstanceLocation, "/") + " " + what}
}
