package console

import (
	"io"

	"github.com/fairlead-io/fairlead/internal/platform/textfile"
)

// ReadInput reads a text file that a flag names, where - is standard input.
func ReadInput(stdin io.Reader, path string, limit int64) ([]byte, error) {
	if path == "-" {
		return textfile.ReadFrom(stdin, InputName(path), limit)
	}
	return textfile.Read(path, limit)
}

// InputName is what messages call such a file.
func InputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}
