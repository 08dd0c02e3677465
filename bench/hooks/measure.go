package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/platform/child"
)

const warmUp = "warm-up"

type result struct {
	// seconds counts the parents that were given a second reference.
	seconds          int
	calls, mostCalls int
	writes, gets     int
	// Both are counted from the moment that the work may begin.
	lastWrite, lastCall time.Duration
}

// measure runs one implementation. Without a gap it is a burst: all parents exist, and the clock starts when the hook
// begins to answer.
func (b *bench) measure(ctx context.Context, command string, gap time.Duration) (r result, err error) {
	namespace, err := b.newNamespace(ctx)
	if err != nil {
		return r, err
	}
	h := &hook{gate: make(chan struct{}), calls: map[string]int{}, minted: map[string]int{}}
	server := httptest.NewServer(h)
	defer server.Close()
	stop, err := b.launch(ctx, command, namespace, server.URL)
	if err != nil {
		return r, err
	}
	defer stop()
	h.awaitQuiet()
	if gap > 0 {
		close(h.gate)
	}
	began, err := b.observe(ctx, &r, namespace, *parents+1, gap, func([]*unstructured.Unstructured) error {
		if gap == 0 {
			close(h.gate)
		}
		return nil
	}, func() { h.awaitQuiet() })
	r.lastCall = h.awaitQuiet().Sub(began)
	h.tally(&r)
	stop()
	return r, errors.Join(err, b.empty(ctx, namespace), b.api.Resource(controllers).Delete(ctx, namespace, metav1.DeleteOptions{}))
}

// launch returns once the implementation has served one parent.
func (b *bench) launch(ctx context.Context, command, namespace, url string) (stop func(), err error) {
	if _, err := b.create(ctx, controllers, parse(fmt.Sprintf(`
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata: {name: %[1]s}
spec:
  generateSelector: true
  parentResource: {apiVersion: bench.example/v1, resource: widgets, labelSelector: {matchLabels: {run: %[1]s}}}
  childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}]
  hooks: {sync: {webhook: {url: "%[2]s", timeout: 5m}}}`, namespace, url))); err != nil {
		return nil, err
	}
	words, log := strings.Fields(strings.ReplaceAll(command, "{kubeconfig}", b.cp.Kubeconfig)), filepath.Join(b.dir, namespace+".log")
	process, err := child.StartLogged(exec.Command(words[0], words[1:]...), log)
	if err != nil {
		return nil, err
	}
	alive, ended := context.WithCancel(ctx)
	go func() { <-process.Done(); ended() }()
	served, err := b.watchStatuses(alive, namespace, 1)
	if err == nil {
		_, err = b.newParent(ctx, namespace, warmUp)
	}
	if err == nil {
		_, err = served()
	}
	if err != nil {
		process.Kill()
		return nil, fmt.Errorf("%w\n%s", err, child.Tail(log, 10))
	}
	return process.Kill, nil
}

// observe creates the parents, starts the clock and the work, and counts requests until settle returns.
func (b *bench) observe(ctx context.Context, r *result, namespace string, statuses int, gap time.Duration,
	work func([]*unstructured.Unstructured) error, settle func()) (began time.Time, err error) {
	writesBefore, getsBefore, err := b.requests(ctx)
	if err != nil {
		return began, err
	}
	finished, err := b.watchStatuses(ctx, namespace, statuses)
	if err != nil {
		return began, err
	}
	created := make([]*unstructured.Unstructured, *parents)
	for i := range created {
		if created[i], err = b.newParent(ctx, namespace, fmt.Sprint("w", i)); err != nil {
			return began, err
		}
		time.Sleep(gap)
	}
	began = time.Now()
	if err := work(created); err != nil {
		return began, err
	}
	at, err := finished()
	if err != nil {
		return began, err
	}
	settle()
	writes, gets, err := b.requests(ctx)
	r.lastWrite, r.writes, r.gets = at.Sub(began), writes-writesBefore, gets-getsBefore
	return began, err
}

// direct makes the writes of a burst itself, with no implementation running.
func (b *bench) direct(ctx context.Context) (r result, err error) {
	namespace, err := b.newNamespace(ctx)
	if err != nil {
		return r, err
	}
	_, err = b.observe(ctx, &r, namespace, *parents, 0, func(created []*unstructured.Unstructured) error {
		var group errgroup.Group
		group.SetLimit(*writers)
		for _, parent := range created {
			group.Go(func() error { return b.serveDirectly(ctx, parent) })
		}
		return group.Wait()
	}, func() {})
	return r, errors.Join(err, b.empty(ctx, namespace))
}

func (b *bench) serveDirectly(ctx context.Context, parent *unstructured.Unstructured) error {
	for i := range children {
		obj := &unstructured.Unstructured{Object: childOf(parent.GetName(), i)}
		obj.SetNamespace(parent.GetNamespace())
		obj.SetLabels(map[string]string{"controller-uid": string(parent.GetUID())})
		applied, _ := json.Marshal(obj.Object) // strings only
		obj.SetAnnotations(map[string]string{"metacontroller.k8s.io/last-applied-configuration": string(applied)})
		obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GroupVersionKind())})
		if _, err := b.create(ctx, configMaps, obj); err != nil {
			return err
		}
	}
	parent.Object["status"] = object{"ref": parent.GetName() + "/1", "observedGeneration": parent.GetGeneration()}
	_, err := b.api.Resource(widgets).Namespace(parent.GetNamespace()).UpdateStatus(ctx, parent, metav1.UpdateOptions{})
	return err
}
