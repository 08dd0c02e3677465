package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"sigs.k8s.io/yaml"
)

// Format is the value of -o.
type Format string

func (f *Format) String() string { return cmp.Or(string(*f), "table") }

// Type names the value in help.
func (f *Format) Type() string { return "format" }

// Set refuses an unknown format.
func (f *Format) Set(value string) error {
	if !slices.Contains([]string{"table", "json", "yaml"}, value) {
		return errors.New("use table, json or yaml")
	}
	*f = Format(value)
	return nil
}

// Printer writes a command's output.
type Printer struct {
	Out    io.Writer
	Format Format
}

// Print writes value as JSON or YAML if that was asked for, and otherwise calls forPeople.
func (p Printer) Print(value any, forPeople func()) error {
	switch p.Format {
	case "json":
		encoder := json.NewEncoder(p.Out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case "yaml":
		data, err := yaml.Marshal(value)
		if err == nil {
			_, err = p.Out.Write(data)
		}
		return err
	}
	forPeople()
	return nil
}

// Line writes one line of text.
func (p Printer) Line(format string, args ...any) {
	fmt.Fprintln(p.Out, Printable(fmt.Sprintf(format, args...)))
}

// Table aligns rows, and shows an empty cell as a dash.
func (p Printer) Table(rows [][]string) {
	w := tabwriter.NewWriter(p.Out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(Printable(cell), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
}

// Printable keeps other people's text from steering the terminal or breaking a table.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, s)
}
