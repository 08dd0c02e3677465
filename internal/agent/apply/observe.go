package apply

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/agent/apply/health"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/guard"
)

// observed is all that the agent keeps of a live object.
type observed struct {
	metav1.ObjectMeta
	// source, sourceUID and applied are our marks on it. Marks that were copied from another object do not count.
	source    string
	sourceUID types.UID
	applied   string
	// fields is a fingerprint of the fields that we manage.
	fields  string
	health  health.Result
	defines schema.GroupKind
	// precious is Helm's mark for an object that outlives its chart.
	precious bool
}

func observe(obj *unstructured.Unstructured) *observed {
	if obj == nil {
		return nil
	}
	marks := obj.GetAnnotations()
	o := &observed{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), Generation: obj.GetGeneration(),
			ResourceVersion: obj.GetResourceVersion(), DeletionTimestamp: obj.GetDeletionTimestamp(),
		},
		health: health.Of(obj, FieldManager), defines: definedKind(obj), precious: marks["helm.sh/resource-policy"] == "keep",
	}
	if id := (manifest.ID{GroupKind: obj.GroupVersionKind().GroupKind(), Namespace: o.Namespace, Name: o.Name}); marks[v1alpha1.ObjectKey] == id.String() {
		o.source, o.sourceUID, o.applied = marks[v1alpha1.SourceKey], types.UID(marks[v1alpha1.SourceUIDKey]), marks[guard.DigestKey]
	}
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply {
			o.fields = fingerprint(entry.FieldsV1)
		}
	}
	return o
}

// fingerprint is stored in inventories, so its form is fixed.
func fingerprint(fields *metav1.FieldsV1) string {
	data, _ := json.Marshal([]any{fields}) // it came from JSON
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

// readAnyVersion is readWhole for a cluster that may have moved on to another version, or have lost the kind and all its
// objects.
func (p *Pass) readAnyVersion(ctx context.Context, gvk schema.GroupVersionKind, id manifest.ID) (*unstructured.Unstructured, error) {
	key := client.ObjectKey{Namespace: id.Namespace, Name: id.Name}
	obj, err := readWhole(ctx, p.Applier.kube, gvk, key)
	if !guard.NotServed(err) {
		return obj, err
	}
	switch gvk, err = p.Applier.kube.ServedKind(id.GroupKind); {
	case meta.IsNoMatchError(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return readWhole(ctx, p.Applier.kube, gvk, key)
}

// readWhole returns the object as it is now, or nil if there is none.
func readWhole(ctx context.Context, c *guard.Client, gvk schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	switch err := c.Get(ctx, key, obj); {
	case err == nil:
		return obj, nil
	case guard.NotServed(err):
		return nil, err // the object may well live on under another version
	default:
		return nil, client.IgnoreNotFound(err)
	}
}
