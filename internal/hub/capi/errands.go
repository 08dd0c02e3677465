package capi

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// errandKind is work on a workload cluster.
type errandKind int

const (
	none errandKind = iota
	// install applies the agent's manifests, again and again until the agent has enrolled.
	install
	// identify reads the kube-system UID.
	identify
)

// errandID ties an errand and its result to one source and one record, and never to their namesakes.
type errandID struct {
	kind           errandKind
	source, record types.UID
}

func (w world) errand(kind errandKind) errandID { return errandID{kind, w.source.UID, w.record.UID} }

type errandResult struct {
	message string
	// workload is the kube-system UID, if it could be read.
	workload string
}

type errand struct {
	id     errandID
	stop   context.CancelFunc
	result errandResult
}

// errands runs each import's errand in a goroutine of its own, so that an unreachable cluster delays nothing else,
// not even its own removal.
type errands struct {
	// done is told when an errand has a new result.
	done    func(types.NamespacedName)
	running sync.WaitGroup

	mu    sync.Mutex
	byKey map[types.NamespacedName]*errand
}

// ensure has the errand running, and returns its last result.
func (es *errands) ensure(ctx context.Context, key types.NamespacedName, id errandID, task func(context.Context) errandResult) errandResult {
	es.mu.Lock()
	defer es.mu.Unlock()
	if e := es.byKey[key]; e != nil && e.id == id {
		return e.result
	} else if e != nil {
		e.stop()
	}
	ctx, stop := context.WithCancel(ctx)
	e := &errand{id: id, stop: stop}
	es.byKey[key] = e
	es.running.Go(func() {
		pause := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: time.Minute}
		for result := (errandResult{}); id.kind == install || result.workload == ""; {
			if result = task(ctx); ctx.Err() != nil {
				return
			}
			es.mu.Lock()
			e.result = result
			es.mu.Unlock()
			es.done(key)
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause.Step()):
			}
		}
	})
	return errandResult{}
}

func (es *errands) result(key types.NamespacedName, id errandID) errandResult {
	es.mu.Lock()
	defer es.mu.Unlock()
	if e := es.byKey[key]; e != nil && e.id == id {
		return e.result
	}
	return errandResult{}
}

func (es *errands) stop(key types.NamespacedName) {
	es.mu.Lock()
	defer es.mu.Unlock()
	if e := es.byKey[key]; e != nil {
		e.stop()
		delete(es.byKey, key)
	}
}
