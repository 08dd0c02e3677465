package hooks_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// finalizeWhenEmpty keeps one child, and is finalized once that has gone.
func finalizeWhenEmpty(c *call) any {
	if c.Finalizing {
		return dict{"finalized": len(c.Children[configMapsV1]) == 0}
	}
	return dict{"children": []any{configMap(c.Parent.GetName(), "a")}, "finalized": true}
}

func TestFinalizeRunsOnDeletionAndOnDeselection(t *testing.T) {
	s := newStage(t)
	s.answer(finalizeWhenEmpty)
	s.composite(ofWidgets, withMaps, bothHooks)
	deleted, deselected := s.widget("deleted", ""), s.widget("deselected", "")
	for _, parent := range []*object{deleted, deselected} {
		for _, c := range s.awaitCalls(2, about(parent)) {
			s.equal("finalizers", c.Parent.GetFinalizers(), []string{"metacontroller.io/compositecontroller-" + s.name})
		}
	}
	s.remove(deleted)
	s.patch(deselected, "metadata: {labels: {test: other}}")
	s.awaitGone(deleted)
	s.awaitField(deselected, "metadata.finalizers", "")
	for _, parent := range []*object{deleted, deselected} {
		s.equal("the child is gone", s.live(s.mapRef(parent.GetName())) == nil, true)
		s.equal("the path", s.calls(about(parent), finalizing)[0].Path, "/finalize")
	}
}

func TestChildrenAreLeftToAnOrphaningDeletion(t *testing.T) {
	s := newStage(t)
	s.answer(finalizeWhenEmpty)
	s.composite(ofWidgets, withMaps, bothHooks, everySecond)
	parent := s.widget("w", "")
	child := s.awaitExists(s.mapRef("w"))
	s.answer(func(c *call) any {
		if c.Finalizing {
			return dict{}
		}
		return finalizeWhenEmpty(c)
	})
	s.remove(parent, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	s.awaitCalls(2, finalizing)
	s.equal("the child's UID", field(s.live(child), "metadata.uid"), string(child.GetUID()))
}

func TestAControllerWithOnlyAFinalizeHook(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any { return dict{"finalized": true} })
	s.decorator("resources: [{"+widgets+"}]", "hooks: {finalize: {webhook: {url: $URL/finalize}}}")
	parent := s.widget("w", "")
	s.awaitField(parent, "metadata.finalizers", "[metacontroller.io/decoratorcontroller-"+s.name+"]")
	s.remove(parent)
	s.awaitGone(parent)
	s.equal("calls", len(s.calls()), 1)
	s.equal("Events", len(s.events(parent)), 0)
}

func TestParentsStayDeletableWhenTheirControllerLetsGo(t *testing.T) {
	for name, letGo := range map[string]func(*stage, *object){
		"deleted": func(s *stage, controller *object) { s.remove(controller); s.awaitGone(controller) },
		"deleted while no engine runs": func(s *stage, controller *object) {
			s.stop()
			s.remove(controller)
			s.start()
			s.awaitGone(controller)
		},
		"deleted by force": func(s *stage, controller *object) {
			release := s.wire.HoldWatches("compositecontrollers")
			s.remove(controller)
			s.patch(controller, "metadata: {finalizers: null}")
			release()
		},
		"finalize hook removed": func(s *stage, controller *object) { s.patch(controller, "spec: {hooks: {finalize: null}}") },
		"pointed at another kind while no engine runs": func(s *stage, controller *object) {
			s.stop()
			s.patch(controller, "spec: {parentResource: {resource: parts}}")
			s.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.answer(func(c *call) any { return dict{"children": []any{configMap(c.Parent.GetName(), "a")}} })
			controller := s.composite(ofWidgets, withMaps, bothHooks)
			living, dying := s.widget("living", ""), s.widget("dying", "")
			child := s.awaitExists(s.mapRef("living"))
			s.awaitExists(s.mapRef("dying"))
			s.remove(dying)
			s.awaitCalls(1, finalizing)
			letGo(s, controller)
			s.awaitGone(dying)
			s.awaitField(living, "metadata.finalizers", "")
			s.equal("the child's UID", s.live(child).GetUID(), child.GetUID())
		})
	}
}

func TestChildrenThatAreRefusedDoNotKeepAFinalizedParent(t *testing.T) {
	s := newStage(t)
	s.answer(func(*call) any { return dict{"children": []any{configMap("unlabelled", "a")}, "finalized": true} })
	s.composite("parentResource: {"+widgets+"}", withMaps, bothHooks)
	parent := s.widget("w", "selector: {matchLabels: {app: w}}")
	s.awaitEvent(parent, "SyncError", "do not match")
	s.remove(parent)
	s.awaitGone(parent)
}
