package nodes

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

var errNodeName = errors.New(
	"that is not a node name: use the name that 'kubectl get nodes' would show, of letters, digits, dashes and dots")

// ParseNode reads NAME or NAME=ADDRESS,...
func ParseNode(s string) (v1alpha1.ExpectedNode, error) {
	name, listed, hasAddresses := strings.Cut(s, "=")
	// Most likely a variable that was not set. Going on would trust the Node, which nobody chose.
	if hasAddresses && len(words(listed)) == 0 {
		return v1alpha1.ExpectedNode{}, fmt.Errorf(
			"%.80q has no address after the equals sign: give one, or the name alone to trust what the Node reports", s)
	}
	for _, part := range strings.FieldsFunc(listed, func(r rune) bool { return strings.ContainsRune(",;|", r) }) {
		for i, word := range words(part) {
			if i > 0 && dnsName(word) != "" {
				return v1alpha1.ExpectedNode{}, fmt.Errorf(
					"%.80q may be another node: give each node its own entry, or put a comma before a DNS name", word)
			}
		}
	}
	return newNode(name, words(listed))
}

func newNode(name string, listed []string) (node v1alpha1.ExpectedNode, err error) {
	// A kubelet registers its host's name in lower case.
	if node.Name = trim(name); dnsName(node.Name) != "" {
		node.Name = dnsName(node.Name)
	}
	if !validNodeName(node.Name) {
		return node, fmt.Errorf("%.80q: %w", name, errNodeName)
	}
	if node.Addresses, err = parseAddresses(listed); err != nil {
		return node, fmt.Errorf("node %s: %w", node.Name, err)
	}
	// Any word is a valid DNS name, so a note or a role would otherwise end up in a certificate.
	host, _, _ := strings.Cut(node.Name, ".")
	for _, word := range listed {
		if a := dnsName(word); a != "" && a != host && !strings.Contains(word, ".") {
			return node, fmt.Errorf("node %s: %.80q has no domain: remove it, or end it with a dot if it is a DNS name of this node",
				node.Name, word)
		}
	}
	return node, nil
}

// blank also covers what comes along unseen when text is copied from a page.
func blank(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

func trim(s string) string { return strings.TrimFunc(s, blank) }

func words(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return blank(r) || strings.ContainsRune(`,;|"`, r) })
}

// Merge drops nodes that are repeated exactly. It refuses two entries that differ, since either may be the mistake.
func Merge(listed []v1alpha1.ExpectedNode) (merged []v1alpha1.ExpectedNode, err error) {
	seen := map[string][]string{}
	for _, node := range listed {
		addresses := slices.Sorted(slices.Values(node.Addresses))
		if before, again := seen[node.Name]; !again {
			seen[node.Name], merged = addresses, append(merged, node)
		} else if !slices.Equal(before, addresses) {
			return nil, fmt.Errorf("node %s is listed twice, with addresses %v and %v: put them all in one entry", node.Name, before,
				addresses)
		}
	}
	if len(merged) > MaxNodes {
		return nil, fmt.Errorf("%d nodes are more than the limit of %d: use a pattern", len(merged), MaxNodes)
	}
	return merged, nil
}

// parseList reads one node from each line.
func parseList(lines []string) (listed []v1alpha1.ExpectedNode, err error) {
	for i, line := range lines {
		line, _, _ = strings.Cut(line, "#")
		if len(words(line)) == 0 {
			continue
		}
		node, err := parseLine(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		listed = append(listed, node)
	}
	return listed, nil
}

func parseLine(line string) (v1alpha1.ExpectedNode, error) {
	if strings.Contains(line, "=") {
		return ParseNode(line)
	}
	fields := words(line)
	if len(fields) > 1 && ipAddress(fields[0]) != "" && ipAddress(fields[1]) == "" {
		return v1alpha1.ExpectedNode{}, fmt.Errorf("%.80q begins with an address: put the node's name first", trim(line))
	}
	for _, field := range fields[1:] {
		// Read as an address, a second node's name or an unnamed column would let the node have a certificate for it.
		if ipAddress(field) == "" {
			return v1alpha1.ExpectedNode{}, fmt.Errorf("%.80q is not an IP address: put one node on each line as NAME=ADDRESS,..., "+
				"or add a header with the columns name and addresses", field)
		}
	}
	return newNode(fields[0], fields[1:])
}
