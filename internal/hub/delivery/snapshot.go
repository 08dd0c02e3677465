package delivery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

// snapshot is every cluster's index at one ledger position. It does not change once published.
type snapshot struct {
	timeline link.Timeline
	plans    map[link.Source]*plan
	members  map[string]*member
	// inOrder returns the members by name.
	inOrder    func() []*member
	superseded chan struct{}
	argo       argoOffers
}

// member is a cluster and what it is to have.
type member struct {
	// cluster is current but for its status.
	cluster *v1alpha1.Cluster
	visible labels.Set
	// sources are in name order.
	sources []*source
	// leftOut has the status of each Bundle that selects the cluster and has no room in its index.
	leftOut map[link.Source]link.Status
	nodes   *link.NodePolicy
	// suspended follows from the cluster and the sources, as the tag does.
	suspended map[link.Source]time.Time
	// own is a fingerprint of what the index has besides the sources, and tag is one of it all.
	own, tag string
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

// newMember takes the plans both by source and in that order. before is the member that the new one follows, or nil.
func newMember(cluster *v1alpha1.Cluster, plans map[link.Source]*plan, ordered []*plan, before *member) *member {
	m := &member{cluster: cluster, visible: selectable(cluster), nodes: nodePolicy(cluster)}
	m.own = link.Fingerprint(cluster.UID, cluster.Spec.ReleasedHolds, cluster.Spec.Retries, m.nodes)
	if len(cluster.Spec.Suspensions) > 0 {
		m.own = link.Fingerprint(m.own, cluster.Spec.Suspensions)
	}
	for _, p := range ordered {
		if s := p.sourceFor(cluster, m.visible); s != nil {
			m.sources = append(m.sources, s)
		}
	}
	m.fit(plans, before)
	m.seal()
	return m
}

// seal runs for every cluster between an edit and its publication, so it hashes the fingerprints as they are.
func (m *member) seal() {
	all := append(make([]byte, 0, 2048), m.own...)
	for _, s := range m.sources {
		all = append(all, s.fingerprint...)
	}
	sum := sha256.Sum256(all)
	m.tag, m.suspended = hex.EncodeToString(sum[:12]), m.suspensions()
}

func (m *member) find(key link.Source) (int, bool) {
	return slices.BinarySearchFunc(m.sources, key, func(s *source, key link.Source) int { return cmp.Compare(s.entry.Source, key) })
}

// source returns what the cluster is offered of one Bundle, or nil.
func (m *member) source(key link.Source) *source {
	if i, found := m.find(key); found {
		return m.sources[i]
	}
	return nil
}

// following returns the member under changed plans, which are nil where the Bundle is gone.
func (m *member) following(changed map[link.Source]*plan) *member {
	next := m
	for key, p := range changed {
		s := p.sourceFor(m.cluster, m.visible)
		i, had := next.find(key)
		if had && s != nil && s.fingerprint == next.sources[i].fingerprint || !had && s == nil {
			continue
		}
		if next == m {
			next = new(*m)
			next.sources = slices.Clone(m.sources)
		}
		switch {
		case s == nil:
			next.sources = slices.Delete(next.sources, i, i+1)
		case had:
			next.sources[i] = s
		default:
			next.sources = slices.Insert(next.sources, i, s)
		}
	}
	if next != m {
		next.seal()
	}
	return next
}

// updated returns the member under changed plans, or nil if it has to be made afresh.
func (m *member) updated(cluster *v1alpha1.Cluster, changed map[link.Source]*plan) *member {
	if !m.describes(cluster) {
		return nil
	}
	for key := range changed {
		if _, isLeftOut := m.leftOut[key]; isLeftOut {
			return nil
		}
	}
	next := m.following(changed)
	switch {
	case next == m:
		return m
	case len(m.leftOut) > 0 || next.overfull():
		return nil
	}
	next.cluster = cluster // or the version before its last status would be kept as well
	return next
}

func (m *member) describes(cluster *v1alpha1.Cluster) bool {
	return m != nil && m.cluster.UID == cluster.UID && m.cluster.Generation == cluster.Generation && maps.Equal(m.cluster.Labels, cluster.Labels)
}

// compute builds the next snapshot from the caches, and names the clusters whose index or agent differs from last.
func (t *term) compute(ctx context.Context, last *snapshot) (next *snapshot, changed []string, err error) {
	next = &snapshot{members: make(map[string]*member, len(last.members))}
	next.inOrder = sync.OnceValue(func() []*member {
		return slices.SortedFunc(maps.Values(next.members), func(a, b *member) int { return cmp.Compare(a.cluster.Name, b.cluster.Name) })
	})
	if next.plans, err = t.computePlans(ctx, last.plans); err != nil {
		return nil, nil, err
	}
	changedPlans := next.plansSince(last)
	ordered := slices.SortedFunc(maps.Values(next.plans), func(a, b *plan) int { return cmp.Compare(a.key, b.key) })
	for _, cluster := range kube.Items[*v1alpha1.Cluster](t.clusters) {
		if cluster.DeletionTimestamp != nil {
			continue
		}
		before := last.members[cluster.Name]
		m := before.updated(cluster, changedPlans)
		if m == nil {
			m = newMember(cluster, next.plans, ordered, before)
		}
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

// plansSince returns the plans that differ from those of last, with nil for each that is gone.
func (s *snapshot) plansSince(last *snapshot) map[link.Source]*plan {
	changed := map[link.Source]*plan{}
	for _, plans := range []map[link.Source]*plan{s.plans, last.plans} {
		for key := range plans {
			if s.plans[key] != last.plans[key] {
				changed[key] = s.plans[key]
			}
		}
	}
	return changed
}

// offersNews reports whether an agent could receive one of the changed indexes. If none can, the ledger stays put.
func (s *snapshot) offersNews(changed []string) bool {
	return slices.ContainsFunc(changed, func(name string) bool { return s.members[name].credential() != credential{} })
}

func (s *snapshot) index(m *member, agentsTerm string) *link.Index {
	index := &link.Index{
		Timeline: s.timeline, ClusterUID: m.cluster.UID, Tag: m.tag,
		Released: m.cluster.Spec.ReleasedHolds, Retries: m.cluster.Spec.Retries, Suspended: m.suspended, Nodes: m.nodes,
	}
	index.ArgoCD, index.Tag = s.argo.index(m.cluster.Name), index.Tag+s.argo.tag(m.cluster.Name)
	if agentsTerm == s.timeline.Term {
		index.Timeline.History = nil
	}
	for _, source := range m.sources {
		index.Entries = append(index.Entries, source.entry)
	}
	return index
}
