package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/fairlead-io/fairlead/internal/content/filetree"
	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

// packChart returns a chart's files, once it has checked what values and capabilities cannot change.
func (s *source) packChart(dir filetree.Entry, helm Helm) (map[string][]byte, error) {
	files, loaded, err := s.chartWithDependencies(dir, nil)
	if err != nil {
		return nil, err
	}
	if loaded.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s is a library chart, which cannot be installed: name a chart that uses it", loaded.Name())
	}
	if err := chartutil.ValidateReleaseName(helm.ReleaseName); helm.ReleaseName != "" && err != nil {
		return nil, fmt.Errorf("the release cannot be named %q: set helm.releaseName to at most 53 lower-case letters, digits and dashes", helm.ReleaseName)
	}
	if _, err := (&substitution{lookup: standIn}).apply(helm.Values); err != nil {
		return nil, err
	}
	if _, err := compileSchema(loaded); err != nil {
		return nil, err
	}
	if _, err := readCRDs(loaded); err != nil {
		return nil, err
	}
	return files, checkSyntax(loaded)
}

// chartWithDependencies does what helm dependency build does, for the dependencies inside the source.
func (s *source) chartWithDependencies(dir filetree.Entry, above []string) (map[string][]byte, *chart.Chart, error) {
	if slices.Contains(above, dir.Name) {
		return nil, nil, fmt.Errorf("the chart in %s depends on itself", dir.Name)
	}
	files, err := s.chartFiles(dir)
	if err != nil {
		return nil, nil, err
	}
	loaded, err := loadChart(files)
	if err != nil {
		return nil, nil, fmt.Errorf("the chart in %s: %w", dir.Name, err)
	}
	for _, wanted := range loaded.Metadata.Dependencies {
		fits := func(c *chart.Chart) bool {
			return c.Name() == wanted.Name && chartutil.IsCompatibleRange(cmp.Or(wanted.Version, ">=0.0.0-0"), c.Metadata.Version)
		}
		named := func(c *chart.Chart) bool { return c.Name() == wanted.Name }
		where, isLocal := strings.CutPrefix(wanted.Repository, "file://")
		at := fmt.Sprintf("%s: the dependency %s", path.Join(dir.Name, chartFile), wanted.Name)
		switch {
		case slices.ContainsFunc(loaded.Dependencies(), named):
			continue
		case !isLocal:
			return nil, nil, fmt.Errorf("%s is missing from charts/: run helm dependency build and commit charts/, or publish the chart and use a chart source", at)
		case path.IsAbs(where):
			return nil, nil, fmt.Errorf("%s leads out of the source: use a relative path inside it", at)
		}
		entry, err := s.Resolve(dir.Name + "/" + where)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", at, err)
		}
		subFiles, sub, err := s.chartWithDependencies(entry, append(above, dir.Name))
		if err != nil {
			return nil, nil, err
		}
		if !fits(sub) {
			return nil, nil, fmt.Errorf("%s %s does not match %s %s in %s", at, wanted.Version, sub.Name(), sub.Metadata.Version, entry.Name)
		}
		for name, data := range subFiles {
			files[path.Join("charts", sub.Name(), name)] = data
		}
		loaded.AddDependency(sub)
	}
	return files, loaded, nil
}

// chartFiles returns what helm package would take from a directory.
func (s *source) chartFiles(dir filetree.Entry) (map[string][]byte, error) {
	rules := ignore.Empty()
	if s.has(dir, ignore.HelmIgnore) {
		name := path.Join(dir.Name, ignore.HelmIgnore)
		data, err := s.read(name)
		if err != nil {
			return nil, err
		}
		if rules, err = ignore.Parse(bytes.NewReader(textfile.Clean(data))); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	rules.AddDefaults()
	files := map[string][]byte{}
	err := s.Walk(dir, func(name string, entry filetree.Entry, broken error) (err error) {
		switch {
		case name == ignore.HelmIgnore, rules.Ignore(name, fileInfo{isDir: entry.IsDir || broken != nil}):
			return fs.SkipDir
		case broken != nil || entry.IsDir:
			return broken
		}
		data, err := s.read(entry.Name)
		if slices.Contains([]string{chartFile, "values.yaml", "values.schema.json"}, name) {
			data = textfile.Clean(data)
		}
		files[name] = append([]byte{}, bytes.TrimPrefix(data, []byte("\ufeff"))...)
		return err
	})
	return files, err
}

// fileInfo is as much as Helm's ignore rules ask about a file.
type fileInfo struct {
	fs.FileInfo
	isDir bool
}

func (f fileInfo) IsDir() bool { return f.isDir }

func loadChart(files map[string][]byte) (*chart.Chart, error) {
	var list []*archive.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(files)) {
		list = append(list, &archive.BufferedFile{Name: name, Data: files[name]})
	}
	loaded, err := loader.LoadFiles(list)
	if err != nil {
		return nil, err
	}
	if v := loaded.Metadata.APIVersion; v != chart.APIVersionV1 && v != chart.APIVersionV2 {
		return nil, fmt.Errorf("its apiVersion is %.20q, and only v1 and v2 are supported", v)
	}
	sortSubcharts(loaded)
	return loaded, nil
}

// sortSubcharts undoes the random order in which Helm loads them.
func sortSubcharts(c *chart.Chart) {
	subcharts := c.Dependencies()
	slices.SortFunc(subcharts, func(a, b *chart.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	for _, sub := range subcharts {
		sortSubcharts(sub)
	}
}

// checkSyntax has Helm parse the chart's own templates, and run none. Helm parses all before it runs the one with the
// deepest path, so one that is deeper than any file stops it there.
func checkSyntax(c *chart.Chart) error {
	var parsed bool
	stop := &common.File{Name: "templates/" + strings.Repeat("z/", filetree.MaxName) + "stop", Data: []byte("{{ stopHere }}")}
	e := engine.Engine{CustomTemplateFuncs: template.FuncMap{"stopHere": func() (string, error) {
		parsed = true
		return "", errors.New("parsed")
	}}}
	_, err := e.RenderWithContext(context.Background(), &chart.Chart{Metadata: c.Metadata, Templates: append(slices.Clone(c.Templates), stop)}, common.Values{})
	if parsed {
		return nil
	}
	return err
}
