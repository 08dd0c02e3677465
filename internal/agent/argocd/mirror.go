package argocd

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

func mirrored(obj *argo.Object) bool {
	if obj == nil || argo.Ignored(obj) {
		return false
	}
	// A hub that is its own cluster has mirrors beside their sources.
	stamp, _ := argo.StampOf(obj)
	return stamp == nil || stamp.Cluster == ""
}

// mirror syncs one name on an autonomous cluster. It writes nothing there but requests.
func (w *work) mirror(ctx context.Context) (outcome, error) {
	if !mirrored(w.obj) {
		return w.removeMirror(ctx)
	}
	if w.item.uid != w.obj.GetUID() {
		scope, first, err := w.store.ReadScope(ctx, w.obj)
		if err != nil || first > 0 {
			return progressing("the object is being replaced"), err
		}
		w.item.uid, w.item.scope = w.obj.GetUID(), scope
	}
	identity := argo.Annotation(w.obj, argo.SourceUIDKey)
	state := link.ArgoState{Source: w.key.Source(), UID: w.item.uid, Scope: w.item.scope, Identity: identity}
	var status map[string]any
	var err error
	if w.key.Kind == argo.Application {
		err = w.takeRequests(ctx)
		argo.Progress(w.obj, &state)
		status = withChildrenIn(w.plan.view.Hub.Credentials.Cluster, argo.StatusOf(w.obj))
	}
	w.outbox.put(w.key, newParcel(state, status, argo.ContentOf(w.obj), w.entry))
	return delivered, err
}

func (w *work) takeRequests(ctx context.Context) error {
	if !w.linked || w.entry == nil || w.entry.offer.UID != w.item.uid || w.entry.offer.Requests == (link.ArgoRequests{}) {
		return nil
	}
	next := argo.Editable(w.obj)
	if err := argo.Take(next, w.entry.offer.Requests); err != nil || reflect.DeepEqual(next.Object, w.obj.Object) {
		return err
	}
	if err := w.store.Save(ctx, next, false); err != nil {
		return fmt.Errorf("pass a request to %s: %w", w.key, err)
	}
	w.obj = next
	return nil
}

// withChildrenIn returns a status whose child Applications are where the hub has their mirrors.
func withChildrenIn(namespace string, status map[string]any) map[string]any {
	var renamed map[string]any
	for i, resource := range argo.Maps(status, "resources") {
		if resource["group"] == "argoproj.io" && resource["kind"] == string(argo.Application) {
			if renamed == nil {
				renamed = runtime.DeepCopyJSON(status)
			}
			argo.Maps(renamed, "resources")[i]["namespace"] = namespace
		}
	}
	if renamed == nil {
		return status
	}
	return renamed
}

// removeMirror has the hub delete a mirror, if live reads show that its source was removed and not the scope under it.
func (w *work) removeMirror(ctx context.Context) (outcome, error) {
	w.outbox.put(w.key, nil)
	if w.item.forget(); w.entry == nil {
		return outcome{}, nil
	}
	if !w.linked {
		return progressing("waiting for the hub"), nil
	}
	live, unserved := w.store.Live(ctx, w.key)
	unreadable := unserved != nil && !guard.NotServed(unserved)
	if unreadable || mirrored(live) {
		return progressing("waiting for the cache").polled(), unserved
	}
	result := progressing("removing the mirror")
	if hold := link.Fingerprint(w.entry.offer.Source, w.entry.offer.UID, w.entry.scope); w.isReleased(w.plan, hold) {
		result.hold = hold
	} else {
		lost, err := w.entry.scope.Lost(ctx, w.store.Kube, w.key.Namespace, w.key.Kind.CRD())
		switch {
		case err != nil:
			return outcome{}, err
		case lost != "":
			message := "the source is missing, and " + lost + " was deleted on the cluster: 'fairlead cluster release' deletes the mirror"
			return outcome{state: link.Held, reason: v1alpha1.ReasonHeld, hold: hold, message: message}, nil
		case unserved != nil:
			return outcome{}, unserved
		}
	}
	w.outbox.put(w.key, newParcel(link.ArgoState{Source: w.entry.offer.Source, UID: w.entry.offer.UID, Gone: true}, nil, nil, w.entry))
	return result, nil
}
