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
	"github.com/fairlead-io/fairlead/internal/scheme"
)

const (
	fieldManager = "fairlead-nodes"
	// Workers is how many requests are decided at once.
	Workers      = 16
	choreWorkers = 4
	addressIndex = "address"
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
	Options
	kube        *guard.Client
	policy      atomic.Pointer[Policy]
	csrs, nodes cache.SharedIndexInformer
	requests    *tracker
	lookups     *lookups
	// queue has the names of requests to judge. Events and notes on Nodes are chores, and delay no approval.
	queue  workqueue.TypedRateLimitingInterface[string]
	chores workqueue.TypedRateLimitingInterface[chore]
	// changed is called when a node's progress may have changed.
	changed func()
	// fail ends the run.
	fail context.CancelCauseFunc

	informing, judging, tidying sync.WaitGroup
	// synced is true once the caches are full. Until then a missing Node means nothing.
	synced atomic.Bool
	warned sync.Map
	// found has the times that replaceAfter has settled on, by node.
	found *sync.Map
	// apiService is set before any worker starts.
	apiService []string
}

func newQueue[T comparable]() workqueue.TypedRateLimitingInterface[T] {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[T](100*time.Millisecond, 10*time.Second))
}

// newApprover calls onRequest for each change to a request that the policy covers. Neither callback may block.
func newApprover(opts Options, policy *Policy, onRequest func(before, after Request), changed func()) (*approver, error) {
	client, err := guard.New(opts.Config, scheme.All, fieldManager)
	if err != nil {
		return nil, err
	}
	a := &approver{
		Options: opts, kube: client, changed: changed, found: &sync.Map{},
		csrs:  kube.NewInformer(client, &certificatesv1.CertificateSigningRequest{}, &certificatesv1.CertificateSigningRequestList{}),
		nodes: kube.NewInformer(client, &corev1.Node{}, &corev1.NodeList{}),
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
	if err := a.checkRights(ctx); err != nil {
		return err
	}
	if err := a.readAPIService(ctx); err != nil {
		return err
	}
	ctx, a.fail = context.WithCancelCause(ctx)
	a.queue, a.chores = newQueue[string](), newQueue[chore]()
	defer func() {
		a.fail(nil)
		a.queue.ShutDown()
		a.chores.ShutDown()
		a.informing.Wait()
		a.judging.Wait()
		a.tidying.Wait()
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
		for range Workers {
			a.judging.Go(func() { work(ctx, a.queue, a.decide) })
		}
		for range choreWorkers {
			a.tidying.Go(func() { work(ctx, a.chores, a.doChore) })
		}
		meanwhile(ctx)
	}
	return context.Cause(ctx)
}

// work serves a queue until it is shut down and empty. An item for which do returns false comes again.
func work[T comparable](ctx context.Context, queue workqueue.TypedRateLimitingInterface[T], do func(context.Context, T) bool) {
	for {
		item, closed := queue.Get()
		if closed {
			return
		}
		if ctx.Err() != nil || do(ctx, item) {
			queue.Forget(item)
		} else {
			queue.AddRateLimited(item)
		}
		queue.Done(item)
	}
}

// finish gives what is queued some time to be done, so that a short run still leaves its Events behind.
func (a *approver) finish(limit time.Duration) {
	defer time.AfterFunc(limit, func() { a.fail(nil) }).Stop()
	a.queue.ShutDown()
	a.judging.Wait()
	a.chores.ShutDown()
	a.tidying.Wait()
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
		a.attend(r)
	}
}

func (a *approver) reconsider(node string) {
	for _, r := range a.requests.of(node) {
		a.attend(r)
	}
}

// attend queues whatever a request may still need.
func (a *approver) attend(r Request) {
	switch {
	case !a.synced.Load():
	case r.open():
		a.queue.Add(r.Name)
	case r.Issued && !a.DryRun && (r.Kind == Serving || a.policy.Load().replaces(r.Node)):
		a.chores.Add(chore{node: r.Node})
	}
}

// settled reports whether every request that the policy covers has been looked at.
func (a *approver) settled() bool {
	policy := a.policy.Load()
	return a.synced.Load() && len(a.requests.where(func(r Request) bool { return policy.covers(r.signer) && !r.judged() })) == 0
}
