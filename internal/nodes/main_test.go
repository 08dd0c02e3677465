package nodes

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest/kubelet"
)

func TestMain(m *testing.M) { os.Exit(kubetest.Main(m)) }

var (
	must       = kubetest.Must
	eventually = kubetest.Eventually
)

// stage is a real API server and signer, with no request and no Node.
type stage struct {
	*testing.T
	kubelet.Cluster
	// wire lies between the approver and the API server.
	wire *kubetest.Wire
	opts Options
}

func newStage(t *testing.T) *stage {
	plane := kubetest.Shared(t, "only")
	cluster, err := kubelet.Connect(t.Context(), plane.Config())
	must(t, err)
	must(t, cluster.DeleteAllOf(t.Context(), &kubelet.CSR{}))
	must(t, cluster.DeleteAllOf(t.Context(), &corev1.Node{}))
	s := &stage{T: t, Cluster: cluster, wire: &kubetest.Wire{}}
	s.opts = Options{Config: s.wire.Config(plane.Config()), Log: slog.New(slog.DiscardHandler)}
	return s
}

// expecting takes nodes as the command line does.
func expecting(nodes ...string) (policy link.NodePolicy) {
	for _, s := range nodes {
		node, err := ParseNode(s)
		if err != nil {
			panic(err)
		}
		policy.Spec.Expected = append(policy.Spec.Expected, node)
	}
	return policy
}

func compile(t testing.TB, from link.NodePolicy) *Policy {
	t.Helper()
	policy, err := NewPolicy(from)
	must(t, err)
	return policy
}

// run is one call of Await.
type run struct {
	*stage
	stop   func()
	ended  chan struct{}
	result Result
	err    error

	mu       sync.Mutex
	requests map[types.UID]Request
	nodes    map[string]Progress
}

func (s *stage) await(from link.NodePolicy) *run {
	ctx, stop := context.WithTimeout(s.Context(), kubetest.Patience)
	r := &run{stage: s, stop: stop, ended: make(chan struct{}), requests: map[types.UID]Request{}, nodes: map[string]Progress{}}
	policy, opts := compile(s, from), s.opts
	go func() {
		defer close(r.ended)
		r.result, r.err = Await(ctx, opts, policy, Observer{
			Request: func(request Request) { r.locked(func() { r.requests[request.UID] = request }) },
			Node:    func(node Progress) { r.locked(func() { r.nodes[node.Name] = node }) },
		})
	}()
	s.Cleanup(func() { stop(); <-r.ended })
	return r
}

func (r *run) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// sees waits for a request's outcome, with each part in its line.
func (r *run) sees(csr *kubelet.CSR, outcome Outcome, parts ...string) {
	r.Helper()
	eventually(r, func() (err error) {
		r.locked(func() {
			err = contains(fmt.Sprintf("<%s> %s", r.requests[csr.UID].Outcome, r.requests[csr.UID]),
				append(parts, "<"+string(outcome)+">")...)
		})
		return err
	})
}

func (r *run) waitsFor(node string, parts ...string) {
	r.Helper()
	eventually(r, func() (err error) {
		r.locked(func() { err = contains(r.nodes[node].WaitsFor, parts...) })
		return err
	})
}

// joined waits for the run to end by itself, with every node joined.
func (r *run) joined() Result {
	r.Helper()
	<-r.ended
	if must(r, r.err); !r.result.Joined {
		r.Fatalf("not joined: %+v", r.result)
	}
	return r.result
}

// giveUp ends the run as a timeout does, and fails if it took the nodes for joined.
func (r *run) giveUp() Result {
	r.Helper()
	r.stop()
	<-r.ended
	if must(r, r.err); r.result.Joined {
		r.Fatalf("joined: %+v", r.result)
	}
	return r.result
}

func (result Result) outcome(csr *kubelet.CSR) Outcome {
	if i := slices.IndexFunc(result.Requests, func(r Request) bool { return r.UID == csr.UID }); i >= 0 {
		return result.Requests[i].Outcome
	}
	return ""
}

// service runs continuous approval until the function that it returns is called.
func (s *stage) service(policy *link.NodePolicy) (*Service, func()) {
	service := NewService(s.opts, nil)
	service.SetPolicy(policy)
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() { service.Run(ctx, func() {}) })
	stop := func() { cancel(); running.Wait() }
	s.Cleanup(stop)
	return service, stop
}

func (s *stage) status(service *Service, parts ...string) (status *v1alpha1.NodesStatus) {
	s.Helper()
	eventually(s, func() error {
		status = service.Status()
		return contains(fmt.Sprintf("%+v", status), parts...)
	})
	return status
}

func (s *stage) ask(csr *kubelet.CSR) *kubelet.CSR {
	s.Helper()
	must(s, s.Ask(s.Context(), csr))
	return csr
}

func (s *stage) register(name string, addresses ...string) {
	s.Helper()
	must(s, s.Register(s.Context(), name, addresses...))
}

// live returns the request that has csr's name now.
func (s *stage) live(csr *kubelet.CSR) *kubelet.CSR {
	s.Helper()
	live := &kubelet.CSR{}
	must(s, s.Get(s.Context(), client.ObjectKeyFromObject(csr), live))
	return live
}

func (s *stage) issued(csr *kubelet.CSR) (live *kubelet.CSR) {
	s.Helper()
	eventually(s, func() error {
		if live = s.live(csr); len(live.Status.Certificate) == 0 {
			return fmt.Errorf("%s has no certificate: %+v", csr.Name, live.Status)
		}
		return nil
	})
	return live
}

func (s *stage) wantPending(csr *kubelet.CSR) {
	s.Helper()
	if conditions := s.live(csr).Status.Conditions; len(conditions) > 0 {
		s.Fatalf("%s was decided: %+v", csr.Name, conditions)
	}
}

func (s *stage) events(csr *kubelet.CSR) (messages []string) {
	var events corev1.EventList
	must(s, s.List(s.Context(), &events, client.MatchingFields{"involvedObject.uid": string(csr.UID)}))
	for _, e := range events.Items {
		messages = append(messages, e.Message)
	}
	return messages
}

// refused waits for an Event with each part, and wants the request still pending.
func (s *stage) refused(csr *kubelet.CSR, parts ...string) {
	s.Helper()
	eventually(s, func() error { return contains(strings.Join(s.events(csr), "\n"), parts...) })
	s.wantPending(csr)
}

func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from %.1000q", part, text)
		}
	}
	return nil
}

func equal(t interface {
	Helper()
	Fatalf(string, ...any)
}, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}
