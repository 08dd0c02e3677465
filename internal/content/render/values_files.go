package render

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/fairlead-io/fairlead/internal/content/filetree"
)

// MissingValuesFile is the error for an entry of valuesFiles that names no file.
func MissingValuesFile(name string) error {
	return fmt.Errorf("helm.valuesFiles names %q, which is not in the source: give its path from the chart's directory", name)
}

// readValuesFile returns a file that is named from a chart's directory, and its name in the source.
func (s *source) readValuesFile(dir filetree.Entry, name string) (data []byte, resolved string, err error) {
	if path.IsAbs(name) {
		return nil, "", fmt.Errorf("helm.valuesFiles names %q: give its path from the chart's directory, with no / in front", name)
	}
	entry, err := s.tree.Resolve(dir.Name + "/" + name)
	if err == nil {
		data, err = s.read(entry.Name)
	}
	if err != nil {
		return nil, "", fmt.Errorf("helm.valuesFiles: %w", err)
	}
	return data, entry.Name, nil
}

// withValuesFiles returns values merged over those of the named files.
func (s *source) withValuesFiles(dir filetree.Entry, names []string, values map[string]any) (map[string]any, error) {
	if len(names) == 0 {
		return values, nil
	}
	var merged map[string]any
	for _, name := range names {
		data, resolved, err := s.readValuesFile(dir, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, MissingValuesFile(name)
		} else if err != nil {
			return nil, err
		}
		read, err := ParseValues(resolved, data)
		if err != nil {
			return nil, err
		}
		merged = MergeValues(merged, read)
	}
	return MergeValues(merged, values), nil
}

// privateValues returns those of the named files that exist, and their names in the source. One that is missing may be
// meant for another path or version of the chart.
func (s *source) privateValues(dir filetree.Entry, names []string) (files map[string][]byte, inSource map[string]bool, err error) {
	files, inSource = map[string][]byte{}, map[string]bool{}
	for _, name := range names {
		data, resolved, err := s.readValuesFile(dir, name)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, filetree.ErrOutside) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		files[name], inSource[resolved] = data, true
	}
	return files, inSource, nil
}

// withholdPrivate takes the private values files out of a chart's files, unless the chart needs them too.
func (c *chartPacker) withholdPrivate(dir filetree.Entry, files map[string][]byte) {
	if len(c.private) == 0 {
		return
	}
	for name := range files {
		entry, _ := c.source.tree.Resolve(path.Join(dir.Name, name)) // it has just been read
		if c.private[entry.Name] && !usesFile(files, name) {
			delete(files, name)
		}
	}
}

// usesFile says whether Helm gives one of a chart's files a meaning, or a template names it, as for .Files.Get.
func usesFile(files map[string][]byte, name string) bool {
	top, _, _ := strings.Cut(name, "/")
	if slices.Contains([]string{chartFile, "values.yaml", "values.schema.json", "templates", "charts", "crds"}, top) {
		return true
	}
	for other, text := range files {
		if strings.HasPrefix(other, "templates/") && bytes.Contains(text, []byte(name)) {
			return true
		}
	}
	return false
}
