package race

import (
	"context"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/proxy"
)

// armed is a fault within a run. trial.mu guards it.
type armed struct {
	fault Fault
	count int // occurrences of its sort of point so far
	// begun is set when the point is reached, and fired once the program has been disturbed.
	begun, fired bool
	step         int // the step during which it began

	// For faults that keep something back until they are released.
	withholding bool
	released    chan struct{}
	from        uint64 // the first resourceVersion that a hold keeps back
	overtaken   bool   // someone else has changed the held object again
}

// strike marks a fault as fired and says so in the timeline.
func (t *trial) strike(a *armed, format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a.fired = true
	t.note(entry{line: Line{Actor: string(a.fault.Kind), Text: fmt.Sprintf(format, args...), Fault: true}})
	t.activity.Add(1)
}

// due returns the fault whose point this write is. Until a write is committed nobody knows whether it changes
// anything, so a fault that comes before it takes the first attempt after the previous effective one.
func (t *trial) due(w *cluster.Write, committed bool) (found *armed) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.phase != exploring || len(t.faults) == 0 {
		return nil
	}
	p := writePoint(w)
	p.Key = t.baseline.Rename(p.Key)
	for _, a := range t.faults {
		if a.fault.sort() != p {
			continue
		}
		if a.count == a.fault.N-1 && a.fault.Kind.afterCommit() == committed && !a.begun && found == nil {
			a.begun, a.step, found = true, t.step, a
		}
		if committed {
			a.count++
		}
	}
	return found
}

// request is a program's write on its way.
type request struct {
	actor
	wire  *proxy.Write
	write cluster.Write
}

func (r *request) String() string { return r.write.Verb + " " + writePoint(&r.write).target() }

// intercept carries out a write, and any fault that is due at it.
func (t *trial) intercept(ctx context.Context, name, clusterName string, w *proxy.Write) *proxy.Reply {
	defer t.busy()()
	program := t.programs[name]
	program.spoke()
	r := &request{t.as(name, clusterName), w, cluster.Write{
		Key:   cluster.Key{Cluster: clusterName, Resource: w.Resource, Namespace: w.Namespace, Name: w.Name},
		Actor: name, Verb: w.Verb, Subresource: w.Subresource, GenerateName: w.GenerateName,
	}}
	if w.DryRun {
		reply, _ := w.Send(ctx) // no reply cuts the connection
		return reply
	}
	life := program.life()
	if a := t.due(&r.write, false); a != nil {
		switch a.fault.Kind {
		case CrashBefore:
			t.strike(a, "%s is killed before its %s", name, r)
			program.crash()
			return nil
		case LateCommit, LateCommitLong:
			t.strike(a, "%s's %s times out, but is still on its way", name, r)
			t.withhold(a)
			t.background(func() { r.commitLate(a) })
			return proxy.Failure(http.StatusGatewayTimeout, "the request timed out")
		default:
			r.interfere(a)
			life = nil // the write has left the program, so it arrives whatever the rival did to that
		}
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	if life != nil && life != program.life() {
		return nil // its sender was killed while it queued
	}
	reply, a := r.send()
	if a == nil {
		return reply
	}
	switch a.fault.Kind {
	case CrashAfter:
		t.strike(a, "%s is killed before it gets the reply", name)
		program.crash()
	case LostReplyRetry:
		t.strike(a, "%s gets 500 with Retry-After instead of the reply", name)
		reply = proxy.Failure(http.StatusInternalServerError, "the reply was lost")
		reply.Header.Set("Retry-After", "0")
		return reply
	default:
		t.strike(a, "%s never gets the reply", name)
	}
	return nil
}

// send forwards the write and returns the fault that is due after it. The caller holds t.writing.
func (r *request) send() (reply *proxy.Reply, due *armed) {
	r.commit(&r.write, func(ctx context.Context) metav1.Object {
		var err error
		if reply, err = r.wire.Send(ctx); err != nil {
			reply = nil
			r.stop(fmt.Errorf("forward %s's %s: %w", r.name, r, err))
			return nil
		}
		if reply.Code >= http.StatusMultipleChoices {
			r.refused(reply.Code)
			return nil
		}
		meta := reply.Metadata()
		return &meta
	})
	if reply != nil && r.programs[r.name] != nil && !r.wire.Guarded && r.write.Verb != "create" && !r.write.Key.Noise() {
		r.mu.Lock()
		r.unguarded[writePoint(&r.write)] = true
		r.mu.Unlock()
	}
	if r.write.Changed {
		due = r.due(&r.write, true)
	}
	return reply, due
}

// commit runs one write to its end even if the trial stops meanwhile, so that the wipe knows of it.
func (a actor) commit(w *cluster.Write, send func(context.Context) metav1.Object) {
	if a.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(a.ctx), time.Minute)
	defer cancel()
	if err := a.site().cluster.Commit(ctx, w, func() metav1.Object { return send(ctx) }); err != nil {
		a.stop(fmt.Errorf("follow %s's %s of %s: %w", w.Actor, w.Verb, w.Key, err))
	}
}

// refused notes a write that the server turned down. Only its first few repeats count as activity: under a held
// watch a program may retry for as long as the hold lasts.
func (r *request) refused(code int) {
	const counted = 3
	if r.write.Key.Noise() {
		return
	}
	text := fmt.Sprintf("%s: %d %s", r, code, http.StatusText(code))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.repeats[r.name+text]++; r.repeats[r.name+text] <= counted {
		r.note(entry{line: Line{Actor: r.name, Text: "failed to " + text}})
		r.activity.Add(1)
	}
}

func (r *request) commitLate(a *armed) {
	select {
	case <-r.ctx.Done():
		return
	case <-a.released:
	}
	defer r.busy()()
	r.writing.Lock()
	defer r.writing.Unlock()
	r.strike(a, "%s's %s arrives", r.name, r)
	r.send()
}
