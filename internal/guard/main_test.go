package guard_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/scheme"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestMain(m *testing.M) {
	if kubeconfig := os.Getenv(leaderKubeconfig); kubeconfig != "" {
		leadForever(kubeconfig)
	}
	os.Exit(kubetest.Main(m))
}

var must = kubetest.Must

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.test.example}
spec:
  group: test.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, subresources: {status: {}},
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

// stage is a guarded client, and a rival with a plain one, on a real API server.
type stage struct {
	*testing.T
	guard    *guard.Client
	wire     *kubetest.Wire
	rival    client.Client
	manifest *unstructured.Unstructured
}

func newStage(t *testing.T, kind string) stage {
	cp := kubetest.Shared(t, "only")
	s := stage{T: t, wire: &kubetest.Wire{}, rival: kubetest.Client(t, cp)}
	var err error
	s.guard, err = guard.New(s.wire.Config(cp.Config()), scheme.All, "guarded")
	must(t, err)
	must(t, s.guard.Install(t.Context(), kubetest.Object(t, widgetCRD)))
	must(t, s.guard.AwaitCRD(t.Context(), "widgets.test.example"))
	s.manifest = kubetest.Object(t, fmt.Sprintf("{%s, metadata: {namespace: default, name: %s}}", kind, kubetest.Name("object")))
	s.wire.Forget()
	return s
}

const (
	configMap = "apiVersion: v1, kind: ConfigMap"
	widget    = "apiVersion: test.example/v1, kind: Widget"
)

// eachKind covers the server's three ways of storing: built in, built in and created by an update, and custom.
func eachKind(t *testing.T, test func(stage)) {
	for name, kind := range map[string]string{"ConfigMap": configMap, "Lease": "apiVersion: coordination.k8s.io/v1, kind: Lease",
		"Widget": widget} {
		t.Run(name, func(t *testing.T) { test(newStage(t, kind)) })
	}
}

func (s stage) create() *unstructured.Unstructured {
	obj := s.manifest.DeepCopy()
	must(s, s.rival.Create(s.Context(), obj))
	return obj
}

func (s stage) remove() { must(s, s.rival.Delete(s.Context(), s.manifest.DeepCopy())) }

func (s stage) replace() *unstructured.Unstructured {
	s.remove()
	return s.create()
}

func (s stage) edit() *unstructured.Unstructured {
	obj := s.live()
	obj.SetAnnotations(map[string]string{"rival": kubetest.Name("edit")})
	must(s, s.rival.Update(s.Context(), obj))
	return obj
}

// live returns the stored object, or nil.
func (s stage) live() *unstructured.Unstructured {
	obj := s.manifest.DeepCopy()
	err := s.rival.Get(s.Context(), client.ObjectKeyFromObject(obj), obj)
	if must(s, client.IgnoreNotFound(err)); err != nil {
		return nil
	}
	return obj
}

func (s stage) wantError(err error, anyOf ...error) {
	s.Helper()
	for _, want := range anyOf {
		if errors.Is(err, want) {
			return
		}
	}
	s.Fatalf("got error %v, want one of %v", err, anyOf)
}

func (s stage) wantUntouched(obj *unstructured.Unstructured) {
	s.Helper()
	if live := s.live(); live == nil || live.GetResourceVersion() != obj.GetResourceVersion() {
		s.Fatalf("the object was written to: %v", live)
	}
}

func labelled(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	obj.SetLabels(map[string]string{"ours": "yes"})
	return obj
}
