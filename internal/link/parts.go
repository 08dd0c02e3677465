package link

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/fairlead-io/fairlead/internal/platform/serve"
)

// A proxy before the hub may refuse a body above 1 MiB, as ingress-nginx does by default. So a larger report travels in
// parts: all but the last go to partPath, and the last goes to the report's own route, where the hub joins them. Nothing
// acts on a part, and an agent whose parts were lost begins again.

const (
	partPath = "/link/v1/part"

	// maxPartBytes bounds the body of any request to a hub that takes parts.
	maxPartBytes = 768 << 10
	// maxUploadBytes bounds the parts that the hub keeps for all agents together, and uploadLife the wait for a next part.
	maxUploadBytes = 256 << 20
	uploadLife     = time.Minute
	// partTries is how often a part is offered to a hub that says to slow down.
	partTries = 8
)

var errPartsLost = serve.Refuse(http.StatusConflict, "the hub lacks the earlier parts of this report: send it again")

// post sends a body, in parts if it is large.
func (c *Client) post(ctx context.Context, path string, body []byte) ([]byte, error) {
	if len(body) <= maxPartBytes {
		return c.do(ctx, http.MethodPost, path, body)
	}
	id := rand.Text()
	for offset := 0; ; offset += maxPartBytes {
		query := "?" + url.Values{"route": {path}, "upload": {id}, "offset": {strconv.Itoa(offset)}}.Encode()
		if len(body)-offset <= maxPartBytes {
			return c.postPart(ctx, path+query, body[offset:])
		}
		switch _, err := c.postPart(ctx, partPath+query, body[offset:offset+maxPartBytes]); {
		case serve.Refused(err, http.StatusNotFound):
			return c.do(ctx, http.MethodPost, path, body) // a hub from before there were parts
		case err != nil:
			return nil, err
		}
	}
}

// postPart waits out a rate limit, since beginning again would only use up more of it.
func (c *Client) postPart(ctx context.Context, path string, part []byte) (reply []byte, err error) {
	for range partTries {
		if reply, err = c.do(ctx, http.MethodPost, path, part); !serve.Refused(err, http.StatusTooManyRequests) {
			break
		}
	}
	return reply, err
}

// uploads has the parts of at most one report for each agent and route.
type uploads struct {
	mu      sync.Mutex
	pending map[uploadKey]*upload
}

type uploadKey struct{ cluster, route string }

type upload struct {
	id      string
	data    []byte
	touched time.Time
}

// position is where a request's body belongs.
type position struct {
	uploadKey
	id, offset string
}

func (s Server) positionOf(r *http.Request, route string) (position, error) {
	caller, err := callerOf(r, s.door.proofs)
	query := r.URL.Query()
	if err == nil && route != reportPath && route != argoReportPath {
		err = serve.Refuse(http.StatusBadRequest, "only a report may come in parts")
	}
	return position{uploadKey{caller.Cluster, route}, query.Get("upload"), query.Get("offset")}, err
}

func (s Server) takePart(w http.ResponseWriter, r *http.Request, _ Session) {
	at, err := s.positionOf(r, r.URL.Query().Get("route"))
	var part []byte
	if err == nil {
		part, err = serve.Body(r, maxPartBytes)
	}
	if err == nil {
		err = s.uploads.add(at, part)
	}
	if err != nil {
		serve.Error(w, err)
		return
	}
	serve.JSON(w, http.StatusOK, struct{}{})
}

// joinParts puts the earlier parts, if the request names any, before its body.
func (s Server) joinParts(r *http.Request) error {
	if !r.URL.Query().Has("upload") {
		return nil
	}
	at, err := s.positionOf(r, r.URL.Path)
	if err != nil {
		return err
	}
	earlier, err := s.uploads.take(at)
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(earlier), r.Body))
	return err
}

// endsAt reports whether a part at that position is the upload's next.
func (u *upload) endsAt(at position) bool {
	return u != nil && u.id == at.id && strconv.Itoa(len(u.data)) == at.offset
}

func (us *uploads) add(at position, part []byte) error {
	us.mu.Lock()
	defer us.mu.Unlock()
	maps.DeleteFunc(us.pending, func(_ uploadKey, u *upload) bool { return time.Since(u.touched) > uploadLife })
	if at.offset == "0" {
		us.pending[at.uploadKey] = &upload{id: at.id, touched: time.Now()}
	}
	held := 0
	for _, u := range us.pending {
		held += len(u.data)
	}
	switch u := us.pending[at.uploadKey]; {
	case !u.endsAt(at):
		return errPartsLost
	case len(u.data)+len(part) > maxReportBytes:
		delete(us.pending, at.uploadKey)
		return serve.Refuse(http.StatusRequestEntityTooLarge, "the report is larger than the limit of %d KiB: send less", maxReportBytes>>10)
	case held+len(part) > maxUploadBytes:
		delete(us.pending, at.uploadKey) // or all who have begun would wait for each other
		return serve.TooMany(maxComeBack, "too many large reports are under way")
	default:
		u.data, u.touched = append(u.data, part...), time.Now()
		return nil
	}
}

func (us *uploads) take(at position) ([]byte, error) {
	us.mu.Lock()
	defer us.mu.Unlock()
	u := us.pending[at.uploadKey]
	if !u.endsAt(at) {
		return nil, errPartsLost
	}
	delete(us.pending, at.uploadKey)
	return u.data, nil
}
