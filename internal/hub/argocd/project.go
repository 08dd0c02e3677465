package argocd

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/argo"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy"
	"github.com/fairlead-io/fairlead/internal/link"
)

const (
	// TenantLabel on an AppProject keeps it and its Secrets to one Tenant's clusters.
	TenantLabel = "fairlead.io/tenant"

	maxPattern = 512
)

// project is an AppProject with its patterns compiled.
type project struct {
	content      *argo.Content
	destinations []destination
	denials      []pattern
	namespaces   []pattern
	// invalid means that a pattern cannot be read, so that nobody knows where the project should go.
	invalid bool
}

type destination struct {
	name   pattern
	fields map[string]any
}

type pattern struct {
	text    string
	matches func(string) bool
}

// compile reads a glob as Argo CD does, or where that is allowed a regular expression between slashes.
func compile(text string, mayBeRegexp bool) (pattern, error) {
	if len(text) > maxPattern {
		return pattern{}, errors.New("too long")
	}
	if mayBeRegexp && len(text) > 1 && text[0] == '/' && strings.HasSuffix(text, "/") {
		expression, err := regexp.Compile(text[1 : len(text)-1])
		if err != nil {
			return pattern{}, err
		}
		return pattern{text, expression.MatchString}, nil
	}
	compiled, err := glob.Compile(text)
	if err != nil {
		return pattern{}, err
	}
	return pattern{text, compiled.Match}, nil
}

func newProject(content *argo.Content) *project {
	p := &project{content: content}
	read := func(text string, mayBeRegexp bool) pattern {
		compiled, err := compile(text, mayBeRegexp)
		p.invalid = p.invalid || err != nil
		return compiled
	}
	for _, fields := range argo.Maps(content.Body, "destinations") {
		name, server := argo.Field[string](fields, "name"), argo.Field[string](fields, "server")
		if name == "" && server == "*" {
			name = "*"
		} else if name == "" {
			name = agentName(server)
		}
		if denied, denies := strings.CutPrefix(name, "!"); denies {
			p.denials = append(p.denials, read(denied, false))
		} else if name != "" {
			p.destinations = append(p.destinations, destination{read(name, false), fields})
		}
	}
	for _, item := range argo.Field[[]any](content.Body, "sourceNamespaces") {
		text, _ := item.(string)
		p.namespaces = append(p.namespaces, read(text, true))
	}
	return p
}

func anyMatches(patterns []pattern, name string) bool {
	return slices.ContainsFunc(patterns, func(p pattern) bool { return p.matches(name) })
}

func (p *project) goesTo(to target, r *rules) (a tenancy.Answer) {
	defer func() {
		if recover() != nil { // the glob library accepts some malformed patterns, and panics on them later
			a = tenancy.Frozen
		}
	}()
	switch tenant := p.content.Labels[TenantLabel]; {
	case tenant != "" && tenant != to.tenant:
		return tenancy.No
	case p.invalid:
		return tenancy.Frozen
	case anyMatches(p.denials, to.name), len(p.destinationsOn(to)) == 0:
		return tenancy.No
	case to.spec.Mapping == v1alpha1.ArgoCDByNamespace && !anyMatches(p.namespaces, to.name):
		return tenancy.No
	case to.spec.Mapping == v1alpha1.ArgoCDByNamespace && r.home(to) != tenancy.Yes:
		return r.home(to)
	case tenant == "" && p.belongsToOthers(to, r):
		return tenancy.No
	}
	return tenancy.Yes
}

// belongsToOthers reports whether the project is for the namespaces of some Tenants, and the cluster's is not one of them.
func (p *project) belongsToOthers(to target, r *rules) (others bool) {
	isOwnHome := func(p pattern) bool { return p.text == to.name && r.home(to) == tenancy.Yes }
	if slices.ContainsFunc(p.namespaces, func(p pattern) bool { return p.text == "*" || isOwnHome(p) }) {
		return false
	}
	// A namespace that no Tenant lists reaches no cluster by destination. Its Tenant may have left, and nobody inherits.
	others = to.spec.Mapping == v1alpha1.ArgoCDByDestination &&
		slices.ContainsFunc(p.namespaces, func(p pattern) bool { return p.text != r.namespace && p.text != v1alpha1.HubNamespace })
	for namespace := range r.owners {
		if anyMatches(p.namespaces, namespace) {
			if r.owners.Reaches(namespace, to.tenant, tenancy.No) != tenancy.No {
				return false
			}
			others = true
		}
	}
	return others
}

func (p *project) destinationsOn(to target) (kept []any) {
	for _, d := range p.destinations {
		if d.name.matches(to.name) {
			fields := maps.Clone(d.fields)
			fields["name"], fields["server"] = inCluster, inClusterServer
			kept = append(kept, fields)
		}
	}
	return kept
}

// contentFor is the project as a cluster that it goes to gets it.
func (p *project) contentFor(to target) link.ArgoPart {
	content := *p.content
	content.Body = maps.Clone(content.Body)
	content.Body["destinations"] = p.destinationsOn(to)
	delete(content.Body, "roles")
	localiseWindows(content.Body, to.name)
	localiseServiceAccounts(content.Body, to.name)
	if to.spec.Mapping == v1alpha1.ArgoCDByNamespace {
		delete(content.Body, "sourceNamespaces")
	}
	return argo.Encode(content)
}
