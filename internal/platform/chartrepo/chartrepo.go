// Package chartrepo serves unpacked charts as a Helm repository, for the demo and the race scenarios.
// Handler packs a chart once, and then serves the index and the archive from memory.
package chartrepo

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"

	"sigs.k8s.io/yaml"
)

// entry is a chart in the index. Its name and version are read from Chart.yaml.
type entry struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	Digest  string   `json:"digest"`
	URLs    []string `json:"urls"`
}

type index struct {
	APIVersion string             `json:"apiVersion"`
	Entries    map[string][]entry `json:"entries"`
}

// Handler serves the chart in a directory of files.
func Handler(files fs.FS, dir string) (http.Handler, error) {
	description, err := fs.ReadFile(files, path.Join(dir, "Chart.yaml"))
	if err != nil {
		return nil, err
	}
	var chart entry
	if err := yaml.Unmarshal(description, &chart); err != nil {
		return nil, fmt.Errorf("read %s/Chart.yaml: %w", dir, err)
	}
	archive, err := pack(files, dir)
	if err != nil {
		return nil, fmt.Errorf("pack the chart in %s: %w", dir, err)
	}
	chart.Digest, chart.URLs = fmt.Sprintf("%x", sha256.Sum256(archive)), []string{"chart.tgz"}
	listing, err := yaml.Marshal(index{APIVersion: "v1", Entries: map[string][]entry{chart.Name: {chart}}})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	for route, data := range map[string][]byte{"GET /index.yaml": listing, "GET /chart.tgz": archive} {
		mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) })
	}
	return mux, nil
}

// pack puts the chart's files into one top directory, as helm package does.
func pack(files fs.FS, dir string) ([]byte, error) {
	chart, err := fs.Sub(files, dir)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	err = fs.WalkDir(chart, ".", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		data, err := fs.ReadFile(chart, name)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: path.Join(path.Base(dir), name), Mode: 0o644, Size: int64(len(data))}); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	})
	err = errors.Join(err, archive.Close(), zipped.Close())
	return packed.Bytes(), err
}
