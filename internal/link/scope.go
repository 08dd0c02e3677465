package link

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// Lost names the part of the scope that is no longer the same living object, if there is one. Call it after reading
// the source: whatever took the source with it was marked for deletion before that.
func (g Scope) Lost(ctx context.Context, live client.Reader, namespace, crd string) (string, error) {
	for _, part := range []struct {
		kind schema.GroupVersionKind
		name string
		uid  types.UID
	}{
		{corev1.SchemeGroupVersion.WithKind("Namespace"), namespace, g.NamespaceUID},
		{apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), crd, g.CRDUID},
		{v1alpha1.GroupVersion.WithKind("Tenant"), g.Tenant, g.TenantUID},
	} {
		if part.name == "" {
			continue
		}
		obj := &metav1.PartialObjectMetadata{}
		obj.SetGroupVersionKind(part.kind)
		if err := live.Get(ctx, client.ObjectKey{Name: part.name}, obj); client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("read %s %s: %w", part.kind.Kind, part.name, err)
		}
		if obj.UID == "" || obj.UID != part.uid || obj.DeletionTimestamp != nil {
			return part.kind.Kind + " " + part.name, nil
		}
	}
	return "", nil
}
