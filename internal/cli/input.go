package cli

import (
	"io"

	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

// readInput reads a text file that a flag names, where - is standard input.
func readInput(stdin io.Reader, path string, limit int64) ([]byte, error) {
	if path == "-" {
		return textfile.ReadFrom(stdin, inputName(path), limit)
	}
	return textfile.Read(path, limit)
}

// inputName is what messages call such a file.
func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}
