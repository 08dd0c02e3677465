package render

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/fairlead-io/fairlead/internal/content/filetree"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

const (
	maxFileBytes = 16 << 20
	chartFile    = "Chart.yaml"
)

// Pack returns the content for a path in a source's files: plain manifests, a kustomization or a chart. A kustomization
// is built here, since its output is the same for every cluster. Pack refuses what is bad whatever the cluster.
func Pack(ctx context.Context, files map[string][]byte, path string, helm Helm) (content []byte, isChart bool, err error) {
	task := job{Path: path, Names: make(map[string][]byte, len(files))}
	for key, data := range files {
		if filetree.IsFile(key) {
			data = nil
		}
		task.Names[key] = data[:min(len(data), filetree.MaxName+1)]
	}
	result, err := runChild(ctx, task, helm, parent{files: files})
	return result.Output, result.IsChart, err
}

// source is the child's view of the files.
type source struct {
	filetree.Tree
	load func(name string) ([]byte, error)
	// seen and total are the files read so far, and their size.
	seen  map[string][]byte
	total int
}

func newSource(names map[string][]byte, load func(string) ([]byte, error)) *source {
	return &source{Tree: filetree.New(names), load: load, seen: map[string][]byte{}}
}

func (s *source) read(name string) ([]byte, error) {
	entry, err := s.Resolve(name)
	if err != nil {
		return nil, err
	}
	if entry.IsDir {
		return nil, fmt.Errorf("%s is a directory", name)
	}
	data, ok := s.seen[entry.Name]
	if !ok {
		if data, err = s.load(entry.Name); err != nil {
			return nil, err
		}
		s.seen[entry.Name], s.total = data, s.total+len(data)
	}
	switch {
	case len(data) > maxFileBytes:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB for a file", name, maxFileBytes>>20)
	case s.total > maxBytes:
		return nil, fmt.Errorf("the path needs more than the limit of %d MiB of files: split the Bundle", maxBytes>>20)
	case bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/")):
		return nil, fmt.Errorf("%s is stored in Git LFS, which is not fetched: commit the file itself", name)
	}
	return data, nil
}

// has counts a broken link too, so that it is reported and does not change how a directory is read.
func (s *source) has(dir filetree.Entry, names ...string) bool {
	return slices.ContainsFunc(s.List(dir), func(name string) bool { return slices.Contains(names, name) })
}

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

func hasManifestExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

func (s *source) pack(name string, helm Helm) (content []byte, isChart bool, err error) {
	at, err := s.Resolve(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, fmt.Errorf("the source has no path %q: check the path and the ref", name)
	} else if err != nil {
		return nil, false, err
	}
	isChart, kustomized := s.has(at, chartFile), s.has(at, konfig.RecognizedKustomizationFileNames()...)
	if !at.IsDir {
		if isChart, kustomized = path.Base(name) == chartFile, isKustomization(name); isChart || kustomized {
			at, _ = s.Resolve(path.Dir(name)) // it was on the way to the file
		}
	}
	p := packed{Format: format}
	var documents []manifest.Document
	switch {
	case isChart && kustomized:
		err = fmt.Errorf("%s holds both a chart and a kustomization: end the path with the name of Chart.yaml or of the kustomization's file", at.Name)
	case isChart:
		p.Helm = helm
		p.Chart, err = s.packChart(at, helm)
	case kustomized:
		documents, err = s.kustomize(at)
	default:
		documents, err = s.plain(at)
	}
	if err == nil && !isChart {
		p.Manifests, err = packManifests(at.Name, documents)
	}
	if err != nil {
		return nil, false, err
	}
	content, err = encode(p)
	return content, isChart, err
}

// plain reads a file, or the manifests in and below a directory.
func (s *source) plain(at filetree.Entry) (documents []manifest.Document, err error) {
	add := func(name string) error {
		data, err := s.read(name)
		if err != nil {
			return err
		}
		more, err := manifest.Read(name, data)
		documents = append(documents, more...)
		return err
	}
	if !at.IsDir {
		err = add(at.Name)
		return documents, err
	}
	err = s.Walk(at, func(name string, entry filetree.Entry, broken error) error {
		name = path.Join(at.Name, name)
		switch {
		case strings.HasPrefix(path.Base(name), "."):
			return fs.SkipDir
		case broken != nil && slices.Contains([]string{".md", ".txt"}, path.Ext(name)): // any other may be a directory
			return nil
		case broken != nil:
			return broken
		case entry.IsDir && s.has(entry, append(konfig.RecognizedKustomizationFileNames(), chartFile)...):
			return fmt.Errorf("%s holds a chart or a kustomization, which cannot be read as plain manifests: name it in the path, or add a kustomization.yaml to %s", name, at.Name)
		case !entry.IsDir && hasManifestExtension(name):
			return add(name)
		}
		return nil
	})
	return documents, err
}

func packManifests(name string, documents []manifest.Document) ([]byte, error) {
	documents = manifest.Flatten(documents)
	if len(documents) == 0 {
		return nil, fmt.Errorf("the path %q has no manifests, and delivering that would delete everything: check the path, or delete the Bundle", name)
	}
	trial, s := slices.Clone(documents), substitution{lookup: standIn}
	for i, document := range documents {
		fields, _ := document.Value.(map[string]any)
		if fields["apiVersion"] == nil && fields["kind"] == nil {
			return nil, fmt.Errorf("%s is not a manifest: give it apiVersion and kind, move it out of the path, or list the manifests in a kustomization.yaml", document.At)
		}
		var err error
		if trial[i].Value, err = s.apply(document.Value); err != nil {
			return nil, fmt.Errorf("%s: %w", document.At, err)
		}
	}
	if _, err := manifest.Objects(trial); err != nil {
		return nil, err
	}
	return encode(valuesOf(documents))
}
