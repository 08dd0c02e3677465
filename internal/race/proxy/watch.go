package proxy

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// maxDelayed is how many events a delayed stream buffers. Beyond it the server cuts the watch, as for any slow client.
const maxDelayed = 4096

// Event is a change on its way to a program. The snapshot that opens a watch-list stream is not made of Events.
type Event struct {
	Resource string
	Version  uint64
}

// gate returns a watch's body with each event passed by the Event hook.
func (p *Proxy) gate(r *http.Request, resp *http.Response, resource string) io.ReadCloser {
	ctx, upstream := r.Context(), resp.Body
	protobuf := strings.Contains(resp.Header.Get("Content-Type"), "protobuf")
	next := jsonFrames(upstream)
	if protobuf {
		next = protobufFrames(upstream)
	}
	// Draining goes on during a delay, since the server cuts slow watchers.
	frames := make(chan frame, maxDelayed)
	go func() {
		defer close(frames)
		defer upstream.Close()
		for f, err := next(); err == nil; f, err = next() {
			select {
			case frames <- f:
			case <-ctx.Done():
				return
			}
		}
	}()
	snapshot := r.URL.Query().Get("sendInitialEvents") == "true"
	body, out := io.Pipe()
	go func() {
		defer out.Close()
		for f := range frames {
			meta := metadata(f.event.Object.Raw)
			version, _ := strconv.ParseUint(meta.ResourceVersion, 10, 64) // an error event has none
			if f.event.Type == string(watch.Bookmark) {
				snapshot = snapshot && meta.Annotations[metav1.InitialEventsAnnotationKey] != "true"
			} else if !snapshot && version > 0 && !p.hooks.Event(ctx, Event{resource, version}) {
				if wire, err := expiredFrame(protobuf); err == nil {
					_, _ = out.Write(wire) // the stream ends either way
				}
				return
			}
			if _, err := out.Write(f.wire); err != nil {
				return
			}
		}
	}()
	return body
}
