package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"sigs.k8s.io/yaml"
)

// outputFormat is the value of -o.
type outputFormat string

func (f *outputFormat) String() string { return cmp.Or(string(*f), "table") }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(value string) error {
	if !slices.Contains([]string{"table", "json", "yaml"}, value) {
		return errors.New("use table, json or yaml")
	}
	*f = outputFormat(value)
	return nil
}

type printer struct {
	out    io.Writer
	format outputFormat
}

// print writes value as JSON or YAML if that was asked for, and otherwise calls forPeople.
func (p printer) print(value any, forPeople func()) error {
	switch p.format {
	case "json":
		encoder := json.NewEncoder(p.out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case "yaml":
		data, err := yaml.Marshal(value)
		if err == nil {
			_, err = p.out.Write(data)
		}
		return err
	}
	forPeople()
	return nil
}

func (p printer) line(format string, args ...any) {
	fmt.Fprintln(p.out, printable(fmt.Sprintf(format, args...)))
}

// table aligns rows, and shows an empty cell as a dash.
func (p printer) table(rows [][]string) {
	w := tabwriter.NewWriter(p.out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
}

// splitMessage parts a message from the log that it may end with. The log is indented, so that none of its lines can pass
// for one of ours.
func splitMessage(message string) (first string, log []string) {
	first, rest, _ := strings.Cut(message, "\n")
	for line := range strings.Lines(rest) {
		log = append(log, strings.TrimRightFunc("  | "+line, unicode.IsSpace))
	}
	return strings.TrimSpace(first), log
}

// printable keeps other people's text from steering the terminal or breaking a table.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, s)
}

func joinPairs(pairs map[string]string) string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		all = append(all, key+"="+pairs[key])
	}
	return strings.Join(all, ",")
}

// shellQuote makes s one word of a POSIX shell.
func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
