package capi

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

// taskKind is work on a workload cluster.
type taskKind int

const (
	none taskKind = iota
	// install applies the agent's manifests, again and again until the agent has enrolled.
	install
	// identify reads the kube-system UID.
	identify
)

// taskID ties a task and its result to one source and one record, and never to their namesakes.
type taskID struct {
	kind           taskKind
	source, record types.UID
}

func (o observation) task(kind taskKind) taskID { return taskID{kind, o.source.UID, o.record.UID} }

type taskResult struct {
	message string
	// workload is the kube-system UID, if it could be read.
	workload string
}

type taskFunc func(context.Context) taskResult

type task struct {
	id     taskID
	stop   context.CancelFunc
	result taskResult
}

// tasks runs each import's task in a goroutine of its own, so that an unreachable cluster delays nothing else,
// not even its own removal.
type tasks struct {
	// done is told when a task has a new result.
	done    func(types.NamespacedName)
	running sync.WaitGroup

	mu    sync.Mutex
	byKey map[types.NamespacedName]*task
}

// ensure has the task running, and returns its last result.
func (ts *tasks) ensure(ctx context.Context, key types.NamespacedName, id taskID, work taskFunc) taskResult {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.byKey[key]; t != nil && t.id == id {
		return t.result
	} else if t != nil {
		t.stop()
	}
	ctx, stop := context.WithCancel(ctx)
	t := &task{id: id, stop: stop}
	ts.byKey[key] = t
	ts.running.Go(func() {
		pause := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: time.Minute}
		for result := (taskResult{}); id.kind == install || result.workload == ""; {
			if result = work(ctx); ctx.Err() != nil {
				return
			}
			ts.mu.Lock()
			t.result = result
			ts.mu.Unlock()
			ts.done(key)
			if !worker.Sleep(ctx, pause.Step()) {
				return
			}
		}
	})
	return taskResult{}
}

func (ts *tasks) result(key types.NamespacedName, id taskID) taskResult {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.byKey[key]; t != nil && t.id == id {
		return t.result
	}
	return taskResult{}
}

func (ts *tasks) stop(key types.NamespacedName) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.byKey[key]; t != nil {
		t.stop()
		delete(ts.byKey, key)
	}
}
