package registry

import (
	"context"
	"log/slog"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
	"github.com/fairlead-io/fairlead/internal/platform/worker"
)

// finalizerPeriod is how often a deleted Tenant that has clusters is looked at.
const finalizerPeriod = time.Second

// tenantFinalizer is the controller that keeps a deleted Tenant in place for as long as it has clusters.
type tenantFinalizer struct {
	kube *guard.Client
	log  *slog.Logger
}

func (f tenantFinalizer) run(ctx context.Context, informer cache.SharedInformer) {
	queue := worker.NewQueue[string](finalizerPeriod, finalizerPeriod)
	kube.OnChange(informer, func(tenant *v1alpha1.Tenant) { queue.Add(tenant.Name) })
	worker.Runner[string]{
		Queue: queue, Pool: worker.FixedPool(1), Log: f.log,
		Sync: func(ctx context.Context, name string) error {
			tenant := kube.Cached[v1alpha1.Tenant](informer, name)
			if tenant == nil {
				return nil
			}
			finalized, deleted := controllerutil.ContainsFinalizer(tenant, v1alpha1.TenantFinalizer), tenant.DeletionTimestamp != nil
			switch {
			case finalized && deleted:
				queue.AddAfter(name, finalizerPeriod) // no event tells of its last cluster's end
				return f.release(ctx, tenant.DeepCopy())
			case finalized, deleted:
				return nil
			}
			return f.add(ctx, tenant.DeepCopy())
		},
		Failed: func(name string, err error) {
			f.log.Warn("a Tenant's finalizer is out of date", "tenant", name, "cause", err)
		},
	}.Run(ctx)
}

func (f tenantFinalizer) add(ctx context.Context, tenant *v1alpha1.Tenant) error {
	err := f.kube.Mutate(ctx, tenant, func() error {
		if tenant.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(tenant, v1alpha1.TenantFinalizer)
		}
		return nil
	})
	return guard.IgnoreGone(err)
}

// release lets a deleted Tenant go if it has no clusters, or if they no longer matter.
func (f tenantFinalizer) release(ctx context.Context, tenant *v1alpha1.Tenant) error {
	err := f.kube.Mutate(ctx, tenant, func() error {
		if tenant.DeletionTimestamp == nil {
			return nil
		}
		needed, err := f.stillNeeded(ctx, tenant)
		if err == nil && !needed {
			controllerutil.RemoveFinalizer(tenant, v1alpha1.TenantFinalizer)
		}
		return err
	})
	return guard.IgnoreGone(err)
}

func (f tenantFinalizer) stillNeeded(ctx context.Context, tenant *v1alpha1.Tenant) (bool, error) {
	if tenant.Annotations[v1alpha1.AbandonAnnotation] == "true" {
		return false, nil
	}
	if member, err := aClusterOf(ctx, f.kube, tenant); err != nil || member == "" {
		return false, err
	}
	// The Tenant's own CRD waits for this finalizer when Fairlead is uninstalled.
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	err := f.kube.Get(ctx, client.ObjectKey{Name: "tenants." + v1alpha1.Group}, crd)
	return crd.DeletionTimestamp == nil, err
}
