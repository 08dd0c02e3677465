package guard_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/api"
	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

// leaf is a field of a schema that holds a single value.
type leaf struct {
	path   string
	schema apiextensionsv1.JSONSchemaProps
	// within returns an object that has nothing but that value.
	within func(value any) any
}

// loosen drops the rules that tie fields to each other, so that each can be tried alone, and returns the leaves.
func loosen(s *apiextensionsv1.JSONSchemaProps, path string, within func(any) any) (leaves []leaf) {
	s.Required, s.XValidations, s.XListType, s.XListMapKeys, s.Default = nil, nil, nil, nil, nil
	switch {
	case s.Items != nil:
		return loosen(s.Items.Schema, path+"[]", func(v any) any { return within([]any{v}) })
	case s.AdditionalProperties != nil:
		return loosen(s.AdditionalProperties.Schema, path+".*", func(v any) any { return within(map[string]any{"key": v}) })
	case len(s.Properties) == 0:
		return []leaf{{path, *s, within}}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field := s.Properties[name]
		leaves = append(leaves, loosen(&field, path+"."+name, func(v any) any { return within(map[string]any{name: v}) })...)
		s.Properties[name] = field
	}
	return leaves
}

// edges are values at and beyond the ends of what Go's types hold.
func (l leaf) edges() []any {
	switch {
	case l.schema.Type == "integer":
		return []any{int64(1000), int64(math.MaxInt32) + 1, int64(math.MinInt32) - 1, int64(math.MaxInt64), 1e19, json.Number("1e3"), 0.5}
	case l.schema.Format == "date-time":
		return []any{
			"2026-01-01t00:00:00z", "2026-01-01T00:00:00+99:00", "2026-02-30T00:00:00Z", "2026-01-01T24:00:00Z", "2026-01-01T00:00:00,5Z",
		}
	case l.schema.Type == "string":
		return []any{"99999h99999h99999h", "text"}
	case l.schema.Type == "object":
		return []any{map[string]any{"key": nil, "other": []any{1e300}}}
	}
	return []any{true}
}

// What a status may hold is not narrowed, since its conditions are Kubernetes' own type. It has to decode all the same.
func TestWhateverASchemaAcceptsIsDecodedWithItsWholeSpec(t *testing.T) {
	s := newStage(t, widget)
	for _, plural := range []string{"bundles", "claims", "clusters", "tenants"} {
		manifest, err := api.CRDs.ReadFile("crds/fairlead.io_" + plural + ".yaml")
		must(t, err)
		var crd apiextensionsv1.CustomResourceDefinition
		must(t, yaml.Unmarshal(manifest, &crd))
		crd.Name, crd.Spec.Group, crd.Spec.Scope = plural+".loose.example", "loose.example", apiextensionsv1.ClusterScoped
		version := &crd.Spec.Versions[0]
		version.Subresources = nil
		leaves := slices.DeleteFunc(loosen(version.Schema.OpenAPIV3Schema, "", func(v any) any { return v }), func(l leaf) bool {
			return !strings.HasPrefix(l.path, ".spec") && !strings.HasPrefix(l.path, ".status")
		})
		must(t, s.rival.Create(t.Context(), &crd))
		must(t, s.guard.AwaitCRD(t.Context(), crd.Name))

		var accepted int
		try := func(l leaf, value any) error {
			obj := &unstructured.Unstructured{Object: l.within(value).(map[string]any)}
			obj.SetAPIVersion("loose.example/" + version.Name)
			obj.SetKind(crd.Spec.Names.Kind)
			obj.SetName("trial")
			err := s.rival.Create(t.Context(), obj, client.DryRunAll)
			if apierrors.IsInvalid(err) {
				return nil
			}
			must(t, err)
			accepted++
			stored, err := obj.MarshalJSON()
			must(t, err)
			typed, err := scheme.All.New(v1alpha1.GroupVersion.WithKind(obj.GetKind()))
			must(t, err)
			if err := kube.Salvage(stored, typed); err != nil || kube.Unreadable(typed.(client.Object)) != "" {
				return fmt.Errorf("%s%s accepts %v: %v %s",
					plural, l.path, value, err, kube.Unreadable(typed.(client.Object))) //nolint:errorlint // err may be nil
			}
			return nil
		}
		for _, l := range leaves {
			for _, value := range l.edges() {
				if err := try(l, value); err != nil {
					t.Error(err)
				}
			}
		}
		parsed := slices.DeleteFunc(leaves, func(l leaf) bool { return l.schema.Type != "integer" && l.schema.Pattern == "" })
		rapid.Check(t, func(t *rapid.T) {
			l, values := rapid.SampledFrom(parsed).Draw(t, "leaf"), rapid.Int64().AsAny()
			if l.schema.Pattern != "" {
				values = rapid.StringMatching(l.schema.Pattern).AsAny()
			}
			if err := try(l, values.Draw(t, "value")); err != nil {
				t.Fatal(err)
			}
		})
		if accepted == 0 {
			t.Errorf("the server accepted none of the %s", plural)
		}
	}
}
