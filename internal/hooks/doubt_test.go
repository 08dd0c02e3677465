package hooks_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestASecretValueThatIsNoStringIsRefusedAndNotQuoted(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		return s.parse("children: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: " + field(c.Parent, "spec.pin") +
			"}}]")
	})
	s.composite(ofWidgets, syncHook, "childResources: [{apiVersion: v1, resource: secrets, updateStrategy: {method: InPlace}}]")
	parent := s.widget("w", "pin: text")
	secret := s.awaitExists(s.ref("v1", "Secret", "s"))
	s.patch(parent, "spec: {pin: 918273}")
	s.awaitEvent(parent, "SyncError", "stringData of the wrong shape")
	s.equal("the value", field(s.live(secret), "data.pin"), field(secret, "data.pin"))
	s.equal("Events quote the value", strings.Contains(fmt.Sprint(s.events(parent)), "918273"), false)
}

func TestAKindInAnotherSpellingChangesNoChild(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		child := configMap("child", "a")
		child["kind"] = field(c.Parent, "spec.kind")
		return dict{"children": []any{child, configMap("sibling", field(c.Parent, "spec.kind"))}}
	})
	s.composite(ofWidgets, withMaps, syncHook)
	parent := s.widget("w", "kind: ConfigMap")
	s.awaitField(parent, "status.observedGeneration", "1")
	s.wire.Forget()
	for _, kind := range []string{"configmap", "ConfigMapList"} {
		s.patch(parent, "spec: {kind: "+kind+"}")
		s.awaitEvent(parent, "SyncError", kind+" child", "spells this kind ConfigMap")
	}
	s.equal("writes", s.stored(), []string{})
}

const recreatedMaps = "childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: Recreate}}]"

func TestAChildReleasedDuringTheCallIsNotDeleted(t *testing.T) {
	for name, next := range map[string][]any{"unwanted": nil, "to be recreated": {configMap("child", "b")}} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.answer(func(c *call) any {
				if c.Parent.GetGeneration() == 1 {
					return dict{"children": []any{configMap("child", "a")}}
				}
				if child := c.Children[configMapsV1]["child"]; child != nil {
					s.patch(child, "metadata: {labels: {controller-uid: null}}")
				}
				return dict{"children": next}
			})
			s.composite(ofWidgets, recreatedMaps, syncHook)
			parent := s.widget("w", "")
			child := s.awaitExists(s.mapRef("child"))
			s.patch(parent, "spec: {edited: true}")
			s.awaitCalls(1, func(c *call) bool { return field(c.Parent, "status.observedGeneration") == "2" })
			s.equal("the released object's UID", field(s.live(child), "metadata.uid"), string(child.GetUID()))
			s.await("the release", func() bool { return len(s.live(child).GetOwnerReferences()) == 0 })
		})
	}
}

func TestAnAnswerAboutAnOutdatedAnnotationDeletesNothing(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		switch c.Parent.GetAnnotations()["want"] {
		case "briefly-not":
			s.patch(c.Parent, "metadata: {annotations: {want: again}}")
			return dict{}
		case "never":
			// Every answer edits the parent, which must not put off the deletion for ever.
			return dict{"annotations": dict{"seen": c.Parent.GetResourceVersion()}, "labels": dict{"seen": c.Parent.GetResourceVersion()}}
		}
		return dict{"attachments": []any{configMap("attached", "a")}, "status": dict{"want": c.Parent.GetAnnotations()["want"]}}
	})
	s.decorator("resources: [{"+widgets+"}]", "attachments: "+inPlaceMaps, syncHook)
	parent := s.widget("w", "")
	attached := s.awaitExists(s.mapRef("attached"))
	s.patch(parent, "metadata: {annotations: {want: briefly-not}}")
	s.awaitField(parent, "status.want", "again")
	s.equal("the attachment's UID", field(s.live(attached), "metadata.uid"), string(attached.GetUID()))
	s.patch(parent, "metadata: {annotations: {want: never}}")
	s.awaitGone(attached)
}

// podStage has a Recreate Pod to which the server adds a toleration at creation, so that only a trial create shows it unchanged.
func podStage(t *testing.T, manager string) (s *stage, parent, pod *object) {
	s = newStage(t)
	s.opts.ServerSideManager = manager
	s.awaitExists(s.ref("v1", "ServiceAccount", "default"))
	s.create("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $NAME}, handler: a, scheduling: {tolerations: [{key: " +
		"added, operator: Exists}]}}")
	s.answer(func(c *call) any {
		return s.parse("children: [{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {runtimeClassName: $NAME, tolerations: [{key: " +
			"gpu, operator: Exists}], " +
			"containers: [{name: main, image: " + field(c.Parent, "spec.image") + "}]}}]")
	})
	s.composite(ofWidgets, syncHook, "childResources: [{apiVersion: v1, resource: pods, updateStrategy: {method: Recreate}}]")
	parent = s.widget("w", "image: a")
	s.awaitField(parent, "status.observedGeneration", "1")
	return s, parent, s.awaitExists(s.ref("v1", "Pod", "p"))
}

func (s *stage) awaitPodsRefused(why string) {
	s.Helper()
	s.await("Pods to be refused", func() bool {
		probe := &object{
			Object: s.parse(
				"{apiVersion: v1, kind: Pod, metadata: {namespace: $NAME, name: p}, spec: {containers: [{name: main, image: a}]}}"),
		}
		return strings.Contains(fmt.Sprint(s.user.Create(s.Context(), probe)), why)
	})
}

func TestAFullQuotaHasOnlyAChangedChildRecreated(t *testing.T) {
	for name, manager := range map[string]string{"recorded": "", "unrecorded": "", "server-side": "applier"} {
		t.Run(name, func(t *testing.T) {
			s, parent, pod := podStage(t, manager)
			s.stop()
			if name == "unrecorded" {
				s.patch(pod, "metadata: {annotations: null}")
			}
			quota := s.create("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: $NAME, name: q}, spec: {hard: {pods: '1'}}}")
			s.patch(quota, "status: {hard: {pods: '1'}, used: {pods: '1'}}")
			s.awaitPodsRefused("exceeded quota")
			s.start()
			s.awaitEvent(parent, "SyncError", "it is kept", "exceeded quota")
			s.equal("the Pod's UID", field(s.live(pod), "metadata.uid"), string(pod.GetUID()))
			if name != "recorded" {
				s.remove(quota) // without a record, only a trial can show the change
			}
			s.patch(parent, "spec: {image: b}")
			s.await("the old Pod to go", func() bool { return field(s.live(pod), "metadata.uid") != string(pod.GetUID()) })
		})
	}
}

func TestAChildIsNotDeletedForAForbiddenReplacement(t *testing.T) {
	s, parent, pod := podStage(t, "")
	s.patch(s.ref("v1", "Namespace", s.name), "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	s.awaitPodsRefused("violates PodSecurity")
	s.patch(parent, "spec: {image: b}")
	s.awaitEvent(parent, "SyncError", "it is kept", "violates PodSecurity")
	s.equal("the Pod's UID", field(s.live(pod), "metadata.uid"), string(pod.GetUID()))
}

func serverError(req *http.Request, message string) (*http.Response, error) {
	reply := httptest.NewRecorder()
	raw(http.StatusInternalServerError,
		fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 500, "message": %q}`, message),
		"Content-Type", "application/json")(reply, req)
	return reply.Result(), nil
}

func TestAChildIsNotDeletedForAReplacementThatCouldNotBeTried(t *testing.T) {
	s := newStage(t)
	s.answer(valueChild)
	s.composite(ofWidgets, recreatedMaps, syncHook)
	parent := s.widget("w", "value: a")
	child := s.awaitExists(s.mapRef("child"))
	s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/configmaps") {
			body := readBody(req)
			if setBody(req, body); strings.Contains(body, `"name":"child"`) {
				return serverError(req, "failed calling webhook")
			}
		}
		return send()
	})
	s.patch(parent, "spec: {value: b}")
	s.awaitEvent(parent, "SyncError", "it is kept", "failed calling webhook")
	s.equal("the child's UID", field(s.live(child), "metadata.uid"), string(child.GetUID()))
}

func TestAnOversizedStatusDoesNotHoldUpItsParent(t *testing.T) {
	s := newStage(t)
	var size atomic.Int64
	s.answer(func(*call) any {
		n := size.Load()
		return dict{"status": dict{"text": strings.Repeat("x", int(n))}, "children": []any{configMap("child", fmt.Sprint(n))}}
	})
	size.Store(2_500_000)
	s.composite(ofWidgets, withMaps, syncHook)
	parent := s.widget("w", "padding: "+strings.Repeat("x", 100_000))
	s.awaitEvent(parent, "SyncError", "status has 2500011 bytes")
	s.equal("writes", s.stored(), []string{})

	// Within our limit, but not within etcd's together with the spec.
	size.Store(1_550_000)
	s.awaitEvent(parent, "SyncError", "write the status", "too large")
	size.Store(1)
	s.awaitField(parent, "status.text", "x")
}

func TestAnAnswerThatAlwaysFailsGivesWayToAnEditOrDeletion(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		return dict{"status": dict{"verdict": field(c.Parent, "spec.status")}, "finalized": true}
	})
	s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method == http.MethodPut && strings.HasSuffix(req.URL.Path, "/status") {
			body := readBody(req)
			if setBody(req, body); strings.Contains(body, `"verdict":"poison"`) {
				return serverError(req, "failed calling webhook")
			}
		}
		return send()
	})
	s.composite(ofWidgets, bothHooks)
	untouched := s.widget("untouched", "status: poison")
	s.awaitEvent(untouched, "failed calling webhook")
	edited, deleted := s.widget("edited", "status: poison"), s.widget("deleted", "status: poison")
	s.awaitCalls(1, about(edited))
	s.awaitCalls(1, about(deleted))
	s.patch(edited, "spec: {status: fine}")
	s.remove(deleted)
	s.awaitField(edited, "status.verdict", "fine")
	s.awaitEvent(edited, "SyncError", "given up")
	s.awaitGone(deleted)
	s.equal("calls about the untouched parent", len(s.calls(about(untouched))), 1)
}

func TestAChildThatCannotBeReadHoldsUpOnlyItsParent(t *testing.T) {
	s := newStage(t)
	s.answer(func(c *call) any {
		s.wire.HoldWatches("configmaps")
		return dict{"children": []any{configMap("of-"+c.Parent.GetName(), "a")}}
	})
	var mended atomic.Bool
	s.wire.Once(http.MethodPost, "/configmaps", func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if strings.HasSuffix(req.URL.Path, "/configmaps/of-unlucky") && !mended.Load() {
				return serverError(req, "conversion webhook failed")
			}
			return send()
		})
		return kubetest.LoseReply(req, send)
	})
	s.composite(ofWidgets, withMaps, syncHook)
	unlucky := s.widget("unlucky", "")
	s.awaitEvent(unlucky, "SyncError", "conversion webhook failed")
	s.awaitCalls(2, about(s.widget("other", "")))
	s.equal("calls while the child is in doubt", len(s.calls(about(unlucky))), 1)
	mended.Store(true)
	s.equal("children", sortedKeys(s.awaitCalls(2, about(unlucky))[1].Children[configMapsV1]), []string{"of-unlucky"})
}
