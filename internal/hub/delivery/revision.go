package delivery

import (
	"bytes"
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
	id      string
	content []byte
	digest  string
	// variables are those that the content refers to.
	variables []string
}

// settings say how clusters differ. They stay on the hub, and each cluster gets only its own outcome.
type settings struct {
	Variables map[string]string `json:"variables,omitempty"`
	Overrides []override        `json:"overrides,omitempty"`
}

type override struct {
	Selector  metav1.LabelSelector `json:"clusterSelector"`
	Variables map[string]string    `json:"variables,omitempty"`
	Helm      map[string]any       `json:"helm,omitempty"`
	selector  labels.Selector
}

// settingsOf leaves out the overrides' Helm values, which take reads.
func settingsOf(spec *v1alpha1.BundleSpec) settings {
	s := settings{Variables: spec.Variables}
	for _, o := range spec.Overrides {
		s.Overrides = append(s.Overrides, override{Selector: o.ClusterSelector, Variables: o.Variables})
	}
	return s
}

func newRevision(content []byte, s settings) *revision {
	r := &revision{settings: s, content: content, digest: link.Digest(content), variables: render.Variables(content)}
	r.id = link.Fingerprint(r.digest, s)
	for i := range r.Overrides {
		r.Overrides[i].selector, _ = parseSelector(&r.Overrides[i].Selector) // a malformed one freezes the Bundle
	}
	return r
}

func inlineRevision(spec *v1alpha1.BundleSpec) (*revision, error) {
	content, err := manifest.Encode(spec.Resources)
	if err != nil {
		return nil, err
	}
	return newRevision(content, settingsOf(spec)), nil
}

// parseSelector returns a selector that matches nothing along with any error.
func parseSelector(s *metav1.LabelSelector) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing(), err
	}
	return selector, nil
}

// encode gives a line of settings, and then the content.
func (r *revision) encode() ([]byte, error) {
	header, err := json.Marshal(r.settings)
	return slices.Concat(header, []byte("\n"), r.content), err
}

var errRevisionLost = errors.New("its Secrets are missing or damaged")

func decodeRevision(data []byte, id string) (*revision, error) {
	header, content, _ := bytes.Cut(data, []byte("\n"))
	var s settings
	decoder := json.NewDecoder(bytes.NewReader(header))
	decoder.UseNumber() // the id covers each number as it was written
	if decoder.Decode(&s) == nil {
		if r := newRevision(content, s); r.id == id {
			return r, nil
		}
	}
	return nil, errRevisionLost
}

// valuesFor returns a cluster's own values, or nil if it has none. It has only the variables that are referred to, so
// that no other label or fact causes a render.
func (r *revision) valuesFor(cluster *v1alpha1.Cluster, visible labels.Set) *link.Values {
	if len(r.variables) == 0 && len(r.Overrides) == 0 {
		return nil
	}
	var helm map[string]any
	values, own := link.Values{Variables: map[string]string{}}, map[string]string{}
	maps.Copy(own, r.Variables)
	for _, o := range r.Overrides {
		if o.selector.Matches(visible) {
			maps.Copy(own, o.Variables)
			if len(o.Helm) > 0 {
				helm = render.MergeValues(helm, o.Helm)
			}
		}
	}
	about := map[string]string{"name": cluster.Name}
	if cluster.Spec.Tenant != "" {
		about["tenant"] = cluster.Spec.Tenant
	}
	groups := map[string]map[string]string{"facts": cluster.Spec.Facts, "labels": cluster.Labels, "cluster": about, "vars": own}
	for _, name := range slices.Concat(r.variables, render.VariablesIn(helm)) {
		group, key, _ := strings.Cut(name, ".")
		if value, set := groups[group][key]; set {
			values.Variables[name] = value
		}
	}
	if len(helm) > 0 {
		values.Helm, _ = json.Marshal(helm) // it was parsed from JSON or YAML
	} else if len(values.Variables) == 0 {
		return nil
	}
	return &values
}

// check returns what is wrong with inline content on every cluster.
func (r *revision) check() fault {
	if err := render.Check(r.content); err != nil {
		return fault{v1alpha1.ReasonInvalidManifest, err.Error()}
	}
	return fault{}
}
