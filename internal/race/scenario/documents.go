package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Limits on what is read.
const (
	MaxFileBytes     = 1 << 20
	MaxManifestBytes = 16 << 20
)

// document is one YAML document that is not empty.
type document struct {
	at    Place
	json  []byte
	value any
}

func parseDocuments(file string, data []byte) ([]document, error) {
	var documents []document
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(file, err)
		}
		keepAsText(&node)
		var value any
		if err := node.Decode(&value); err != nil {
			return nil, syntaxError(file, err)
		}
		if value == nil {
			continue
		}
		d := document{at: Place{file: file, root: node.Content[0]}}
		var err error
		if d.json, err = json.Marshal(value); err == nil {
			err = kjson.Unmarshal(d.json, &d.value)
		}
		if err != nil {
			return nil, d.at.Errorf("holds a value that JSON cannot express: %w", err)
		}
		documents = append(documents, d)
	}
}

// keepAsText stops YAML from turning dates and keys into types that JSON lacks.
func keepAsText(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		plainKey := isKey && child.Tag != "!!merge"
		isText := plainKey || child.Tag == "!!timestamp"
		if child.Kind == yaml.ScalarNode && isText {
			child.Tag = "!!str"
		}
		keepAsText(child)
	}
}

var yamlLine = regexp.MustCompile(`line (\d+): (.*)`)

func syntaxError(file string, err error) error {
	if m := yamlLine.FindStringSubmatch(err.Error()); m != nil {
		return fmt.Errorf("%s:%s: not valid YAML: %s (check the indentation, and quote values that hold ': ' or, "+
			"within [ ] and { }, '${')", file, m[1], m[2])
	}
	return fmt.Errorf("%s:1: not valid YAML: %w", file, err)
}

// ParseManifests reads Kubernetes objects from YAML or JSON, and unpacks Lists. The name appears in errors.
func ParseManifests(name string, data []byte) ([]map[string]any, error) {
	documents, err := parseDocuments(name, data)
	if err != nil {
		return nil, err
	}
	var all []map[string]any
	for _, d := range documents {
		objects, err := unpack(d.value, d.at)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s holds no object", name)
	}
	return all, nil
}

func unpack(value any, at Place) (all []map[string]any, err error) {
	object, _ := value.(map[string]any)
	if items, ok := object["items"].([]any); ok && object["kind"] == "List" {
		for i, item := range items {
			objects, err := unpack(item, at.Field("items", i))
			if err != nil {
				return nil, err
			}
			all = append(all, objects...)
		}
		return all, nil
	}
	meta, _ := object["metadata"].(map[string]any)
	for _, field := range []any{object["apiVersion"], object["kind"], meta["name"]} {
		if text, _ := field.(string); text == "" {
			return nil, at.Errorf("not a Kubernetes object: give it apiVersion, kind and metadata.name")
		}
	}
	return []map[string]any{object}, nil
}
