package nodes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

const (
	// gather merges a burst of changes into one look at the nodes.
	gather = 25 * time.Millisecond
	// finishLimit bounds how long Events and annotations may delay the end of a run.
	finishLimit = 5 * time.Second
	// maxResultRequests bounds a Result, however many unexpected nodes ask.
	maxResultRequests = 50_000
)

// Result is where a run of Await ended.
type Result struct {
	// Joined is true if every node has joined.
	Joined bool       `json:"joined"`
	Nodes  []Progress `json:"nodes"`
	// Requests are those of expected nodes, and other nodes' that were refused, oldest first.
	Requests []Request `json:"requests"`
}

// Observer hears of changes as they happen, from one goroutine.
type Observer struct {
	Request func(Request)
	Node    func(Progress)
}

// Await approves until every node that the policy names has joined, or ctx ends. A dry run ends once it has judged
// what is there. An error means that the work could not be done, and not that a node is missing.
func Await(ctx context.Context, opts Options, policy *Policy, observer Observer) (Result, error) {
	w := &waiter{policy: policy, observer: observer, history: map[types.UID]Request{}, lost: map[string]Request{}}
	changed := kube.NewSignal()
	a, err := newApprover(opts, policy, w.note, changed.Raise)
	if err != nil {
		return Result{}, err
	}
	names, done := policy.namedNodes(), false
	err = a.run(ctx, func(ctx context.Context) {
		for ctx.Err() == nil {
			// Asked first: what was settled before the look is in it.
			settled := opts.DryRun && a.settled()
			w.look(a.progress(names))
			joined := !opts.DryRun && w.result.Joined
			if done = settled || joined; done {
				for _, name := range names {
					a.reconsider(name) // a look can be ahead of the event that queues the node's annotations
				}
				a.finish(finishLimit)
				return
			}
			select {
			case <-ctx.Done():
			case <-changed:
				worker.Sleep(ctx, gather)
			}
		}
	})
	w.tell()
	w.result.Requests = slices.AppendSeq([]Request{}, maps.Values(w.history))
	slices.SortFunc(w.result.Requests, func(a, b Request) int { return newestFirst(b, a) })
	switch ended := ctx.Err() != nil && !errors.Is(err, ErrAccess); {
	case done, ended && w.result.Nodes != nil:
		return w.result, nil
	case ended:
		return w.result, errors.New("the time ran out before the cluster's requests and Nodes could be read: check that " +
			opts.Config.Host + " answers")
	}
	return w.result, err
}

// waiter keeps the story of one run.
type waiter struct {
	policy   *Policy
	observer Observer
	result   Result
	history  map[types.UID]Request
	// lost has the requests that are gone, by name.
	lost map[string]Request

	mu   sync.Mutex
	news []Request
}

func (w *waiter) note(_, after Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.news = append(w.news, after)
}

// tell moves the news into the history.
func (w *waiter) tell() {
	w.mu.Lock()
	news := w.news
	w.news = nil
	w.mu.Unlock()
	for _, r := range news {
		// A watch reports a deletion before it can know that the name will be taken again.
		if gone, ok := w.lost[r.Name]; ok && gone.UID != r.UID {
			delete(w.lost, r.Name)
			w.record(gone.with(Replaced, "", "", ""))
		}
		_, known := w.history[r.UID]
		if known || r.Outcome == Refused || w.policy.expect(r.Node) != nil {
			w.record(r)
		}
	}
}

func (w *waiter) record(r Request) {
	before, known := w.history[r.UID]
	if known || len(w.history) < maxResultRequests {
		w.history[r.UID] = r
		if r.Outcome == Gone {
			w.lost[r.Name] = r
		}
	}
	if r.judged() && before.String() != r.String() && w.observer.Request != nil {
		w.observer.Request(r)
	}
}

func (w *waiter) look(nodes []Progress) {
	w.tell()
	joined := true
	for i, node := range nodes {
		joined = joined && node.Joined
		changed := w.result.Nodes == nil || w.result.Nodes[i] != node
		if changed && w.observer.Node != nil {
			w.observer.Node(node)
		}
	}
	w.result.Joined, w.result.Nodes = joined, nodes
}
