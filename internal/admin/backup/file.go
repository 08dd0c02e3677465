package backup

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

const (
	fileKind   = "FairleadBackup"
	fileFormat = 1
	// MaxBytes bounds a backup's JSON, when it is written as well as when it is read.
	MaxBytes = 1 << 30
)

// Backup is a hub's state at about one moment.
type Backup struct {
	Header
	Objects []*unstructured.Unstructured `json:"objects"`
}

// Header is the part that every format has.
type Header struct {
	Kind   string    `json:"kind"`
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
	// Fairlead is the version that took it.
	Fairlead string `json:"fairlead"`
}

// Write writes gzipped JSON.
func (b *Backup) Write(w io.Writer) error {
	data, err := json.Marshal(b)
	if err != nil {
		return err
	}
	if len(data) > MaxBytes {
		return fmt.Errorf("the hub's state is larger than the limit of %d bytes: back up etcd instead", MaxBytes)
	}
	packed := gzip.NewWriter(w)
	_, err = packed.Write(data)
	return errors.Join(err, packed.Close())
}

// Save writes a file that only its owner can read, in one step: a crash leaves the earlier file or the new one.
func (b *Backup) Save(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	partial, err := os.CreateTemp(dir.Name(), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(b.Write(partial), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return err
	}
	_ = dir.Sync() // not every file system can
	return nil
}

// Read reads and checks a whole backup, gzipped or not. Its errors quote no content, which may be secret.
func Read(r io.Reader, name string) (*Backup, error) { return read(r, name, MaxBytes) }

func read(r io.Reader, name string, limit int64) (*Backup, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	var err error
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		r, err = gzip.NewReader(buffered)
	}
	var data []byte
	if err == nil {
		data, err = textfile.ReadFrom(r, "its content", limit)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w: use another copy or an earlier backup", name, err)
	}
	var b Backup
	var syntax *json.SyntaxError
	switch err := json.Unmarshal(data, &b.Header); {
	case errors.As(err, &syntax) && bytes.Contains(data, []byte(fileKind)):
		return nil, fmt.Errorf("%s is not valid JSON at byte %d: use the file as 'fairlead backup' wrote it", name, syntax.Offset)
	case err != nil && bytes.Contains(data, []byte(fileKind)), b.Kind == fileKind && b.Format < 1:
		return nil, fmt.Errorf("%s is damaged: \"format\" must be a whole number, and \"taken\" a time such as 2026-01-02T15:04:05Z", name)
	case err != nil, b.Kind != fileKind:
		return nil, fmt.Errorf("%s is not a file that 'fairlead backup' wrote; if it is encrypted, decrypt it first", name)
	case b.Format > fileFormat:
		return nil, fmt.Errorf("%s has format %d and this version reads format %d: restore it with Fairlead %.40q or later",
			name, b.Format, fileFormat, b.Fairlead)
	case json.Unmarshal(data, &b) != nil, b.Objects == nil:
		return nil, fmt.Errorf("%s is damaged: \"objects\" is not a list of Kubernetes objects", name)
	}
	seen := map[string]bool{}
	for i, obj := range b.Objects {
		if b.Objects[i], err = checked(obj); err != nil {
			return nil, fmt.Errorf("%s: object %d: %w", name, i+1, err)
		}
		if seen[kube.Describe(obj)] {
			return nil, fmt.Errorf("%s has %s twice: remove one", name, kube.Describe(obj))
		}
		seen[kube.Describe(obj)] = true
	}
	return &b, nil
}
