package delivery

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/render"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/link/httperr"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// Preview renders a Bundle, which need not be stored, as one cluster would, beside what that cluster is offered now.
// It writes nothing. Charts see the cluster's Kubernetes version, the APIs that the running revision found, and apiVersions.
func (s *Service) Preview(ctx context.Context, bundle *v1alpha1.Bundle, clusterName string, apiVersions []string) (out link.Preview, err error) {
	t, err := s.current()
	if err != nil {
		return out, err
	}
	reach := ownersOf(kube.Items[*v1alpha1.Tenant](t.tenants)).reach(bundle.Namespace)
	m := t.published.Load().members[clusterName]
	if m == nil || !reach.covers(m.cluster) {
		return out, httperr.Refuse(http.StatusNotFound, "no cluster '%.100s' is in the reach of Bundles in namespace '%.100s'", clusterName, bundle.Namespace)
	}
	if report := t.agents.presence(m).report; report != nil {
		if status := report.find(link.BundleSource(bundle.Namespace, bundle.Name)); status != nil {
			apiVersions = slices.Concat(apiVersions, status.APIs)
		}
	}
	capabilities := func(context.Context) (render.Capabilities, error) {
		c := render.Capabilities{APIVersions: append(render.BuiltInAPIVersions(), apiVersions...)}
		if cached := kube.Cached[v1alpha1.Cluster](t.clusters, clusterName); cached != nil { // a member's status is not current
			c.KubeVersion = cached.Status.KubernetesVersion
		}
		return c, nil
	}
	unusable := func(err any) error { return httperr.Refuse(http.StatusUnprocessableEntity, "%.2000v", err) }
	d := declare(bundle, reach, link.Scope{})
	if d.fault.reason != "" {
		return out, unusable(d.fault.message)
	}
	next := d.inline
	if next == nil {
		if !s.fetchRates.limiter(reach).Allow() {
			quota := reach.quota.FetchesPerMinute
			return out, httperr.TooMany(time.Minute, "tenant '%s' has reached its quota of %d fetches a minute", reach.tenant, quota)
		}
		if next, err = (&resolver{Service: s, bundle: bundle, reach: reach}).resolve(ctx); err != nil {
			return out, unusable(err)
		}
	}
	leave, err := s.fetchSlots.enter(ctx, reach, "")
	if err != nil {
		return out, err
	}
	defer leave()
	if out.Selected = d.targets(m.cluster, m.visible); out.Selected {
		c, values := next.forCluster(m.cluster, m.visible)
		out.IsChart = render.OpenChart(c.data) != nil
		if out.After, err = render.ForCluster(ctx, c.data, values, capabilities); err != nil {
			return out, unusable(err)
		}
	}
	if now := m.source(d.key); now != nil && now.content != nil {
		// A preview is most wanted when what is offered now is broken.
		if out.Before, err = render.ForCluster(ctx, now.content, now.entry.Values, capabilities); err != nil {
			out.BeforeError = err.Error()
		}
	}
	return out, nil
}
