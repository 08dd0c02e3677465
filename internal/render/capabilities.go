package render

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// Capabilities are what a chart learns about its cluster.
type Capabilities struct {
	// KubeVersion is like v1.34.2. Empty means Helm's default.
	KubeVersion string
	// APIVersions are like apps/v1 and apps/v1/Deployment. Empty means Helm's defaults.
	APIVersions []string
}

// Discover asks a cluster for its capabilities. As in Helm, a group whose API server is down is listed without kinds.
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
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return Capabilities{}, fmt.Errorf("list the server's APIs: %w", err)
	}
	var versions []string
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
