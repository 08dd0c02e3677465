package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/healthcheck"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

type fault struct{ reason, message string }

// declared is what one generation of a Bundle asks for. It does not change once made.
type declared struct {
	key    link.Source
	bundle *v1alpha1.Bundle
	reach  reach
	// entry has all but the content.
	entry         link.Entry
	entryBytes    int
	selector      labels.Selector
	waveSelectors []labels.Selector
	// inputs is a fingerprint of the part of the spec that revisions are made from.
	inputs string
	// inline is nil for a git or chart Bundle.
	inline *revision
	// fault is what is wrong with the Bundle on any cluster.
	fault fault
}

func declare(bundle *v1alpha1.Bundle, reach reach, scope link.Scope) *declared {
	spec := &bundle.Spec
	scope.Tenant, scope.TenantUID = reach.tenant, reach.tenantUID
	d := &declared{key: link.BundleSource(bundle.Namespace, bundle.Name), bundle: bundle, reach: reach}
	d.entry = link.Entry{Source: d.key, UID: bundle.UID, Generation: bundle.Generation, Policy: spec.DeliveryPolicy, Scope: scope}
	d.entry.Directives = link.Directives{
		HealthChecks: spec.HealthChecks, Recreate: spec.Recreate, Orphan: orphans(bundle), Retries: spec.Retries,
	}
	if spec.Paused {
		d.entry.Generation = 0 // a later generation ends a hold, and a pause must set nothing off
	}
	for _, dependency := range spec.DependsOn {
		d.entry.DependsOn = append(d.entry.DependsOn, link.BundleSource(cmp.Or(dependency.Namespace, bundle.Namespace), dependency.Name))
	}
	d.entryBytes = entryBytes(d.entry)
	switch {
	case spec.Git != nil:
		d.inputs = link.Fingerprint(spec.Git.URL, spec.Git.Ref, spec.Git.Path, spec.Helm, spec.Variables, spec.Overrides)
	case spec.Chart != nil:
		d.inputs = link.Fingerprint(spec.Chart.Repository, spec.Chart.Name, spec.Chart.Version, spec.Helm, spec.Variables, spec.Overrides)
	default:
		var err error
		if d.inline, err = inlineRevision(spec); err != nil {
			d.selector, d.fault = labels.Nothing(), fault{v1alpha1.ReasonUnreadable, fmt.Sprintf("The Bundle is frozen: %.500v", err)}
			d.waveSelectors = slices.Repeat([]labels.Selector{d.selector}, len(d.rolloutSpec().Waves))
			return d
		}
		// Bad content is still offered: each agent then keeps its last good content, and says so.
		d.inputs, d.fault = d.inline.id, d.inline.check()
	}
	// These count only where they are used, so that other Bundles keep the fingerprint that their journals hold.
	if len(spec.Patches) > 0 || spec.TargetNamespace != "" {
		d.inputs = link.Fingerprint(d.inputs, spec.Patches, spec.TargetNamespace)
	}
	d.fault = cmp.Or(d.parseSelectors(), d.fault, reach.fault, checkHealthChecks(spec))
	return d
}

// checkHealthChecks holds nothing back: each agent fails the objects whose check does not compile.
func checkHealthChecks(spec *v1alpha1.BundleSpec) fault {
	if _, err := healthcheck.Compile(spec.HealthChecks); err != nil {
		return fault{v1alpha1.ReasonInvalidCheck, err.Error()}
	}
	return fault{}
}

// parseSelectors has the Bundle select nothing if any of its selectors is malformed, or its spec could not be read whole.
func (d *declared) parseSelectors() (first fault) {
	if problem := kube.Unreadable(d.bundle); problem != "" {
		first = fault{v1alpha1.ReasonUnreadable, "The Bundle is frozen, since " + problem + "."}
	}
	parse := func(field string, s *metav1.LabelSelector) labels.Selector {
		selector, err := parseSelector(s)
		if s != nil && (s.MatchLabels != nil && len(s.MatchLabels) == 0 || s.MatchExpressions != nil && len(s.MatchExpressions) == 0) {
			err = errors.New("matchLabels or matchExpressions is empty, perhaps because a value is missing: to select every cluster, write clusterSelector: {}")
		}
		if err != nil && first.reason == "" {
			first = fault{v1alpha1.ReasonInvalidSelector, fmt.Sprintf("The Bundle is frozen until its %sclusterSelector is corrected: %.500v", field, err)}
		}
		return selector
	}
	d.selector = parse("", &d.bundle.Spec.ClusterSelector)
	for i, o := range d.bundle.Spec.Overrides {
		parse(fmt.Sprintf("overrides[%d].", i), &o.ClusterSelector)
	}
	for i, w := range d.rolloutSpec().Waves {
		d.waveSelectors = append(d.waveSelectors, parse(fmt.Sprintf("rollout.waves[%d].", i), w.ClusterSelector))
	}
	if first.reason != "" {
		d.selector = labels.Nothing()
	}
	return first
}

// dormant means that nothing is fetched or stored for the Bundle, since it may reach no cluster or its spec is not whole.
func (d *declared) dormant() bool {
	return d.reach.fault.reason != "" || d.fault.reason == v1alpha1.ReasonUnreadable
}

func (d *declared) targets(cluster *v1alpha1.Cluster, visible labels.Set) bool {
	return d.reach.covers(cluster) && d.selector.Matches(visible)
}

// direct means that the spec alone says what every cluster is to have, so that an edit need not wait for the journal.
func (d *declared) direct() bool {
	spec := &d.bundle.Spec
	return d.inline != nil && spec.Rollout == nil && !spec.Paused && (spec.Rollback == nil || spec.Rollback.From != d.inline.id)
}

// plan says what each cluster is offered of one Bundle. It does not change once made.
type plan struct {
	*declared
	// book is nil until the keeper has one for this Bundle.
	book *book
	// target is nil while the journal does not follow the spec. Every cluster then keeps what it has.
	target, stable *revision
	// number describes the target, once the journal has it.
	number *v1alpha1.Revision
	// rolledBack means that the target is there because of spec.rollback.
	rolledBack bool
	// trouble is the declared fault, or else the journal's.
	trouble fault
	// given and kept are shared by the clusters that have no values or content of their own.
	given, kept *source
}

func newPlan(d *declared, b *book) *plan {
	p := &plan{declared: d, book: b, trouble: d.fault}
	if b != nil {
		p.followBook()
	}
	if d.direct() {
		p.target, p.trouble, p.rolledBack = d.inline, d.fault, false
	}
	// These matter even to a Bundle that is delivered without its journal.
	switch {
	case b == nil || p.dormant():
	case b.fault.reason == v1alpha1.ReasonStoreFailed && p.orphanUnstored():
		p.trouble = b.fault
	case b.fault.reason == v1alpha1.ReasonQuotaExceeded:
		p.trouble = cmp.Or(p.trouble, b.fault)
	}
	p.given, p.kept = p.offer(p.target.common(), false, nil), p.offer(p.stable.common(), true, nil)
	return p
}

func (p *plan) followBook() {
	b := p.book
	want, rolledBack := b.wanted(&p.bundle.Spec)
	if rolledBack && p.trouble.reason == v1alpha1.ReasonInvalidManifest {
		p.trouble = fault{}
	}
	p.stable, p.trouble = b.revision(b.Stable), cmp.Or(p.trouble, b.fault)
	switch {
	case b.Inputs != p.inputs && (!rolledBack || p.direct()):
	case want.Number == 0:
		p.trouble = fault{v1alpha1.ReasonRevisionLost, "spec.rollback names a revision that the history lacks: roll back to another, or remove the field."}
	case want.Number != b.Target:
	case b.revision(b.Target) == nil && rolledBack:
		p.trouble = fault{v1alpha1.ReasonRevisionLost, fmt.Sprintf("The Secrets of revision %d are missing or damaged: roll back to another.", want.Number)}
	default:
		p.target, p.number = b.revision(b.Target), &want.Revision
		p.rolledBack = rolledBack && want.ID != b.latest().ID
	}
}

// staged means that the Bundle's status shows a rollout.
func (d *declared) staged() bool { return d.bundle.Spec.Rollout != nil || d.bundle.Spec.Paused }

// rolling means that some clusters may not be offered the target.
func (p *plan) rolling() bool { return p.target == nil || !p.direct() && p.book.Rolling }

func (p *plan) admitted() admission {
	if p.target == nil || !p.rolling() {
		return nil
	}
	return p.book.Admitted
}

// source is a Bundle as one cluster is offered it. It does not change once made.
type source struct {
	entry link.Entry
	// id is what reports call the entry. fingerprint covers its directives too, and is for tags and deltas.
	id, fingerprint string
	baseBytes       int
	content         []byte
}

func (p *plan) offer(c *content, keep bool, values *link.Values) *source {
	s := &source{entry: p.entry, baseBytes: p.entryBytes}
	s.entry.Keep, s.entry.Values = keep, values
	if c != nil {
		s.entry.Digest, s.content = c.digest, c.data
	}
	s.entry.Directives.Rollback = p.rolledBack && !keep
	s.id = s.entry.ID()
	s.fingerprint = link.Fingerprint(s.id, s.entry.Directives)
	return s
}

// sourceFor returns what a cluster is offered, or nil. A cluster that waits for its turn is told to keep what it has,
// so no lost position can take it back to an older revision.
func (p *plan) sourceFor(cluster *v1alpha1.Cluster, visible labels.Set) *source {
	if p == nil || !p.targets(cluster, visible) {
		return nil
	}
	r, shared := p.target, p.given
	if p.rolling() && p.admitted()[admissionID(cluster.UID)] == "" {
		r, shared = p.stable, p.kept
	}
	if r != nil {
		if c, values := r.forCluster(cluster, visible); values != nil || c != r.common() {
			return p.offer(c, shared.entry.Keep, values)
		}
	}
	return shared
}

// computePlans turns the cached Bundles and their journals into plans, and reuses those of last that still hold.
func (t *term) computePlans(ctx context.Context, last map[link.Source]*plan) (map[link.Source]*plan, error) {
	owners, books := ownersOf(kube.Items[*v1alpha1.Tenant](t.tenants)), t.keeper.allBooks()
	plans := make(map[link.Source]*plan, len(last))
	add := func(d *declared) {
		b := books[d.key]
		if b != nil && b.UID != d.bundle.UID {
			b = nil
		}
		if plans[d.key] = last[d.key]; last[d.key] == nil || last[d.key].declared != d || last[d.key].book != b {
			plans[d.key] = newPlan(d, b)
		}
	}
	var unseen []*v1alpha1.Bundle
	bundles := slices.DeleteFunc(kube.Items[*v1alpha1.Bundle](t.bundles), func(b *v1alpha1.Bundle) bool { return b.DeletionTimestamp != nil })
	reaches := owners.reaches(bundles, last)
	for _, bundle := range bundles {
		switch known, reach := last[link.BundleSource(bundle.Namespace, bundle.Name)], reaches[bundle]; {
		case known == nil || known.bundle.UID != bundle.UID:
			unseen = append(unseen, bundle)
		case known.bundle.Generation == bundle.Generation && known.reach == reach:
			add(known.declared)
		default:
			add(declare(bundle, reach, known.entry.Scope))
		}
	}
	scopes, err := readScopes(ctx, t.kube, unseen)
	if err != nil {
		return nil, err
	}
	for bundle, scope := range scopes {
		add(declare(bundle, reaches[bundle], scope))
	}
	return plans, nil
}

// cycle returns a fault if a Bundle depends on itself, through however many others.
func cycle(plans map[link.Source]*plan, start link.Source) fault {
	seen := map[link.Source]bool{}
	var walk func(from link.Source) []string
	walk = func(from link.Source) []string {
		p := plans[from]
		if p == nil || seen[from] {
			return nil
		}
		seen[from] = true
		for _, next := range p.entry.DependsOn {
			path := []string{string(start)}
			if next != start {
				path = walk(next)
			}
			if path != nil {
				return slices.Insert(path, 0, string(from))
			}
		}
		return nil
	}
	if path := walk(start); path != nil {
		return fault{v1alpha1.ReasonDependencyCycle, fmt.Sprintf("dependsOn goes round in a circle: %.1000s. Remove one of these links.",
			strings.ReplaceAll(strings.Join(path, " -> "), "Bundle/", ""))}
	}
	return fault{}
}
