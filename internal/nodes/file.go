package nodes

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

const (
	// MaxFileBytes bounds a file of nodes.
	MaxFileBytes = 4 << 20
	// maxTitleLines is how many lines, comments aside, may come above a header.
	maxTitleLines = 10
)

// Headings, in lower case and without all but their letters. Those for the name come in order of preference.
var (
	nameHeadings    = []string{"nodename", "node", "name", "hostname", "host", "nodes", "names", "hostnames", "hosts"}
	addressHeadings = []string{
		"address", "addresses", "ip", "ips", "ipaddress", "ipaddresses", "ipv", "ipvaddress", "internalip", "externalip",
	}
	// An IP address under one of these is usually the resolver's, so only names are read.
	dnsHeadings = []string{"dns", "dnsname", "dnsnames", "fqdn", "internaldns", "externaldns"}
)

// ParseFile reads a list of nodes, or CSV with a header, from text that package textfile has cleaned.
func ParseFile(text []byte) (listed []v1alpha1.ExpectedNode, err error) {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSuffix(string(text), "\x1a"), "\r", "\n"), "\n")
	t, found := findHeader(lines)
	if found {
		if i := slices.IndexFunc(lines[:t.line], mayNameNode); i >= 0 {
			return nil, fmt.Errorf("line %d: %.80q may be a node, but is above the header: move it below, or put # before a title", i+1,
				trim(lines[i]))
		}
		clear(lines[:t.line+1]) // blanked, not cut, so that lines are counted as an editor counts them
	}
	if len(t.headings) > 1 {
		listed, err = t.parse(lines)
	} else {
		listed, err = parseList(lines)
	}
	if err != nil {
		return nil, err
	}
	if len(listed) == 0 {
		return nil, errors.New("it names no node: put one on each line, or give CSV with a name column")
	}
	return Merge(listed)
}

// mayNameNode is true for a line that cannot safely be passed over as a title.
func mayNameNode(line string) bool {
	line, _, _ = strings.Cut(line, "#")
	fields := words(strings.ReplaceAll(line, "=", " "))
	if len(fields) == 0 || strings.HasPrefix(trim(line), "sep=") {
		return false
	}
	if len(fields) == 1 && slices.Contains(nameHeadings, strings.ToLower(fields[0])) {
		return false
	}
	name, _, _ := strings.Cut(strings.Join(words(line), " "), "=")
	return dnsName(trim(name)) != "" || slices.ContainsFunc(fields, isIP)
}

func isIP(word string) bool { return ipAddress(word) != "" }

func isIPOrRange(word string) bool { return isIP(strings.Split(word, "/")[0]) }

// table is the layout of a CSV file.
type table struct {
	// line is the index of the header's line.
	line      int
	comma     rune
	headings  []string
	name      int
	addresses []int
}

func (t table) reader(lines []string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(strings.Join(lines, "\n")))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = t.comma, -1, t.comma != '\t'
	return r
}

func findHeader(lines []string) (t table, found bool) {
	titles, listLike := 0, false
	for i := 0; i < len(lines) && titles <= maxTitleLines; i++ {
		if len(words(lines[i])) == 0 || strings.HasPrefix(trim(lines[i]), "#") {
			continue
		}
		for _, comma := range ",;\t|" {
			candidate, ok := readHeader(lines[i], comma)
			widest := !found || len(candidate.headings) > len(t.headings)
			if ok && widest {
				t, found = candidate, true
			}
		}
		// A lone "node" is a node's name if a list has begun, and a title if a wider header follows.
		if found && len(t.headings) == 1 {
			if wider, ok := findWiderHeader(lines, i); ok {
				return wider, true
			}
			found = !listLike
		}
		if found {
			t.line = i
			return t, true
		}
		node, err := parseLine(lines[i])
		if err == nil && len(node.Addresses) > 0 && node.Name != "sep" {
			break // no title looks like that
		}
		titles, listLike = titles+1, listLike || err == nil
	}
	return table{}, false
}

func findWiderHeader(lines []string, after int) (table, bool) {
	for i := after + 1; i < min(len(lines), after+maxTitleLines); i++ {
		for _, comma := range ",;\t|" {
			if t, ok := readHeader(lines[i], comma); ok && len(t.addresses) > 0 {
				t.line = i
				return t, true
			}
		}
	}
	return table{}, false
}

func readHeader(line string, comma rune) (table, bool) {
	t := table{comma: comma, name: -1}
	cells, err := t.reader([]string{line}).Read()
	if err != nil {
		return t, false
	}
	for len(cells) > 0 && trim(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	t.headings = cells
	rank := len(nameHeadings)
	for column, cell := range cells {
		if slices.ContainsFunc(words(cell), isIP) {
			return t, false
		}
		// Digits count in a name's heading, or node-1 would be one; not in an address's, for ip2 and ipv6.
		if i := slices.Index(nameHeadings, squeeze(cell, unicode.IsDigit)); i >= 0 && i < rank {
			t.name, rank = column, i
		}
		if heading := squeeze(cell, unicode.IsLetter); slices.Contains(addressHeadings, heading) || slices.Contains(dnsHeadings, heading) {
			t.addresses = append(t.addresses, column)
		}
	}
	return t, t.name >= 0
}

// squeeze keeps a heading's letters, in lower case, and what else is asked for.
func squeeze(heading string, keep func(rune) bool) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || keep(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

func (t table) parse(lines []string) (listed []v1alpha1.ExpectedNode, err error) {
	r := t.reader(lines)
	r.Comment = '#'
	for {
		row, err := r.Read()
		if errors.Is(err, io.EOF) {
			return listed, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%w: save the file as CSV again", err)
		}
		repeatsHeader := len(row) >= len(t.headings) && slices.Equal(row[:len(t.headings)], t.headings)
		if trim(strings.Join(row, "")) == "" || repeatsHeader {
			continue
		}
		node, err := t.parseRow(row)
		if err != nil {
			line, _ := r.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		listed = append(listed, node)
	}
}

// parseRow never lets an address slip by unread, since a node with none gets the weakest check.
func (t table) parseRow(row []string) (none v1alpha1.ExpectedNode, _ error) {
	if t.name >= len(row) || trim(row[t.name]) == "" {
		return none, fmt.Errorf("column %.40q is empty: name the node, or remove the row", t.headings[t.name])
	}
	var listed []string
	unread := -1
	for column, cell := range row {
		switch {
		case column >= len(t.headings) && trim(cell) != "":
			return none, errors.New("the row has more cells than the header: put quotes around a cell with several addresses")
		case slices.Contains(t.addresses, column):
			namesOnly := slices.Contains(dnsHeadings, squeeze(t.headings[column], unicode.IsLetter))
			for _, word := range words(cell) {
				if namesOnly && isIP(word) {
					unread = column
				} else if word != "-" && word != "<none>" {
					listed = append(listed, word)
				}
			}
		case column != t.name && slices.ContainsFunc(words(cell), isIPOrRange):
			unread = column
		}
	}
	if len(listed) == 0 && unread >= 0 {
		return none, fmt.Errorf("the only address is in column %.40q, which is not read: "+
			"call the column addresses if it holds the node's own, or remove it", t.headings[unread])
	}
	if len(listed) == 0 && slices.Contains([]string{"total", "totals", "sum", "count"}, squeeze(row[t.name], unicode.IsDigit)) {
		return none, fmt.Errorf("%.40q looks like a row of totals: remove it, or give its address if it is a node", row[t.name])
	}
	return newNode(row[t.name], listed)
}
