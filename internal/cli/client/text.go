package client

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// splitMessage parts a message from the log that it may end with. The log is indented, so that none of its lines can pass
// for one of ours.
func splitMessage(message string) (first string, log []string) {
	first, rest, _ := strings.Cut(message, "\n")
	for line := range strings.Lines(rest) {
		log = append(log, strings.TrimRightFunc("  | "+line, unicode.IsSpace))
	}
	return strings.TrimSpace(first), log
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
