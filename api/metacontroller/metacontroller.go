// Package metacontroller has Fairlead's own CustomResourceDefinitions for the metacontroller.k8s.io group, as the
// binary embeds them.
package metacontroller

import "embed"

// CRDs contains one YAML file for each kind, under crds/.
//
//go:embed crds/*.yaml
var CRDs embed.FS
