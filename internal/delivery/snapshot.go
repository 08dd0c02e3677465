package delivery

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/kube"
	"github.com/fairlead-io/fairlead/internal/link"
)

// snapshot is every cluster's index at one ledger position. It does not change once published.
type snapshot struct {
	timeline   link.Timeline
	sources    map[link.Source]*source
	members    map[string]*member
	superseded chan struct{}
	argo       argoOffers
}

// member is a cluster and what it is to have.
type member struct {
	// cluster is current but for its status.
	cluster *v1alpha1.Cluster
	sources []*source
	nodes   *link.NodePolicy
	tag     string
}

// credential tells agents apart, namesakes and successors included. It is zero for a cluster with no agent.
type credential struct {
	clusterUID types.UID
	publicKey  string
}

func credentialOf(cluster *v1alpha1.Cluster) credential {
	if agent := cluster.EnrolledAgent(); agent != nil {
		return credential{cluster.UID, agent.PublicKey}
	}
	return credential{}
}

func (m *member) credential() credential {
	if m == nil {
		return credential{}
	}
	return credentialOf(m.cluster)
}

func newMember(cluster *v1alpha1.Cluster, sources []*source) *member {
	m, visible := &member{cluster: cluster, nodes: nodePolicy(cluster)}, selectable(cluster)
	var fingerprints []string
	for _, s := range sources {
		if s.targets(cluster, visible) {
			m.sources = append(m.sources, s)
			fingerprints = append(fingerprints, s.fingerprint)
		}
	}
	m.tag = link.Fingerprint(cluster.UID, cluster.Spec.ReleasedHolds, fingerprints, m.nodes)
	return m
}

func (m *member) describes(cluster *v1alpha1.Cluster) bool {
	return m != nil && m.cluster.UID == cluster.UID && m.cluster.Generation == cluster.Generation && maps.Equal(m.cluster.Labels, cluster.Labels)
}

// compute builds the next snapshot from the caches, and names the clusters whose index or agent differs from last.
func (t *term) compute(ctx context.Context, last *snapshot) (next *snapshot, changed []string, err error) {
	next = &snapshot{members: make(map[string]*member, len(last.members))}
	if next.sources, err = t.computeSources(ctx, last.sources); err != nil {
		return nil, nil, err
	}
	sameSources, ordered := maps.Equal(next.sources, last.sources), inOrder(next.sources)
	for _, cluster := range kube.Items[*v1alpha1.Cluster](t.clusters) {
		if cluster.DeletionTimestamp != nil {
			continue
		}
		before := last.members[cluster.Name]
		if sameSources && before.describes(cluster) {
			next.members[cluster.Name] = before
			continue
		}
		m := newMember(cluster, ordered)
		next.members[cluster.Name] = m
		if before == nil || before.tag != m.tag || before.credential() != m.credential() {
			changed = append(changed, cluster.Name)
		}
	}
	for name := range last.members {
		if next.members[name] == nil {
			changed = append(changed, name)
		}
	}
	return next, append(changed, t.offerArgo(ctx, last, next)...), nil
}

// offersNews reports whether an agent could receive one of the changed indexes. If none can, the ledger stays put.
func (s *snapshot) offersNews(changed []string) bool {
	return slices.ContainsFunc(changed, func(name string) bool { return s.members[name].credential() != credential{} })
}

func (s *snapshot) index(m *member, agentsTerm string) *link.Index {
	index := &link.Index{Timeline: s.timeline, ClusterUID: m.cluster.UID, Tag: m.tag, Released: m.cluster.Spec.ReleasedHolds, Nodes: m.nodes}
	index.ArgoCD, index.Tag = s.argo.index(m.cluster.Name), index.Tag+s.argo.tag(m.cluster.Name)
	if agentsTerm == s.timeline.Term {
		index.Timeline.History = nil
	}
	for _, source := range m.sources {
		index.Entries = append(index.Entries, source.entry)
	}
	return index
}
