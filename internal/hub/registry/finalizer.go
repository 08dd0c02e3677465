package registry

import (
	"context"
	"errors"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// finalizerPeriod is how often a deleted Tenant that has clusters is looked at. That is rare, and cheaper than one
// more cache of all Clusters.
const finalizerPeriod = time.Second

// KeepTenants gives the finalizer to Tenants made with kubectl, and releases those that are deleted, until ctx ends.
func (r *Registry) KeepTenants(ctx context.Context) error {
	informer, changed := kube.NewInformer(r.Kube, &v1alpha1.Tenant{}, &v1alpha1.TenantList{}), kube.NewSignal()
	kube.OnChange(informer, func(*v1alpha1.Tenant) { changed.Raise() })
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { informer.RunWithContext(ctx) })
	tick := time.NewTicker(finalizerPeriod)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-tick.C:
		}
		for _, tenant := range kube.Items[*v1alpha1.Tenant](informer) {
			if err := r.keepTenant(ctx, tenant); err != nil && !errors.Is(err, guard.ErrGone) && ctx.Err() == nil {
				r.Log.Warn("a Tenant's finalizer is out of date", "tenant", tenant.Name, "cause", err)
			}
		}
	}
}

func (r *Registry) keepTenant(ctx context.Context, tenant *v1alpha1.Tenant) error {
	switch held, deleted := controllerutil.ContainsFinalizer(tenant, v1alpha1.TenantFinalizer), tenant.DeletionTimestamp != nil; {
	case held && deleted:
		return r.releaseTenant(ctx, tenant.DeepCopy())
	case held, deleted:
		return nil
	}
	tenant = tenant.DeepCopy()
	return r.Kube.Mutate(ctx, tenant, func() error {
		if tenant.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(tenant, v1alpha1.TenantFinalizer)
		}
		return nil
	})
}

// releaseTenant lets a deleted Tenant go if it has no clusters, or if they no longer matter.
func (r *Registry) releaseTenant(ctx context.Context, tenant *v1alpha1.Tenant) error {
	err := r.Kube.Mutate(ctx, tenant, func() error {
		if tenant.DeletionTimestamp == nil {
			return nil
		}
		needed, err := r.stillNeeded(ctx, tenant)
		if err == nil && !needed {
			controllerutil.RemoveFinalizer(tenant, v1alpha1.TenantFinalizer)
		}
		return err
	})
	return guard.IgnoreGone(err)
}

func (r *Registry) stillNeeded(ctx context.Context, tenant *v1alpha1.Tenant) (bool, error) {
	if tenant.Annotations[v1alpha1.AbandonAnnotation] == "true" {
		return false, nil
	}
	if member, err := r.aClusterOf(ctx, tenant); err != nil || member == "" {
		return false, err
	}
	// The Tenant's own CRD waits for this finalizer when Fairlead is uninstalled.
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	err := r.Kube.Get(ctx, client.ObjectKey{Name: "tenants." + v1alpha1.Group}, crd)
	return crd.DeletionTimestamp == nil, err
}

// aClusterOf names one of the tenant's clusters, from a live read. It returns "" if there is none.
func (r *Registry) aClusterOf(ctx context.Context, tenant *v1alpha1.Tenant) (string, error) {
	for next := ""; ; {
		var list v1alpha1.ClusterList
		switch err := r.Kube.List(ctx, &list, client.MatchingFields{tenantField: tenant.Name}, client.Limit(1), client.Continue(next)); {
		case guard.NotServed(err):
			return "", nil
		case len(list.Items) > 0:
			return list.Items[0].Name, nil
		case err != nil || list.Continue == "":
			return "", err
		}
		next = list.Continue // a filtered page may be empty although more follow
	}
}
