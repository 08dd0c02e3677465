package argo

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fairlead-io/fairlead/internal/link"
)

// Argo CD's requests have no ids, so the hub marks each with a nonce before it travels. The cluster stores the id in
// the write that passes the request on, and the hub clears a request only for a report that names its id.
const (
	// TakenKey is the annotation on the cluster that has the latest ids.
	TakenKey = "fairlead.io/taken.v1"
	// RefreshNonceKey is the annotation on the hub that marks a refresh.
	RefreshNonceKey = "fairlead.io/refresh.v1"
	// markName is the item of operation.info that marks an operation on the hub.
	markName = "fairlead.io/request.v1"
	// echoPrefix begins the mark of an operation that the hub only shows. The rest is its fingerprint, so that an edit
	// makes it a request.
	echoPrefix = "cluster:"

	maxTaken         = 8
	phaseRunning     = "Running"
	phaseTerminating = "Terminating"
)

// operationOf returns a copy of an Application's operation without its mark, and the mark.
func operationOf(app *Object) (operation map[string]any, mark string) {
	if operation = Field[map[string]any](app.Object, "operation"); operation == nil {
		return nil, ""
	}
	operation = runtime.DeepCopyJSON(operation)
	var info []any
	for _, item := range Maps(operation, "info") {
		if item["name"] == markName {
			mark = Field[string](item, "value")
		} else {
			info = append(info, item)
		}
	}
	if delete(operation, "info"); info != nil {
		operation["info"] = info
	}
	return operation, mark
}

func setOperation(app *Object, operation map[string]any, mark string) {
	operation["info"] = append(Field[[]any](operation, "info"), map[string]any{"name": markName, "value": mark})
	app.Object["operation"] = operation
}

func echoMark(operation map[string]any) string {
	return echoPrefix + link.Fingerprint(withoutZeros(operation))
}

// run returns an Application's operationState, and what tells it from earlier and later ones.
func run(status map[string]any) (state map[string]any, id string) {
	state = Field[map[string]any](status, "operationState")
	return state, link.Fingerprint(state["startedAt"], withoutZeros(state["operation"]))
}

// Asked is what an Application on the hub asks for.
type Asked struct {
	Requests link.ArgoRequests
	// These requests cannot travel before Mark.
	unmarkedOperation, unmarkedRefresh, unmarkedHydrate bool
	// strayNonce would be taken for the mark of the next refresh.
	strayNonce bool
}

// AskedOf reads an Application on the hub. The nonce stands in for an annotation that a controller has removed.
func AskedOf(app *Object, refreshNonce string) (a Asked) {
	switch operation, mark := operationOf(app); {
	case operation == nil, mark == echoMark(operation):
	case mark == "", strings.HasPrefix(mark, echoPrefix):
		a.unmarkedOperation = true
	default:
		a.Requests.Operation, a.Requests.OperationID = string(Encode(operation).Data), link.Fingerprint(mark, withoutZeros(operation))
	}
	stored := Annotation(app, RefreshNonceKey)
	if stored != "" {
		refreshNonce = stored
	}
	switch refresh := Annotation(app, RefreshKey); {
	case refresh == "":
		a.strayNonce = stored != ""
	case refreshNonce == "":
		a.unmarkedRefresh = true
	default:
		a.Requests.Refresh, a.Requests.RefreshID = refresh, link.Fingerprint(refreshNonce, refresh+Annotation(app, RefreshTimestampKey))
	}
	switch hydrate, timestamp := Annotation(app, HydrateKey), Annotation(app, HydrateTimestampKey); {
	case hydrate == "":
	case timestamp == "":
		a.unmarkedHydrate = true
	default:
		a.Requests.Hydrate, a.Requests.HydrateTimestamp = hydrate, timestamp
	}
	a.Requests.DeletionApproved = deletionApproved(app)
	if state, id := run(StatusOf(app)); state["phase"] == phaseTerminating {
		a.Requests.Terminate = id
	}
	return a
}

// NeedsMark reports whether Mark has anything to do.
func (a Asked) NeedsMark() bool {
	return a.unmarkedOperation || a.unmarkedRefresh || a.unmarkedHydrate || a.strayNonce
}

// Mark gives each new request of the Application that a was read from its nonce.
func (a Asked) Mark(app *Object) {
	if a.unmarkedOperation {
		operation, _ := operationOf(app)
		setOperation(app, operation, rand.Text())
	}
	if a.unmarkedHydrate {
		Annotate(app, HydrateTimestampKey, time.Now().UTC().Format(time.RFC3339Nano))
	}
	switch {
	case a.unmarkedRefresh:
		Annotate(app, RefreshNonceKey, rand.Text())
	case a.strayNonce:
		Annotate(app, RefreshNonceKey, "")
	}
}

// Settle puts a cluster's state into the Application that a was read from, and keeps every request that the state does
// not answer. A nil status leaves the status as it is.
func (a Asked) Settle(app *Object, state link.ArgoState, status map[string]any) error {
	if status != nil {
		if reported, id := run(status); id == a.Requests.Terminate && reported["phase"] == phaseRunning {
			reported["phase"] = phaseTerminating
		}
		if delete(app.Object, "status"); len(status) > 0 {
			app.Object["status"] = status
		}
	}
	if a.Requests.RefreshID != "" && slices.Contains(state.Taken, a.Requests.RefreshID) && !state.Refreshing {
		Annotate(app, RefreshKey, "")
		Annotate(app, RefreshNonceKey, "")
		Annotate(app, RefreshTimestampKey, "")
	}
	// Nothing waits for the end of a hydration: Argo CD never removes the request from an Application that has no hydrator.
	if a.Requests.Hydrate != "" && slices.Contains(state.Taken, hydrateID(a.Requests)) {
		Annotate(app, HydrateKey, "")
		Annotate(app, HydrateTimestampKey, "")
	}
	untaken := a.Requests.OperationID != "" && !slices.Contains(state.Taken, a.Requests.OperationID)
	if a.unmarkedOperation || untaken {
		return nil
	}
	// Argo CD's API terminates only an operation that it can see, so the cluster's own are shown too.
	if delete(app.Object, "operation"); state.Operation != "" {
		operation, err := parseOperation(state.Operation)
		if err != nil {
			return err
		}
		app.Object["operation"] = operation
		Echo(app, app)
	}
	return nil
}

// Echo has an Application on the hub show the operation of another, without asking for it.
func Echo(app, of *Object) {
	if operation, _ := operationOf(of); operation != nil {
		setOperation(app, operation, echoMark(operation))
	} else {
		delete(app.Object, "operation")
	}
}

// NewOperation reports whether next has an operation that before has not, marks aside.
func NewOperation(before, next *Object) bool {
	was, _ := operationOf(before)
	is, _ := operationOf(next)
	return is != nil && echoMark(is) != echoMark(was)
}

func parseOperation(text string) (operation map[string]any, err error) {
	if kjson.Unmarshal([]byte(text), &operation) != nil || operation == nil {
		return nil, errors.New("the operation is not a JSON object")
	}
	return operation, nil
}

// Take passes to an Application on the cluster the requests that it has not had. Each waits for Argo CD to finish the
// one before, since the controller would clear both.
func Take(app *Object, r link.ArgoRequests) error {
	before := strings.Fields(Annotation(app, TakenKey))
	taken := before
	state, id := run(StatusOf(app))
	if id == r.Terminate && state["phase"] == phaseRunning {
		status := runtime.DeepCopyJSON(StatusOf(app)) // an Editable shares it with the cache
		app.Object["status"], state = status, Field[map[string]any](status, "operationState")
		state["phase"] = phaseTerminating
	}
	idle := app.Object["operation"] == nil && state["phase"] != phaseTerminating
	if idle && r.OperationID != "" && !slices.Contains(taken, r.OperationID) {
		operation, err := parseOperation(r.Operation)
		if err != nil {
			return err
		}
		app.Object["operation"], taken = operation, append(taken, r.OperationID)
		// As Argo CD's API does. Some controllers merge the new state into the old, so that an earlier prune lives on.
		if state != nil {
			status := maps.Clone(StatusOf(app))
			delete(status, "operationState")
			app.Object["status"] = status
		}
	}
	if r.RefreshID != "" && !slices.Contains(taken, r.RefreshID) && Annotation(app, RefreshKey) == "" {
		Annotate(app, RefreshKey, r.Refresh)
		taken = append(taken, r.RefreshID)
	}
	if r.Hydrate != "" && !slices.Contains(taken, hydrateID(r)) {
		Annotate(app, HydrateKey, r.Hydrate)
		Annotate(app, HydrateTimestampKey, r.HydrateTimestamp)
		taken = append(taken, hydrateID(r))
	}
	if len(taken) > len(before) {
		Annotate(app, TakenKey, strings.Join(trimTaken(taken, r), " "))
	}
	return nil
}

func hydrateID(r link.ArgoRequests) string { return link.Fingerprint(r.Hydrate, r.HydrateTimestamp) }

// trimTaken forgets the oldest ids, but none that the hub still asks for: that request would run again.
func trimTaken(taken []string, r link.ArgoRequests) []string {
	open, excess := []string{r.OperationID, r.RefreshID, hydrateID(r)}, len(taken)-maxTaken
	return slices.DeleteFunc(taken, func(id string) bool {
		if excess <= 0 || slices.Contains(open, id) {
			return false
		}
		excess--
		return true
	})
}

// Progress fills in how far an Application on the cluster is with its requests.
func Progress(app *Object, state *link.ArgoState) {
	state.Taken, state.Refreshing = strings.Fields(Annotation(app, TakenKey)), Annotation(app, RefreshKey) != ""
	if operation, _ := operationOf(app); operation != nil {
		state.Operation = string(Encode(operation).Data)
	}
}
