// Package hub wires the hub process: a control plane, the REST API, the link and delivery, on one port.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/hub/argocd"
	"github.com/fairlead-io/fairlead/internal/hub/capi"
	"github.com/fairlead-io/fairlead/internal/hub/delivery"
	"github.com/fairlead-io/fairlead/internal/hub/gateway"
	"github.com/fairlead-io/fairlead/internal/hub/registry"
	"github.com/fairlead-io/fairlead/internal/hub/source/fetch"
	"github.com/fairlead-io/fairlead/internal/hub/web"
	"github.com/fairlead-io/fairlead/internal/platform/localhub"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/platform/serve"
	"github.com/fairlead-io/fairlead/internal/platform/version"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

const (
	fieldManager = "fairlead-hub"
	leaseName    = v1alpha1.HubLease
)

// Run serves until ctx ends, and then shuts down in order: requests, delivery, the local control plane.
func Run(ctx context.Context, opts Options) error {
	agentCA, err := opts.check()
	if err != nil {
		return err
	}
	var local *localkube.ControlPlane
	if opts.Config == nil {
		opts.Log.Info("starting a local control plane", "dir", opts.DataDir)
		if local, err = localkube.Start(ctx, localkube.Options{Dir: opts.DataDir, Progress: opts.Progress}); err != nil {
			return unlessStopped(ctx, err)
		}
		defer local.Stop()
		opts.Config = local.Config()
	}
	own, err := newReplicaCertificate()
	if err != nil {
		return err
	}
	listener, err := opts.listen(ctx, own)
	if err != nil {
		return err
	}
	defer listener.Close()
	bound := listener.Addr().(*net.TCPAddr)
	h, err := assemble(ctx, opts, agentCA, bound)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	address := opts.address(bound)
	if local != nil {
		opts.Log.Info("the local control plane is up", "kubeconfig", local.Kubeconfig)
		if withdraw, err := localhub.Announce(localhub.Hub{URL: address, DataDir: opts.DataDir}); err != nil {
			opts.Log.Warn("commands will not find this hub by themselves: give them --hub and --token", "cause", err)
		} else {
			defer withdraw()
		}
	}
	dashboard := strings.TrimRight(cmp.Or(opts.URL, address), "/") + "/ui/"
	opts.Log.Info("serving", "address", address, "dashboard", dashboard, "version", version.String())
	if opts.Serving != nil {
		opts.Serving(address)
	}

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return serve.HTTP(ctx, listener, h.handler, opts.Log) })
	parts.Go(func() error { return h.lead(ctx, opts, opts.contact(bound, own)) })
	if opts.Profiling != "" {
		parts.Go(func() error { return serve.Profiles(ctx, opts.Profiling, opts.Log) })
	}
	if local != nil {
		parts.Go(func() error {
			select {
			case err := <-local.Failed():
				return err
			case <-ctx.Done():
				return nil
			}
		})
	}
	return parts.Wait()
}

// unlessStopped drops the error of a start that was interrupted on purpose.
func unlessStopped(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}

type hub struct {
	kube     *guard.Client
	delivery *delivery.Service
	importer *capi.Importer
	registry *registry.Registry
	handler  http.Handler
	forward  *forwarder
	standby  atomic.Bool
}

func assemble(ctx context.Context, opts Options, agentCA []byte, bound *net.TCPAddr) (*hub, error) {
	kube, err := guard.New(opts.Config, scheme.All, fieldManager)
	if err != nil {
		return nil, err
	}
	if err := install(ctx, kube); err != nil {
		return nil, err
	}
	image := cmp.Or(opts.AgentImage, "fairlead:"+version.String())
	if opts.AgentImage == "" {
		opts.Log.Warn("no --agent-image is set, so install documents name an image that clusters cannot pull; set it, or run 'fairlead agent' outside the cluster", "image", image)
	}
	metrics := serve.NewMetrics()
	h := &hub{kube: kube, delivery: delivery.New(delivery.Options{
		Kube: kube, Log: opts.Log, Metrics: metrics, Silence: opts.AgentSilence,
		Fetcher: fetch.Fetcher{AllowedHosts: opts.SourceHosts},
		ArgoCD:  argocd.Options{Kube: kube, Log: opts.Log, Namespace: opts.ArgoCDNamespace}.Begin,
	})}
	h.forward = &forwarder{log: opts.Log}
	var api *registry.Registry
	h.importer = capi.New(capi.Options{
		Kube: kube, Log: opts.Log, Namespaces: opts.ImportNamespaces,
		InstallDocument: func(ctx context.Context, cluster *v1alpha1.Cluster) ([]any, error) {
			if opts.URL == "" && (bound.IP.IsUnspecified() || opts.BehindProxy) {
				return nil, errors.New("the hub does not know the address by which agents reach it: start it with --url")
			}
			return api.InstallDocument(ctx, cmp.Or(opts.URL, opts.address(bound)), cluster)
		},
	})
	api, err = registry.New(ctx, registry.Options{
		Config: opts.Config, Kube: kube, Fleet: fleet{h.delivery, h.forward}, Imports: h.importer.States, Log: opts.Log,
		URL: opts.URL, BehindProxy: opts.BehindProxy, AgentImage: image, AgentCA: agentCA, InstallTTL: opts.InstallTTL,
		Callers: registry.NewCallerLimit(opts.CallerRate), Syn: opts.Syn,
	})
	if err != nil {
		return nil, err
	}
	h.registry = api
	metrics.MustRegister(h.delivering())
	mux := serve.NewMux(metrics, h.ready)
	api.Register(mux)
	web.Register(mux)
	gateway.Server{Enrol: api.Enrol, Authenticate: h.delivery.Authenticate, AgentRate: opts.AgentRate, AdmitRate: opts.AdmitRate}.Register(mux)
	mux.Handle("POST "+recheckPath, rechecks(h.delivery))
	h.handler = serve.Instrument(h.forward.around(mux), metrics, opts.Log)
	return h, nil
}

func (h *hub) lead(ctx context.Context, opts Options, contact string) error {
	lease := guard.Lease{Namespace: v1alpha1.HubNamespace, Name: leaseName, OnStandby: func(holder string) {
		h.standby.Store(true)
		opts.Log.Info("another hub delivers; forwarding to it what only it can answer", "holder", holder)
	}}
	lease.Brisk, lease.Contact = true, contact
	lease.OnContact = func(leader string) { h.forward.follow(ctx, leader) }
	return h.kube.Lead(ctx, lease, func(ctx context.Context) error {
		h.standby.Store(false)
		duties, ctx := errgroup.WithContext(ctx)
		duties.Go(func() error { return h.delivery.Run(ctx) })
		duties.Go(func() error { return h.importer.Run(ctx) })
		duties.Go(func() error { return h.registry.RunTenantFinalizer(ctx) })
		return duties.Wait()
	})
}

// ready counts a standby as ready, or a rolling update would wait for the very hub that it is to replace.
func (h *hub) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var namespace corev1.Namespace
	err := h.kube.Get(ctx, client.ObjectKey{Name: v1alpha1.HubNamespace}, &namespace)
	switch {
	case client.IgnoreNotFound(err) != nil:
		return fmt.Errorf("the Kubernetes API does not answer: %w", err)
	case err != nil, namespace.DeletionTimestamp != nil:
		return fmt.Errorf("namespace %s was deleted: restart the hub to install it again", v1alpha1.HubNamespace)
	case h.standby.Load():
		return nil
	}
	return h.delivery.Ready()
}
