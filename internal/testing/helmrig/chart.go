package helmrig

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"
)

const (
	// probeKey is the annotation or label that an upgrade adds, unless the chart has a change of its own.
	probeKey = "example.com/changed"
	// maxProbes bounds the renders that are spent on finding a value to change.
	maxProbes = 10
)

// probeValues are the maps in which charts commonly take further annotations or labels, the best first.
var probeValues = []string{"podAnnotations", "podLabels", "commonLabels", "annotations"}

// Values are a chart's values, as JSON.
type Values []byte

// Chart is a chart in the rig's repository.
type Chart struct {
	// Name is that of the chart's directory, the release, its namespace and the Bundle.
	Name string
	// Version is the chart's own.
	Version string
	// Base are the values to install with, and Changed differ from them in something that reaches an object.
	Base, Changed Values

	title   string // the name in Chart.yaml
	archive string
}

// Publish packs the chart in dir, and serves it. DIR.values.yaml, if it exists, has the values to install with, and
// DIR.change.yaml what an upgrade changes in them.
func (r *Rig) Publish(ctx context.Context, dir string) (*Chart, error) {
	dir = filepath.Clean(dir)
	description, err := os.ReadFile(filepath.Join(dir, "Chart.yaml"))
	if err != nil {
		return nil, err
	}
	var about struct{ Name, Version string }
	if err := yaml.Unmarshal(description, &about); err != nil {
		return nil, fmt.Errorf("%s/Chart.yaml: %w", dir, err)
	}
	c := &Chart{Name: filepath.Base(dir), Version: about.Version, title: about.Name}
	folder := r.path("repository", c.Name)
	c.archive = filepath.Join(folder, c.title+"-"+c.Version+".tgz")
	if _, err := r.helm(ctx, nil, "package", dir, "--destination", folder); err != nil {
		return nil, err
	}
	if _, err := r.helm(ctx, nil, "repo", "index", folder); err != nil {
		return nil, err
	}
	base, baseErr := readValues(dir + ".values.yaml")
	change, changeErr := readValues(dir + ".change.yaml")
	if err := errors.Join(baseErr, changeErr); err != nil {
		return nil, err
	}
	if len(change) == 0 {
		if change, err = r.findChange(ctx, dir, c, base); err != nil {
			return nil, err
		}
	}
	c.Base, c.Changed = encode(base), encode(merged(base, change))
	return c, nil
}

// findChange tries the chart's maps of annotations and labels, until one shows in its output.
func (r *Rig) findChange(ctx context.Context, dir string, c *Chart, base map[string]any) (map[string]any, error) {
	defaults, err := readValues(filepath.Join(dir, "values.yaml"))
	if err != nil {
		return nil, err
	}
	paths := probePaths(defaults, nil)
	slices.SortStableFunc(paths, func(a, b []string) int {
		return cmp.Or(slices.Index(probeValues, a[len(a)-1])-slices.Index(probeValues, b[len(b)-1]), len(a)-len(b))
	})
	for _, path := range paths[:min(len(paths), maxProbes)] {
		change := map[string]any{probeKey: "once"}
		for _, key := range slices.Backward(path) {
			change = map[string]any{key: change}
		}
		out, err := r.helm(ctx, encode(merged(base, change)), "template", c.Name, c.archive, "--no-hooks", "--values", "-")
		if err != nil {
			return nil, err
		}
		if bytes.Contains(out, []byte(probeKey)) {
			return change, nil
		}
	}
	return nil, fmt.Errorf("found no value to change for an upgrade: write one into %s.change.yaml", dir)
}

func probePaths(values map[string]any, above []string) (paths [][]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		inner, isMap := values[key].(map[string]any)
		path := append(slices.Clone(above), key)
		if isMap && slices.Contains(probeValues, key) {
			paths = append(paths, path)
		}
		paths = append(paths, probePaths(inner, path)...)
	}
	return paths
}

// readValues reads a missing file as an empty one.
func readValues(path string) (map[string]any, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var values map[string]any
	if err := yaml.Unmarshal(text, &values); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

func merged(base, over map[string]any) map[string]any {
	result := map[string]any{}
	maps.Copy(result, base)
	for key, value := range over {
		if inner, isMap := value.(map[string]any); isMap {
			under, _ := base[key].(map[string]any)
			value = merged(under, inner)
		}
		result[key] = value
	}
	return result
}

func encode(values map[string]any) Values {
	text, _ := json.Marshal(merged(nil, values)) // they were read as JSON
	return text
}
