package nodes

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

const restartPause = 5 * time.Second

// Service approves for as long as it has a policy. Without one it makes no request at all.
type Service struct {
	opts     Options
	outcomes *prometheus.CounterVec
	wake     kube.Signal
	// found outlasts an approver, or a pause in the link would let a node be replaced again.
	found sync.Map

	mu     sync.Mutex
	source string
	policy *Policy
	// problem is why nothing is being approved under the policy that was set.
	problem error
	running *approver
	stop    context.CancelFunc
	// looked is true once the running approver has judged all that it found at its start.
	looked  bool
	changed func()
}

// NewService returns a service that is not yet running, and has no policy. Metrics may be nil.
func NewService(opts Options, metrics prometheus.Registerer) *Service {
	outcomes := promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "fairlead_node_requests_total", Help: "Kubelet certificate requests that reached an outcome.",
	}, []string{"kind", "outcome"})
	return &Service{opts: opts, wake: kube.NewSignal(), changed: func() {}, outcomes: outcomes}
}

// SetPolicy takes effect at once. Nil, or a policy with a mistake, stops all approval.
func (s *Service) SetPolicy(from *link.NodePolicy) {
	s.follow(from)
	if from == nil {
		s.found.Clear()
	}
}

// Pause stops all approval until the next SetPolicy, and remembers which machines were to be replaced.
func (s *Service) Pause() { s.follow(nil) }

func (s *Service) follow(from *link.NodePolicy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	source := link.Fingerprint(from)
	if source == s.source {
		return
	}
	s.source, s.policy, s.problem = source, nil, nil
	if from != nil {
		if s.policy, s.problem = NewPolicy(*from); s.problem != nil {
			s.opts.Log.Error("the node policy has a mistake; approving nothing", "cause", s.problem)
		}
	}
	switch {
	case s.running != nil && s.policy != nil:
		s.running.setPolicy(s.policy)
	case s.running != nil:
		s.stop()
		s.running = nil
	}
	s.wake.Raise()
	s.changed()
}

// Check says whether the credentials suffice for a policy.
func (s *Service) Check(ctx context.Context, policy *Policy) error {
	a, err := newApprover(s.opts, policy, nil, nil)
	if err != nil {
		return err
	}
	return a.access.check(ctx, policy)
}

// Run works until ctx ends, and calls changed whenever Status may have.
func (s *Service) Run(ctx context.Context, changed func()) {
	s.mu.Lock()
	s.changed = changed
	s.mu.Unlock()
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if s.runOnce(ctx, changed) != nil {
			retry = time.After(restartPause)
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
		case <-retry:
		}
	}
}

func (s *Service) runOnce(ctx context.Context, changed func()) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.mu.Lock()
	if s.policy == nil {
		s.mu.Unlock()
		return nil
	}
	a, err := newApprover(s.opts, s.policy, s.note, changed)
	if err == nil {
		a.found = &s.found
	}
	s.running, s.stop, s.looked = a, stop, false
	s.mu.Unlock()
	if err == nil {
		err = a.run(ctx, func(ctx context.Context) {
			s.setProblem(a, nil)
			<-ctx.Done()
		})
	}
	if ctx.Err() != nil {
		err = nil
	}
	s.setProblem(a, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = nil
	return err
}

func (s *Service) setProblem(from *approver, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != from || s.policy == nil {
		return
	}
	repeated := err != nil && s.problem != nil && s.problem.Error() == err.Error()
	if err != nil && !repeated {
		s.opts.Log.Error("cannot approve nodes; trying again", "cause", err)
	}
	s.problem = err
	s.changed()
}

func (s *Service) note(before, r Request) {
	// What was decided before this run began is no news.
	if !r.judged() || before.UID == "" || before.String() == r.String() {
		return
	}
	level := slog.LevelInfo
	if r.failed() || r.Outcome == Refused || r.Outcome == Pending {
		level = slog.LevelWarn
	}
	s.opts.Log.Log(context.Background(), level, "certificate request", "node", r.Node, "kind", r.Kind, "request", r.Name,
		"outcome", r.Outcome, "rule", r.Rule, "check", r.Check, "detail", r.Message)
	if before.Outcome != r.Outcome {
		s.outcomes.WithLabelValues(string(r.Kind), string(r.Outcome)).Inc()
	}
}

// state returns the approver only once its view is complete.
func (s *Service) state() (*approver, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.problem != nil || s.running == nil {
		return nil, s.problem
	}
	if s.looked = s.looked || s.running.settled(); !s.looked {
		return nil, nil
	}
	return s.running, nil
}

// Ready returns nil while requests are being approved.
func (s *Service) Ready(context.Context) error {
	a, err := s.state()
	if a == nil && err == nil {
		return errors.New("starting")
	}
	return err
}

// Status is nil without a policy, and until every request has been looked at: a first glimpse would make the hub
// rewrite a status that a restart has not changed.
func (s *Service) Status() *v1alpha1.NodesStatus {
	a, err := s.state()
	if err != nil {
		return &v1alpha1.NodesStatus{Problem: err.Error()}
	}
	if a == nil {
		return nil
	}
	status := &v1alpha1.NodesStatus{}
	for _, node := range a.progress(a.expectedNodes()) {
		if node.Joined {
			if status.Joined++; status.Joined <= link.MaxNamedNodes {
				status.JoinedNodes = append(status.JoinedNodes, node.Name)
			}
		} else if status.Waiting++; status.Waiting <= link.MaxNamedNodes {
			status.WaitingNodes = append(status.WaitingNodes, v1alpha1.WaitingNode{Name: node.Name, WaitsFor: node.WaitsFor})
		}
	}
	return status
}
