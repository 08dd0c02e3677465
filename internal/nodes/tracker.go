package nodes

import (
	"cmp"
	"slices"
	"sync"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// tracker knows what became of each kubelet request that exists.
type tracker struct {
	run string
	// changed is called under the lock, so that changes arrive in order. A request that is gone has its last.
	changed func(before, after Request)

	mu     sync.Mutex
	byName map[string]Request
	byNode map[string]sets.Set[string]
	// unserved has the nodes that lost a serving request before it had a certificate, and have got none since.
	unserved sets.Set[string]
}

func newTracker(run string, changed func(before, after Request)) *tracker {
	return &tracker{
		run: run, changed: changed, byName: map[string]Request{}, byNode: map[string]sets.Set[string]{}, unserved: sets.New[string](),
	}
}

// observe takes in a request from the watch, where a namesake can arrive as an update.
func (t *tracker) observe(csr *certificatesv1.CertificateSigningRequest) Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	before, known := t.byName[csr.Name]
	if known && before.UID != csr.UID {
		t.remove(before, Replaced)
	}
	after := before
	if before.UID != csr.UID {
		before, after = Request{}, newRequest(csr)
		if t.byNode[after.Node] == nil {
			t.byNode[after.Node] = sets.New[string]()
		}
		t.byNode[after.Node].Insert(after.Name)
	}
	after = after.seen(csr, t.run)
	t.store(before, after)
	return after
}

func (t *tracker) store(before, after Request) {
	t.byName[after.Name] = after
	if after.Kind == Serving && !after.impostor && after.Issued && !before.Issued {
		t.unserved.Delete(after.Node)
	}
	if before != after {
		t.changed(before, after)
	}
}

// forget drops the request of that name.
func (t *tracker) forget(name string, outcome Outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r, known := t.byName[name]; known {
		t.remove(r, outcome)
	}
}

func (t *tracker) remove(r Request, outcome Outcome) {
	delete(t.byName, r.Name)
	if t.byNode[r.Node].Delete(r.Name).Len() == 0 {
		delete(t.byNode, r.Node)
	}
	if r.Kind == Serving && !r.impostor && !r.Issued {
		t.unserved.Insert(r.Node)
	}
	if !r.Issued && !r.failed() {
		t.changed(r, r.with(outcome, "", "", ""))
	}
}

// conclude notes what came of judging a request, unless the watch has brought its fate meanwhile.
func (t *tracker) conclude(after Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if before := t.byName[after.Name]; before.UID == after.UID && before.open() {
		t.store(before, after)
	}
}

func (t *tracker) get(name string) Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byName[name]
}

func (t *tracker) wentUnserved(node string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unserved.Has(node)
}

// of returns a node's requests, newest first.
func (t *tracker) of(node string) (requests []Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name := range t.byNode[node] {
		requests = append(requests, t.byName[name])
	}
	slices.SortFunc(requests, newestFirst)
	return requests
}

// where returns the requests that match, newest first.
func (t *tracker) where(match func(Request) bool) (requests []Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.byName {
		if match(r) {
			requests = append(requests, r)
		}
	}
	slices.SortFunc(requests, newestFirst)
	return requests
}

func newestFirst(a, b Request) int {
	return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(b.Name, a.Name))
}
