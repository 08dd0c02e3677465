package argocd

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"golang.org/x/time/rate"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	repairBurst  = 20
	repairPeriod = 2 * time.Second
)

func (it *item) forget() { it.uid, it.stamp, it.content, it.stored = "", nil, nil, "" }

func (it *item) keptAt(digest string) bool { return it.stamp != nil && it.stamp.Digest == digest }

// recall finds the content that a stamp stands for: in memory, in the index, or in a copy that has not drifted.
func (w *work) recall(stamp argo.Stamp) {
	if !w.item.keptAt(stamp.Digest) {
		w.item.content, w.item.stored = nil, ""
	}
	if w.item.stamp = &stamp; w.obj != nil {
		w.item.uid = w.obj.GetUID()
	}
	switch {
	case w.item.content != nil:
	case w.entry != nil && w.entry.offer.Digest == stamp.Digest:
		w.item.content = w.entry.content
	case w.obj != nil:
		if content := argo.ContentOf(w.obj); content.Digest() == stamp.Digest {
			w.item.content = content
		}
	}
}

func (w *work) stampFor() argo.Stamp {
	e := w.entry
	return argo.Stamp{
		Source: e.offer.Source, UID: e.offer.UID, Identity: e.identity(), On: w.key.Source(), Digest: e.offer.Digest,
		Scope: e.scope, Epoch: w.plan.view.Epoch, Essence: e.essence,
	}
}

func (w *work) apply(ctx context.Context) (outcome, error) {
	if !w.item.keptAt(w.entry.offer.Digest) && w.park(w.key) {
		return outcome{}, errParked
	}
	return delivered, w.write(ctx, w.stampFor(), w.entry.content, w.entry.offer.Requests)
}

// keep takes nothing from the hub.
func (w *work) keep(ctx context.Context, stamp argo.Stamp) error {
	canRecreate := w.item.content != nil && w.store.Serves(w.key.Kind)
	if w.obj == nil && !canRecreate {
		w.item.forget()
		return nil
	}
	return w.write(ctx, stamp, w.item.content, link.ArgoRequests{})
}

// write makes the copy match, with one request at most. Nil content leaves the content as it is.
func (w *work) write(ctx context.Context, stamp argo.Stamp, content *argo.Content, requests link.ArgoRequests) error {
	next, verb, differs := w.key.New(), "create", true
	known := w.item.keptAt(stamp.Digest)
	if w.obj != nil {
		digest := argo.ContentOf(w.obj).Digest()
		asStored := known && digest == w.item.stored
		next, verb, differs = argo.Editable(w.obj), "update", digest != stamp.Digest && !asStored
	}
	if content != nil && differs {
		if known && !w.item.mayRepair() {
			return errors.New("something on the cluster keeps changing " + w.key.String() + ", so its repairs are slowed down")
		}
		content.PutInto(next)
	}
	stamp.PutOn(next)
	if err := argo.Take(next, requests); err != nil {
		return err
	}
	if w.obj == nil || !reflect.DeepEqual(w.obj.Object, next.Object) {
		savePast := w.plan.view.SavePast
		if w.entry != nil {
			savePast = w.entry.savePast
		}
		if err := savePast(ctx); err != nil {
			return err
		}
		if err := w.store.Save(ctx, next, w.spec.CreateNamespace); err != nil {
			return fmt.Errorf("%s %s: %w", verb, w.key, err)
		}
		if w.obj = next; content != nil {
			w.item.stored = argo.ContentOf(next).Digest()
		}
	}
	if content != nil {
		w.item.uid, w.item.stamp, w.item.content = w.obj.GetUID(), &stamp, content
	}
	return nil
}

func (it *item) mayRepair() bool {
	if it.repairs == nil {
		it.repairs = rate.NewLimiter(rate.Every(repairPeriod), repairBurst)
	}
	return it.repairs.Allow()
}
