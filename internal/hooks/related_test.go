package hooks_test

import (
	"fmt"
	"slices"
	"testing"
)

func customized(version string) string {
	return fmt.Sprintf(
		"hooks: {sync: {version: %[1]s, webhook: {url: $URL/sync}}, customize: {version: %[1]s, webhook: {url: $URL/customize}}}", version)
}

func customizing(c *call) bool { return c.Path == "/customize" }

func (s *stage) relate(rules string) {
	s.answer(func(c *call) any {
		if customizing(c) {
			return s.parse("relatedResources: " + rules)
		}
		return dict{}
	})
}

func (s *stage) awaitRelated(kind string, names ...string) {
	s.Helper()
	s.await(fmt.Sprint("related ", names), func() bool {
		calls := s.calls(func(c *call) bool { return !customizing(c) })
		return len(calls) > 0 && calls[len(calls)-1].Related[kind] != nil &&
			slices.Equal(sortedKeys(calls[len(calls)-1].Related[kind]), names)
	})
}

func TestRelatedObjectsOfAV1HookStayInTheParentsNamespace(t *testing.T) {
	s := newStage(t)
	s.relate("[{apiVersion: v1, resource: configmaps, labelSelector: {matchLabels: {of: $NAME}}}, {apiVersion: v1, resource: configmaps, " +
		"names: [named]}, {apiVersion: v1, resource: namespaces}]")
	s.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: " + s.namespace("-other") + ", name: far, labels: {of: $NAME}}}")
	s.composite(ofWidgets, customized("v1"))
	parent := s.widget("w", "")
	s.awaitRelated(configMapsV1)
	s.awaitRelated("Namespace.v1")
	near := s.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NAME, name: near, labels: {of: $NAME}}}")
	s.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NAME, name: named}}")
	s.awaitRelated(configMapsV1, "named", "near")
	s.patch(near, "metadata: {labels: {of: other}}")
	s.awaitRelated(configMapsV1, "named")
	s.equal("customize calls", len(s.calls(customizing)), 1)
	s.equal("keys", s.calls(customizing)[0].Keys, []string{"controller", "parent"})

	s.relate("[{apiVersion: v1, resource: configmaps, namespace: default}]")
	s.patch(parent, "spec: {edited: true}")
	s.awaitEvent(parent, "SyncError", "relatedResources[0]", "set version: v2")
}

func TestRelatedObjectsOfAV2HookFollowNamespaceLabels(t *testing.T) {
	s := newStage(t)
	s.relate("[{apiVersion: v1, resource: secrets, namespaceSelector: {matchLabels: {of: $NAME}}}, {apiVersion: v1, resource: " +
		"namespaces, names: [default]}]")
	other := s.namespace("-other")
	s.create("{apiVersion: v1, kind: Secret, metadata: {namespace: " + other + ", name: far}}")
	s.composite(ofWidgets, customized("v2"))
	s.widget("w", "")
	s.awaitRelated("Secret.v1")
	s.awaitRelated("Namespace.v1", "default")
	s.patch(&object{
		Object: dict{"apiVersion": "v1", "kind": "Namespace", "metadata": dict{"name": other}},
	}, "metadata: {labels: {of: $NAME}}")
	s.awaitRelated("Secret.v1", other+"/far")
}
