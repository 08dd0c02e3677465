package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/testing/fleetsim"
)

var (
	quotaClusters = flag.Int64("quota-clusters", 50, "the greedy tenant's quota of clusters")
	quotaBundles  = flag.Int64("quota-bundles", 200, "its quota of Bundles")
	quotaMiB      = flag.Int64("quota-mib", 16, "its quota of stored bytes, in MiB")
	quotaFetches  = flag.Int64("quota-fetches", 300, "its quota of fetches a minute")
)

// tenants times a quiet tenant's edit, first alone and then beside a tenant that is at all its quotas.
func (b *bench) tenants(ctx context.Context) error {
	if !wanted("tenants") {
		return nil
	}
	g, err := newGreedy(b, v1alpha1.Quota{
		Clusters: *quotaClusters, Bundles: *quotaBundles, StoredBytes: *quotaMiB << 20, FetchesPerMinute: *quotaFetches,
	})
	if err != nil {
		return err
	}
	b.say("starting a hub and a quiet tenant's real cluster")
	site, err := b.site(ctx, "tenants", 1)
	if err != nil {
		return err
	}
	defer site.Stop()
	e := edge{bench: b, site: site}
	if e.Workload, err = site.Join(ctx, "quiet"); err != nil {
		return err
	}
	bundle, err := quietTenant(ctx, site)
	if err != nil {
		return err
	}
	floor, err := e.floorBundle(ctx)
	if err != nil {
		return err
	}
	b.say("timing %d edits alone", *edits)
	alone, bareAlone, err := e.timeEdits(ctx, bundle, floor, "alone")
	if err != nil {
		return err
	}

	defer g.stop()
	if err := g.start(ctx, site); err != nil {
		return fmt.Errorf("bring the greedy tenant to its quotas: %w", err)
	}
	b.say("timing %d edits beside it", *edits)
	return profiled(site, "tenants", func() error {
		began, fetches, cpu := time.Now(), g.fetches.Load(), fleetsim.UsageOf(site.Hubs[0].Process.PID()).CPU
		stopEditing := g.keepEditing(ctx)
		beside, bareBeside, err := e.timeEdits(ctx, bundle, floor, "beside")
		if err = errors.Join(err, stopEditing()); err != nil {
			return err
		}
		took, cpu := time.Since(began), fleetsim.UsageOf(site.Hubs[0].Process.PID()).CPU-cpu
		b.against("a quiet tenant's edit beside one at all its quotas*, median", millis(beside), millis(alone), "alone", 2)
		b.against("  two bare writes meanwhile", millis(bareBeside), millis(bareAlone), "alone", 0)
		b.note("  the greedy tenant's fetches a minute", count(int(float64(g.fetches.Load()-fetches)/took.Minutes())))
		b.note("  the hub's share of one core", figure{100 * cpu.Seconds() / took.Seconds(), "%.0f %%"})
		return nil
	}, site.Hubs[0])
}

// quietTenant gives the cluster c-quiet to a tenant of its own, and returns that tenant's Bundle once it is ready.
func quietTenant(ctx context.Context, site *fleetsim.Site) (*v1alpha1.Bundle, error) {
	const namespace = "quiet"
	tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: "t-quiet"}, Spec: v1alpha1.TenantSpec{Namespaces: []string{namespace}}}
	cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "c-quiet"}}
	bundle := &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "edited"}}
	bundle.Spec.Resources = []runtime.RawExtension{fleetsim.ConfigMap("edited", "first")}
	if err := errors.Join(
		site.Kube.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}),
		site.Kube.Create(ctx, tenant),
		site.Kube.Patch(ctx, cluster, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"tenant":"t-quiet"}}`))),
		site.Kube.Create(ctx, bundle),
	); err != nil {
		return nil, err
	}
	return bundle, fleetsim.Await(ctx, func() error { return site.ReadyOn(ctx, bundle, 1) })
}
