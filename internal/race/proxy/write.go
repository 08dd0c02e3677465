package proxy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/utils/ptr"
)

// maxBody is above the API server's own limit of 3 MiB, so that programs meet the server's answer.
const maxBody = 16 << 20

// Write is a request that may change state.
type Write struct {
	// Verb is create, update, patch, apply, delete or deletecollection.
	Verb string
	// Resource is the plural name with its group, such as "deployments.apps".
	Resource, Subresource string
	// Name is empty for a collection, and for a create that gives only GenerateName.
	Namespace, Name, GenerateName string
	// Guarded says that the request names the UID or the resourceVersion it means.
	Guarded bool
	DryRun  bool

	upstream *Upstream
	request  *http.Request
	body     []byte
}

// Reply is a complete HTTP response.
type Reply struct {
	Code   int
	Header http.Header
	Body   []byte
}

func (p *Proxy) serveWrite(w http.ResponseWriter, r *http.Request, info *request.RequestInfo, resource string) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		Failure(http.StatusRequestEntityTooLarge, "read the request: "+err.Error()).send(w)
		return
	}
	write := &Write{
		Verb: info.Verb, Resource: resource, Subresource: info.Subresource, Namespace: info.Namespace, Name: info.Name,
		DryRun: r.URL.Query().Has("dryRun"), upstream: p.upstream, request: r.Clone(r.Context()), body: body,
	}
	if resource == "namespaces" {
		write.Namespace = "" // the parser reports a Namespace as living in itself
	}
	write.inspect(r.Header.Get("Content-Type"))
	reply := p.hooks.Write(r.Context(), write)
	if reply == nil {
		panic(http.ErrAbortHandler)
	}
	reply.send(w)
}

func (w *Write) inspect(contentType string) {
	switch {
	case strings.HasPrefix(w.Verb, "delete"):
		var options metav1.DeleteOptions
		decode(w.body, &options)
		p := options.Preconditions
		if p != nil {
			w.Guarded = ptr.Deref(p.UID, "") != "" || ptr.Deref(p.ResourceVersion, "") != ""
		}
		w.DryRun = w.DryRun || len(options.DryRun) > 0
	case strings.Contains(contentType, "json-patch"):
		var operations []struct{ Op, Path string }
		_ = json.Unmarshal(w.body, &operations) // the server judges a bad patch
		for _, op := range operations {
			onIdentity := op.Path == "/metadata/uid" || op.Path == "/metadata/resourceVersion"
			if onIdentity && op.Op != "remove" {
				w.Guarded = true
			}
		}
	default:
		meta := metadata(w.body)
		w.Name, w.GenerateName = cmp.Or(w.Name, meta.Name), meta.GenerateName
		w.Guarded = meta.UID != "" || meta.ResourceVersion != ""
		if strings.Contains(contentType, "apply-patch") {
			w.Verb = "apply"
		}
	}
}

// Send forwards the write. It still works after the program has been answered or killed.
func (w *Write) Send(ctx context.Context) (*Reply, error) {
	target := *w.request.URL
	target.Scheme, target.Host = w.upstream.url.Scheme, w.upstream.url.Host
	r, err := http.NewRequestWithContext(ctx, w.request.Method, target.String(), bytes.NewReader(w.body))
	if err != nil {
		return nil, err
	}
	r.Header = w.request.Header
	resp, err := w.upstream.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return &Reply{resp.StatusCode, resp.Header, body}, err
}

// Metadata is that of the object in the reply, and empty if there is none.
func (r *Reply) Metadata() metav1.ObjectMeta { return metadata(r.Body) }

// Failure is a reply that carries a Kubernetes Status.
func Failure(code int32, message string) *Reply {
	body, _ := json.Marshal(status(code, "", message)) // a plain struct
	return &Reply{int(code), http.Header{"Content-Type": {"application/json"}}, body}
}

func status(code int32, reason metav1.StatusReason, message string) *metav1.Status {
	return &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	}
}

func (r *Reply) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Code)
	_, _ = w.Write(r.Body) // the program may be gone
}
