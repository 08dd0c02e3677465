package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/child"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/restapi"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/argotest"
)

// Sources are in the hub's namespace of the cluster's name. Copies go first to one namespace, and then to another.
const (
	clusterID = "c-edge"
	first     = "argocd"
	second    = "argocd-2"
)

type side struct {
	plane *localkube.ControlPlane
	kube  client.WithWatch
}

type bench struct {
	dir        string
	hub, edge  side
	api        *restapi.Client
	registered bool
}

func (b *bench) open(ctx context.Context) (err error) {
	if b.dir, err = os.MkdirTemp("", "fairlead-bench-"); err != nil {
		return err
	}
	for name, s := range map[string]*side{"hub": &b.hub, "edge": &b.edge} {
		s.plane, err = localkube.Start(ctx, localkube.Options{Dir: filepath.Join(b.dir, name), NoControllers: true, Disposable: !*fsync, Progress: os.Stderr})
		if err != nil {
			return err
		}
		if s.kube, err = client.NewWithWatch(s.plane.Config(), client.Options{Scheme: scheme.All}); err != nil {
			return err
		}
		err = argotest.Install(ctx, s.plane.Config())
		for _, namespace := range []string{clusterID, first, second} {
			err = errors.Join(err, s.kube.Create(ctx, parse(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, namespace)))
		}
		if err != nil {
			return err
		}
	}
	port, err := child.FreePort("127.0.0.1")
	b.api = &restapi.Client{Hub: "http://127.0.0.1:" + port, Token: b.hub.plane.Token}
	return err
}

func (b *bench) close() {
	for _, s := range []side{b.hub, b.edge} {
		if s.plane != nil {
			s.plane.Stop()
		}
	}
	_ = os.RemoveAll(b.dir)
}

// withFleet runs hub and agent for one run only, so that the direct writes pay for no watch of theirs.
func (b *bench) withFleet(ctx context.Context, run func() error) error {
	log := filepath.Join(b.dir, "fairlead.log")
	hub, err := child.StartLogged(exec.Command(*program, "hub", "--kubeconfig", b.hub.plane.Kubeconfig, "--listen", b.api.Hub[len("http://"):]), log)
	if err != nil {
		return err
	}
	defer hub.Kill()
	if err := await(ctx, func() bool { return b.api.Do(ctx, http.MethodGet, "/clusters", nil, nil) == nil }); err != nil {
		return fmt.Errorf("wait for the hub: %w\n%s", err, child.Tail(log, 10))
	}
	if err := errors.Join(b.register(ctx), b.deliverTo(ctx, first)); err != nil {
		return err
	}
	agent, err := child.StartLogged(exec.Command(*program, "agent", "--kubeconfig", b.edge.plane.Kubeconfig), log)
	if err != nil {
		return err
	}
	defer agent.Kill()
	if err = b.awaitInStep(ctx, first, 0); err == nil {
		err = run()
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, child.Tail(log, 10))
	}
	return nil
}

func (b *bench) register(ctx context.Context) error {
	if b.registered {
		return nil
	}
	b.registered = true
	var cluster restapi.Cluster
	if err := errors.Join(b.api.Create(ctx, "/tenants", restapi.TenantInput{ID: "t-bench"}, nil),
		b.api.Create(ctx, "/clusters", restapi.ClusterInput{ID: clusterID, Tenant: "t-bench"}, &cluster)); err != nil {
		return err
	}
	document, err := b.api.InstallDocument(ctx, cluster.InstallURL)
	for _, item := range document.Items {
		err = errors.Join(err, b.edge.kube.Create(ctx, &unstructured.Unstructured{Object: item.(map[string]any)}))
	}
	return err
}

func (b *bench) deliverTo(ctx context.Context, namespace string) error {
	return b.hub.kube.Patch(ctx, parse(`{apiVersion: fairlead.io/v1alpha1, kind: Cluster, metadata: {name: %s}}`, clusterID),
		merge(`{spec: {argocd: {mode: Managed, namespace: %s}}}`, namespace))
}

func (b *bench) awaitInStep(ctx context.Context, namespace string, n int) error {
	return await(ctx, func() bool {
		var deliveries []restapi.Delivery
		return b.api.Do(ctx, http.MethodGet, "/clusters/"+clusterID+"/deliveries", nil, &deliveries) == nil && len(deliveries) == 1 &&
			deliveries[0].Source == "ArgoCD/"+namespace && string(deliveries[0].State) == string(link.Ready) && deliveries[0].Objects == n
	})
}

func await(ctx context.Context, done func() bool) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done(), nil })
}
