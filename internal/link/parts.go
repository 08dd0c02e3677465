package link

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strconv"

	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// A proxy before the hub may refuse a body above 1 MiB, as ingress-nginx does by default. So a larger report travels in
// parts: all but the last go to PartPath, and the last goes to the report's own route, where the hub joins them. Nothing
// acts on a part, and an agent whose parts were lost begins again.

// partTries is how often a part is offered to a hub that says to slow down.
const partTries = 8

// post sends a body, in parts if it is large.
func (c *Client) post(ctx context.Context, path string, body []byte) ([]byte, error) {
	if len(body) <= MaxPartBytes {
		return c.do(ctx, http.MethodPost, path, body)
	}
	id := rand.Text()
	for offset := 0; ; offset += MaxPartBytes {
		query := "?" + url.Values{"route": {path}, "upload": {id}, "offset": {strconv.Itoa(offset)}}.Encode()
		if len(body)-offset <= MaxPartBytes {
			return c.postPart(ctx, path+query, body[offset:])
		}
		switch _, err := c.postPart(ctx, PartPath+query, body[offset:offset+MaxPartBytes]); {
		case httperr.Refused(err, http.StatusNotFound):
			return c.do(ctx, http.MethodPost, path, body) // a hub from before there were parts
		case err != nil:
			return nil, err
		}
	}
}

// postPart waits out a rate limit, since beginning again would only use up more of it.
func (c *Client) postPart(ctx context.Context, path string, part []byte) (reply []byte, err error) {
	for range partTries {
		if reply, err = c.do(ctx, http.MethodPost, path, part); !httperr.Refused(err, http.StatusTooManyRequests) {
			break
		}
	}
	return reply, err
}
