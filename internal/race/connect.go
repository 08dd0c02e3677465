package race

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"github.com/fairlead-io/fairlead/internal/platform/child"
	"github.com/fairlead-io/fairlead/internal/platform/localkube"
	"github.com/fairlead-io/fairlead/internal/race/cluster"
	"github.com/fairlead-io/fairlead/internal/race/expr"
	"github.com/fairlead-io/fairlead/internal/race/proxy"
	"github.com/fairlead-io/fairlead/internal/race/scenario"
)

// connect gives each actor a proxy to each cluster, starts the services, and sets the variables.
func (t *trial) connect() (err error) {
	if t.dir, err = os.MkdirTemp(t.lab.dir, "run-"); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(t.path("tmp"), 0o700), os.Mkdir(t.path("home"), 0o700)); err != nil {
		return err
	}
	actors := []string{scenario.ActorScenario, scenario.ActorRival}
	programs := map[string]any{}
	t.access = map[string]map[string]any{}
	for _, p := range t.scenario.Programs {
		actors = append(actors, p.Name)
	}
	for _, actor := range actors {
		t.access[actor] = map[string]any{}
		for name := range t.sites {
			if t.access[actor][name], err = t.startProxy(actor, name); err != nil {
				return err
			}
		}
		programs[actor] = map[string]any{"clusters": t.access[actor]}
	}
	services := map[string]any{}
	for _, s := range t.scenario.Services {
		if services[s.Name], err = t.startService(s); err != nil {
			return err
		}
	}
	ports, err := freePorts(t.scenario.Ports)
	t.vars = map[string]any{
		"FAIRLEAD": t.lab.Fairlead, "BIN": t.bin, "TMP": t.path("tmp"), "ports": ports, "services": services, "programs": programs,
	}
	for name, site := range t.sites {
		site.cluster.Observe(name, t.observe)
	}
	return err
}

func (t *trial) path(name string) string { return filepath.Join(t.dir, name) }

func (t *trial) startProxy(actor, name string) (map[string]any, error) {
	site := t.sites[name]
	p, err := proxy.Start(site.upstream, proxy.Hooks{
		Read:  func(path string) func() { return t.reading(actor, name+path) },
		Write: func(ctx context.Context, w *proxy.Write) *proxy.Reply { return t.intercept(ctx, actor, name, w) },
		Watch: func(resource string) { t.watching(stream{actor, name, resource}) },
		Event: func(ctx context.Context, e proxy.Event) bool {
			return t.deliver(ctx, delivery{stream{actor, name, e.Resource}, e.Version})
		},
	})
	if err != nil {
		return nil, err
	}
	t.closers = append(t.closers, p.Close)
	file := t.path(actor + "." + name + ".kubeconfig")
	if err := localkube.WriteKubeconfig(file, p.URL, p.CA, site.cluster.Plane.Token); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(file)
	return map[string]any{"url": p.URL, "ca": string(p.CA), "token": site.cluster.Plane.Token, "kubeconfig": file, "kubeconfigText": string(text)}, err
}

func freePorts(names []string) (map[string]any, error) {
	ports := map[string]any{}
	for _, name := range names {
		port, err := child.FreePort("127.0.0.1")
		if err != nil {
			return nil, err
		}
		ports[name], _ = strconv.Atoi(port) // CEL sees a number
	}
	return ports, nil
}

// actor is someone who acts on a cluster: a program, the scenario's steps, or a rival's.
type actor struct {
	*trial
	name, cluster string
}

func (t *trial) as(name, cluster string) actor {
	return actor{t, name, cmp.Or(cluster, t.scenario.Clusters[0])}
}

func (a actor) site() *site { return a.sites[a.cluster] }

// own returns one of the actor's variables for its cluster.
func (a actor) own(variable string) string {
	return a.access[a.name][a.cluster].(map[string]any)[variable].(string)
}

// environment keeps a command from finding the user's kubeconfig or local hub, by variable or by default.
func (a actor) environment() []string {
	return []string{"KUBECONFIG=" + a.own("kubeconfig"), "HOME=" + a.path("home"), "XDG_CONFIG_HOME=", "XDG_DATA_HOME=", "XDG_STATE_HOME="}
}

func (a actor) scope() expr.Scope {
	vars := maps.Clone(a.vars)
	vars["clusters"], vars["KUBECONFIG"] = a.access[a.name], a.own("kubeconfig")
	a.mu.Lock()
	defer a.mu.Unlock()
	vars["history"], vars["calls"], vars["replies"] = a.facts.history, a.facts.calls, maps.Clone(a.facts.replies)
	var fired []any
	for _, f := range a.faults {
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
	site := a.sites[clusterName]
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
	a.noteResource(clusterName+" "+resource, err)
	for _, object := range site.cluster.List(t.Name()) {
		objects = append(objects, object.Object)
	}
	return objects, nil
}

func (a actor) expand(templates ...string) ([]string, error) {
	return a.expandAll(templates, a.scope())
}

func (a actor) expandValue(value any) (any, error) {
	scope := a.scope()
	return expr.MapStrings(value, func(s string) (string, error) { return a.scenario.Env.Expand(s, scope) })
}
