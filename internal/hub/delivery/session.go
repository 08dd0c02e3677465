package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/gateway"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/serve"
)

// enrolmentLag is how long an unknown agent's request waits for the cache to learn of its enrolment.
const enrolmentLag = time.Second

// promptFleet is how many clusters a hub answers in time even when all call at once. Each further one may add a millisecond.
const promptFleet = 1000

// session serves one request of one authenticated agent.
type session struct {
	*term
	cluster    string
	credential credential
}

// Authenticate checks an agent's token against its Cluster.
func (s *Service) Authenticate(ctx context.Context, caller gateway.Caller) (gateway.Session, error) {
	t, err := s.current()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, enrolmentLag)
	defer cancel()
	for checked := (credential{}); ; {
		snap := t.published.Load()
		if m := snap.members[caller.Cluster]; m.credential() != checked {
			checked = m.credential()
			if checked == (credential{}) {
				return nil, link.ErrNotEnrolled
			}
			if err := caller.Verify(m.cluster.EnrolledAgent()); !errors.Is(err, link.ErrNotEnrolled) {
				return session{t, caller.Cluster, checked}, err
			}
		}
		select {
		case <-snap.superseded:
		case <-ctx.Done():
			return nil, link.ErrNotEnrolled
		}
	}
}

// CutOff refuses the agent that a Cluster had, without waiting for the cache to learn that it no longer has it.
func (s *Service) CutOff(before *v1alpha1.Cluster) {
	if t, err := s.current(); err == nil {
		t.agents.with(before.Name, credentialOf(before), (*agent).dismiss)
	}
}

// Recheck is CutOff on the word of another replica, which counts only if a live read bears it out. It reads nothing
// unless the caller knows the Cluster's UID and its agent's key, and then only within limit.
func (s *Service) Recheck(ctx context.Context, name string, uid types.UID, publicKey string, limit *serve.Limiter) error {
	t, err := s.current()
	if err != nil {
		return err
	}
	doubted := credential{uid, publicKey}
	if !t.agents.with(name, doubted, func(*agent) {}) {
		return nil
	}
	done, err := limit.Enter(ctx, name, 1)
	if err != nil {
		return err
	}
	defer done()
	var live v1alpha1.Cluster
	if err := s.kube.Get(ctx, client.ObjectKey{Name: name}, &live); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read Cluster %s: %w", name, err)
	}
	if credentialOf(&live) != doubted || live.DeletionTimestamp != nil {
		t.agents.with(name, doubted, (*agent).dismiss)
	}
	return nil
}

// Poll answers as soon as the agent lacks the current index or the hub lacks the agent's report. When ctx ends
// first, the reply is empty.
func (s session) Poll(ctx context.Context, poll link.Poll) (link.PollReply, error) {
	s.agents.with(s.cluster, s.credential, func(a *agent) { a.beginPoll(poll, s.agents.silence) })
	defer s.agents.with(s.cluster, s.credential, func(a *agent) { a.polls, a.lastSeen = a.polls-1, time.Now() })
	for {
		var reply link.PollReply
		var wake <-chan struct{}
		// The channel is taken before the snapshot, so that no change falls between the two.
		enrolled := s.agents.with(s.cluster, s.credential, func(a *agent) {
			wake = a.wake
			reply.NeedReport = poll.Reported.Seq > 0 && (a.report == nil || !a.report.ID.Covers(poll.Reported))
		})
		snap := s.published.Load()
		m := snap.members[s.cluster]
		if !enrolled || m.credential() != s.credential {
			return link.PollReply{}, link.ErrNotEnrolled
		}
		reply.SlackMillis = max(0, len(snap.members)-promptFleet)
		if poll.Tag != m.tag+snap.argo.tag(s.cluster) || poll.Term != snap.timeline.Term {
			s.offer(&reply, snap, m, poll)
		}
		if reply.Index != nil || reply.NeedReport {
			return reply, nil
		}
		select {
		case <-wake:
		case <-s.ended:
			return reply, errNotLeading
		case <-ctx.Done():
			return reply, nil
		}
	}
}

// offer puts the index into a reply: as its differences from the agent's if that is known, with small new content.
func (s session) offer(reply *link.PollReply, snap *snapshot, m *member, poll link.Poll) {
	var base *member
	tag := m.tag + snap.argo.tag(s.cluster)
	s.agents.with(s.cluster, s.credential, func(a *agent) {
		if poll.Have == a.sentTag {
			base = a.sent
		}
		a.sent, a.sentTag, reply.ReportDelayMillis = m, tag, a.reportDelayMillis
		a.reportDelayMillis = 0
	})
	if poll.Have == tag {
		base = m
	}
	var changed []*source
	short := base != nil
	if short {
		changed, short = link.Changes(base.sources, m.sources,
			func(s **source) link.Source { return (*s).entry.Source }, func(a, b **source) bool { return (*a).fingerprint == (*b).fingerprint })
	}
	if !short {
		reply.Index = snap.index(m, poll.Term)
		return
	}
	differences := *m
	differences.sources = changed
	reply.Index, reply.Since, reply.Contents = snap.index(&differences, poll.Term), poll.Have, map[string][]byte{}
	room := link.MaxInlineBytes
	for _, next := range changed {
		if had := base.source(next.entry.Source); len(next.content) > 0 && len(next.content) <= room && (had == nil || had.entry.Digest != next.entry.Digest) {
			reply.Contents[next.entry.Digest] = next.content
			room -= len(next.content)
		}
	}
}

// Content serves only what the agent's own index names.
func (s session) Content(digest string) ([]byte, error) {
	m := s.published.Load().members[s.cluster]
	if m.credential() != s.credential || !s.agents.with(s.cluster, s.credential, func(*agent) {}) {
		return nil, link.ErrNotEnrolled
	}
	for _, source := range m.sources {
		if source.entry.Digest == digest {
			return source.content, nil
		}
	}
	return nil, httperr.Refuse(http.StatusNotFound, "this cluster's index does not name that content, or no longer does")
}
