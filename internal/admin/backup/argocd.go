package backup

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/guard"
)

var applicationKind, projectKind = argo.Application.GVK(), argo.Project.GVK()

// argoCD takes what managed clusters are given. Other Applications are none of the hub's, and agents bring mirrors back.
func (t *taking) argoCD(ctx context.Context, clusters []*v1alpha1.Cluster, namespace string) {
	managed := argo.Managed{}
	for _, cluster := range clusters {
		managed.Add(cluster)
	}
	if len(managed) == 0 {
		return
	}
	take := func(kind schema.GroupVersionKind, wanted func(*object) bool, opts ...client.ListOption) {
		if t.err != nil {
			return
		}
		found := t.read(ctx, kind, opts...)
		if guard.NotServed(t.err) {
			t.err = nil
		}
		for _, obj := range slices.DeleteFunc(found, func(obj *object) bool { return !wanted(obj) || !argo.IsSource(obj) }) {
			t.keep(obj)
		}
	}
	take(applicationKind, managed.Has)
	take(projectKind, func(*object) bool { return true }, client.InNamespace(namespace))
	take(secretKind, argo.IsRepository, client.InNamespace(namespace), client.HasLabels{argo.SecretTypeKey})
}

// LacksProjects reports Applications without any AppProject, a sign that projects were sought in the wrong namespace.
func (b *Backup) LacksProjects() bool {
	has := func(kind schema.GroupVersionKind) bool {
		return slices.ContainsFunc(b.Objects, func(obj *object) bool { return obj.GroupVersionKind() == kind })
	}
	return has(applicationKind) && !has(projectKind)
}

// forgetRequests keeps a restore from repeating a sync or a refresh that someone asked for long ago.
func forgetRequests(app *object) {
	delete(app.Object, "operation")
	for _, key := range []string{argo.RefreshKey, argo.RefreshNonceKey, argo.TakenKey} {
		argo.Annotate(app, key, "")
	}
	if len(app.GetAnnotations()) == 0 {
		app.SetAnnotations(nil)
	}
}
