// Package render turns a source's files and one cluster's values into manifests.
package render

import (
	// The libraries that sources are fetched and rendered with.
	_ "github.com/go-git/go-git/v5"
	_ "helm.sh/helm/v4/pkg/chart/v2/loader"
	_ "helm.sh/helm/v4/pkg/chart/v2/util"
	_ "helm.sh/helm/v4/pkg/engine"
	_ "oras.land/oras-go/v2/registry/remote"
	_ "sigs.k8s.io/kustomize/api/krusty"
)
