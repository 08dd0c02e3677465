package helmrig

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}

// Touched returns each object that Writes has shown since the last Sweep.
func (c *Cluster) Touched() []Ref { return slices.Collect(maps.Keys(c.audit.touched)) }

// Sweep deletes all that Helm or the agent wrote and left, so that the next install meets an empty cluster.
func (c *Cluster) Sweep(ctx context.Context) error {
	if _, err := c.Writes(); err != nil {
		return err
	}
	all := c.Touched()
	slices.SortFunc(all, func(a, b Ref) int { return sweepRank(a) - sweepRank(b) })
	for _, ref := range all {
		if err := c.rig.await(ctx, func() error { return c.erase(ctx, ref) }); err != nil {
			return fmt.Errorf("clear away %s: %w", ref, err)
		}
	}
	clear(c.audit.touched)
	return nil
}

// sweepRank puts first what can refuse a deletion, and last what contains other objects.
func sweepRank(ref Ref) int {
	switch ref.Resource.Resource {
	case "validatingwebhookconfigurations", "mutatingwebhookconfigurations", "validatingadmissionpolicybindings", "apiservices":
		return 0
	case "customresourcedefinitions", "namespaces":
		return 2
	}
	return 1
}

// erase returns nil if the object is gone. No controller runs that would remove a chart's finalizers, so it does.
func (c *Cluster) erase(ctx context.Context, ref Ref) error {
	if ref.Resource == namespaces && isBuiltIn(ref.Name) {
		return nil
	}
	objects := c.metadata.Resource(ref.Resource).Namespace(ref.Namespace)
	live, err := objects.Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case live.DeletionTimestamp == nil:
		err = objects.Delete(ctx, ref.Name, metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)})
	case ref.Resource == namespaces:
		err = c.finalize(ctx, ref.Name)
	case ref.Resource.Resource != "customresourcedefinitions":
		_, err = objects.Patch(ctx, ref.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	}
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	return fmt.Errorf("it still exists, with the finalizers %v", live.Finalizers)
}

// finalize spares the wait for the namespace controller, which takes five seconds or more. The objects are gone already.
func (c *Cluster) finalize(ctx context.Context, name string) error {
	namespace, err := c.Objects.Resource(namespaces).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	unstructured.RemoveNestedField(namespace.Object, "spec", "finalizers")
	_, err = c.Objects.Resource(namespaces).Update(ctx, namespace, metav1.UpdateOptions{}, "finalize")
	return err
}

func isBuiltIn(namespace string) bool {
	return slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, namespace)
}
