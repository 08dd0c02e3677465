package hooks_test

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var rollingParts = []string{"c", "a", "b"}

func threeParts(c *call) any {
	var children []any
	for _, name := range rollingParts {
		children = append(children, dict{
			"apiVersion": "test.example/v1", "kind": "Part", "metadata": dict{"name": name},
			"spec": dict{"image": field(c.Parent, "spec.image")},
		})
	}
	return dict{"children": append(children, configMap("plain", field(c.Parent, "spec.image")))}
}

func rolling(method string) string {
	return "childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}, {apiVersion: test.example/v1, " +
		"resource: parts, " +
		"updateStrategy: {method: " + method + ", statusChecks: {conditions: [{type: Ready, status: 'True'}]}}}]"
}

func (s *stage) part(name string) *object { return s.ref("test.example/v1", "Part", name) }

func (s *stage) images() (images string) {
	for _, name := range rollingParts {
		images += field(s.live(s.part(name)), "spec.image")
	}
	return images
}

func (s *stage) awaitUpdated(parent *object, reason, message string) {
	s.Helper()
	s.await("Updated to say "+reason+" "+message, func() bool {
		live := s.live(parent)
		c := condition(live, "Updated")
		return field(live, "status.observedGeneration") == fmt.Sprint(live.GetGeneration()) && c["reason"] == reason &&
			strings.Contains(c["message"].(string), message)
	})
}

func (s *stage) revisions() []object {
	list := &unstructured.UnstructuredList{Object: dict{"apiVersion": "metacontroller.k8s.io/v1alpha1", "kind": "ControllerRevisionList"}}
	must(s, s.user.List(s.Context(), list, client.InNamespace(s.name)))
	return list.Items
}

func revisionName(parent *object, patch string) string {
	return fmt.Sprintf("widgets.test.example-%x", sha1.Sum([]byte(string(parent.GetUID())+patch)))
}

const ready = "status: {conditions: [{type: Ready, status: 'True'}]}"

func TestARolloutMovesOneHealthyChildAtATime(t *testing.T) {
	for _, method := range []string{"RollingInPlace", "RollingRecreate"} {
		t.Run(method, func(t *testing.T) {
			s := newStage(t)
			s.answer(threeParts)
			s.composite("generateSelector: true, parentResource: {"+widgets+", revisionHistory: {fieldPaths: [spec.image]}}", syncHook,
				rolling(method))
			parent := s.widget("w", "image: p, other: 1")
			s.awaitUpdated(parent, "OnLatestRevision", revisionName(parent, `{"spec":{"image":"p"}}`))
			first := s.live(s.part("c"))

			s.patch(parent, "spec: {image: q}")
			s.awaitUpdated(parent, "RolloutWaiting", "/c has no condition Ready")
			s.equal("images", s.images(), "qpp")
			s.equal("the same object", s.live(first).GetUID() == first.GetUID(), method == "RollingInPlace")
			s.equal("a child that does not roll", field(s.live(s.mapRef("plain")), "data.value"), "q")

			s.stop()
			s.remove(s.part("b"))
			s.start()
			s.equal("a child made again while it waits", field(s.awaitExists(s.part("b")), "spec.image"), "p")
			s.patch(s.part("c"), "status: {conditions: [{type: Ready, status: 'False'}]}")
			s.awaitUpdated(parent, "RolloutWaiting", "/c needs condition Ready with status True")
			if method == "RollingInPlace" {
				s.patch(s.part("c"), "status: {observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}")
				s.awaitUpdated(parent, "RolloutWaiting", "/c has not observed")
			}
			s.patch(s.part("c"), "status: {observedGeneration: 2, conditions: [{type: Ready, status: 'True'}]}")
			s.awaitUpdated(parent, "RolloutWaiting", "/a has no condition Ready")
			s.equal("images", s.images(), "qqp")
			s.patch(s.part("a"), ready)
			s.awaitUpdated(parent, "OnLatestRevision", "")
			s.awaitField(s.part("b"), "spec.image", "q")
			revisions := s.revisions()
			s.equal("revisions", len(revisions), 1)
			s.equal("its children", field(&revisions[0], "children"), "[map[apiGroup:test.example kind:Part names:[a b c]]]")
		})
	}
}

// The objects here are as Metacontroller leaves them, in the middle of a rollout.
func TestTakeoverRecreatesNothing(t *testing.T) {
	s := newStage(t)
	s.answer(threeParts)
	s.controller("CompositeController", "", ofWidgets, bothHooks, everySecond, rolling("RollingRecreate"))
	parent := s.create("{apiVersion: test.example/v1, kind: Widget, metadata: {namespace: $NAME, name: w, labels: {test: $NAME}, " +
		"finalizers: [metacontroller.io/compositecontroller-$NAME]}, spec: {image: q}}")
	owned := func(name, labels string) string {
		return fmt.Sprintf("namespace: $NAME, name: %s, labels: {controller-uid: %[2]s, %[3]s}, ownerReferences: "+
			"[{apiVersion: test.example/v1, kind: Widget, name: w, uid: %[2]s, controller: true, blockOwnerDeletion: true}]", name,
			parent.GetUID(), labels)
	}
	// The spacing and the order of keys differ from ours.
	record := func(name, rest string) string {
		return fmt.Sprintf(`annotations: {%s: '{%s, "metadata": {"name": %q, "namespace": "$NAME", "labels": {"controller-uid": %q}}}'}`,
			lastApplied, rest, name, parent.GetUID())
	}
	before := []*object{s.create(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {%s, %s}, data: {value: q}}",
		owned("plain", ""), record("plain", `"kind": "ConfigMap", "apiVersion": "v1", "data": {"value": "q"}`)))}
	for name, image := range map[string]string{"c": "q", "a": "p", "b": "p"} {
		before = append(before, s.create(fmt.Sprintf("{apiVersion: test.example/v1, kind: Part, metadata: {%s, %s}, spec: {image: %s}}",
			owned(name, ""), record(name, `"kind": "Part", "apiVersion": "test.example/v1", "spec": {"image": "`+image+`"}`), image)))
	}
	for image, names := range map[string]string{"p": "b, a", "q": "c"} {
		before = append(before,
			s.create(fmt.Sprintf("{apiVersion: metacontroller.k8s.io/v1alpha1, kind: ControllerRevision, metadata: {%s}, "+
				"parentPatch: {spec: {image: %s}}, children: [{apiGroup: test.example, kind: Part, names: [%s]}]}",
				owned("any-name-"+image, "metacontroller.k8s.io/apiGroup: test.example, metacontroller.k8s.io/resource: widgets"), image,
				names)))
	}
	s.start()
	s.awaitUpdated(parent, "RolloutWaiting", "/c has no condition Ready")
	s.awaitMoreCalls(parent)
	for _, obj := range before {
		s.equal("the version of "+obj.GetName(), field(s.live(obj), "metadata.resourceVersion"), obj.GetResourceVersion())
	}
	s.equal("writes", s.stored(), []string{"PUT /apis/test.example/v1/namespaces/" + s.name + "/widgets/w/status"})
	s.patch(s.part("c"), ready)
	s.awaitField(s.part("a"), "spec.image", "q")
}

// midRollout has one child updated but not ready, and two that wait for it.
func midRollout(t *testing.T, manager string) (s *stage, parent *object) {
	s = newStage(t)
	s.opts.ServerSideManager = manager
	s.answer(threeParts)
	s.composite(ofWidgets, syncHook, everySecond, rolling("RollingInPlace"))
	parent = s.widget("w", "image: p")
	s.awaitUpdated(parent, "OnLatestRevision", "")
	s.patch(parent, "spec: {image: q}")
	s.awaitUpdated(parent, "RolloutWaiting", "/c has no condition Ready")
	return s, parent
}

func TestChildrenThatCannotBeComparedWaitTheirTurn(t *testing.T) {
	s, parent := midRollout(t, "applier")
	s.stop()
	s.dryRuns.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if name := path.Base(req.URL.Path); slices.Contains(rollingParts, name) {
			return send()
		}
		reply := httptest.NewRecorder()
		reply.WriteHeader(http.StatusForbidden) // to each trial create
		return reply.Result(), nil
	})
	s.start()
	s.awaitCalls(len(s.calls()) + 6)
	s.awaitUpdated(parent, "RolloutWaiting", "/c has no condition Ready")
	s.equal("images", s.images(), "qpp")
}

func misspeltParts(c *call) any {
	answer := threeParts(c).(dict)
	for _, child := range answer["children"].([]any)[:len(rollingParts)] {
		child.(dict)["kind"] = "Prat"
	}
	return answer
}

func TestAnAnswerWithAnUnknownKindLeavesTheRolloutWhereItIs(t *testing.T) {
	s, parent := midRollout(t, "")
	s.answer(misspeltParts)
	s.awaitEvent(parent, "SyncError", "Prat")
	s.remove(s.mapRef("plain"))
	s.awaitExists(s.mapRef("plain")) // another child may be what installs the kind
	s.answer(threeParts)
	s.awaitCalls(len(s.calls()) + 4)
	s.equal("images", s.images(), "qpp")
}

func TestChildrenThatWereMisspeltBeforeAnEditStillTakeTurns(t *testing.T) {
	s := newStage(t)
	s.answer(threeParts)
	s.composite(ofWidgets, syncHook, everySecond, rolling("RollingInPlace"))
	parent := s.widget("w", "image: p")
	s.awaitUpdated(parent, "OnLatestRevision", "")
	s.answer(misspeltParts)
	s.awaitEvent(parent, "SyncError", "Prat")
	s.patch(parent, "spec: {image: q}")
	s.awaitUpdated(parent, "RolloutWaiting", "cannot be written")
	s.answer(threeParts)
	s.awaitUpdated(parent, "RolloutWaiting", "/c has no condition Ready")
	s.equal("images", s.images(), "qpp")
}

func TestARefusedLastAnswerWaitsForOlderRevisions(t *testing.T) {
	s := newStage(t)
	var done atomic.Bool
	s.answer(func(c *call) any {
		answer := threeParts(c).(dict)
		answer["finalized"] = done.Load()
		if c.Finalizing && field(c.Parent, "spec.image") == "q" {
			answer["finalized"] = true
			answer["children"].([]any)[0].(dict)["kind"] = "part"
		}
		return answer
	})
	s.composite(ofWidgets, bothHooks, everySecond, rolling("RollingInPlace"))
	parent := s.widget("w", "image: p")
	s.awaitUpdated(parent, "OnLatestRevision", "")
	s.patch(parent, "spec: {image: q}")
	s.awaitUpdated(parent, "RolloutWaiting", "/c has no condition Ready")
	s.remove(parent)
	s.awaitUpdated(parent, "RolloutWaiting", "spells this kind")
	s.awaitCalls(len(s.calls()) + 4)
	s.equal("images", s.images(), "qpp")
	done.Store(true)
	s.awaitGone(parent)
}
