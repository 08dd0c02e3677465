package render

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

// unknown stands for a template action or a variable.
const unknown = "fairleadunknown"

var (
	actionLine = regexp.MustCompile(`(?m)^[ \t]*(\{\{[^}]*\}\}[ \t]*)+$`)
	action     = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
)

// Claims tells, for content that does not render, which objects it means to have. It goes by the kind, namespace and name
// of each manifest or template. A name that a template computes is taken to hold the release's name.
func Claims(content []byte) func(manifest.ID) bool {
	p, _ := unpack(content) // content of an unknown format claims nothing
	var values []any
	_ = utiljson.Unmarshal(reference.ReplaceAll(p.Manifests, []byte(unknown)), &values)
	documents := manifest.Flatten([]manifest.Document{{Value: values}})
	for name, text := range p.Chart {
		if dir := "/" + path.Dir(name) + "/"; strings.Contains(dir, "/templates/") || strings.Contains(dir, "/crds/") {
			for _, part := range releaseutil.SplitManifests(action.ReplaceAllString(actionLine.ReplaceAllString(string(text), ""), unknown)) {
				read, _ := manifest.ReadLoosely(name, []byte(part)) // what is no YAML without its actions claims nothing
				documents = append(documents, manifest.Flatten(read)...)
			}
		}
	}
	home := cmp.Or(p.Helm.Namespace, p.TargetNamespace, "default")
	type claim struct{ kind, namespace, name string }
	var claims []claim
	for _, document := range documents {
		obj := object(document)
		namespace := cmp.Or(p.TargetNamespace, obj.GetNamespace(), home)
		if p.Chart != nil && namespace == unknown {
			namespace = home
		}
		claims = append(claims, claim{obj.GetKind(), namespace, obj.GetName()}, claim{"Namespace", "", namespace})
	}
	release := p.Helm.ReleaseName // empty for manifests, whose variables may be anything
	fits := func(pattern, text string) bool {
		parts := strings.Split(pattern, unknown)
		computed := len(parts) > 1 && strings.HasPrefix(text, parts[0]) && strings.HasSuffix(text, parts[len(parts)-1])
		ofThisRelease := computed && strings.Contains(text, release)
		return pattern == text || ofThisRelease
	}
	return func(id manifest.ID) bool {
		return slices.ContainsFunc(claims, func(c claim) bool {
			if c.kind != id.GroupKind.Kind || !fits(c.name, id.Name) {
				return false
			}
			return id.Namespace == "" || fits(c.namespace, id.Namespace)
		})
	}
}

// BuiltInAPIVersions are those that Helm assumes without a cluster.
func BuiltInAPIVersions() []string { return slices.Clone(common.DefaultVersionSet) }
