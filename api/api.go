// Package api holds Fairlead's CustomResourceDefinitions and its OpenAPI document, as the binary embeds them.
package api

import "embed"

// CRDs holds one YAML file for each kind of the fairlead.io group, under crds/.
//
//go:embed crds/*.yaml
var CRDs embed.FS
