package argocd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// Writers are handed out first come, first served, so a busy agent delays another by one write at most.
const (
	writersPerAgent = 32
	allWriters      = 128
)

// errNeed means that a part of a state was left out, and the hub does not have it.
var errNeed = errors.New("the hub lacks a part that was left out")

// reportTurn takes one agent's reports, one at a time and in order.
type reportTurn struct {
	turn chan struct{}
	last link.ReportID
}

// Accept answers only once the states are stored. So the hub has one report per agent in memory, and queues nothing.
func (o *Offer) Accept(ctx context.Context, read func() (link.ArgoReport, error)) (link.ArgoReceipt, error) {
	receipt := link.ArgoReceipt{Failed: map[link.Source]string{}}
	if o.index.Problem != "" {
		return receipt, httperr.Refuse(http.StatusServiceUnavailable, "%s", o.index.Problem)
	}
	select {
	case <-ctx.Done():
		return receipt, ctx.Err()
	case o.reports.turn <- struct{}{}:
		defer func() { <-o.reports.turn }()
	}
	report, err := read()
	if err != nil {
		return receipt, err
	}
	if o.reports.last.Covers(report.ID) {
		return receipt, httperr.Refuse(http.StatusConflict, "a later report has overtaken this one")
	}
	o.reports.last = report.ID

	var mu sync.Mutex
	var items errgroup.Group
	items.SetLimit(writersPerAgent)
	for _, state := range report.Items {
		items.Go(func() error {
			if err := o.exchange.writers.Acquire(ctx, 1); err != nil {
				return err
			}
			err := again(ctx, func() error { return o.store(ctx, state) })
			o.exchange.writers.Release(1)
			mu.Lock()
			defer mu.Unlock()
			if errors.Is(err, errNeed) {
				receipt.Need = append(receipt.Need, state.Source)
			} else if err != nil {
				receipt.Failed[state.Source] = fmt.Sprintf("%.500s", err.Error())
			}
			return nil
		})
	}
	return receipt, items.Wait()
}

func (o *Offer) store(ctx context.Context, state link.ArgoState) error {
	key, ok := argo.ParseSource(state.Source)
	if !ok || key.Kind == argo.Secret || state.UID == "" {
		return errors.New("that names no Application or AppProject")
	}
	if o.from.to.spec.Mode == v1alpha1.ArgoCDAutonomous {
		return o.mirror(ctx, key, state)
	}
	// A state about anything but a source in this cluster's index is late, or none of its business.
	entry, offered := o.entry(key)
	if !offered || key.Kind != argo.Application || entry.UID != state.UID {
		return nil
	}
	app, err := o.exchange.store.Get(ctx, key)
	switch {
	case err != nil || app == nil || app.GetUID() != state.UID:
		return err
	case state.Gone && entry.Cascade:
		return o.exchange.release(ctx, app)
	case state.Gone:
		return nil
	}
	return o.settle(ctx, app, argo.Editable(app), state)
}

// settle puts a state into next, and stores that if it differs from before, which is nil for a new object.
func (o *Offer) settle(ctx context.Context, before, next *argo.Object, state link.ArgoState) error {
	key := argo.KeyOf(next)
	if key.Kind == argo.Application {
		var status map[string]any
		switch {
		case argo.Encode(argo.StatusOf(next)).Digest == state.Status.Digest:
		case state.Status.Data == nil:
			return errNeed
		default:
			if err := argo.Decode(state.Status, &status); err != nil {
				return err
			}
		}
		asked := o.exchange.refreshes.askedOf(next)
		if err := asked.Settle(next, state, status); err != nil {
			return err
		}
		if asked.Requests.RefreshID != "" && argo.Annotation(next, argo.RefreshKey) == "" {
			o.exchange.refreshes.nonceByUID.Delete(next.GetUID())
		}
	}
	if before == nil {
		delete(next.Object, "operation") // the agent reports again when its index has the mirror
	} else if argo.NewOperation(before, next) {
		// The mark must fit what the server stores. An operation that lost a field there would count as a request.
		stored, err := o.exchange.store.Try(ctx, next)
		if err != nil {
			return fmt.Errorf("write %s on the hub: %w", key, err)
		}
		argo.Echo(next, stored)
	}
	if before != nil && reflect.DeepEqual(before.Object, next.Object) {
		return nil
	}
	if err := o.exchange.store.Save(ctx, next, o.from.to.spec.CreateNamespace && key.Kind == argo.Application); err != nil {
		return fmt.Errorf("write %s on the hub: %w", key, err)
	}
	return nil
}
