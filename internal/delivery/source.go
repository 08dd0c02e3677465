package delivery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/kube"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/manifest"
)

// source is one generation of a Bundle, ready to be offered. It does not change once made.
type source struct {
	entry       link.Entry
	fingerprint string
	content     []byte
	selector    labels.Selector
	reach       reach
	// fault is what is wrong with the Bundle on any cluster.
	fault fault
}

type fault struct{ reason, message string }

// reach says which clusters a namespace's Bundles may target.
type reach struct {
	everywhere bool
	tenant     string
	tenantUID  types.UID
	fault      fault
}

// owners maps each namespace to the living Tenants that list it, in name order.
type owners map[string][]*v1alpha1.Tenant

func ownersOf(tenants []*v1alpha1.Tenant) owners {
	slices.SortFunc(tenants, func(a, b *v1alpha1.Tenant) int { return strings.Compare(a.Name, b.Name) })
	o := owners{}
	for _, tenant := range tenants {
		if tenant.DeletionTimestamp == nil {
			for _, namespace := range tenant.Spec.Namespaces {
				o[namespace] = append(o[namespace], tenant)
			}
		}
	}
	return o
}

func (o owners) reach(namespace string) reach {
	switch tenants := o[namespace]; {
	case namespace == v1alpha1.HubNamespace:
		return reach{everywhere: true}
	case len(tenants) == 0:
		return reach{fault: fault{v1alpha1.ReasonNoTenant, fmt.Sprintf(
			"No Tenant lists namespace %s. Add it to a Tenant's spec.namespaces, or put the Bundle in %s.", namespace, v1alpha1.HubNamespace)}}
	case len(tenants) > 1:
		// Picking one could hand a tenant's Secrets to another.
		return reach{fault: fault{v1alpha1.ReasonSharedNamespace, fmt.Sprintf(
			"Tenants %s and %s both list namespace %s, so its Bundles are frozen. Remove it from one.", tenants[0].Name, tenants[1].Name, namespace)}}
	default:
		return reach{tenant: tenants[0].Name, tenantUID: tenants[0].UID}
	}
}

// selectable is what selectors see of a Cluster: only what people set, and never what its agent says.
func selectable(cluster *v1alpha1.Cluster) labels.Set {
	return labels.Merge(cluster.Spec.Facts, cluster.Labels)
}

func (s *source) targets(cluster *v1alpha1.Cluster, visible labels.Set) bool {
	inReach := s.reach.everywhere || s.reach.tenant != "" && s.reach.tenant == cluster.Spec.Tenant
	return inReach && s.selector.Matches(visible)
}

func newSource(bundle *v1alpha1.Bundle, reach reach, ground link.Ground) (*source, error) {
	content, err := manifest.Encode(bundle.Spec.Resources)
	if err != nil {
		return nil, fmt.Errorf("read Bundle %s/%s: %w", bundle.Namespace, bundle.Name, err)
	}
	ground.Tenant, ground.TenantUID = reach.tenant, reach.tenantUID
	s := &source{content: content, reach: reach, fault: reach.fault, entry: link.Entry{
		Source: link.BundleSource(bundle.Namespace, bundle.Name), UID: bundle.UID, Generation: bundle.Generation,
		Digest: link.Digest(content), Policy: bundle.Spec.DeliveryPolicy, Ground: ground,
	}}
	s.fingerprint = link.Fingerprint(s.entry)
	// Bad content is still offered: each agent then keeps its last good content, and says so.
	if _, err := manifest.Parse(content); err != nil {
		s.fault = fault{v1alpha1.ReasonInvalidManifest, err.Error()}
	}
	if s.selector, err = metav1.LabelSelectorAsSelector(&bundle.Spec.ClusterSelector); err != nil {
		s.selector = labels.Nothing()
		s.fault = fault{v1alpha1.ReasonInvalidSelector, fmt.Sprintf("The Bundle is frozen until its clusterSelector is corrected: %.500v", err)}
	}
	return s, nil
}

// computeSources turns the cached Bundles into sources, and reuses those of last that still hold.
func (t *term) computeSources(ctx context.Context, last map[link.Source]*source) (map[link.Source]*source, error) {
	owners := ownersOf(kube.Items[*v1alpha1.Tenant](t.tenants))
	sources := make(map[link.Source]*source, len(last))
	var unseen []*v1alpha1.Bundle
	for _, bundle := range kube.Items[*v1alpha1.Bundle](t.bundles) {
		key, reach := link.BundleSource(bundle.Namespace, bundle.Name), owners.reach(bundle.Namespace)
		var err error
		switch known := last[key]; {
		case bundle.DeletionTimestamp != nil:
		case known == nil || known.entry.UID != bundle.UID:
			unseen = append(unseen, bundle)
		case known.entry.Generation == bundle.Generation && known.reach == reach:
			sources[key] = known
		default:
			sources[key], err = newSource(bundle, reach, known.entry.Ground)
		}
		if err != nil {
			return nil, err
		}
	}
	grounds, err := readGrounds(ctx, t.kube, unseen)
	if err != nil {
		return nil, err
	}
	for bundle, ground := range grounds {
		s, err := newSource(bundle, owners.reach(bundle.Namespace), ground)
		if err != nil {
			return nil, err
		}
		sources[s.entry.Source] = s
	}
	return sources, nil
}

func inOrder(sources map[link.Source]*source) []*source {
	return slices.SortedFunc(maps.Values(sources), func(a, b *source) int { return cmp.Compare(a.entry.Source, b.entry.Source) })
}
