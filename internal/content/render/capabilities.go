package render

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

const (
	// unknownKinds follows the version of an API that is registered but does not answer.
	unknownKinds = "/*"
	// maxAsked and maxAPIName bound what is remembered of a chart's questions about APIs.
	maxAsked   = 200
	maxAPIName = 400
)

// Capabilities are what a chart learns about its cluster.
type Capabilities struct {
	// KubeVersion is like v1.34.2. Empty means Helm's default.
	KubeVersion string
	// APIVersions are like apps/v1, apps/v1/Deployment and metrics.k8s.io/v1beta1/*. Empty means Helm's defaults.
	APIVersions []string
}

// Discover asks a cluster for its capabilities. An API whose server is down is listed with unknownKinds.
func Discover(ctx context.Context, config *rest.Config) (Capabilities, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return Capabilities{}, err
	}
	version, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return Capabilities{}, fmt.Errorf("get the server's version: %w", err)
	}
	groups, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	silent, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return Capabilities{}, fmt.Errorf("list the server's APIs: %w", err)
	}
	var versions []string
	for v := range silent {
		versions = append(versions, v.String()+unknownKinds)
	}
	for _, group := range groups {
		for _, v := range group.Versions {
			versions = append(versions, v.GroupVersion)
		}
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			versions = append(versions, list.GroupVersion+"/"+resource.Kind)
		}
	}
	slices.Sort(versions)
	return Capabilities{KubeVersion: version.GitVersion, APIVersions: slices.Compact(versions)}, ctx.Err()
}

func (c Capabilities) forHelm() (*common.Capabilities, error) {
	out := common.DefaultCapabilities.Copy()
	if c.KubeVersion != "" {
		version, err := common.ParseKubeVersion(c.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("read the Kubernetes version: %w", err)
		}
		out.KubeVersion = *version
	}
	if len(c.APIVersions) > 0 {
		out.APIVersions = c.APIVersions
	}
	return out, nil
}

// settled returns the APIs that a chart is shown, with the added ones. An API that does not answer is absent, as for
// Helm, except that earlier answers about it stand: an outage must not have objects pruned.
func (c Capabilities) settled(answered map[string]bool, added []string) Capabilities {
	if len(c.APIVersions) == 0 {
		return c
	}
	versions := slices.Concat(c.APIVersions, added)
	for name, present := range answered {
		if present && c.silent(name) {
			versions = append(versions, name)
		}
	}
	versions = slices.DeleteFunc(versions, func(name string) bool { return strings.HasSuffix(name, unknownKinds) })
	slices.Sort(versions)
	return Capabilities{c.KubeVersion, slices.Compact(versions)}
}

// silent reports whether an API version, or that of a kind, is registered and does not answer.
func (c Capabilities) silent(name string) bool {
	return slices.Contains(c.APIVersions, name+unknownKinds) || slices.Contains(c.APIVersions, path.Dir(name)+unknownKinds)
}

// Basis is what a render learnt about its cluster.
type Basis struct {
	KubeVersion string `json:"kubeVersion,omitempty"`
	// Asked has each API that the chart asked about, and the answer.
	Asked map[string]bool `json:"asked,omitempty"`
}

// Found lists the APIs that the chart asked about and the cluster had, in order.
func (b Basis) Found() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.Asked)), func(name string) bool { return !b.Asked[name] })
}

// Outdated reports whether the cluster has another version by now, or has gained an API that the chart asked for.
func (b Basis) Outdated(now Capabilities) bool {
	for name, present := range b.Asked {
		if !present && slices.Contains(now.APIVersions, name) {
			return true
		}
	}
	return b.KubeVersion != now.KubeVersion
}

// basis leaves out the APIs that the chart's own templates add, or installing it would call for an upgrade at once.
func (r *chartRun) basis(own []string) Basis {
	if r.revision.Stored != nil {
		return Basis{r.capabilities.KubeVersion, r.revision.Answered}
	}
	others := maps.Clone(asked)
	maps.DeleteFunc(others, func(name string, _ bool) bool { return slices.Contains(own, name) })
	return Basis{r.capabilities.KubeVersion, others}
}

// asked collects the calls of Has. It is global since templates need the APIs to be a plain list, and copy that freely.
// A child renders only one chart.
var asked = map[string]bool{}

type apiVersions []string

// Has is what templates call.
func (a apiVersions) Has(name string) bool {
	present := slices.Contains(a, name)
	if len(asked) < maxAsked && len(name) <= maxAPIName {
		asked[name] = present
	}
	return present
}

// forTemplates returns .Capabilities.
func forTemplates(c *common.Capabilities) any {
	return struct {
		*common.Capabilities
		APIVersions apiVersions
	}{c, apiVersions(c.APIVersions)}
}
