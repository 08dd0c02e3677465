package scenario

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/google/shlex"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Duration is written as in Go: "250ms", "1m30s".
type Duration struct{ time.Duration }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(bytes.Trim(data, `"`)))
	return err
}

// Text is a string that may be written as a bare number or boolean.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		*t = Text(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

// Command is a program and its arguments, written as a list or as one line. No shell runs it.
type Command []string

// UnmarshalJSON implements json.Unmarshaler.
func (c *Command) UnmarshalJSON(data []byte) (err error) {
	var line string
	if json.Unmarshal(data, &line) == nil {
		*c, err = shlex.Split(line)
		return err
	}
	var words []Text
	err = json.Unmarshal(data, &words)
	for _, word := range words {
		*c = append(*c, string(word))
	}
	return err
}

// UnmarshalJSON accepts a file name, an object, a list of objects, or a source.
func (a *Apply) UnmarshalJSON(data []byte) error {
	var value any
	if err := kjson.Unmarshal(data, &value); err != nil {
		return err
	}
	switch v := value.(type) {
	case string:
		a.File = v
		return nil
	case []any:
		return kjson.Unmarshal(data, &a.Objects)
	case map[string]any:
		if v["kind"] != nil || v["apiVersion"] != nil {
			a.Objects = []map[string]any{v}
			return nil
		}
	}
	type source Apply
	return json.Unmarshal(data, (*source)(a))
}
