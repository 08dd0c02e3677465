package hooks_test

import (
	"fmt"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

const lastApplied = "metacontroller.k8s.io/last-applied-configuration"

func valueChild(c *call) any {
	return dict{"children": []any{configMap("child", field(c.Parent, "spec.value"))}}
}

func TestACompositeSpeaksMetacontrollersProtocol(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any {
		return dict{
			"status":   dict{"big": int64(1) << 60, "observedGeneration": 99},
			"children": []any{configMap("child", "overridden"), configMap("child", "a")},
		}
	})
	s.composite(ofWidgets, syncHook,
		"childResources: [{apiVersion: v1, resource: configmaps}, {apiVersion: apps/v1, resource: statefulsets}]")
	parent := s.widget("w", "")
	calls := s.awaitCalls(2)
	s.equal("keys", calls[0].Keys, []string{"children", "controller", "finalizing", "parent", "related"})
	s.equal("content type", calls[0].Header.Get("Content-Type"), "application/json")
	s.equal("kinds of children", sortedKeys(calls[0].Children), []string{"ConfigMap.v1", "StatefulSet.apps/v1"})
	s.equal("status", s.live(parent).Object["status"], dict{"big": int64(1) << 60, "observedGeneration": int64(1)})
	child := calls[1].Children[configMapsV1]["child"]
	s.equal("owners", child.GetOwnerReferences(), []metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GroupVersionKind())})
	s.equal("the record", child.GetAnnotations()[lastApplied], fmt.Sprintf(
		`{"apiVersion":"v1","data":{"value":"a"},"kind":"ConfigMap","metadata":{"labels":{"controller-uid":%q},"name":"child","namespace":%q}}`, parent.GetUID(), s.name))
}

func TestUpdateMethods(t *testing.T) {
	for _, manager := range []string{"", "applier"} {
		for method, want := range map[string]struct {
			value, rival string
			sameObject   bool
		}{"OnDelete": {"a", "kept", true}, "InPlace": {"b", "kept", true}, "Recreate": {"b", "", false}} {
			t.Run(fmt.Sprintf("%s server-side=%t", method, manager != ""), func(t *testing.T) {
				s := newStage(t)
				s.opts.ServerSideManager = manager
				s.answer(func(c *call) any {
					child := configMap("child", field(c.Parent, "spec.value"))
					if field(c.Parent, "spec.value") == "a" {
						child["data"].(dict)["dropped"] = "a"
					}
					return dict{"children": []any{child}}
				})
				s.composite(ofWidgets, syncHook, "childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: "+method+
					"}}]")
				parent := s.widget("w", "value: a")
				first := s.awaitExists(s.mapRef("child"))
				_, recorded := first.GetAnnotations()[lastApplied]
				s.equal("has a last-applied annotation", recorded, manager == "")
				s.patch(first, "data: {rival: kept}")
				s.awaitCalls(1, func(c *call) bool { return field(c.Children[configMapsV1]["child"], "data.rival") != "" })
				s.patch(parent, "spec: {other: edit}")
				s.awaitField(parent, "status.observedGeneration", "2")
				s.equal("the child's UID after someone added a key", s.live(first).GetUID(), first.GetUID())

				s.patch(parent, "spec: {value: b}")
				s.awaitField(parent, "status.observedGeneration", "3")
				child := s.awaitField(first, "data.value", want.value)
				s.equal("the same object", child.GetUID() == first.GetUID(), want.sameObject)
				s.equal("the rival's key", field(child, "data.rival"), want.rival)
				s.equal("the dropped key is there", field(child, "data.dropped") != "", method == "OnDelete")
				s.remove(child)
				s.awaitField(first, "data.value", "b")
			})
		}
	}
}

func TestAChildUpdateThatConflictsIsRedoneWithoutAnotherCall(t *testing.T) {
	s := newStage(t)
	s.answer(valueChild)
	s.composite(ofWidgets, withMaps, syncHook)
	parent := s.widget("w", "value: a")
	s.awaitCalls(2)
	s.wire.Once(http.MethodPut, "/configmaps", kubetest.Before(func() { s.patch(s.mapRef("child"), "data: {rival: kept}") }))
	s.patch(parent, "spec: {value: b}")
	s.equal("the child in the next call", field(s.awaitCalls(4)[3].Children[configMapsV1]["child"], "data"), "map[rival:kept value:b]")
}

func TestAChildIsNotDeletedForAReplacementThatWouldBeRefused(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		child := configMap("child", "a")
		child["data"] = dict{field(c.Parent, "spec.key"): "a"}
		return dict{"children": []any{child}}
	})
	s.composite(ofWidgets, syncHook, "childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: Recreate}}]")
	parent := s.widget("w", "key: good")
	child := s.awaitExists(s.mapRef("child"))
	s.patch(parent, "spec: {key: not a key}")
	s.awaitEvent(parent, "SyncError", "it is kept, since its replacement would be refused")
	s.equal("the child's UID", s.live(child).GetUID(), child.GetUID())
}

func TestAForeignObjectWithAChildsNameIsReportedAndLeftAlone(t *testing.T) {
	for _, manager := range []string{"", "applier"} {
		t.Run(fmt.Sprintf("server-side=%t", manager != ""), func(t *testing.T) {
			s := newStage(t)
			s.opts.ServerSideManager = manager
			s.answer(valueChild)
			foreign := s.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NAME, name: child}, data: {value: theirs}}")
			s.composite(ofWidgets, withMaps, syncHook)
			parent := s.widget("w", "value: ours")
			s.awaitEvent(parent, "SyncError", "ConfigMap "+s.name+"/child", "does not control")
			s.awaitCalls(2)
			s.equal("the foreign object's version", s.live(foreign).GetResourceVersion(), foreign.GetResourceVersion())
			s.remove(foreign)
			s.awaitField(foreign, "data.value", "ours")
		})
	}
}

func TestAdoptionAndRelease(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		var children []any
		for name := range c.Children[configMapsV1] {
			child := configMap(name, "a")
			child["metadata"].(dict)["labels"] = dict{"app": "x"}
			children = append(children, child)
		}
		return dict{"children": children}
	})
	s.composite("parentResource: {"+widgets+"}", withMaps, syncHook)
	s.awaitEvent(s.widget("unselective", ""), "SyncError", "spec.selector needs")
	parent := s.widget("w", "selector: {matchLabels: {app: x}}")
	s.awaitField(parent, "status.observedGeneration", "1")
	stranger := s.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: " + s.namespace("-other") +
		", name: far, labels: {app: x}}}")
	orphan := s.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NAME, name: orphan, labels: {app: x}}}")
	s.equal("adopted", metav1.IsControlledBy(s.awaitField(orphan, "data.value", "a"), parent), true)
	s.equal("owners in another namespace", len(s.live(stranger).GetOwnerReferences()), 0)

	s.patch(orphan, "metadata: {labels: {app: elsewhere}}")
	s.await("the release", func() bool { return len(s.live(orphan).GetOwnerReferences()) == 0 })
	s.equal("the released object's UID", s.live(orphan).GetUID(), orphan.GetUID())
}

func TestNothingIsAdoptedForAParentThatIsGone(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any { return dict{} })
	s.opts.Workers = 1
	s.composite("parentResource: {"+widgets+"}", withMaps, syncHook)
	parent := s.widget("w", "selector: {matchLabels: {app: x}}")
	s.awaitCalls(2)
	release := s.wire.HoldWatches("widgets")
	s.remove(parent)
	looked := s.wire.Once(http.MethodGet, "/widgets/w", kubetest.Before(func() {}))
	orphan := s.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NAME, name: orphan, labels: {app: x}}}")
	s.await("a read or a write", func() bool {
		select {
		case <-looked:
			return true
		default:
			return len(s.wire.Writes("/configmaps")) > 0
		}
	})
	release()
	s.awaitCalls(1, about(s.widget("later", "selector: {matchLabels: {app: other}}")))
	s.equal("the orphan's version", field(s.live(orphan), "metadata.resourceVersion"), orphan.GetResourceVersion())
}

func TestChildrenInAnotherVersionOrScopeOrUndeclared(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		return s.parse(`children:
- {apiVersion: test.example/v2, kind: Part, metadata: {namespace: $NAME, name: versioned}, spec: {value: ` +
			field(c.Parent, "spec.value") + `}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {namespace: $NAME, name: $NAME}}
- {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NAME, name: undeclared}}`)
	})
	s.composite("generateSelector: true, parentResource: {apiVersion: test.example/v1, resource: gadgets, "+ours+"}", syncHook, everySecond,
		"childResources: [{apiVersion: test.example/v1, resource: parts, updateStrategy: {method: InPlace}}, {apiVersion: "+
			"rbac.authorization.k8s.io/v1, resource: clusterroles}]")
	parent := s.create("{apiVersion: test.example/v1, kind: Gadget, metadata: {name: $NAME, labels: {test: $NAME}}, spec: {value: a}}")
	second := s.awaitCalls(2)[1]
	s.equal("namespaced children", sortedKeys(second.Children["Part.test.example/v1"]), []string{s.name + "/versioned"})
	s.equal("cluster-scoped children", sortedKeys(second.Children["ClusterRole.rbac.authorization.k8s.io/v1"]), []string{s.name})
	s.awaitExists(s.mapRef("undeclared"))
	s.wire.Forget()
	s.awaitMoreCalls(parent)
	s.equal("writes", len(s.wire.Writes(s.name)), 0)
	s.patch(parent, "spec: {value: b}")
	s.awaitField(s.ref("test.example/v1", "Part", "versioned"), "spec.value", "b")
}

func TestADecoratorOnAKindWithoutStatus(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		answer := dict{"labels": dict{"added": "yes", "removed": nil}, "annotations": dict{"note": "x"}}
		if field(c.Parent, "data.attach") == "yes" {
			answer["attachments"] = []any{configMap("attached", "a")}
		}
		return answer
	})
	s.decorator("resources: [{apiVersion: v1, resource: configmaps, "+ours+
		", annotationSelector: {matchExpressions: [{key: wanted, operator: Exists}]}}]",
		"attachments: "+inPlaceMaps, syncHook)
	ignored := s.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NAME, name: ignored, labels: {test: $NAME}}}")
	target := s.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NAME, name: target, labels: {test: $NAME, removed: x}, " +
		"annotations: {wanted: ''}}, data: {attach: 'yes'}}")
	attached := s.awaitExists(s.mapRef("attached"))
	s.equal("keys", s.calls()[0].Keys, []string{"attachments", "controller", "finalizing", "object", "related"})
	s.equal("the attachment's mark", attached.GetAnnotations()["metacontroller.k8s.io/decorator-controller"], s.name)
	s.equal("labels", s.live(target).GetLabels(), map[string]string{"test": s.name, "added": "yes"})

	others := s.create(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NAME, name: others, ownerReferences: "+
		"[{apiVersion: v1, kind: ConfigMap, name: target, uid: %s, controller: true}]}}", target.GetUID()))
	s.patch(target, "data: {attach: 'no'}")
	s.awaitGone(attached)
	s.equal("another controller's child is kept", s.live(others) != nil, true)
	s.equal("calls about the unselected", len(s.calls(about(ignored))), 0)
}
