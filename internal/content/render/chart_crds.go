package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/lru"

	"github.com/fairlead-io/fairlead/internal/content/chunk"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

// The YAML in crds/ can take longer to read than the rest of a chart takes to render, and seldom changes. So the parent
// keeps what its children have read, as gzipped JSON.
const (
	maxKeptFiles = 128
	maxKeptBytes = 128 << 10
)

var keptFiles = lru.New(maxKeptFiles)

// keptFile is a child's question about a file. With Data it is the answer, for the parent to keep.
type keptFile struct {
	Digest [sha256.Size]byte
	Data   []byte
}

// exchange is the parent's side.
func (k keptFile) exchange() []byte {
	if k.Data == nil {
		kept, _ := keptFiles.Get(k.Digest)
		data, _ := kept.([]byte)
		return data
	}
	if len(k.Data) <= maxKeptBytes {
		keptFiles.Add(k.Digest, k.Data)
	}
	return nil
}

// readCRDs returns what is in crds/. Of two with one name the first counts, as when a subchart has two aliases.
func readCRDs(c *chart.Chart, ask askParent) (crds []manifest.Document, err error) {
	files := c.CRDObjects()
	kept, read, errs := make([]keptFile, len(files)), make([][]manifest.Document, len(files)), make([]error, len(files))
	var readers errgroup.Group
	readers.SetLimit(min(runtime.NumCPU(), 4))
	for n, file := range files {
		kept[n].Digest = sha256.Sum256(fmt.Appendf(nil, "%s\x00%s", file.Filename, file.File.Data))
		known, err := ask(message{Kept: &kept[n]})
		if err != nil {
			return nil, err
		}
		readers.Go(func() error {
			if len(known) > 0 {
				errs[n] = utiljson.Unmarshal(chunk.Unpack(known, maxBytes), &read[n])
			} else if read[n], errs[n] = readCRDFile(file); errs[n] == nil {
				data, _ := json.Marshal(read[n]) // it came from JSON
				kept[n].Data = chunk.Pack(data)
			}
			return nil
		})
	}
	_ = readers.Wait() // the errors are taken in the files' order
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	seen := map[manifest.ID]bool{}
	for n, documents := range read {
		if kept[n].Data != nil {
			if _, err := ask(message{Kept: &kept[n]}); err != nil {
				return nil, err
			}
		}
		for _, document := range documents {
			if id := manifest.IDOf(object(document)); !seen[id] {
				seen[id], crds = true, append(crds, document)
			}
		}
	}
	return crds, nil
}

// readCRDFile reads YAML as Helm does. Our own reader, which takes twice as long, is for JSON and for naming a faulty line.
func readCRDFile(file chart.CRD) ([]manifest.Document, error) {
	if text := textfile.Clean(file.File.Data); !utilyaml.IsJSONBuffer(text) {
		if documents, err := ReadManifest(file.Filename, string(text)); err == nil {
			return documents, nil
		}
	}
	documents, err := manifest.ReadLoosely(file.Filename, file.File.Data)
	return manifest.Flatten(documents), err
}
