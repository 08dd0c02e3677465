package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
)

// stayLinked follows the hub until ctx ends, and starts over whenever a new install document is applied.
func (a *Agent) stayLinked(ctx context.Context, r *reconciler, facts *facts) error {
	for pause := new(link.Backoff); ; {
		err := a.linkOnce(ctx, r, facts)
		if errors.Is(err, errNewerFormat) {
			return err
		}
		if err != nil {
			a.unlinked(ctx, r, err)
		} else {
			pause = new(link.Backoff)
		}
		if !pause.Wait(ctx) {
			return nil
		}
	}
}

// linkOnce enrols and follows the hub with one set of settings. It returns nil when they change.
func (a *Agent) linkOnce(ctx context.Context, r *reconciler, facts *facts) error {
	s, err := readSettings(ctx, a.kube)
	if err != nil {
		return err
	}
	base, err := s.transport()
	if err != nil {
		return err
	}
	defer base.CloseIdleConnections()
	transport := http.RoundTripper(base)
	if a.opts.WrapLink != nil {
		transport = a.opts.WrapLink(base)
	}
	hub, err := a.enrol(ctx, s, transport)
	if err != nil && !errors.Is(err, errEnrolmentRefused) {
		return err
	}

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	background.Go(func() { s.watch(ctx, a.kube, stop) })
	defer stop()
	defer r.unlink()
	defer a.opts.Nodes.Pause()
	defer a.argoCD().Follow(nil)
	if err != nil {
		a.unlinked(ctx, r, err)
		<-ctx.Done()
		return nil
	}
	reporter := newReporter(hub, r, facts)
	background.Go(func() { reporter.run(ctx) })
	a.follow(ctx, hub, r, reporter)
	return nil
}

// follow polls until ctx ends.
func (a *Agent) follow(ctx context.Context, hub *link.Client, r *reconciler, reporter *reporter) {
	for pause := new(link.Backoff); ctx.Err() == nil; {
		poll := r.nextPoll()
		poll.Reported = reporter.latest()
		reply, err := hub.Poll(ctx, poll)
		if err == nil && reply.Index != nil {
			err = a.receive(ctx, hub, r, reply.Index)
		}
		switch {
		case httperr.Refused(err, http.StatusNotFound) && reply.Index != nil:
			pause.Wait(ctx) // the index moved on before its content was fetched
		case err != nil:
			a.unlinked(ctx, r, err)
			pause.Wait(ctx)
		default:
			if reply.NeedReport {
				reporter.resend(poll.Reported)
			}
			if a.Ready(ctx) != nil {
				a.setTrouble(nil)
				a.log.Info("linked", "hub", hub.Hub, "cluster", hub.Credentials.Cluster)
			}
			pause = new(link.Backoff)
		}
	}
}

// receive fetches all of an index's content before acting on any, since one source may claim what another drops.
func (a *Agent) receive(ctx context.Context, hub *link.Client, r *reconciler, index *link.Index) error {
	if len(index.Entries) > link.MaxDeliveries {
		return fmt.Errorf("%d Bundles select this cluster and the limit is %d: merge some", len(index.Entries), link.MaxDeliveries)
	}
	past, err := r.store.knownPast().next(index)
	if err != nil {
		return err
	}
	next := &view{hub: hub, past: past, tag: index.Tag, released: index.Released, retries: index.Retries, suspended: index.Suspended, offers: map[link.Source]*offer{}}
	for _, entry := range index.Entries {
		o := &offer{Entry: entry, fingerprint: link.Fingerprint(entry), reportAs: entry.ID(), input: entry.Input()}
		if o.rendering, err = r.renderingFor(ctx, hub, o); err != nil {
			return fmt.Errorf("fetch the content of %s: %w", entry.Source, err)
		}
		next.offers[entry.Source] = o
	}
	if err := r.store.enter(ctx, past); err != nil {
		return err
	}
	a.opts.Nodes.SetPolicy(index.Nodes)
	a.followArgo(hub, r.store, index)
	r.link(next)
	return nil
}

// unlinked notes that the hub cannot be followed, and logs each cause once.
func (a *Agent) unlinked(ctx context.Context, r *reconciler, cause error) {
	r.unlink()
	a.opts.Nodes.Pause() // the policy may have changed, and an approval cannot be taken back
	a.argoCD().Follow(nil)
	if last := a.Ready(ctx); ctx.Err() == nil && (last == nil || last.Error() != cause.Error()) {
		a.log.Error("no link to the hub; keeping everything as it is", "cause", cause)
	}
	a.setTrouble(cause)
}
