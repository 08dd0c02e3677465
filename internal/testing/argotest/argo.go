// Package argotest stands in for Argo CD in tests and benchmarks: its CRDs, and what its application controller does with
// operations, refreshes and the resources finalizer.
package argotest

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/scheme"
)

const (
	finalizer = "resources-finalizer.argocd.argoproj.io"
	refresh   = "argocd.argoproj.io/refresh"
)

//go:embed crds.yaml
var minimal []byte

// Install installs the upstream CRDs if FAIRLEAD_UPSTREAM_CRDS names their directory, and otherwise minimal ones.
func Install(ctx context.Context, config *rest.Config) error {
	admin, err := guard.New(config, scheme.All, "argo")
	if err != nil {
		return err
	}
	var crds struct{ Items []*unstructured.Unstructured }
	if err := yaml.Unmarshal(minimal, &crds); err != nil {
		return err
	}
	for i, file := range []string{"application-crd.yaml", "appproject-crd.yaml"} {
		crd := crds.Items[i]
		if admin.Refresh(ctx, crd.DeepCopy()) == nil {
			continue
		}
		if dir := os.Getenv("FAIRLEAD_UPSTREAM_CRDS"); dir != "" {
			data, err := os.ReadFile(filepath.Join(dir, file))
			if err == nil {
				err = yaml.Unmarshal(data, crd)
			}
			if err != nil {
				return err
			}
		}
		if err := admin.Create(ctx, crd); err != nil {
			return err
		}
		if err := admin.AwaitCRD(ctx, crd.GetName()); err != nil {
			return err
		}
	}
	return nil
}

// List returns an empty list of one of Argo CD's kinds.
func List(kind string) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("argoproj.io/v1alpha1")
	list.SetKind(kind + "List")
	return list
}

// Controller plays the application controller in one namespace. An Application's workload is a ConfigMap of its name.
type Controller struct {
	Client    client.Client
	Namespace string
	// Slow keeps operations running until they are terminated.
	Slow atomic.Bool

	mu   sync.Mutex
	done []string
}

// Done lists what it has done, each as "NAME: sync REVISION", "terminate", "refresh KIND" or "cascade".
func (c *Controller) Done() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.done)
}

// Run works until ctx ends. Whatever fails is tried again in the next round.
func (c *Controller) Run(ctx context.Context) error {
	for {
		apps := List("Application")
		_ = c.Client.List(ctx, apps, client.InNamespace(c.Namespace))
		for _, app := range apps.Items {
			c.mu.Lock()
			if step, changed := c.step(ctx, &app); changed && c.Client.Update(ctx, &app) == nil && step != "" {
				c.done = append(c.done, app.GetName()+": "+step)
			}
			c.mu.Unlock()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(30 * time.Millisecond):
		}
	}
}

func (c *Controller) step(ctx context.Context, app *unstructured.Unstructured) (step string, changed bool) {
	workload := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: app.GetName()}}
	phase, _, _ := unstructured.NestedString(app.Object, "status", "operationState", "phase")
	end := func(phase string) {
		delete(app.Object, "operation")
		_ = unstructured.SetNestedField(app.Object, phase, "status", "operationState", "phase")
	}
	switch annotations := app.GetAnnotations(); {
	case phase == "Terminating":
		end("Failed")
		return "terminate", true
	case app.GetDeletionTimestamp() != nil && slices.Contains(app.GetFinalizers(), finalizer):
		app.SetFinalizers(slices.DeleteFunc(app.GetFinalizers(), func(f string) bool { return f == finalizer }))
		return "cascade", client.IgnoreNotFound(c.Client.Delete(ctx, workload)) == nil
	case annotations[refresh] != "":
		step = "refresh " + annotations[refresh]
		delete(annotations, refresh)
		app.SetAnnotations(annotations)
		return step, true
	case app.Object["operation"] != nil && phase != "Running":
		revision, _, _ := unstructured.NestedString(app.Object, "operation", "sync", "revision")
		state := map[string]any{"operation": app.Object["operation"], "phase": "Running", "startedAt": time.Now().UTC().Format(time.RFC3339)}
		_ = unstructured.SetNestedField(app.Object, state, "status", "operationState")
		return "sync " + revision, true
	case phase == "Running" && !c.Slow.Load():
		end("Succeeded")
		return "", client.IgnoreAlreadyExists(c.Client.Create(ctx, workload)) == nil
	}
	return "", false
}
