package link

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// Limits on the exchange of Argo CD's objects.
const (
	// MaxArgoObjects bounds the Applications, projects and Secrets of one cluster, together.
	MaxArgoObjects = 10000
	// MaxArgoBatch bounds the items of one request.
	MaxArgoBatch = 250
	// ArgoBatchBytes is the size at which a batch of contents takes no further item.
	ArgoBatchBytes = 2 << 20
	// ArgoReportBytes bounds the data in a report of more than one item. With the items' other fields, it fits one request.
	ArgoReportBytes = MaxPartBytes * 2 / 3
)

// ArgoIndex is the part of an Index that is about Argo CD. It lists the sources that a managed cluster is to have, or
// the mirrors that the hub has of an autonomous one.
type ArgoIndex struct {
	// Spec has its defaults filled in.
	Spec v1alpha1.ArgoCD `json:"spec"`
	// Problem says why the entries are not known. The agent then keeps everything.
	Problem string      `json:"problem,omitempty"`
	Entries []ArgoEntry `json:"entries,omitempty"`
	Scopes  []Scope     `json:"grounds,omitempty"`

	// Tag changes with anything above. OrderedTag leaves out requests and mirrors, which follow from statuses and
	// which the ledger therefore does not order.
	Tag, OrderedTag string `json:"-"`
}

// ArgoEntry is one source as it stands, or what its mirror knows of it.
type ArgoEntry struct {
	// Source has the namespace and name that the source has on its own side.
	Source Source    `json:"source"`
	UID    types.UID `json:"uid"`
	Digest string    `json:"digest"`
	// Scope is a position in Scopes.
	Scope int `json:"ground,omitempty"`
	// Identity is set if the source asks to be known by something other than its UID.
	Identity string `json:"identity,omitempty"`
	// Namespace is set if the copy belongs outside Argo CD's own.
	Namespace string `json:"namespace,omitempty"`
	// Cascade means that the source is terminating with Argo CD's resources finalizer.
	Cascade  bool         `json:"cascade,omitempty"`
	Requests ArgoRequests `json:"requests,omitzero"`
}

// ArgoRequests is what people on the hub have asked of an Application. An id is new for each request.
type ArgoRequests struct {
	// Operation is JSON.
	Operation   string `json:"operation,omitempty"`
	OperationID string `json:"operationID,omitempty"`
	Refresh     string `json:"refresh,omitempty"`
	RefreshID   string `json:"refreshID,omitempty"`
	// HydrateTimestamp is new for each request to hydrate.
	Hydrate          string `json:"hydrate,omitempty"`
	HydrateTimestamp string `json:"hydrateTimestamp,omitempty"`
	// DeletionApproved means that the source is terminating, and has been approved for deletion since.
	DeletionApproved bool `json:"deletionApproved,omitempty"`
	// Terminate identifies the running operation that is to end.
	Terminate string `json:"terminate,omitempty"`
}

// Terminating is the Finding that a source is being deleted together with its workloads, and its scope is intact.
const Terminating Finding = "Terminating"

// ArgoContents has content by digest.
type ArgoContents map[string]json.RawMessage

// ArgoReport has the whole state of some objects. The hub answers once it has stored them, so it keeps no queue.
type ArgoReport struct {
	ID    ReportID    `json:"id"`
	Items []ArgoState `json:"items"`
}

// ArgoState is the state on the cluster that belongs to one source.
type ArgoState struct {
	Source Source    `json:"source"`
	UID    types.UID `json:"uid"`
	// Gone means that a live read found no copy of a terminating source, or no source of a mirror.
	Gone   bool     `json:"gone,omitempty"`
	Status ArgoPart `json:"status,omitzero"`
	// Taken has the ids of the latest requests that were passed to Argo CD. Operation, as JSON, and Refreshing are
	// what it still works on.
	Taken      []string `json:"taken,omitempty"`
	Operation  string   `json:"operation,omitempty"`
	Refreshing bool     `json:"refreshing,omitempty"`

	// These are for mirrors.
	Content  ArgoPart `json:"content,omitzero"`
	Identity string   `json:"identity,omitempty"`
	Scope    Scope    `json:"ground,omitzero"`
}

// ArgoPart is JSON that is left out when the hub should have it already.
type ArgoPart struct {
	Digest string          `json:"digest"`
	Data   json.RawMessage `json:"data,omitempty"`
}

// ArgoReceipt names the items of a report that the hub did not store.
type ArgoReceipt struct {
	// Need has those for which it lacks a part that was left out.
	Need   []Source          `json:"need,omitempty"`
	Failed map[Source]string `json:"failed,omitempty"`
}

// HoldsBeyondList is how many held deliveries the report has no status for.
func (r Report) HoldsBeyondList() int32 { return min(max(r.UnlistedHolds, 0), MaxArgoObjects) }
