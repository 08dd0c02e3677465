// Package hooks runs controllers whose logic is a web hook, with Metacontroller's resources and protocol. It upholds:
//
//   - read-your-writes: calls for one parent never overlap, an answer is never dropped for a conflict, and the next call
//     sees all that it wrote.
//   - no-namesake: an answer about one parent never lands on a later one of the same name.
//   - one-owner, for controllers that take claims: see package claim.
//   - never-stuck: a finalizer is released when its hook has finalized, its parent holds no claim, or its controller no
//     longer needs it or is deleted.
//   - quiet: a sync that changes nothing writes nothing.
//
// It does not promise exactly one call: a crash between an answer and its writes repeats the call.
//
// The engine watches CompositeControllers and DecoratorControllers, and a supervisor for each starts and stops its
// controller. A controller's caches queue the parents that a change concerns. A pass (sync.go) syncs one of them: it
// catches up with earlier writes, sees to the finalizer and the claim, gathers children and related objects, calls the
// hook, and hands the answer to the parentWriter, the childWriter and, for a rolling update, the revisionHistory.
package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/api"
	"github.com/fairlead-io/fairlead/api/metacontroller"
	mc "github.com/fairlead-io/fairlead/api/metacontroller/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hooks/apply"
	"github.com/fairlead-io/fairlead/internal/hooks/store"
	"github.com/fairlead-io/fairlead/internal/hooks/webhook"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

// Defaults for Options, which are Metacontroller's.
const (
	DefaultWorkers           = 5
	DefaultDiscoveryInterval = 30 * time.Second
	DefaultFlushInterval     = 30 * time.Minute
	DefaultEventsQPS         = 1.0 / 300
	DefaultEventsBurst       = 25
	// Manager is the field manager and the source of Events, so that a takeover changes neither.
	Manager = "metacontroller"
)

// Options configure the engine. The zero value of each field is its default.
type Options struct {
	// Workers is the number of parents that each controller syncs at once.
	Workers int
	// QPS and Burst bound requests to the API server. By default only the server's own fairness does.
	QPS   float32
	Burst int
	// DiscoveryInterval is the longest pause between attempts to start a controller.
	DiscoveryInterval time.Duration
	// FlushInterval is the longest pause between two syncs of a parent.
	FlushInterval time.Duration
	// EventsQPS and EventsBurst bound the Events about one parent.
	EventsQPS   float64
	EventsBurst int
	// Selector picks the controllers to serve.
	Selector labels.Selector
	// ServerSideManager, if set, has children written by server-side apply under that field manager.
	ServerSideManager string
	// Lease, if set, must be held to do any work.
	Lease   *guard.Lease
	Metrics prometheus.Registerer
	Log     *slog.Logger
	// OnReady is called once the CRDs are served.
	OnReady func()
}

// engine is what all controllers share.
type engine struct {
	opts     Options
	client   *guard.Client
	strategy apply.Strategy
	metrics  *webhook.Metrics
	pool     *store.Pool
	// leftOver contains, by the UID of a controller that stopped, the answers that it could not write, by their parents' UIDs.
	// It outlasts the Lease.
	leftOver *sync.Map
}

// Run serves all controllers of a cluster until ctx ends. It then lets the calls under way finish, for a while.
func Run(ctx context.Context, cfg *rest.Config, opts Options) error {
	opts.Workers = cmp.Or(opts.Workers, DefaultWorkers)
	opts.DiscoveryInterval = cmp.Or(opts.DiscoveryInterval, DefaultDiscoveryInterval)
	opts.FlushInterval = cmp.Or(opts.FlushInterval, DefaultFlushInterval)
	opts.EventsQPS, opts.EventsBurst = cmp.Or(opts.EventsQPS, DefaultEventsQPS), cmp.Or(opts.EventsBurst, DefaultEventsBurst)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if opts.Selector == nil {
		opts.Selector = labels.Everything()
	}
	// Neither the start nor a Lease's renewal waits behind the rate limit.
	unlimited, err := guard.New(cfg, scheme.All, Manager)
	if err != nil {
		return err
	}
	if opts.QPS > 0 {
		cfg = rest.CopyConfig(cfg)
		cfg.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(opts.QPS, max(opts.Burst, 1))
	}
	e := engine{
		opts: opts, metrics: webhook.NewMetrics(opts.Metrics), strategy: apply.Strategy{Manager: opts.ServerSideManager},
		leftOver: &sync.Map{},
	}
	if e.client, err = guard.New(cfg, scheme.All, Manager); err != nil {
		return err
	}
	if e.strategy.Client, err = guard.New(cfg, scheme.All, cmp.Or(opts.ServerSideManager, Manager)); err != nil {
		return err
	}
	if err := install(ctx, unlimited, opts.Log); err != nil {
		return unlessEnded(ctx, err)
	}
	if opts.OnReady != nil {
		opts.OnReady()
	}
	if opts.Lease == nil {
		return e.serve(ctx, cfg)
	}
	return unlimited.Lead(ctx, *opts.Lease, func(ctx context.Context) error { return e.serve(ctx, cfg) })
}

// serve works on a copy of the engine with empty caches, since another leader may have written meanwhile.
func (e engine) serve(ctx context.Context, cfg *rest.Config) (err error) {
	if e.pool, err = store.NewPool(cfg, e.client, tags); err != nil {
		return err
	}
	e.opts.Log.Info("serving hook controllers")
	group, serving := errgroup.WithContext(ctx)
	for kind, plural := range map[string]string{mc.KindComposite: "compositecontrollers", mc.KindDecorator: "decoratorcontrollers"} {
		group.Go(func() error {
			return e.supervise(serving, store.Resource{GVR: mc.GroupVersion.WithResource(plural), Kind: kind})
		})
	}
	return unlessEnded(ctx, group.Wait())
}

func unlessEnded(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// install leaves a metacontroller.k8s.io CRD that exists as it is, since it may be Metacontroller's own.
func install(ctx context.Context, client *guard.Client, log *slog.Logger) error {
	files, _ := fs.Glob(metacontroller.CRDs, "crds/*.yaml") // the pattern is valid
	var names []string
	for _, file := range files {
		crd, err := readManifest(metacontroller.CRDs, file)
		if err != nil {
			return err
		}
		if err = client.Refresh(ctx, crd.DeepCopy()); errors.Is(err, guard.ErrGone) {
			err = guard.Ensure(ctx, client, crd, func(*store.Object) bool { return true })
		}
		if err != nil {
			return fmt.Errorf("install CustomResourceDefinition %s: %w", crd.GetName(), err)
		}
		names = append(names, crd.GetName())
	}
	claims, err := readManifest(api.CRDs, "crds/fairlead.io_claims.yaml")
	if err != nil {
		return err
	}
	switch err := client.Install(ctx, claims); {
	case apierrors.IsForbidden(err):
		log.Warn("controllers that take claims will wait until someone installs the Claim CRD", "error", err)
	case err != nil:
		return err
	default:
		names = append(names, claims.GetName())
	}
	for _, name := range names {
		if err := client.AwaitCRD(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func readManifest(files fs.FS, name string) (*store.Object, error) {
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	obj := &store.Object{}
	return obj, yaml.Unmarshal(data, obj)
}
