package hooks_test

import (
	"net/http"
	"strings"
	"testing"
)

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

const byKey = `fairlead.io/claim: "'$NAME/' + parent.spec.key", fairlead.io/claim-mode: `

func TestAParentKeepsItsClaimUnderARenamedController(t *testing.T) {
	for name, c := range map[string]struct {
		mode    string
		overlap bool
	}{
		"exclusive": {"exclusive", false}, "shared": {"shared", false}, "exclusive, both run": {"exclusive", true},
		"shared, both run": {"shared", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			old := s.claiming(c.mode)
			parent, granted := s.holder("w", "k")
			renamed := func(c *call) bool { return c.Controller.GetName() != s.name }
			if c.overlap {
				// The hook allows no two calls about one parent at once, so the old controller stops syncing.
				s.patch(old, "spec: {hooks: {sync: null}}")
				s.awaitEvent(old, "Stopped")
			} else {
				s.remove(old)
				s.awaitGone(old)
			}
			s.create("{apiVersion: metacontroller.k8s.io/v1alpha1, kind: DecoratorController, metadata: {name: $NAME-new, labels: {test: " +
				"$NAME}, annotations: {" +
				byKey + c.mode + "}}, spec: {resources: [{" + widgets + "}], " + bothHooks + "}}")
			if c.overlap && c.mode == "exclusive" {
				s.awaitDenied(parent, "ClaimHeld", "CompositeController")
			} else {
				s.equal("the claim", *s.awaitCalls(1, renamed)[0].Claim, granted)
			}
			if c.overlap {
				s.remove(old)
				s.awaitGone(old)
			}
			s.remove(parent)
			s.awaitGone(parent)
			s.equal("calls as the last", len(s.calls(renamed, last)), 1)
			s.equal("the finalized id", s.calls(last)[0].Claim.ID, granted.ID)
			s.equal("the Claim is gone", s.live(s.claimRef("k")) == nil, true)
		})
	}
}

func TestDeletingAClaimDoesNotCutFinalizingShort(t *testing.T) {
	for _, mode := range []string{"exclusive", "shared"} {
		t.Run(mode, func(t *testing.T) {
			s := newStage(t)
			s.claiming(mode)
			leaver, granted := s.holder("leaver", "k")
			if mode == "shared" {
				s.holder("stayer", "k")
			}
			s.answer(func(*call) any { return dict{} })
			s.remove(leaver)
			s.awaitCalls(1, finalizing)
			s.stop()
			s.remove(s.claimRef("k"))
			before := len(s.calls(finalizing))
			s.answer(finalizeAtOnce)
			s.start()
			s.awaitGone(leaver)
			calls := s.calls(finalizing)[before:]
			s.equal("further finalize calls", len(calls), 1)
			granted.Last = mode == "exclusive"
			s.equal("the claim", *calls[0].Claim, granted)
		})
	}
}

func TestDeletingAClaimDoesNotMoveItsOwnerToAMistypedKey(t *testing.T) {
	s := newStage(t)
	s.claiming("exclusive")
	owner, granted := s.holder("owner", "k")
	waiter := s.widget("waiter", "key: k")
	s.awaitDenied(waiter, "ClaimHeld", "owner")
	s.patch(owner, "spec: {key: typo}")
	s.awaitDenied(owner, "ClaimKeyChanged", "typo")
	s.remove(s.claimRef("k"))
	s.awaitDenied(owner, "ClaimKeyChanged", "was deleted")
	s.patch(waiter, "status: {conditions: null}")
	s.awaitDenied(waiter, "ClaimHeld", "owner")

	s.remove(owner)
	s.patch(owner, "status: {conditions: null}")
	s.awaitDenied(owner, "ClaimKeyChanged", "was deleted")
	s.equal("calls", len(s.calls()), 2)
	s.patch(owner, "spec: {key: k}")
	s.awaitGone(owner)
	granted.Last = true
	s.equal("the finalized claim", *s.calls(finalizing)[0].Claim, granted)
}

func TestAMistypedKeyStaysPausedWhenANewcomerTakesTheOldOne(t *testing.T) {
	s := newStage(t)
	s.claiming("exclusive")
	owner, _ := s.holder("owner", "k")
	s.patch(owner, "spec: {key: typo}")
	s.awaitDenied(owner, "ClaimKeyChanged", "typo")
	s.remove(s.claimRef("k"))
	s.awaitDenied(owner, "ClaimKeyChanged", "was deleted")
	s.holder("newcomer", "k")
	s.patch(owner, "status: {conditions: null}")
	s.awaitDenied(owner, "ClaimKeyChanged", "was deleted")
	s.equal("the owner's calls", len(s.calls(about(owner))), 2)
}

func TestASharedHolderThatLostItsClaimAndKeyHoldsOffTheCleanUp(t *testing.T) {
	s := newStage(t)
	s.claiming("shared")
	leaver, _ := s.holder("leaver", "k")
	mistyped, _ := s.holder("mistyped", "k")
	s.patch(mistyped, "spec: {key: typo}")
	s.awaitDenied(mistyped, "ClaimKeyChanged", "typo")
	s.remove(s.claimRef("k"))
	s.remove(leaver)
	s.awaitDenied(leaver, "ClaimHeld", "mistyped")
	s.patch(mistyped, "spec: {key: k}")
	s.awaitGone(leaver)
	s.equal("calls as the last", len(s.calls(last)), 0)
}

func TestALeaverFromBeforeClaimsSparesALiveParentsResource(t *testing.T) {
	for _, mode := range []string{"exclusive", "shared"} {
		t.Run(mode, func(t *testing.T) {
			s := newStage(t)
			s.answer(finalizeAtOnce)
			controller := s.composite(ofWidgets, bothHooks)
			leaver, stayer := s.widget("leaver", "key: k"), s.widget("stayer", "key: k")
			s.awaitCalls(2, about(leaver))
			s.awaitCalls(2, about(stayer))
			s.stop()
			s.remove(leaver)
			s.patch(controller, "metadata: {annotations: {"+byKey+mode+"}}")
			// The stayer is slow, so it has no receipt while the leaver goes.
			left := make(chan struct{})
			s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
				if req.Method == http.MethodPut && strings.HasSuffix(req.URL.Path, "/widgets/stayer") {
					select {
					case <-left:
					case <-s.Context().Done():
					}
				}
				return send()
			})
			s.start()
			s.awaitGone(leaver)
			close(left)
			s.equal("calls as the last", len(s.calls(finalizing, last)), 0)
			s.remove(stayer)
			s.awaitGone(stayer)
			s.equal("the stayer's calls as the last", len(s.calls(about(stayer), finalizing, last)), 1)
		})
	}
}
