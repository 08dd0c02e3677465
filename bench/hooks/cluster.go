package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/api/metacontroller"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

var (
	widgets     = schema.GroupVersionResource{Group: "bench.example", Version: "v1", Resource: "widgets"}
	configMaps  = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	namespaces  = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	controllers = schema.GroupVersionResource{Group: "metacontroller.k8s.io", Version: "v1alpha1", Resource: "compositecontrollers"}
)

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.bench.example}
spec:
  group: bench.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, subresources: {status: {}},
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

type bench struct {
	cp   *localkube.ControlPlane
	dir  string
	api  *dynamic.DynamicClient
	raw  *discovery.DiscoveryClient
	runs int
}

func newBench(ctx context.Context, cp *localkube.ControlPlane, dir string) (*bench, error) {
	admin, err := guard.New(cp.Config(), scheme.All, "bench")
	if err != nil {
		return nil, err
	}
	manifests := []string{widgetCRD}
	files, _ := fs.Glob(metacontroller.CRDs, "crds/*")
	for _, file := range files {
		data, _ := metacontroller.CRDs.ReadFile(file) // embedded
		manifests = append(manifests, string(data))
	}
	for _, manifest := range manifests {
		crd := parse(manifest)
		if err := errors.Join(admin.Install(ctx, crd), admin.AwaitCRD(ctx, crd.GetName())); err != nil {
			return nil, err
		}
	}
	return &bench{cp: cp, dir: dir, api: dynamic.NewForConfigOrDie(cp.Config()), raw: discovery.NewDiscoveryClientForConfigOrDie(cp.Config())}, nil
}

// parse reads one of this program's own manifests.
func parse(manifest string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), obj); err != nil {
		panic(err)
	}
	return obj
}

func (b *bench) create(ctx context.Context, resource schema.GroupVersionResource, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return b.api.Resource(resource).Namespace(obj.GetNamespace()).Create(ctx, obj, metav1.CreateOptions{})
}

func (b *bench) newNamespace(ctx context.Context) (string, error) {
	b.runs++
	name := fmt.Sprint("run-", b.runs)
	_, err := b.create(ctx, namespaces, parse("{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}"))
	return name, err
}

func (b *bench) newParent(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	return b.create(ctx, widgets, parse(fmt.Sprintf("{apiVersion: bench.example/v1, kind: Widget, metadata: {namespace: %[1]s, name: %[2]s, labels: {run: %[1]s}}, spec: {}}", namespace, name)))
}

// empty keeps one run's objects out of the next one's caches.
func (b *bench) empty(ctx context.Context, namespace string) error {
	var failures []error
	for _, resource := range []schema.GroupVersionResource{widgets, configMaps} {
		failures = append(failures, b.api.Resource(resource).Namespace(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	return errors.Join(failures...)
}

// watchStatuses returns a function that waits until that many parents have a reference, and says when they had.
func (b *bench) watchStatuses(ctx context.Context, namespace string, count int) (func() (time.Time, error), error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	watch, err := b.api.Resource(widgets).Namespace(namespace).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		cancel()
		return nil, err
	}
	finished := make(chan time.Time, 1)
	go func() {
		defer cancel()
		defer close(finished)
		done := map[string]bool{}
		for event := range watch.ResultChan() {
			if obj, ok := event.Object.(*unstructured.Unstructured); ok && obj.Object["status"] != nil {
				if done[obj.GetName()] = true; len(done) == count {
					finished <- time.Now()
					return
				}
			}
		}
	}()
	return func() (time.Time, error) {
		if at, ok := <-finished; ok {
			return at, nil
		}
		return time.Time{}, errors.New("some parents never got a status")
	}, nil
}

// requests reads the API server's own counters, so that no proxy slows the implementation down. Refused writes and dry
// runs count; the creation of parents, and the server's own Leases, do not.
func (b *bench) requests(ctx context.Context) (writes, gets int, err error) {
	text, err := b.raw.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return 0, 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	for _, metric := range families["apiserver_request_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		count := int(metric.GetCounter().GetValue())
		switch verb, resource := labels["verb"], labels["resource"]; {
		case verb == "GET" && (resource == widgets.Resource || resource == configMaps.Resource):
			gets += count
		case verb == "GET", verb == "LIST", verb == "WATCH", resource == "leases", verb == "POST" && resource == widgets.Resource:
		default:
			writes += count
		}
	}
	return writes, gets, err
}
