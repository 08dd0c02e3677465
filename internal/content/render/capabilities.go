package render

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// unknownKinds follows the version of an API that is registered but does not answer.
const unknownKinds = "/*"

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
		versions = append(versions, v.String(), v.String()+unknownKinds)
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

// wholeList finds a template that takes the list of APIs, where most only ask it about one.
var wholeList = regexp.MustCompile(`Capabilities\.APIVersions\)*[^.)]`)

// forTemplates returns .Capabilities. Where Helm would call a silent API absent, and so have objects pruned, the render
// fails. Charts that do not ask are not held up, since one of them may be the cure.
func forTemplates(c *chart.Chart, all *common.Capabilities) (any, error) {
	i := slices.IndexFunc(all.APIVersions, func(v string) bool { return strings.HasSuffix(v, unknownKinds) })
	if i < 0 {
		return all, nil
	}
	for name, text := range templatesOf(c) {
		if wholeList.Match(text) {
			return nil, fmt.Errorf("%s reads the list of APIs: %w", name, silentAPI(all.APIVersions[i]))
		}
	}
	return struct {
		*common.Capabilities
		APIVersions partialVersions
	}{all, partialVersions(all.APIVersions)}, nil
}

type partialVersions []string

// Has is what templates call.
func (p partialVersions) Has(name string) (bool, error) {
	known := slices.Contains(p, name)
	if !known && slices.Contains(p, path.Dir(name)+unknownKinds) {
		return false, silentAPI(name)
	}
	return known, nil
}

func silentAPI(kind string) error {
	return fmt.Errorf("the cluster's API %s does not answer, so its kinds are unknown: mend or delete its APIService", path.Dir(kind))
}
