package race

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/expr"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
)

// testbed is what all actors of a trial share: the clusters, the ways into them, and what templates and CEL can see.
type testbed struct {
	scenario *scenario.Scenario
	dir      string
	sites    map[string]*site
	vars     map[string]any            // those that every actor shares
	access   map[string]map[string]any // actor -> cluster -> its way in

	history   *history
	faults    []*injection
	resources *resourceNames
	secrets   *redactor
}

func (b *testbed) path(name string) string { return filepath.Join(b.dir, name) }

// actor is someone who acts on a cluster: a program, the scenario's steps, or a rival's.
type actor struct {
	bed           *testbed
	name, cluster string
}

func (b *testbed) as(name, cluster string) actor {
	return actor{b, name, cmp.Or(cluster, b.scenario.Clusters[0])}
}

func (a actor) site() *site { return a.bed.sites[a.cluster] }

// own returns one of the actor's variables for its cluster.
func (a actor) own(variable string) string {
	return a.bed.access[a.name][a.cluster].(map[string]any)[variable].(string)
}

// environment keeps a command from finding the user's kubeconfig or local hub, by variable or by default.
func (a actor) environment() []string {
	return []string{
		"KUBECONFIG=" + a.own("kubeconfig"), "HOME=" + a.bed.path("home"), "XDG_CONFIG_HOME=", "XDG_DATA_HOME=", "XDG_STATE_HOME=",
	}
}

func (a actor) scope() expr.Scope {
	vars := maps.Clone(a.bed.vars)
	vars["clusters"], vars["KUBECONFIG"] = a.bed.access[a.name], a.own("kubeconfig")
	h := a.bed.history
	h.mu.Lock()
	defer h.mu.Unlock()
	vars["history"], vars["calls"], vars["replies"] = h.facts.history, h.facts.calls, maps.Clone(h.facts.replies)
	var fired []any
	for _, f := range a.bed.faults {
		if f.fired {
			fired = append(fired, map[string]any{"kind": string(f.fault.Kind), "program": f.fault.Program, "rival": f.fault.Rival})
		}
	}
	vars["faults"] = fired
	return expr.Scope{Vars: vars, Objects: a.objects}
}

// objects treats a resource that is not served yet as empty, since a program may install its own CRDs.
func (a actor) objects(clusterName, resource string) (objects []map[string]any, _ error) {
	clusterName = cmp.Or(clusterName, a.cluster)
	site := a.bed.sites[clusterName]
	if site == nil {
		return nil, fmt.Errorf("the scenario has no cluster %q", clusterName)
	}
	t, err := site.cluster.Find(resource)
	if err != nil && !errors.Is(err, cluster.ErrNotServed) {
		return nil, err
	}
	if err != nil {
		err = fmt.Errorf("in CEL, on cluster %s: %w", clusterName, err)
	}
	a.bed.resources.note(clusterName+" "+resource, err)
	for _, object := range site.cluster.List(t.Name()) {
		objects = append(objects, object.Object)
	}
	return objects, nil
}

func (a actor) expand(templates ...string) ([]string, error) {
	return expandAll(a.bed.scenario.Env, templates, a.scope())
}

func (a actor) expandValue(value any) (any, error) {
	scope := a.scope()
	return expr.MapStrings(value, func(s string) (string, error) { return a.bed.scenario.Env.Expand(s, scope) })
}
