package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/fairlead-io/fairlead/internal/content/manifest"
)

// renderChart follows the steps of helm install.
func renderChart(files map[string][]byte, helm Helm, given Capabilities) ([]byte, error) {
	c, err := loadChart(files)
	if err != nil {
		return nil, err
	}
	helm.ReleaseName, helm.Namespace = cmp.Or(helm.ReleaseName, c.Name()), cmp.Or(helm.Namespace, "default")
	if err := chartutil.ProcessDependencies(c, helm.Values); err != nil {
		return nil, helmError(c, helm, err)
	}
	crds, err := readCRDs(c)
	if err != nil {
		return nil, err
	}
	served, clusterScoped := definedBy(crds)
	if len(given.APIVersions) > 0 { // Helm installs crds/ before it asks the cluster
		given.APIVersions = append(given.APIVersions, served...)
		slices.Sort(given.APIVersions)
		given.APIVersions = slices.Compact(given.APIVersions)
	}
	rendered, err := runTemplates(c, helm, given)
	if err != nil {
		return nil, err
	}
	documents, err := readOutput(rendered, helm)
	if err != nil {
		return nil, err
	}
	if len(crds)+len(documents) == 0 {
		return nil, errors.New("the chart renders to nothing, and delivering that would delete everything: check the values, or stop selecting this cluster")
	}
	_, templated := definedBy(documents)
	documents = placeInNamespace(append(crds, documents...), helm, append(clusterScoped, templated...))
	out, err := encode(valuesOf(documents))
	if err != nil {
		return nil, err
	}
	_, err = manifest.Objects(documents)
	return out, err
}

func runTemplates(c *chart.Chart, helm Helm, given Capabilities) (map[string]string, error) {
	capabilities, err := given.forHelm()
	if err != nil {
		return nil, err
	}
	if want := c.Metadata.KubeVersion; want != "" && !chartutil.IsCompatibleRange(want, capabilities.KubeVersion.String()) {
		return nil, fmt.Errorf("the chart's kubeVersion is %s, and this cluster runs %s", want, capabilities.KubeVersion.Version)
	}
	release := common.ReleaseOptions{Name: helm.ReleaseName, Namespace: helm.Namespace, Revision: 1, IsInstall: true}
	top, err := commonutil.ToRenderValuesWithSchemaValidation(c, helm.Values, release, capabilities, true)
	if err != nil {
		return nil, helmError(c, helm, err)
	}
	if top["Capabilities"], err = forTemplates(c, capabilities); err != nil {
		return nil, err
	}
	values, _ := top["Values"].(common.Values)
	if err := checkSchemas(c, values); err != nil {
		return nil, err
	}
	var e engine.Engine
	var refusal error
	if helm.Lookup != "Empty" {
		e.CustomTemplateFuncs = template.FuncMap{"lookup": func(_, kind, _, _ string) (map[string]any, error) {
			refusal = fmt.Errorf("the chart calls lookup for a %.63s, which is not supported: give it values that avoid the call, or set helm.lookup to Empty to have it find nothing", kind)
			return nil, errors.New("lookup is refused")
		}}
	}
	rendered, err := e.RenderWithContext(context.Background(), c, top)
	switch {
	case refusal != nil:
		return nil, fmt.Errorf("%w (%w)", refusal, helmError(c, helm, cmp.Or(err, refusal)))
	case err != nil:
		return nil, helmError(c, helm, err)
	}
	return rendered, nil
}

// helmError hides the Bundle's values, any of which may come from a Secret.
func helmError(c *chart.Chart, helm Helm, err error) error {
	var names []string
	for name := range templatesOf(c) {
		names = append(names, name)
	}
	return errors.New(redact(err.Error(), helm.Values, names))
}

// templatesOf gives the name and text of each template, those of subcharts included.
func templatesOf(c *chart.Chart) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for charts := []*chart.Chart{c}; len(charts) > 0; charts = append(charts[1:], charts[0].Dependencies()...) {
			for _, file := range charts[0].Templates {
				if !yield(path.Join(charts[0].ChartFullPath(), file.Name), file.Data) {
					return
				}
			}
		}
	}
}

// readCRDs returns what is in crds/. Of two with one name the first counts, as when a subchart has two aliases.
func readCRDs(c *chart.Chart) (crds []manifest.Document, err error) {
	seen := map[manifest.ID]bool{}
	for _, file := range c.CRDObjects() {
		documents, err := manifest.ReadLoosely(file.Filename, file.File.Data)
		if err != nil {
			return nil, err
		}
		for _, document := range manifest.Flatten(documents) {
			if id := manifest.IDOf(object(document)); !seen[id] {
				seen[id], crds = true, append(crds, document)
			}
		}
	}
	return crds, nil
}

// readOutput returns the objects to install, in Helm's order. Lines count from the start of a rendered document.
func readOutput(rendered map[string]string, helm Helm) (documents []manifest.Document, err error) {
	var size int
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		if size += len(rendered[name]); size > maxBytes {
			return nil, errTooLarge
		}
		parts := releaseutil.SplitManifests(rendered[name])
		for i := range len(parts) {
			text := parts[fmt.Sprint("manifest-", i)] + "\n" // as in Helm, where it ends up in a closing block scalar
			read, err := manifest.ReadLoosely(fmt.Sprintf("%s, rendered document %d", name, i+1), []byte(text))
			if err != nil {
				return nil, err
			}
			for _, document := range manifest.Flatten(read) {
				obj := object(document)
				hook, isHook, _ := unstructured.NestedString(obj.Object, "metadata", "annotations", "helm.sh/hook")
				switch {
				case !isHook:
					documents = append(documents, document)
				case helm.Hooks != "Skip" && !onlyTests(hook):
					return nil, fmt.Errorf("%s: %s %s is a %.100s hook, and hooks are not run: turn it off in the values, or set helm.hooks to Skip to leave hooks out", name, obj.GetKind(), obj.GetName(), hook)
				}
			}
		}
	}
	rank := func(document manifest.Document) uint { // an unknown kind wraps around to the end
		return uint(slices.Index(releaseutil.InstallOrder, object(document).GetKind()))
	}
	slices.SortStableFunc(documents, func(a, b manifest.Document) int { return cmp.Compare(rank(a), rank(b)) })
	return documents, nil
}

func onlyTests(hook string) bool {
	return !slices.ContainsFunc(strings.Split(hook, ","), func(event string) bool {
		return !slices.Contains([]string{"test", "test-success", "test-failure"}, strings.ToLower(strings.TrimSpace(event)))
	})
}

// placeInNamespace gives the release's namespace to objects that have none. It also goes to a kind that is not known
// here to be cluster-scoped, where the agent drops it.
func placeInNamespace(documents []manifest.Document, helm Helm, clusterScoped []schema.GroupKind) []manifest.Document {
	// Every cluster has these, and the agent would refuse them as someone else's.
	create := helm.CreateNamespace && !slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, helm.Namespace)
	for _, document := range documents {
		obj := object(document)
		if obj.GetAPIVersion() == "v1" && obj.GetKind() == "Namespace" && obj.GetName() == helm.Namespace {
			create = false
		}
		metadata, ok := obj.Object["metadata"].(map[string]any)
		if ok && (metadata["namespace"] == nil || metadata["namespace"] == "") && !slices.Contains(clusterScoped, obj.GroupVersionKind().GroupKind()) &&
			!openapi.IsCertainlyClusterScoped(kyaml.TypeMeta{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind()}) {
			metadata["namespace"] = helm.Namespace
		}
	}
	if create {
		namespace := map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": helm.Namespace}}
		documents = slices.Insert(documents, 0, manifest.Document{At: "helm.createNamespace", Value: namespace})
	}
	return documents
}

// definedBy returns what the CRDs among documents add to a cluster.
func definedBy(documents []manifest.Document) (apiVersions []string, clusterScoped []schema.GroupKind) {
	for _, document := range documents {
		obj := object(document)
		if obj.GetKind() != "CustomResourceDefinition" {
			continue
		}
		spec, _ := obj.Object["spec"].(map[string]any)
		group, _ := spec["group"].(string)
		kind, _, _ := unstructured.NestedString(spec, "names", "kind")
		if spec["scope"] == "Cluster" {
			clusterScoped = append(clusterScoped, schema.GroupKind{Group: group, Kind: kind})
		}
		versions, _ := spec["versions"].([]any)
		for _, item := range versions {
			if version, _ := item.(map[string]any); version["served"] == true {
				name := fmt.Sprint(group, "/", version["name"])
				apiVersions = append(apiVersions, name, name+"/"+kind)
			}
		}
	}
	return apiVersions, clusterScoped
}

// object has no fields if the document is not a map, which manifest.Objects reports.
func object(document manifest.Document) *unstructured.Unstructured {
	fields, _ := document.Value.(map[string]any)
	return &unstructured.Unstructured{Object: fields}
}
