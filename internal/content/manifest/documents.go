package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

const (
	// maxDepth bounds the nesting of a YAML document.
	maxDepth = 200
	// maxAliasBytes bounds what aliases add to a file.
	maxAliasBytes = 16 << 20
)

// Document is one YAML document or JSON value of a file.
type Document struct {
	// At names the file and the line where it starts.
	At    string
	Value any
}

// Read returns the documents of a YAML or JSON file that are not empty, with values as kubectl reads them. It refuses a
// repeated key, which mostly stands for a forgotten "---" and would drop an object.
func Read(name string, data []byte) ([]Document, error) {
	return (&reader{name: name, uniqueKeys: true}).read(data)
}

// ReadLoosely is Read with Helm's rule for a repeated key: the last one wins.
func ReadLoosely(name string, data []byte) ([]Document, error) {
	return (&reader{name: name}).read(data)
}

type reader struct {
	name       string
	uniqueKeys bool
	aliasBytes int
	// offset is the number of lines before the current document.
	offset int
}

var (
	marker    = regexp.MustCompile(`^(---|\.\.\.)(\s|$)|^%YAML .*`)
	yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	// quoted is where the YAML libraries start to quote their input.
	quoted = regexp.MustCompile("( [`\"]|: | '[^']{2,}' (referenced|value)).*")
)

var slips = []struct {
	pattern *regexp.Regexp
	remedy  string
}{
	{regexp.MustCompile(`^ *\t`), "is indented with a tab: use spaces"},
	{regexp.MustCompile(`\x{a0}`), "has a no-break space: use a plain one"},
	{regexp.MustCompile("^```"), "is a Markdown fence: remove it"},
	{regexp.MustCompile(`^\s*//`), "starts with //: a comment starts with #"},
	{regexp.MustCompile(`\{\{`), "looks like a template: only a chart has those"},
}

func (r *reader) read(data []byte) ([]Document, error) {
	data = bytes.ReplaceAll(textfile.Clean(data), []byte("\r"), []byte("\n"))
	if documents, ok := r.readJSON(data); ok {
		return documents, nil
	}
	var documents []Document
	var start, end, lines int
	flush := func() error {
		document, err := r.readYAML(data[start:end])
		if document.Value != nil {
			documents = append(documents, document)
		}
		return err
	}
	for line := range bytes.Lines(data) {
		if found := marker.Find(line); found != nil {
			if err := flush(); err != nil {
				return nil, err
			}
			start, r.offset = end+len(bytes.TrimSuffix(found, []byte("\n"))), lines
		}
		end, lines = end+len(line), lines+1
	}
	err := flush()
	return documents, err
}

// readJSON reads a stream of JSON values. Not all JSON is YAML to the libraries, and this is much faster.
func (r *reader) readJSON(data []byte) (documents []Document, ok bool) {
	decoder, line, counted := json.NewDecoder(bytes.NewReader(data)), 1, 0
	for {
		var raw json.RawMessage
		var value any
		if err := decoder.Decode(&raw); err != nil || utiljson.Unmarshal(raw, &value) != nil {
			return documents, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(raw)
		line, counted = line+bytes.Count(data[counted:start], []byte("\n")), start
		if value != nil {
			documents = append(documents, Document{r.at(line), value})
		}
	}
}

func (r *reader) readYAML(text []byte) (Document, error) {
	var root yamlv3.Node
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return Document{}, nil
	} else if err != nil {
		return Document{}, r.explain(err, text, 1)
	}
	line := root.Content[0].Line
	if err := decoder.Decode(&yamlv3.Node{}); !errors.Is(err, io.EOF) {
		return Document{},
			fmt.Errorf("%s: more text follows the end of this document: check its indentation, or put --- between documents", r.at(line))
	}
	if err := r.check(&root, 0, false); err != nil {
		return Document{}, err
	}
	// Kubernetes reads YAML 1.1, in which yes is true and 0644 is octal, so the values come from its library.
	document := Document{At: r.at(line)}
	converted, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = utiljson.Unmarshal(converted, &document.Value)
	}
	if err != nil {
		return Document{}, r.explain(err, text, line)
	}
	return document, nil
}

// check bounds a document before its aliases are expanded.
func (r *reader) check(node *yamlv3.Node, depth int, aliased bool) error {
	if aliased {
		r.aliasBytes += len(node.Value) + 32
	}
	switch {
	case depth > maxDepth:
		return fmt.Errorf("%s: the nesting is deeper than the limit of %d levels", r.at(node.Line), maxDepth)
	case r.aliasBytes > maxAliasBytes:
		return fmt.Errorf("%s: aliases expand to more than the limit of %d MiB", r.at(node.Line), maxAliasBytes>>20)
	case node.Alias != nil:
		return r.check(node.Alias, depth+1, true)
	}
	seen := map[string]bool{}
	for i, child := range node.Content {
		if r.uniqueKeys && node.Kind == yamlv3.MappingNode && i%2 == 0 && child.Value != "<<" {
			if seen[child.Value] {
				return fmt.Errorf("%s: the key %.80q is repeated: keep one, or put --- between manifests", r.at(child.Line), child.Value)
			}
			seen[child.Value] = true
		}
		if err := r.check(child, depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) at(line int) string { return fmt.Sprintf("%s:%d", r.name, r.offset+line) }

// explain rewrites a library's error to count lines from the file's start, and to quote none of it.
func (r *reader) explain(err error, text []byte, line int) error {
	cause, _, _ := strings.Cut(err.Error(), "\n")
	if parts := yamlError.FindStringSubmatch(cause); parts != nil {
		cause = parts[2]
		if n, err := strconv.Atoi(parts[1]); err == nil {
			line = n
		}
	}
	if strings.HasPrefix(cause, "json: ") {
		cause = "a value such as .inf or .nan has no form in JSON"
	}
	return fmt.Errorf("%s: not valid YAML or JSON: %s%s", r.at(line), quoted.ReplaceAllString(cause, ""), r.hint(text, line))
}

// hint looks around a faulty line for a cause that is hard to see, or that the library does not name.
func (r *reader) hint(text []byte, faulty int) string {
	var number int
	for line := range bytes.Lines(text) {
		if number++; number < faulty-1 || number > faulty+1 {
			continue
		}
		for _, slip := range slips {
			if slip.pattern.Match(line) {
				return fmt.Sprintf(" (line %d %s)", r.offset+number, slip.remedy)
			}
		}
	}
	return ""
}
