package helmrig

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fairlead-io/fairlead/internal/testing/pretend"
)

// auditPolicy logs writes outside the agent's namespace. It keeps the bodies of Jobs and Pods, since a hook is often
// deleted before anyone could read it.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  - {level: None, verbs: [get, list, watch]}
  - {level: None, namespaces: [fairlead-agent]}
  - {level: None, resources: [{group: "", resources: [events]}, {group: events.k8s.io}]}
  - {level: RequestResponse, resources: [{group: batch, resources: [jobs]}, {group: "", resources: [pods]}]}
  - {level: Metadata}
`

// releasePrefix starts the name of each Secret in which a release is recorded.
const releasePrefix = "sh.helm.release.v1."

// Ref names an object.
type Ref struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

// String gives "jobs shop/migrate".
func (r Ref) String() string {
	return r.Resource.GroupResource().String() + " " + strings.TrimPrefix(r.Namespace+"/", "/") + r.Name
}

// IsReleaseRecord reports whether the object is one of Helm's own Secrets.
func (r Ref) IsReleaseRecord() bool {
	return r.Resource.Resource == "secrets" && strings.HasPrefix(r.Name, releasePrefix)
}

// Action is what a write did.
type Action string

// The actions. Finish is the pretend kubelet's, on a Job or a Pod.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	Finish Action = "finish"
)

// Write is a request of Helm, the agent or the pretend kubelet that the API server carried out.
type Write struct {
	Action Action
	Object Ref
	// Body is the object after the write, for a Job or a Pod.
	Body map[string]any

	received time.Time
}

type auditLog struct {
	path   string
	offset int64
	// touched is all that was written since the last sweep.
	touched map[Ref]bool
}

type auditEvent struct {
	Verb, UserAgent, RequestURI string
	RequestReceivedTimestamp    time.Time
	ObjectRef                   struct{ APIGroup, APIVersion, Resource, Subresource, Namespace, Name string }
	ResponseStatus              struct{ Code int }
	ResponseObject              map[string]any
}

// Writes returns the writes since the last call, in the order in which they arrived.
func (c *Cluster) Writes() ([]Write, error) {
	file, err := os.Open(c.audit.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(c.audit.offset, io.SeekStart); err != nil {
		return nil, err
	}
	var writes []Write
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // a line without its end is still being written
			break
		}
		var event auditEvent
		if err := errors.Join(err, json.Unmarshal(line, &event)); err != nil {
			return nil, fmt.Errorf("read %s: %w", c.audit.path, err)
		}
		c.audit.offset += int64(len(line))
		if write, counts := event.write(); counts {
			writes, c.audit.touched[write.Object] = append(writes, write), true
		}
	}
	// A request is logged after its reply, by when the next one may have overtaken it.
	slices.SortStableFunc(writes, func(a, b Write) int { return a.received.Compare(b.received) })
	return writes, nil
}

func (e auditEvent) write() (w Write, counts bool) {
	target := e.ObjectRef
	if e.ResponseStatus.Code >= http.StatusMultipleChoices || target.Name == "" || strings.Contains(e.RequestURI, "dryRun=") {
		return w, false
	}
	resource := schema.GroupVersionResource{Group: target.APIGroup, Version: target.APIVersion, Resource: target.Resource}
	w = Write{Object: Ref{resource, target.Namespace, target.Name}, Body: e.ResponseObject, received: e.RequestReceivedTimestamp}
	if resource == namespaces {
		w.Object.Namespace = "" // the log has a Namespace inside itself
	}
	program, _, _ := strings.Cut(e.UserAgent, "/")
	switch {
	case program == pretend.UserAgent:
		w.Action = Finish
		return w, target.Resource == "jobs" || target.Resource == "pods"
	case e.ResponseStatus.Code == http.StatusCreated:
		w.Action = Create
	case e.Verb == "delete":
		w.Action = Delete
	default:
		w.Action = Update
	}
	return w, strings.EqualFold(program, "helm") || program == "fairlead"
}
