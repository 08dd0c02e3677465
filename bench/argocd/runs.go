package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/testing/argotest"
)

const patience = 5 * time.Minute

var (
	application = parse(`{apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {project: default, destination: {name: in-cluster, namespace: web},
		source: {repoURL: "https://git.example/shop", path: web, targetRevision: main}, syncPolicy: {automated: {prune: true}}}}`)
	healthy = merge(`{status: {health: {status: Healthy}, sync: {status: Synced, revision: %s}, reconciledAt: "2026-01-01T00:00:00Z", resources: [%s]}}`,
		strings.Repeat("0a", 20), strings.Repeat(`{group: apps, version: v1, kind: Deployment, namespace: web, name: web, status: Synced},`, 10))
)

// parse reads one of this program's own manifests.
func parse(format string, args ...any) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &obj.Object); err != nil {
		panic(err)
	}
	return obj
}

func merge(format string, args ...any) client.Patch {
	data, _ := parse(format, args...).MarshalJSON() // it came from JSON
	return client.RawPatch(types.MergePatchType, data)
}

// A write is made to the Application of one number.
type write func(ctx context.Context, i int) error

func named(namespace string, i int) *unstructured.Unstructured {
	app := application.DeepCopy()
	app.SetNamespace(namespace)
	app.SetName(fmt.Sprint("app-", i))
	return app
}

func (s side) create(namespace string) write {
	return func(ctx context.Context, i int) error { return s.kube.Create(ctx, named(namespace, i)) }
}

func (s side) setStatus(namespace string) write {
	return func(ctx context.Context, i int) error { return s.kube.Patch(ctx, named(namespace, i), healthy) }
}

// each makes every kind of write n times. The kinds go on side by side, as they do through a hub.
func each(ctx context.Context, n int, kinds ...write) error {
	all, ctx := errgroup.WithContext(ctx)
	for _, do := range kinds {
		for worker := range *writers {
			all.Go(func() (err error) {
				for i := worker; i < n && err == nil; i += *writers {
					err = do(ctx, i)
				}
				return err
			})
		}
	}
	return all.Wait()
}

func (b *bench) direct(ctx context.Context, n int) (took times, err error) {
	for phase, kinds := range [phases][]write{
		deliver:  {b.hub.create(clusterID), b.edge.create(first)},
		backlog:  {b.edge.create(second)},
		statuses: {b.edge.setStatus(second), b.hub.setStatus(clusterID)},
	} {
		since := meter()
		if err := each(ctx, n, kinds...); err != nil {
			return took, err
		}
		took[phase] = since()
	}
	return took, b.checkAndClear(ctx, n)
}

func (b *bench) linked(ctx context.Context, n int) (took times, err error) {
	err = b.withFleet(ctx, func() (err error) {
		if took[deliver], err = b.edge.time(ctx, first, watch.Added, n, func() error { return each(ctx, n, b.hub.create(clusterID)) }); err != nil {
			return err
		}
		if took[backlog], err = b.edge.time(ctx, second, watch.Added, n, func() error { return b.deliverTo(ctx, second) }); err != nil {
			return err
		}
		if err = b.awaitInStep(ctx, second, n); err != nil {
			return err
		}
		took[statuses], err = b.hub.time(ctx, clusterID, watch.Modified, n, func() error { return each(ctx, n, b.edge.setStatus(second)) })
		return err
	})
	if err != nil {
		return took, err
	}
	return took, b.checkAndClear(ctx, n)
}

// time runs cause, and waits until n Applications have had that event. The watch counts against Fairlead.
func (s side) time(ctx context.Context, namespace string, event watch.EventType, n int, cause func() error) (cost, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(argotest.List("Application").GroupVersionKind())
	if err := s.kube.List(ctx, list, client.InNamespace(namespace), client.Limit(1)); err != nil {
		return cost{}, err
	}
	since, seen, caused := meter(), map[string]bool{}, make(chan error, 1)
	go func() { caused <- cause() }()
	for version := list.ResourceVersion; len(seen) < n; { // the server ends a watch that falls behind
		events, err := s.kube.Watch(ctx, list.DeepCopy(), &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: version}})
		if err != nil {
			return cost{}, errors.Join(fmt.Errorf("%d of %d arrived: %w", len(seen), n, err), <-caused)
		}
		for e := range events.ResultChan() {
			if app, ok := e.Object.(*metav1.PartialObjectMetadata); ok && e.Type == event {
				if seen[app.Name], version = true, app.ResourceVersion; len(seen) == n {
					break
				}
			}
		}
		events.Stop()
	}
	return since(), <-caused
}

// checkAndClear makes sure that what was timed were the statuses, and leaves both sides empty for the next run.
func (b *bench) checkAndClear(ctx context.Context, n int) error {
	apps, arrived := argotest.List("Application"), 0
	if err := b.hub.kube.List(ctx, apps); err != nil {
		return err
	}
	for _, app := range apps.Items {
		if health, _, _ := unstructured.NestedString(app.Object, "status", "health", "status"); health == "Healthy" {
			arrived++
		}
	}
	if arrived != n {
		return fmt.Errorf("%d of %d statuses are on the hub", arrived, n)
	}
	return errors.Join(b.hub.kube.DeleteAllOf(ctx, application.DeepCopy(), client.InNamespace(clusterID)),
		b.edge.kube.DeleteAllOf(ctx, application.DeepCopy(), client.InNamespace(first)),
		b.edge.kube.DeleteAllOf(ctx, application.DeepCopy(), client.InNamespace(second)))
}
