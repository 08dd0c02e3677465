package nodes

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

const (
	fieldManager = "fairlead-nodes"
	// Workers is how many requests are decided at once.
	Workers         = 16
	followUpWorkers = 4
	addressIndex    = "address"

	firstRetry   = 100 * time.Millisecond
	longestRetry = 10 * time.Second
)

// Options say where and how to approve. Config and Log are required.
type Options struct {
	Config *rest.Config
	Log    *slog.Logger
	// DryRun judges and reports, and writes nothing.
	DryRun bool
	// Resolver answers the DNS check. Nil is the system's.
	Resolver *net.Resolver
	// ReplaceAfter has, for nodes that the policy lets be replaced, a time between the old machine's bootstrap request
	// and the new one's. For a node that is not in it, the old machine is the one that the run finds.
	ReplaceAfter map[string]time.Time
}

// approver applies a policy to a cluster, for one run.
type approver struct {
	log         *slog.Logger
	dryRun      bool
	access      accessReviewer
	kube        *guard.Client
	policy      atomic.Pointer[Policy]
	csrs, nodes cache.SharedIndexInformer
	requests    *tracker
	lookups     *lookups
	// queue has the names of requests to judge. Events and annotations have their own queue, and delay no approval.
	queue     workqueue.TypedRateLimitingInterface[string]
	followUps *followUpWriter
	// changed is called when a node's progress may have changed.
	changed func()
	// fail ends the run.
	fail context.CancelCauseFunc

	informing, judging, followingUp sync.WaitGroup
	// synced is true once the caches are full. Until then a missing Node means nothing.
	synced atomic.Bool
	// given is Options.ReplaceAfter, and found has the times that replaceAfter has settled on for other nodes.
	given map[string]time.Time
	found *sync.Map
	// apiService is set before any worker starts.
	apiService []string
}

// newApprover calls onRequest for each change to a request that the policy covers. Neither callback may block.
func newApprover(opts Options, policy *Policy, onRequest func(before, after Request), changed func()) (*approver, error) {
	client, err := guard.New(opts.Config, scheme.All, fieldManager)
	if err != nil {
		return nil, err
	}
	a := &approver{
		log: opts.Log, dryRun: opts.DryRun, kube: client, changed: changed, given: opts.ReplaceAfter, found: &sync.Map{},
		access: accessReviewer{kube: client, host: opts.Config.Host, dryRun: opts.DryRun},
		csrs:   kube.NewInformer(client, &certificatesv1.CertificateSigningRequest{}, &certificatesv1.CertificateSigningRequestList{}),
		nodes:  kube.NewInformer(client, &corev1.Node{}, &corev1.NodeList{}),
	}
	a.policy.Store(policy)
	a.lookups = newLookups(opts.Resolver, a.reconsider)
	a.requests = newTracker(rand.Text(), func(before, after Request) {
		if a.policy.Load().covers(after.signer) {
			onRequest(before, after)
			changed()
		}
	})
	return a, nil
}

// run approves until ctx ends or a right turns out to be missing, and returns which. Once the caches are full it calls
// meanwhile, and ends when that returns.
func (a *approver) run(ctx context.Context, meanwhile func(context.Context)) error {
	if err := a.access.check(ctx, a.policy.Load()); err != nil {
		return err
	}
	if err := a.readAPIService(ctx); err != nil {
		return err
	}
	ctx, a.fail = context.WithCancelCause(ctx)
	a.queue = worker.NewQueue[string](firstRetry, longestRetry)
	a.followUps = &followUpWriter{
		queue: worker.NewQueue[followUp](firstRetry, longestRetry), kube: a.kube, log: a.log, stateOf: a.expectedState,
	}
	defer func() {
		a.fail(nil)
		a.queue.ShutDown()
		a.followUps.queue.ShutDown()
		a.informing.Wait()
		a.judging.Wait()
		a.followingUp.Wait()
		a.lookups.running.Wait()
	}()
	filled, err := a.inform(ctx)
	if err != nil {
		return err
	}
	if cache.WaitFor(ctx, "", filled...) {
		a.synced.Store(true)
		a.findOldMachines()
		a.reconsiderAll()
		requests := worker.Runner[string]{Queue: a.queue, Pool: worker.FixedPool(Workers), Log: a.log, Sync: a.decide}
		a.judging.Go(func() { requests.Run(ctx) })
		a.followingUp.Go(func() { a.followUps.run(ctx) })
		meanwhile(ctx)
	}
	return context.Cause(ctx)
}

// finish gives what is queued some time to be done, so that a short run still leaves its Events behind.
func (a *approver) finish(limit time.Duration) {
	defer time.AfterFunc(limit, func() { a.fail(nil) }).Stop()
	a.queue.ShutDown()
	a.judging.Wait()
	a.followUps.queue.ShutDown()
	a.followingUp.Wait()
}

// setPolicy has every pending request judged again.
func (a *approver) setPolicy(policy *Policy) {
	a.policy.Store(policy)
	if a.synced.Load() {
		a.findOldMachines()
		a.reconsiderAll()
	}
	a.changed()
}

// reconsiderAll takes the newest first, since a kubelet waits only for its last request.
func (a *approver) reconsiderAll() {
	for _, r := range a.requests.where(func(Request) bool { return true }) {
		a.enqueue(r)
	}
}

func (a *approver) reconsider(node string) {
	for _, r := range a.requests.of(node) {
		a.enqueue(r)
	}
}

// enqueue queues whatever a request may still need.
func (a *approver) enqueue(r Request) {
	switch {
	case !a.synced.Load():
	case r.open():
		a.queue.Add(r.Name)
	case !r.Issued || a.dryRun:
	case r.Kind == Serving || a.policy.Load().replaces(r.Node):
		a.followUps.queue.Add(followUp{node: r.Node})
	}
}

// settled reports whether every request that the policy covers has been looked at.
func (a *approver) settled() bool {
	policy := a.policy.Load()
	return a.synced.Load() && len(a.requests.where(func(r Request) bool { return policy.covers(r.signer) && !r.judged() })) == 0
}
