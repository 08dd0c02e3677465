package race

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
)

// writer sends one write at a time, whoever makes it, so that each change in the history has its cause.
type writer struct {
	// ctx and stop are the trial's.
	ctx      context.Context
	stop     context.CancelCauseFunc
	activity *activity
	// mu is locked from sending a write until its effect is in the history, so "before" and "after" are exact.
	mu sync.Mutex
}

// adminWrite makes a request with an administrator's client.
type adminWrite func(context.Context, dynamic.ResourceInterface) (*cluster.Object, error)

// commit runs one write to its end even if the trial stops meanwhile, so that the wipe knows of it.
func (wr *writer) commit(as actor, w *cluster.Write, send func(context.Context) metav1.Object) {
	if wr.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(wr.ctx), time.Minute)
	defer cancel()
	if err := as.site().cluster.Commit(ctx, w, func() metav1.Object { return send(ctx) }); err != nil {
		wr.stop(fmt.Errorf("follow %s's %s of %s: %w", w.Actor, w.Verb, w.Key, err))
	}
}

// write makes one write as an administrator, in turn with the programs' writes.
func (wr *writer) write(as actor, t cluster.Type, w cluster.Write, send adminWrite) (err error) {
	defer wr.activity.busy()()
	wr.mu.Lock()
	defer wr.mu.Unlock()
	w.Actor = as.name
	wr.commit(as, &w, func(ctx context.Context) metav1.Object {
		var object *cluster.Object
		if object, err = send(ctx, as.site().cluster.Client(t, w.Key.Namespace)); err != nil {
			return nil
		}
		return cmp.Or(object, &cluster.Object{})
	})
	return cmp.Or(context.Cause(wr.ctx), err)
}

func (wr *writer) patchObject(as actor, t cluster.Type, key cluster.Key, subresource string, how types.PatchType, patch []byte) error {
	w, options := cluster.Write{Key: key, Verb: "patch", Subresource: subresource}, metav1.PatchOptions{FieldManager: "race-" + as.name}
	if how == types.ApplyPatchType {
		w.Verb, options.Force, options.FieldValidation = "apply", new(true), metav1.FieldValidationStrict
	}
	var path []string
	if subresource != "" {
		path = []string{subresource}
	}
	return wr.write(as, t, w, func(ctx context.Context, client dynamic.ResourceInterface) (*cluster.Object, error) {
		return client.Patch(ctx, key.Name, how, patch, options, path...)
	})
}

func (wr *writer) deleteObject(as actor, t cluster.Type, key cluster.Key) error {
	w := cluster.Write{Key: key, Verb: "delete"}
	return wr.write(as, t, w, func(ctx context.Context, client dynamic.ResourceInterface) (*cluster.Object, error) {
		return nil, client.Delete(ctx, key.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})
}

// lookUp finds an object once the write under way is recorded: a program may react to that write before the mirror has it.
func (wr *writer) lookUp(as actor, key cluster.Key) *cluster.Object {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	return as.site().cluster.Get(key)
}
