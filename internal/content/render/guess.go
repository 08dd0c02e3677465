package render

import (
	"bytes"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
)

// MayName guesses, for content that does not render, whether it means to have an object of a given name: it does if it
// spells the name out, or is a chart whose release name is part of it.
func MayName(content []byte) func(name string) bool {
	p, _ := unpack(content) // content of an unknown format names nothing
	return func(name string) bool {
		for _, file := range p.Chart {
			if strings.Contains(name, p.Helm.ReleaseName) || name == p.Helm.Namespace || bytes.Contains(file, []byte(name)) {
				return true
			}
		}
		return bytes.Contains(p.Manifests, []byte(name))
	}
}

// BuiltInAPIVersions are those that Helm assumes without a cluster.
func BuiltInAPIVersions() []string { return slices.Clone(common.DefaultVersionSet) }
