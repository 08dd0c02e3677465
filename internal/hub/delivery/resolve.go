package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/render"
)

// maxOverrideBytes bounds the Helm values of all overrides together, which valuesFrom could otherwise multiply.
const maxOverrideBytes = 8 << 20

var errNoChart = errors.New("the Bundle has helm settings, but git.path holds no Chart.yaml: correct the path, or remove them")

// resolver turns one spec of a git or chart Bundle into revisions. It remembers its last fetch, to spare the next.
type resolver struct {
	*Service
	bundle *v1alpha1.Bundle
	reach  reach

	// variants are the Bundle's own path or version, and then those of its overrides.
	variants []variant
	// helm is a fingerprint of what they were packed with.
	helm         string
	dependencies dependencies
	last         *revision
}

func (r *resolver) resolve(ctx context.Context) (*revision, error) {
	spec := &r.bundle.Spec
	options := cmp.Or(spec.Helm, &v1alpha1.HelmOptions{})
	helm := render.Helm{
		ReleaseName: cmp.Or(options.ReleaseName, r.bundle.Name), Namespace: cmp.Or(options.Namespace, "default"),
		CreateNamespace: options.CreateNamespace, SkipCRDs: options.SkipCRDs, Test: options.Test,
	}
	// Spelling out a default makes no new revision.
	if options.Hooks != "Run" {
		helm.Hooks = options.Hooks
	}
	if options.Lookup != "Live" {
		helm.Lookup = options.Lookup
	}
	if options.Timeout != nil {
		helm.Timeout = options.Timeout.Duration
	}
	var err error
	if helm.Values, _, err = r.values(ctx, &options.HelmValues); err != nil {
		return nil, err
	}
	s := settingsOf(spec)
	left := budget(maxOverrideBytes)
	for i, o := range spec.Overrides {
		var size int
		if s.Overrides[i].Helm, size, err = r.values(ctx, cmp.Or(o.Helm, &v1alpha1.HelmValues{})); err != nil {
			return nil, fmt.Errorf("overrides[%d]: %w", i, err)
		}
		if err := left.spend(size); err != nil {
			return nil, err
		}
	}
	if err := r.pack(ctx, helm); err != nil {
		return nil, err
	}
	hasHelm := spec.Helm != nil || slices.ContainsFunc(spec.Overrides, func(o v1alpha1.Override) bool { return o.Helm != nil })
	var contents []*content
	for n, v := range r.variants {
		if hasHelm && !v.packed.IsChart {
			return nil, r.about(n, errNoChart)
		}
		contents = append(contents, v.content)
	}
	for i, o := range spec.Overrides {
		if o.Helm == nil {
			continue
		}
		if s.Overrides[i].Files, err = r.overrideFiles(o.Helm.ValuesFiles, s.Overrides[i].Variant, &left); err != nil {
			return nil, fmt.Errorf("overrides[%d]: %w", i, err)
		}
	}
	if next := newRevision(contents, s); r.last == nil || r.last.id != next.id {
		r.last = next
	}
	return r.last, nil
}

// budget is how many bytes of values the overrides may still have.
type budget int

func (b *budget) spend(bytes int) error {
	if *b -= budget(bytes); *b < 0 {
		return fmt.Errorf("the overrides' values exceed the limit of %d MiB: move what they share into helm.values", maxOverrideBytes>>20)
	}
	return nil
}

// overrideFiles merges an override's valuesFiles for the variant that it names. One that names none may meet any.
func (r *resolver) overrideFiles(names []string, only *int, left *budget) (map[int]map[string]any, error) {
	byVariant := map[int]map[string]any{}
	for n, v := range r.variants {
		if only != nil && *only != n {
			continue
		}
		for _, name := range names {
			data, found := v.packed.PrivateValues[name]
			if !found {
				return nil, r.about(n, render.MissingValuesFile(name))
			}
			if err := left.spend(len(data)); err != nil {
				return nil, err
			}
			values, err := render.ParseValues(name, data)
			if err != nil {
				return nil, r.about(n, err)
			}
			byVariant[n] = render.MergeValues(byVariant[n], values)
		}
	}
	return byVariant, nil
}

// values merges a chart's values, and says how many bytes they were read from.
func (r *resolver) values(ctx context.Context, given *v1alpha1.HelmValues) (merged map[string]any, size int, err error) {
	add := func(name string, data []byte) error {
		values, err := render.ParseValues(name, data)
		merged, size = render.MergeValues(merged, values), size+len(data)
		return err
	}
	for _, ref := range given.ValuesFrom {
		key := cmp.Or(ref.Key, "values.yaml")
		data, err := r.valuesFile(ctx, ref, key)
		if err == nil {
			err = add(fmt.Sprintf("%s %s, key %s", ref.Kind, ref.Name, key), data)
		}
		if err != nil {
			return nil, 0, err
		}
	}
	if given.Values != nil {
		err = add("helm.values", given.Values.Raw)
	}
	return merged, size, err
}

func (r *resolver) valuesFile(ctx context.Context, ref v1alpha1.ValuesReference, key string) (data []byte, err error) {
	var found bool
	if ref.Kind == "Secret" {
		var secret corev1.Secret
		err = r.read(ctx, ref.Kind, ref.Name, &secret)
		data, found = secret.Data[key]
	} else {
		var configMap corev1.ConfigMap
		err = r.read(ctx, ref.Kind, ref.Name, &configMap)
		if data, found = configMap.BinaryData[key]; !found {
			text, isText := configMap.Data[key]
			data, found = []byte(text), isText
		}
	}
	if err == nil && !found {
		err = fmt.Errorf("%s %s has no key %s: add it, or name another in valuesFrom", ref.Kind, ref.Name, key)
	}
	return data, err
}

// read gets an object that the Bundle refers to, which is in its own namespace and nowhere else.
func (r *resolver) read(ctx context.Context, kind, name string, into client.Object) error {
	switch err := r.kube.Get(ctx, client.ObjectKey{Namespace: r.bundle.Namespace, Name: name}, into); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("there is no %s %s in namespace %s: create it there, or correct the name", kind, name, r.bundle.Namespace)
	case err != nil:
		return fmt.Errorf("read %s %s: %w", kind, name, err)
	}
	return nil
}
