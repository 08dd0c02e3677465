package argocd

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

const (
	// reportPeriod is the least time from the start of one report to that of the next, which merges a burst of changes.
	reportPeriod = 20 * time.Millisecond
	// sweepPeriod bounds how long a status stays wrong that someone changed on the hub. A sweep sends digests alone.
	sweepPeriod  = 30 * time.Second
	shortestRest = 50 * time.Millisecond
	longestRest  = 10 * time.Second
)

// parcel is the latest state of one object. It does not change once made, and shares its status with the cache.
type parcel struct {
	// state has digests, and no data.
	state   link.ArgoState
	status  map[string]any
	content *argo.Content
	// fingerprint covers the entry too: when that changes, the hub may no longer have what it was sent.
	fingerprint string
}

func newParcel(state link.ArgoState, status map[string]any, content *argo.Content, about *entry) *parcel {
	if status != nil {
		state.Status.Digest = argo.Encode(status).Digest
	}
	if content != nil {
		state.Content.Digest = content.Digest()
	}
	var offer link.ArgoEntry
	if about != nil {
		offer = about.offer
	}
	return &parcel{state, status, content, link.Fingerprint(state, offer)}
}

// slot is what the hub is to know, and what it was last told, about one object.
type slot struct {
	latest *parcel
	// told is the state that the hub last stored, if there is one, and need says that it asked for all the data.
	told    *link.ArgoState
	need    bool
	failure string
}

// outbox sends states that changed. It keeps one state per object, so a slow hub gets the latest and nothing queues.
type outbox struct {
	// hub returns nil while no index is in force. Changed is called whenever state may have news.
	hub     func() *link.Client
	changed func()
	log     *slog.Logger
	wake    kube.Signal

	mu    sync.Mutex
	slots map[argo.Key]*slot
	// due has the slots to send, in the order in which they changed, so that a busy object starves no other.
	due   []argo.Key
	isDue map[argo.Key]bool
}

func newOutbox(hub func() *link.Client, changed func(), log *slog.Logger) *outbox {
	return &outbox{hub: hub, changed: changed, log: log, wake: kube.NewSignal(), slots: map[argo.Key]*slot{}, isDue: map[argo.Key]bool{}}
}

// put replaces what is to be said about an object. Nil means nothing.
func (o *outbox) put(key argo.Key, p *parcel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if p == nil {
		delete(o.slots, key)
		return
	}
	s := o.slots[key]
	if s == nil {
		s = &slot{}
		o.slots[key] = s
	}
	if s.latest == nil || s.latest.fingerprint != p.fingerprint {
		o.makeDue(key)
	}
	s.latest = p
}

// makeDue needs the lock.
func (o *outbox) makeDue(key argo.Key) {
	if !o.isDue[key] {
		o.due, o.isDue[key] = append(o.due, key), true
	}
	o.wake.Raise()
}

// sweep has the hub compare every state with its own.
func (o *outbox) sweep() { o.resend(func(*slot) bool { return true }) }

func (o *outbox) resend(chosen func(*slot) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for key, s := range o.slots {
		if chosen(s) {
			o.makeDue(key)
		}
	}
}

// state says whether the hub has ever stored an object's state, and why it last could not.
func (o *outbox) state(key argo.Key) (stored bool, failure string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if s := o.slots[key]; s != nil {
		return s.told != nil, s.failure
	}
	return true, ""
}

func (o *outbox) run(ctx context.Context) {
	id, sweeps := link.ReportID{Run: rand.Text()}, time.NewTicker(sweepPeriod)
	defer sweeps.Stop()
	var retry <-chan time.Time
	var began time.Time
	for rest := shortestRest; ; {
		select {
		case <-ctx.Done():
			return
		case <-sweeps.C:
			o.sweep()
		case <-retry:
			retry = nil
			o.resend(func(s *slot) bool { return s.failure != "" })
		case <-o.wake:
		}
		time.Sleep(reportPeriod - time.Since(began))
		hub := o.hub()
		if hub == nil {
			continue
		}
		keys, report := o.pack()
		if len(keys) == 0 {
			continue
		}
		id.Seq++
		report.ID, began = id, time.Now()
		receipt, err := hub.ArgoReport(ctx, report)
		if err != nil && ctx.Err() == nil {
			o.log.Warn("could not report on Argo CD's objects", "cause", err)
		}
		switch failed := o.unpack(keys, report, receipt, err); {
		case err != nil:
			worker.Sleep(ctx, rest)
			rest = min(2*rest, longestRest)
		case failed && retry == nil:
			retry, rest = time.After(rest), min(2*rest, longestRest)
		case retry == nil && len(receipt.Need) == 0:
			rest = shortestRest
		}
	}
}

// pack takes the next batch. A part travels only if it has changed since the hub stored one, or the hub asked for it.
func (o *outbox) pack() (keys []argo.Key, report link.ArgoReport) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for size := 0; len(o.due) > 0 && len(keys) < link.MaxArgoBatch; o.due = o.due[1:] {
		key := o.due[0]
		s := o.slots[key]
		if s == nil {
			delete(o.isDue, key)
			continue
		}
		state := s.latest.state
		sendStatus, sendContent := s.need, s.need
		if s.told != nil && !s.need {
			sendStatus, sendContent = s.told.Status.Digest != state.Status.Digest, s.told.Content.Digest != state.Content.Digest
		}
		if s.latest.status != nil && sendStatus {
			state.Status = argo.Encode(s.latest.status)
		}
		if s.latest.content != nil && sendContent {
			state.Content = argo.Encode(s.latest.content)
		}
		size += len(state.Status.Data) + len(state.Content.Data) + len(state.Operation)
		if size > link.ArgoReportBytes && len(keys) > 0 {
			break
		}
		delete(o.isDue, key)
		keys, report.Items = append(keys, key), append(report.Items, state)
	}
	if len(o.due) > 0 {
		o.wake.Raise()
	}
	return keys, report
}

// unpack records what became of a batch, and reports whether the hub failed to store some of it.
func (o *outbox) unpack(keys []argo.Key, report link.ArgoReport, receipt link.ArgoReceipt, err error) (failed bool) {
	need := map[link.Source]bool{}
	for _, source := range receipt.Need {
		need[source] = true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for i, key := range keys {
		s, sent := o.slots[key], report.Items[i]
		switch failure := receipt.Failed[sent.Source]; {
		case s == nil:
		case err != nil, need[sent.Source]:
			s.need = s.need || err == nil
			o.makeDue(key)
		case failure != "":
			if failed = true; s.failure != failure {
				o.changed()
			}
			s.failure = failure
		default:
			if s.failure != "" || s.told == nil {
				o.changed()
			}
			sent.Status.Data, sent.Content.Data = nil, nil
			s.told, s.need, s.failure = &sent, false, ""
		}
	}
	return failed
}
