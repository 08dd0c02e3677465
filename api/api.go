// Package api has Fairlead's CustomResourceDefinitions and its OpenAPI document, as the binary embeds them.
package api

import "embed"

// CRDs contains one YAML file for each kind of the fairlead.io group, under crds/.
//
//go:embed crds/*.yaml
var CRDs embed.FS

// OpenAPI is the document of the hub's REST API, in YAML.
//
//go:embed openapi.yaml
var OpenAPI []byte
