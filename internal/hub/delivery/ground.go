package delivery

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
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

const bundleCRD = "bundles." + v1alpha1.Group

var (
	namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")
	crdKind       = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	bundleKind    = v1alpha1.GroupVersion.WithKind("Bundle")
)

// readMeta reads an object's metadata live. A missing object comes back with no UID.
func readMeta(ctx context.Context, kube *guard.Client, kind schema.GroupVersionKind, key client.ObjectKey) (*metav1.PartialObjectMetadata, error) {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	if err := kube.Get(ctx, key, obj); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read %s %s: %w", kind.Kind, key.Name, err)
	}
	return obj, nil
}

// readScopes finds the namespace and CRD that each Bundle lives in, and leaves out Bundles that are gone by now.
func readScopes(ctx context.Context, kube *guard.Client, bundles []*v1alpha1.Bundle) (map[*v1alpha1.Bundle]link.Scope, error) {
	if len(bundles) == 0 {
		return nil, nil
	}
	crd, err := readMeta(ctx, kube, crdKind, client.ObjectKey{Name: bundleCRD})
	if err != nil {
		return nil, err
	}
	scopes, namespaces := map[*v1alpha1.Bundle]link.Scope{}, map[string]types.UID{}
	for _, bundle := range bundles {
		if _, known := namespaces[bundle.Namespace]; !known {
			namespace, err := readMeta(ctx, kube, namespaceKind, client.ObjectKey{Name: bundle.Namespace})
			if err != nil {
				return nil, err
			}
			namespaces[bundle.Namespace] = namespace.UID
		}
		// The Bundle is read last. If it still lives, what we read before was its scope and no namesake of that.
		live, err := readMeta(ctx, kube, bundleKind, client.ObjectKeyFromObject(bundle))
		if err != nil {
			return nil, err
		}
		if live.UID == bundle.UID {
			scopes[bundle] = link.Scope{NamespaceUID: namespaces[bundle.Namespace], CRDUID: crd.UID}
		}
	}
	return scopes, nil
}
