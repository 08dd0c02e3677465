package argocd

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// GVK names the kind as the server knows it.
func (k Kind) GVK() schema.GroupVersionKind { return k.gvk() }

// IsCopy reports whether Fairlead made obj from a source elsewhere, as a copy or a mirror.
func IsCopy(obj *Object) bool { return Annotation(obj, StampKey) != "" }

// Managed has the mapping of each cluster in mode Managed, by name.
type Managed map[string]string

// Add notes a cluster, if it is in that mode.
func (m Managed) Add(cluster *v1alpha1.Cluster) {
	if spec := cluster.Spec.ArgoCD; spec != nil && spec.Mode == v1alpha1.ArgoCDManaged {
		m[cluster.Name] = spec.WithDefaults().Mapping
	}
}

// Has reports whether an Application on the hub is meant for one of the clusters, whether or not it may reach it.
func (m Managed) Has(app *Object) bool {
	return !IsCopy(app) && !Ignored(app) && (m[app.GetNamespace()] == v1alpha1.ArgoCDByNamespace ||
		m[Field[string](app.Object, "spec", "destination", "name")] == v1alpha1.ArgoCDByDestination)
}
