package scenario

import (
	"bytes"
	_ "embed"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/shlex"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Schema is the JSON Schema of a scenario file.
//
//go:embed schema.json
var Schema []byte

const maxDuration = time.Hour

type schemas struct {
	compiler *jsonschema.Compiler
	root     *jsonschema.Schema
}

var compiled = sync.OnceValues(func() (schemas, error) {
	const url = "urn:fairlead:scenario"
	c := jsonschema.NewCompiler()
	c.AssertFormat()
	c.RegisterFormat(textFormat("go-duration", func(s string) error {
		if d, err := time.ParseDuration(s); err != nil || d <= 0 || d > maxDuration {
			return errors.New("write a duration such as 250ms or 10s, above zero and up to 1h")
		}
		return nil
	}))
	c.RegisterFormat(textFormat("command-line", func(s string) error {
		if words, err := shlex.Split(s); err != nil || len(words) == 0 {
			return errors.New("write a command whose quotes are closed, or a list of words")
		}
		return nil
	}))
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema))
	if err == nil {
		err = c.AddResource(url, doc)
	}
	if err != nil {
		return schemas{}, err
	}
	root, err := c.Compile(url)
	return schemas{c, root}, err
})

func textFormat(name string, check func(string) error) *jsonschema.Format {
	return &jsonschema.Format{Name: name, Validate: func(v any) error {
		if s, ok := v.(string); ok {
			return check(s)
		}
		return nil
	}}
}

func validate(d document) error {
	s, err := compiled()
	if err != nil {
		return err
	}
	var invalid *jsonschema.ValidationError
	if err := s.root.Validate(d.value); !errors.As(err, &invalid) {
		return err
	}
	errs := s.explain(invalid, d.at)
	slices.SortFunc(errs, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(errs...)
}

// explain turns the leaves of a validation error into one line each.
func (s schemas) explain(e *jsonschema.ValidationError, file Place) (errs []error) {
	for _, cause := range e.Causes {
		errs = append(errs, s.explain(cause, file)...)
	}
	if len(errs) > 0 {
		return errs
	}
	at := file
	at.path = e.InstanceLocation
	switch k := e.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		var known []string
		if schema, err := s.compiler.Compile(e.SchemaURL); err == nil {
			known = slices.Sorted(maps.Keys(schema.Properties))
		}
		for _, name := range k.Properties {
			errs = append(errs, at.Field(name).Errorf("unknown field: use %s", strings.Join(known, ", ")))
		}
		return errs
	case *kind.Format:
		return []error{at.Errorf("%w", k.Err)}
	}
	return []error{at.Errorf("%s", e.ErrorKind.LocalizedString(message.NewPrinter(language.English)))}
}
