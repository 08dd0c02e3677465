package hooks_test

import "testing"

func TestAReplacedControllerReleasesItsOldTargets(t *testing.T) {
	s := newStage(t)
	s.answer(finalizeAtOnce)
	controller := s.decorator("resources: [{"+widgets+"}]", bothHooks)
	target := s.widget("w", "")
	s.awaitCalls(1)
	replacement := s.live(controller)
	replacement.SetAnnotations(nil)
	replacement.SetFinalizers(nil)
	replacement.Object["spec"] = s.parse("{resources: [{apiVersion: test.example/v1, resource: parts, " + ours + "}], " + bothHooks + "}")
	must(s, s.user.Update(s.Context(), replacement))
	s.awaitField(target, "metadata.finalizers", "")
	s.awaitField(controller, "metadata.annotations", "map[fairlead.io/finalizes.v1:parts.test.example]")
}
