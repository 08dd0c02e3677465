package argocd

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
)

// answer says whether a source goes to a cluster.
type answer int

const (
	no answer = iota
	// frozen is neither offered nor withdrawn, because the rules are at odds or cannot be read.
	frozen
	yes
)

// target is all that routing knows of a Cluster.
type target struct {
	name, tenant string
	v1alpha1.ArgoCD
}

func targetOf(cluster *v1alpha1.Cluster) target {
	return target{cluster.Name, cluster.Spec.Tenant, cluster.Spec.ArgoCD.WithDefaults()}
}

// rules is the Tenant rule, for one set of Tenants.
type rules struct {
	// namespace is the hub's Argo CD namespace.
	namespace string
	// owners has the living Tenants that list each namespace.
	owners      map[string][]string
	tenants     map[string]types.UID
	fingerprint string
}

func newRules(namespace string, tenants []*v1alpha1.Tenant) *rules {
	r := &rules{namespace: namespace, owners: map[string][]string{}, tenants: map[string]types.UID{}}
	for _, tenant := range slices.SortedFunc(slices.Values(tenants), func(a, b *v1alpha1.Tenant) int { return strings.Compare(a.Name, b.Name) }) {
		if tenant.DeletionTimestamp == nil {
			r.tenants[tenant.Name] = tenant.UID
			for _, namespace := range tenant.Spec.Namespaces {
				r.owners[namespace] = append(r.owners[namespace], tenant.Name)
			}
		}
	}
	r.fingerprint = link.Fingerprint(r.owners, r.tenants)
	return r
}

// reach says whether a namespace's objects may go to a cluster, given the answer for one that no Tenant lists.
func (r *rules) reach(namespace string, to target, unlisted answer) answer {
	switch owners := r.owners[namespace]; {
	case len(owners) == 0:
		return unlisted
	case !slices.Contains(owners, to.tenant):
		return no
	case len(owners) > 1:
		return frozen
	}
	return yes
}

// home says whether the namespace of a cluster's name is that cluster's. Tenants choose their clusters' names, so a name
// alone opens neither another Tenant's namespace nor the hub's.
func (r *rules) home(to target) answer {
	if to.name == r.namespace || to.name == v1alpha1.HubNamespace {
		return no
	}
	return r.reach(to.name, to, yes)
}

// route says whether a source goes to a managed cluster. A Secret goes where its project does, so ask about that.
func (r *rules) route(s *source, to target) answer {
	switch {
	case s == nil, s.mirror.Cluster != "":
		return no
	case s.key.Kind == argo.Project:
		return min(r.reach(s.key.Namespace, to, yes), s.project.goesTo(to, r))
	case to.Mapping == v1alpha1.ArgoCDByNamespace && s.key.Namespace == to.name:
		return r.home(to)
	case to.Mapping == v1alpha1.ArgoCDByNamespace, s.aim != to.name:
		return no
	case s.key.Namespace == r.namespace:
		return r.reach(s.key.Namespace, to, yes)
	case s.key.Namespace == to.Namespace:
		return frozen // its copy would take the place of one from the hub's Argo CD namespace
	case s.key.Namespace == v1alpha1.HubNamespace:
		return yes
	}
	return r.reach(s.key.Namespace, to, no)
}

// scope adds the cluster's Tenant to a source's scope, if the route depends on it.
func (r *rules) scope(s *source, to target) link.Scope {
	scope := s.scope
	if uid := r.tenants[to.tenant]; uid != "" && (s.key.Kind != argo.Application || len(r.owners[s.key.Namespace]) > 0) {
		scope.Tenant, scope.TenantUID = to.tenant, uid
	}
	return scope
}
