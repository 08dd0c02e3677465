package serve

import (
	"io"
	"slices"
)

// ChunkBytes bounds one write to a long-lived connection. HTTP/2 and TLS keep, for as long as a connection lasts,
// buffers the size of the largest frame that ever crossed it.
const ChunkBytes = 4 << 10

// Chunked writes in pieces of ChunkBytes.
type Chunked struct{ io.Writer }

func (c Chunked) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, ChunkBytes) {
		n, err := c.Writer.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
