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
	"github.com/fairlead-io/fairlead/internal/hub/source/fetch"
	"github.com/fairlead-io/fairlead/internal/link"
)

// maxOverrideBytes bounds the Helm values of all overrides together, which valuesFrom could otherwise multiply.
const maxOverrideBytes = 8 << 20

// resolver turns one spec of a git or chart Bundle into revisions. It remembers its last fetch, to spare the next.
type resolver struct {
	*Service
	bundle *v1alpha1.Bundle

	// origin and helm are what content was made from.
	origin, helm string
	content      []byte
	isChart      bool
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
	s, total := settingsOf(spec), 0
	for i, o := range spec.Overrides {
		var size int
		if s.Overrides[i].Helm, size, err = r.values(ctx, cmp.Or(o.Helm, &v1alpha1.HelmValues{})); err != nil {
			return nil, fmt.Errorf("overrides[%d]: %w", i, err)
		}
		if total += size; total > maxOverrideBytes {
			return nil, fmt.Errorf("the overrides' values exceed the limit of %d MiB: move what they share into helm.values", maxOverrideBytes>>20)
		}
	}
	if err := r.pack(ctx, helm); err != nil {
		return nil, err
	}
	if !r.isChart && (spec.Helm != nil || slices.ContainsFunc(spec.Overrides, func(o v1alpha1.Override) bool { return o.Helm != nil })) {
		return nil, errors.New("the Bundle has helm settings, but git.path holds no Chart.yaml: correct the path, or remove them")
	}
	if r.last == nil || r.last.id != link.Fingerprint(r.last.digest, s) {
		r.last = newRevision(r.content, s)
	}
	return r.last, nil
}

// pack brings content up to date.
func (r *resolver) pack(ctx context.Context, helm render.Helm) error {
	spec := &r.bundle.Spec
	var credentials corev1.Secret
	if ref := polling(spec).SecretRef; ref != nil {
		if err := r.read(ctx, "Secret", ref.Name, &credentials); err != nil {
			return err
		}
	}
	leave, err := r.fetchSlots.enter(ctx, r.bundle.Namespace)
	if err != nil {
		return err
	}
	defer leave()
	var known, path string
	if r.helm == link.Fingerprint(helm) {
		known = r.origin
	}
	var result fetch.Result
	if spec.Git != nil {
		path = spec.Git.Path
		result, err = r.fetcher.Git(ctx, *spec.Git, credentials.Data, known)
	} else {
		result, err = r.fetcher.Chart(ctx, *spec.Chart, credentials.Data, known)
	}
	if err != nil {
		return err
	}
	if result.Origin != known {
		r.origin, r.helm, r.last = result.Origin, link.Fingerprint(helm), nil
		if r.content, r.isChart, err = render.Pack(ctx, result.Files, path, helm); err != nil {
			r.helm = "" // the cause may pass, as a time limit does
			return fmt.Errorf("%s: %w", result.Origin, err)
		}
	}
	return nil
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
