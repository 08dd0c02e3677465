package render

import (
	"encoding/json"
	"fmt"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

// maxValuesBytes is all that a ConfigMap or a Secret can hold.
const maxValuesBytes = 1 << 20

// ParseValues reads a values file, which errors call by name. As in Helm, numbers are float64 and several documents
// are merged.
func ParseValues(name string, data []byte) (map[string]any, error) {
	if len(data) > maxValuesBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB for values", name, maxValuesBytes>>20)
	}
	documents, err := manifest.ReadLoosely(name, data)
	if err != nil {
		return nil, err
	}
	merged := map[string]any{}
	for _, document := range documents {
		var values map[string]any
		if text, _ := json.Marshal(document.Value); json.Unmarshal(text, &values) != nil { // it came from JSON
			return nil, fmt.Errorf("%s: values must be a map, as in \"replicas: 2\"", document.At)
		}
		merged = MergeValues(merged, values)
	}
	return merged, nil
}

// MergeValues merges maps key by key, and lets over win for all else. A null stays, to delete the chart's default.
// The inputs are unchanged, and the result shares parts with them.
func MergeValues(base, over map[string]any) map[string]any { return loader.MergeMaps(base, over) }
