package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	yamlv2 "go.yaml.in/yaml/v2"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

// Patching is what content needs to say about patches. The agent applies them, since they may contain variables.
type Patching struct {
	// Patches are for every cluster.
	Patches []v1alpha1.Patch
	// PerCluster means that some clusters bring more in their Input.
	PerCluster bool
}

func (p Patching) isNeeded() bool { return len(p.Patches) > 0 || p.PerCluster }

// content returns empty content in the oldest format that will do. An agent that cannot patch then refuses it, where it
// would otherwise apply the objects unpatched.
func (p Patching) content() packed {
	if !p.isNeeded() {
		return packed{Format: format}
	}
	return packed{Format: patchedFormat, Patches: p.Patches}
}

// patcher applies one cluster's patches, in the child. It uses Kustomize's parts one object at a time, because a
// whole build refuses what charts do render: one name twice, or a hook with only a generateName.
type patcher struct {
	// Patches are the Bundle's and then the overrides'. Shared counts the former.
	Patches   []v1alpha1.Patch
	Shared    int
	Variables map[string]string
}

func newPatcher(p packed, in Input) patcher {
	return patcher{Patches: slices.Concat(p.Patches, in.Patches), Shared: len(p.Patches), Variables: in.Variables}
}

// patchSubjects are the objects that are being patched.
type patchSubjects struct {
	// documents are replaced, never altered. A deleted object's Value becomes nil.
	documents []manifest.Document
	// namespace is where the objects go that name none.
	namespace string
	// partial means that there are other objects, which a patch without a target may mean.
	partial bool

	changed map[int]bool
}

func (p patcher) apply(subjects *patchSubjects) error {
	subjects.changed = map[int]bool{}
	for i, patch := range p.Patches {
		name := fmt.Sprintf("patches[%d]", i)
		if i >= p.Shared {
			name = fmt.Sprintf("patch %d of this cluster's overrides", i-p.Shared+1)
		}
		steps, err := readPatch(patch, &substitution{lookup: fromMap(p.Variables)})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, step := range steps {
			if err := step.apply(subjects); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// patchStep is a JSON patch, or one document of a strategic merge patch.
type patchStep struct {
	operations []any
	merge      *unstructured.Unstructured
	target     *v1alpha1.PatchTarget
	options    v1alpha1.PatchOptions
}

// readPatch parses a patch, and only then puts the variables into its values.
func readPatch(patch v1alpha1.Patch, variables *substitution) (steps []patchStep, err error) {
	documents, err := manifest.Read("patch", []byte(patch.Patch))
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return nil, errors.New("the patch is empty")
	case len(documents) > 1 && patch.Target != nil:
		return nil, errors.New("a patch with a target has one document: give each of the others an entry of its own")
	}
	for _, document := range documents {
		step := patchStep{target: patch.Target, options: *cmp.Or(patch.Options, &v1alpha1.PatchOptions{})}
		switch value := document.Value.(type) {
		case []any:
			if patch.Target == nil {
				return nil, errors.New("a JSON patch needs a target")
			}
			step.operations, err = value, fillOperations(value, variables)
		case map[string]any:
			var filled any
			filled, err = variables.apply(value)
			fields, _ := filled.(map[string]any)
			step.merge = &unstructured.Unstructured{Object: fields}
		default:
			err = errors.New("the patch is neither a map, for a strategic merge, nor a list of JSON patch operations")
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// fillOperations leaves paths alone: they are keys, which no variable may choose.
func fillOperations(operations []any, variables *substitution) (err error) {
	for i, item := range operations {
		operation, _ := item.(map[string]any)
		if operation["op"] == nil || operation["path"] == nil {
			return fmt.Errorf("operation %d needs op and path", i+1)
		}
		if value, given := operation["value"]; given {
			if operation["value"], err = variables.apply(value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s patchStep) apply(subjects *patchSubjects) error {
	selected, err := s.selectFrom(subjects)
	if err != nil {
		return err
	}
	for _, i := range selected {
		obj := object(subjects.documents[i])
		patched, err := s.patch(obj)
		if err != nil {
			return fmt.Errorf("%.100s %.300s: %s", obj.GetKind(), obj.GetName(), s.explain(err, obj))
		}
		subjects.documents[i].Value, subjects.changed[i] = patched, true
	}
	return nil
}

// explain hides the values of the object and the patch, any of which may be secret. Paths and keys stay.
func (s patchStep) explain(err error, obj *unstructured.Unstructured) string {
	var values []any
	for _, fields := range []*unstructured.Unstructured{obj, s.merge} {
		if fields != nil {
			values = append(values, fields.Object)
		}
	}
	for _, operation := range s.operations {
		values = append(values, operation.(map[string]any)["value"])
	}
	return redact(dump.ReplaceAllString(err.Error(), ""), values, []string{obj.GetKind(), obj.GetName()})
}

// selectFrom returns the indexes of the objects to patch. As in Kustomize, a target may match nothing, but a patch
// without one must find its object.
func (s patchStep) selectFrom(subjects *patchSubjects) (selected []int, err error) {
	matches := s.names
	if s.target != nil {
		if matches, err = matcher(*s.target); err != nil {
			return nil, fmt.Errorf("target: %w", err)
		}
	} else if s.merge.GetKind() == "" || s.merge.GetName() == "" {
		return nil, errors.New("a patch without a target needs apiVersion, kind and metadata.name")
	}
	namespaces := map[string]bool{}
	for i, document := range subjects.documents {
		obj := object(document)
		if namespace := cmp.Or(obj.GetNamespace(), subjects.namespace); obj.Object != nil && matches(obj, namespace) {
			selected, namespaces[namespace] = append(selected, i), true
		}
	}
	switch {
	case s.target != nil, subjects.partial:
	case len(selected) == 0:
		return nil, fmt.Errorf("there is no %.100s %.300s to patch: correct the patch, or give it a target if it is optional",
			s.merge.GetKind(), s.merge.GetName())
	case len(namespaces) > 1 && s.merge.GetNamespace() == "":
		return nil, fmt.Errorf("%.100s %.300s is in several namespaces: give the patch metadata.namespace",
			s.merge.GetKind(), s.merge.GetName())
	}
	return selected, nil
}

// names says whether a patch without a target means an object. It may leave out the namespace, as a chart's template may.
func (s patchStep) names(obj *unstructured.Unstructured, namespace string) bool {
	sameKind := obj.GroupVersionKind().GroupKind() == s.merge.GroupVersionKind().GroupKind()
	return sameKind && obj.GetName() == s.merge.GetName() && cmp.Or(s.merge.GetNamespace(), namespace) == namespace
}

func matcher(target v1alpha1.PatchTarget) (func(obj *unstructured.Unstructured, namespace string) bool, error) {
	pattern, err := types.NewSelectorRegex(&types.Selector{ResId: resid.ResId{
		Gvk: resid.Gvk{Group: target.Group, Version: target.Version, Kind: target.Kind}, Namespace: target.Namespace, Name: target.Name,
	}})
	byLabels, labelErr := labels.Parse(target.LabelSelector)
	byAnnotations, annotationErr := labels.Parse(target.AnnotationSelector)
	if err := cmp.Or(err, labelErr, annotationErr); err != nil {
		return nil, err
	}
	return func(obj *unstructured.Unstructured, namespace string) bool {
		kind := obj.GroupVersionKind()
		id := resid.NewResIdWithNamespace(resid.NewGvk(kind.Group, kind.Version, kind.Kind), obj.GetName(), namespace)
		return pattern.MatchGvk(id.Gvk) && pattern.MatchName(id.Name) && pattern.MatchNamespace(id.EffectiveNamespace()) &&
			byLabels.Matches(stringsAt(obj, "labels")) && byAnnotations.Matches(stringsAt(obj, "annotations"))
	}, nil
}

// stringsAt is GetLabels for a manifest in which a label may have no value.
func stringsAt(obj *unstructured.Unstructured, field string) labels.Set {
	set, _, _ := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", field)
	return set
}

// patch returns the patched object, or nil if the patch deletes it.
func (s patchStep) patch(obj *unstructured.Unstructured) (any, error) {
	if s.merge != nil {
		return s.merged(obj)
	}
	before, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(s.operations) // they came from JSON
	operations, err := jsonpatch.DecodePatch(text)
	if err != nil {
		return nil, err
	}
	after, err := operations.Apply(before)
	if err != nil {
		return nil, err
	}
	var patched any
	err = utiljson.Unmarshal(after, &patched)
	return patched, err
}

func (s patchStep) merged(obj *unstructured.Unstructured) (any, error) {
	subject, err := asResource(obj.Object)
	if err != nil {
		return nil, err
	}
	if err := s.mergeInto(subject); err != nil || subject.IsNilOrEmpty() {
		return nil, err
	}
	fields, err := fieldsOf(subject)
	if err != nil {
		return nil, err
	}
	for _, annotation := range resource.BuildAnnotations {
		unstructured.RemoveNestedField(fields, "metadata", "annotations", annotation)
	}
	if annotations, _, _ := unstructured.NestedFieldNoCopy(fields, "metadata", "annotations"); isEmptyMap(annotations) {
		unstructured.RemoveNestedField(fields, "metadata", "annotations")
	}
	if obj.GetName() == "" { // Kustomize restores a name, even one that was not there
		unstructured.RemoveNestedField(fields, "metadata", "name")
	}
	return fields, nil
}

func isEmptyMap(value any) bool {
	fields, isMap := value.(map[string]any)
	return isMap && len(fields) == 0
}

func (s patchStep) mergeInto(subject *resource.Resource) error {
	// With a target, the patch's own type and name say nothing, and Kustomize looks up merge keys by the object's.
	fields := s.merge.DeepCopy()
	fields.SetAPIVersion(subject.GetApiVersion())
	if !s.options.AllowKindChange || fields.GetKind() == "" {
		fields.SetKind(subject.GetKind())
	}
	if !s.options.AllowNameChange || fields.GetName() == "" {
		fields.SetName(subject.GetName())
	}
	patch, err := asResource(fields.Object)
	if err != nil {
		return err
	}
	if s.options.AllowNameChange {
		patch.AllowNameChange()
	}
	if s.options.AllowKindChange {
		patch.AllowKindChange()
	}
	return subject.ApplySmPatch(patch)
}

// asYAML quotes each string that Kubernetes might read as something else. Kubernetes' own Marshal goes by way of JSON,
// and fails on some control characters.
func asYAML(value any) ([]byte, error) { return yamlv2.Marshal(value) }

func asResource(fields map[string]any) (*resource.Resource, error) {
	text, err := asYAML(fields)
	if err != nil {
		return nil, err
	}
	node, err := kyaml.Parse(string(text))
	if err != nil {
		return nil, err
	}
	return &resource.Resource{RNode: *node}, nil
}

// fieldsOf undoes asResource. The way through JSON gives numbers the types that they had.
func fieldsOf(r *resource.Resource) (fields map[string]any, err error) {
	var decoded map[string]any
	if err := r.YNode().Decode(&decoded); err != nil {
		return nil, err
	}
	text, err := json.Marshal(decoded)
	if err == nil {
		err = utiljson.Unmarshal(text, &fields)
	}
	return fields, err
}
