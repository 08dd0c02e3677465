// Package textfile reads text as people save it: with a byte order mark, as UTF-16, or with CRLF line ends.
// Read and ReadFrom refuse input over a limit, and pass the rest through Clean, which gives plain UTF-8.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text, cleaned. It refuses a file of more than limit bytes without reading the rest.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadFrom(f, path, limit)
}

// ReadFrom is Read for a stream, which errors call by name.
func ReadFrom(r io.Reader, name string, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", name, limit)
	}
	return Clean(data), nil
}

// Clean returns data as UTF-8 with LF line ends and no byte order mark.
func Clean(data []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}
