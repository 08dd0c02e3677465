package argocd

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/link"
)

// inputs is all that an offer was made from.
type inputs struct {
	target
	clusterUID     types.UID
	rules, problem string
	own, shared    int64
}

// offer is what the hub has for one cluster. It does not change once made.
type offer struct {
	inputs
	term     *term
	index    link.ArgoIndex
	contents link.ArgoContents
	// home is whether an autonomous cluster may have mirrors.
	home answer
	// desk outlasts the offer.
	desk *desk
}

func (to target) shelf() shelf {
	switch {
	case to.Mode == v1alpha1.ArgoCDAutonomous:
		return shelf{byMirrored, to.name}
	case to.Mapping == v1alpha1.ArgoCDByDestination:
		return shelf{byDestination, to.name}
	}
	return shelf{byNamespace, to.name}
}

// inputsOf needs the catalog's lock, as does newOffer.
func (t *term) inputsOf(cluster *v1alpha1.Cluster, r *rules) inputs {
	to := targetOf(cluster)
	return inputs{to, cluster.UID, r.fingerprint, t.catalog.problem, t.catalog.versions[to.shelf()], t.catalog.versions[sharedShelf]}
}

func (t *term) newOffer(from inputs, r *rules, last *offer) *offer {
	o := &offer{
		inputs: from, term: t, contents: link.ArgoContents{}, home: r.home(from.target), desk: newDesk(),
		index: link.ArgoIndex{Spec: from.ArgoCD, Problem: from.problem},
	}
	if last != nil && last.clusterUID == from.clusterUID {
		o.desk = last.desk
	}
	switch {
	case from.problem != "":
	case from.Mode == v1alpha1.ArgoCDManaged:
		o.addSources(r)
	case o.home != yes:
		o.index.Problem = fmt.Sprintf("namespace %s on the hub is not this cluster's: it is the hub's own, or another Tenant lists it", from.name)
	default:
		o.addMirrors()
	}
	if n := len(o.index.Entries); n > link.MaxArgoObjects && from.Mode == v1alpha1.ArgoCDManaged {
		o.index = link.ArgoIndex{Spec: from.ArgoCD, Problem: fmt.Sprintf("more than %d of Argo CD's objects are for this cluster: remove some", link.MaxArgoObjects)}
		o.contents = nil
	}
	var ordered, rest []link.ArgoEntry
	if rest = o.index.Entries; from.Mode == v1alpha1.ArgoCDManaged {
		ordered, rest = slices.Clone(rest), nil
		for i, e := range ordered {
			if e.Requests != (link.ArgoRequests{}) {
				rest, ordered[i].Requests = append(rest, e), link.ArgoRequests{}
			}
		}
		o.index.OrderedTag = link.Fingerprint(o.index.Spec, o.index.Problem, ordered, o.index.Scopes)
	} else {
		o.index.OrderedTag = link.Fingerprint(o.index.Spec, o.index.Problem)
	}
	o.index.Tag = link.Fingerprint(o.index.OrderedTag, rest, o.index.Scopes)
	return o
}

// inOrder returns the sources on some shelves, ordered as their entries are.
func (o *offer) inOrder(shelves ...shelf) (sources []*source) {
	for _, shelf := range shelves {
		for _, s := range o.term.catalog.shelves[shelf] {
			sources = append(sources, s)
		}
	}
	slices.SortFunc(sources, func(a, b *source) int { return compareKeys(a.key, b.key) })
	return sources
}

func compareKeys(a, b argo.Key) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (o *offer) addSources(r *rules) {
	for _, s := range o.inOrder(sharedShelf, o.shelf()) {
		routed, content, scope := s, s.content, r.scope(s, o.target)
		if s.key.Kind == argo.Secret {
			routed = o.term.catalog.sources[argo.Key{Kind: argo.Project, Namespace: s.key.Namespace, Name: s.aim}]
		}
		if r.route(routed, o.target) != yes {
			continue
		}
		entry := link.ArgoEntry{Source: s.key.Source(), UID: s.uid, Identity: s.identity, Cascade: s.cascade, Requests: s.requests}
		switch {
		case s.key.Kind == argo.Project:
			content = s.project.contentFor(o.target)
		case s.key.Kind == argo.Secret:
			scope.CRDUID = routed.scope.CRDUID
		case o.Mapping == v1alpha1.ArgoCDByNamespace:
		case s.key.Namespace != r.namespace:
			entry.Namespace = s.key.Namespace
		case o.Namespace != r.namespace:
			content = s.remapped()
		}
		entry.Digest, o.contents[content.Digest] = content.Digest, content.Data
		o.add(s, entry, scope)
	}
}

func (o *offer) addMirrors() {
	for _, s := range o.inOrder(o.shelf()) {
		// The agent compares the digest with nothing but the last it saw: any change has it report again.
		o.add(s, link.ArgoEntry{Source: s.mirror.Source, UID: s.mirror.UID, Digest: link.Fingerprint(s.uid, s.digest), Requests: s.requests}, s.scope)
	}
}

// add also orders the source's chore: only what belongs to some cluster is ours to write to.
func (o *offer) add(s *source, entry link.ArgoEntry, scope link.Scope) {
	if entry.Scope = slices.Index(o.index.Scopes, scope); entry.Scope < 0 {
		entry.Scope, o.index.Scopes = len(o.index.Scopes), append(o.index.Scopes, scope)
	}
	o.index.Entries = append(o.index.Entries, entry)
	if s.chore != "" && !s.ordered.Swap(true) {
		o.term.chores.Add(s.key)
	}
}

// entry finds a source among those of a managed cluster.
func (o *offer) entry(key argo.Key) (link.ArgoEntry, bool) {
	i, found := slices.BinarySearchFunc(o.index.Entries, key, func(e link.ArgoEntry, key argo.Key) int { return compareKeys(argo.Split(e.Source), key) })
	if !found {
		return link.ArgoEntry{}, false
	}
	return o.index.Entries[i], true
}

// Index must not be changed.
func (o *offer) Index() *link.ArgoIndex { return &o.index }

// Contents serves only what the index names.
func (o *offer) Contents(digests []string) link.ArgoContents {
	found, size := link.ArgoContents{}, 0
	for _, digest := range digests {
		if content := o.contents[digest]; content != nil && size < link.ArgoBatchBytes {
			found[digest], size = content, size+len(content)
		}
	}
	return found
}
