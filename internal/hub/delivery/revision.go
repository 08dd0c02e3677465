package delivery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/content/render"
	"github.com/fairlead-io/fairlead/internal/link"
)

// revision is one state of all that a Bundle delivers. It does not change once made.
type revision struct {
	settings
	id string
	// contents has one for each variant. The first is for clusters to which no override gives another.
	contents []*content
}

// settings say how clusters differ. They stay on the hub, and each cluster gets only its own outcome. A revision's id
// covers their JSON, so a field that a Bundle does not use must leave no trace in it.
type settings struct {
	Variables map[string]string `json:"variables,omitempty"`
	Overrides []override        `json:"overrides,omitempty"`
	// Variants are the digests of the contents after the first.
	Variants []string `json:"variants,omitempty"`
}

type override struct {
	Selector  metav1.LabelSelector `json:"clusterSelector"`
	Variables map[string]string    `json:"variables,omitempty"`
	Helm      map[string]any       `json:"helm,omitempty"`
	// Files has the values of its valuesFiles, as each variant has them.
	Files   map[int]map[string]any `json:"files,omitempty"`
	Patches []v1alpha1.Patch       `json:"patches,omitempty"`
	// Variant is the index of the content that it picks, if it picks one.
	Variant *int `json:"variant,omitempty"`

	selector labels.Selector
	// patchVariables are those that its patches refer to.
	patchVariables []string
}

// settingsOf leaves out the overrides' Helm values, which take reads.
func settingsOf(spec *v1alpha1.BundleSpec) settings {
	s, variants := settings{Variables: spec.Variables}, variantNames(spec)
	for _, given := range spec.Overrides {
		o := override{Selector: given.ClusterSelector, Variables: given.Variables, Patches: given.Patches}
		if name := variantName(spec, given); name != "" {
			o.Variant = new(slices.Index(variants, name))
		}
		s.Overrides = append(s.Overrides, o)
	}
	return s
}

func newRevision(contents []*content, s settings) *revision {
	s.Variants = nil
	for _, c := range contents[1:] {
		s.Variants = append(s.Variants, c.digest)
	}
	r := &revision{settings: s, contents: contents, id: link.Fingerprint(contents[0].digest, s)}
	for i := range r.Overrides {
		o := &r.Overrides[i]
		o.selector, _ = parseSelector(&o.Selector) // a malformed one freezes the Bundle
		o.patchVariables = render.VariablesInPatches(o.Patches)
	}
	return r
}

func inlineRevision(spec *v1alpha1.BundleSpec) (*revision, error) {
	list, err := manifest.Encode(spec.Resources)
	if err != nil {
		return nil, err
	}
	data, err := render.PackInline(list, spec.TargetNamespace, patchingOf(spec))
	if err != nil {
		return nil, err
	}
	return newRevision([]*content{newContent(data)}, settingsOf(spec)), nil
}

// common returns the content of clusters that no override matches. It is nil for a nil revision.
func (r *revision) common() *content {
	if r == nil {
		return nil
	}
	return r.contents[0]
}

// parseSelector returns a selector that matches nothing along with any error.
func parseSelector(s *metav1.LabelSelector) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing(), err
	}
	return selector, nil
}

// encode gives a line of settings, and then a line for each content. Content is compact JSON, which has no line break.
func (r *revision) encode() ([]byte, error) {
	header, err := json.Marshal(r.settings)
	lines := [][]byte{header}
	for _, c := range r.contents {
		lines = append(lines, c.data)
	}
	return bytes.Join(lines, []byte("\n")), err
}

var errRevisionLost = errors.New("its Secrets are missing or damaged")

func decodeRevision(data []byte, id string) (*revision, error) {
	header, rest, _ := bytes.Cut(data, []byte("\n"))
	var s settings
	decoder := json.NewDecoder(bytes.NewReader(header))
	decoder.UseNumber() // the id covers each number as it was written
	if decoder.Decode(&s) != nil {
		return nil, errRevisionLost
	}
	var contents []*content
	for _, line := range bytes.SplitN(rest, []byte("\n"), len(s.Variants)+1) {
		contents = append(contents, newContent(line))
	}
	if r := newRevision(contents, s); r.id == id {
		return r, nil
	}
	return nil, errRevisionLost
}

// matching returns the overrides for a cluster, and the variant that the last of them to name one picks.
func (r *revision) matching(visible labels.Set) (overrides []*override, variant int) {
	for i := range r.Overrides {
		if o := &r.Overrides[i]; o.selector.Matches(visible) {
			overrides, variant = append(overrides, o), *cmp.Or(o.Variant, &variant)
		}
	}
	return overrides, variant
}

// forCluster returns a cluster's content, and its own values or nil. Those have only the variables that are referred
// to, so that no other label or fact causes a render.
func (r *revision) forCluster(cluster *v1alpha1.Cluster, visible labels.Set) (*content, *link.Values) {
	if len(r.common().variables) == 0 && len(r.Overrides) == 0 {
		return r.common(), nil
	}
	overrides, variant := r.matching(visible)
	c := r.contents[variant]
	var helm map[string]any
	var patches []v1alpha1.Patch
	values, own, referred := link.Values{Variables: map[string]string{}}, map[string]string{}, slices.Clip(c.variables)
	maps.Copy(own, r.Variables)
	for _, o := range overrides {
		maps.Copy(own, o.Variables)
		for _, layer := range []map[string]any{o.Files[*cmp.Or(o.Variant, &variant)], o.Helm} {
			if len(layer) > 0 {
				helm = render.MergeValues(helm, layer)
			}
		}
		patches, referred = append(patches, o.Patches...), append(referred, o.patchVariables...)
	}
	about := map[string]string{"name": cluster.Name}
	if cluster.Spec.Tenant != "" {
		about["tenant"] = cluster.Spec.Tenant
	}
	groups := map[string]map[string]string{"facts": cluster.Spec.Facts, "labels": cluster.Labels, "cluster": about, "vars": own}
	for _, name := range slices.Concat(referred, render.VariablesIn(helm)) {
		group, key, _ := strings.Cut(name, ".")
		if value, set := groups[group][key]; set {
			values.Variables[name] = value
		}
	}
	values.SetPatches(patches)
	if len(helm) > 0 {
		values.Helm, _ = json.Marshal(helm) // it was parsed from JSON or YAML
	} else if len(values.Variables) == 0 {
		return c, nil
	}
	return c, &values
}

// check returns what is wrong with inline content on every cluster.
func (r *revision) check() fault {
	if err := render.Check(r.common().data); err != nil {
		return fault{v1alpha1.ReasonInvalidManifest, err.Error()}
	}
	return fault{}
}
