package hooks_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/fairlead-io/fairlead/internal/hooks/claim"
	"github.com/fairlead-io/fairlead/internal/hooks/protocol"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func finalizeAtOnce(c *call) any { return dict{"finalized": c.Finalizing} }
func last(c *call) bool          { return c.Claim.Last }

// claiming starts a controller whose parents claim their spec.key.
func (s *stage) claiming(mode string) *object {
	s.answer(finalizeAtOnce)
	s.start()
	return s.controller("CompositeController", `fairlead.io/claim: "'$NAME/' + parent.spec.key", fairlead.io/claim-mode: `+mode, ofWidgets,
		bothHooks)
}

func (s *stage) claimRef(key string) *object {
	return &object{
		Object: dict{"apiVersion": "fairlead.io/v1alpha1", "kind": "Claim", "metadata": dict{"name": claim.Name(s.name + "/" + key)}},
	}
}

// holder creates a parent and returns it with its claim, once it has settled.
func (s *stage) holder(name, key string) (*object, protocol.Claim) {
	s.Helper()
	parent := s.widget(name, "key: "+key)
	return parent, *s.awaitCalls(2, about(parent))[0].Claim
}

func (s *stage) awaitDenied(parent *object, reason, message string) {
	s.Helper()
	s.await(parent.GetName()+" to wait with "+reason, func() bool {
		c := condition(s.live(parent), "Claimed")
		return c["status"] == "False" && c["reason"] == reason && strings.Contains(c["message"].(string), message)
	})
	s.awaitEvent(parent, reason, message)
}

// vanish deletes an object past its finalizers, while no engine runs.
func (s *stage) vanish(obj *object) {
	s.patch(obj, "metadata: {finalizers: null}")
	s.remove(obj)
}

// restore creates an object as a backup tool does: with a new UID and no status.
func (s *stage) restore(backup *object) *object {
	obj := backup.DeepCopy()
	obj.SetUID("")
	obj.SetResourceVersion("")
	must(s, s.user.Create(s.Context(), obj))
	return obj
}

func TestAnExclusiveClaimHasOneOwner(t *testing.T) {
	s := newStage(t)
	s.claiming("exclusive")
	owner, granted := s.holder("owner", "k")
	s.equal("the claim", granted, protocol.Claim{Key: s.name + "/k", ID: field(s.live(s.claimRef("k")), "spec.id")})
	other := s.namespace("-other")
	quitter, heir := s.widgetIn(other, "quitter", "key: k"), s.widgetIn(other, "heir", "key: k")
	for _, parent := range []*object{quitter, heir} {
		s.awaitDenied(parent, "ClaimHeld", "Widget "+s.name+"/owner")
	}
	s.remove(quitter)
	s.awaitGone(quitter)
	s.equal("calls for those who wait", len(s.calls(about(quitter)))+len(s.calls(about(heir))), 0)

	s.remove(owner)
	first := s.awaitCalls(1, about(heir))[0]
	s.equal("the owner's finalize calls as the last", len(s.calls(about(owner), finalizing, last)), 1)
	s.equal("the heir has the old id", first.Claim.ID == granted.ID, false)
	s.equal("the heir's condition", condition(first.Parent, "Claimed"), dict(nil))
	s.remove(heir)
	s.awaitGone(heir)
	s.equal("the Claim is gone", s.live(s.claimRef("k")) == nil, true)
}

func TestOfManyWhoArriveTogetherOneOwns(t *testing.T) {
	s := newStage(t)
	s.claiming("exclusive")
	s.holder("warm-up", "other")
	defer s.wire.HoldWatches("claims")()
	// A rival engine takes the Claim just ahead of ours, for a holder whose version is not served.
	rival := s.create("{apiVersion: test.example/v1, kind: Gadget, metadata: {name: $NAME}}")
	s.wire.Once(http.MethodPost, "/claims", kubetest.Before(func() {
		s.create(fmt.Sprintf("{apiVersion: fairlead.io/v1alpha1, kind: Claim, metadata: {name: %s}, spec: {key: $NAME/lost, id: x, mode: "+
			"exclusive, holders: "+
			"[{controller: DecoratorController/rival, apiVersion: test.example/v0, kind: Gadget, name: $NAME, uid: %s}]}}",
			s.claimRef("lost").GetName(), rival.GetUID()))
	}))
	s.awaitDenied(s.widget("loser", "key: lost"), "ClaimHeld", "Gadget "+s.name)

	var parents []*object
	for i := range 8 {
		parents = append(parents, s.widget(fmt.Sprint("w", i), "key: k"))
	}
	owners := 0
	for _, parent := range parents {
		s.await("a call or a denial", func() bool { return len(s.calls(about(parent))) > 0 || condition(s.live(parent), "Claimed") != nil })
		owners += min(1, len(s.calls(about(parent))))
	}
	s.equal("owners", owners, 1)
}

func TestOfSharedHoldersDeletedTogetherExactlyOneIsLast(t *testing.T) {
	s := newStage(t)
	s.claiming("shared")
	var holders []*object
	for i := range 4 {
		holder, granted := s.holder(fmt.Sprint("w", i), "k")
		s.equal("the id", granted.ID, s.calls()[0].Claim.ID)
		holders = append(holders, holder)
	}
	// Each is told that it is not the last before any of them leaves.
	var together sync.WaitGroup
	together.Add(len(holders))
	s.answer(func(c *call) any {
		if c.Finalizing && len(s.calls(about(c.Parent), finalizing)) == 1 {
			together.Done()
			together.Wait()
		}
		return finalizeAtOnce(c)
	})
	for _, holder := range holders {
		s.remove(holder)
	}
	for _, holder := range holders {
		s.awaitGone(holder)
	}
	s.equal("calls as the last", len(s.calls(last)), 1)
	s.equal("the final call is the one as the last", s.calls()[len(s.calls())-1].Claim.Last, true)
	s.equal("the Claim is gone", s.live(s.claimRef("k")) == nil, true)
}

func TestAJoinerWaitsWhileTheLastHolderCleansUp(t *testing.T) {
	s := newStage(t)
	s.claiming("shared")
	leaver, old := s.holder("leaver", "k")
	s.answer(func(*call) any { return dict{} })
	s.remove(leaver)
	s.awaitCalls(1, last)
	joiner := s.widget("joiner", "key: k")
	s.awaitDenied(joiner, "ClaimClosing", "leaver")
	s.equal("the joiner's calls", len(s.calls(about(joiner))), 0)
	s.answer(finalizeAtOnce)
	s.patch(leaver, "metadata: {labels: {nudge: x}}")
	s.equal("the joiner has the old id", s.awaitCalls(1, about(joiner))[0].Claim.ID == old.ID, false)
}

func TestAJoinerJustAheadOfTheClosingKeepsTheResource(t *testing.T) {
	s := newStage(t)
	s.claiming("shared")
	leaver, old := s.holder("leaver", "k")
	closing, joined := make(chan struct{}), make(chan struct{})
	s.wire.Once(http.MethodPut, "/claims", kubetest.Before(func() { close(closing); <-joined }))
	s.remove(leaver)
	<-closing
	_, granted := s.holder("joiner", "k")
	close(joined)
	s.awaitGone(leaver)
	s.equal("the joiner's claim", granted, old)
	s.equal("calls as the last", len(s.calls(last)), 0)
}

func TestAChangedKeyPausesTheParentAndCleansUpNothing(t *testing.T) {
	s := newStage(t)
	s.claiming("exclusive")
	parent, granted := s.holder("w", "k")
	s.patch(parent, "spec: {key: typo}")
	s.awaitDenied(parent, "ClaimKeyChanged", s.name+"/typo")
	s.patch(parent, "spec: {key: null}")
	s.awaitDenied(parent, "ClaimKeyInvalid", "no such key")
	s.equal("calls", len(s.calls()), 2)
	s.patch(parent, "spec: {key: k}")
	s.equal("the claim once the edit is undone", *s.awaitCalls(3)[2].Claim, granted)

	s.patch(parent, "spec: {key: typo}")
	s.remove(parent)
	s.awaitGone(parent)
	s.equal("the finalized claim", *s.calls(finalizing)[0].Claim, protocol.Claim{Key: granted.Key, ID: granted.ID, Last: true})
	s.equal("a Claim on the new key exists", s.live(s.claimRef("typo")) != nil, false)
}

func TestAVanishedOwnersClaimIsInheritedWithItsID(t *testing.T) {
	s := newStage(t)
	s.claiming("exclusive")
	owner, granted := s.holder("owner", "k")
	heir := s.widget("heir", "key: k")
	s.awaitDenied(heir, "ClaimHeld", "owner")
	s.answer(func(*call) any { return dict{} })
	s.remove(owner)
	s.awaitCalls(1, last)
	s.patch(owner, "metadata: {finalizers: null}")
	s.equal("the heir's claim", *s.awaitCalls(1, about(heir))[0].Claim, granted)

	s.stop()
	s.vanish(heir)
	s.start()
	_, again := s.holder("heir", "k")
	s.equal("a later namesake's claim", again, granted)
}

func TestAVanishedSharedHolderDoesNotKeepTheOtherFromBeingLast(t *testing.T) {
	s := newStage(t)
	s.claiming("shared")
	vanishing, _ := s.holder("vanishing", "k")
	staying, _ := s.holder("staying", "k")
	s.stop()
	s.vanish(vanishing)
	s.create("{apiVersion: test.example/v1, kind: Widget, metadata: {namespace: $NAME, name: vanishing}}")
	s.start()
	s.remove(staying)
	s.awaitGone(staying)
	s.equal("calls as the last", len(s.calls(about(staying), last)), 1)
}

func TestARestoreKeepsTheOwnerAndTheID(t *testing.T) {
	for _, withClaim := range []bool{true, false} {
		t.Run(fmt.Sprint("the backup has the Claim: ", withClaim), func(t *testing.T) {
			s := newStage(t)
			s.opts.Workers = 1
			s.claiming("exclusive")
			owner, granted := s.holder("owner", "k")
			waiter := s.widget("waiter", "key: k")
			s.awaitDenied(waiter, "ClaimHeld", "owner")
			s.stop()
			owner, waiter, stored := s.live(owner), s.live(waiter), s.live(s.claimRef("k"))
			for _, obj := range []*object{owner, waiter, stored} {
				s.vanish(obj)
			}
			waiter = s.restore(waiter)
			if withClaim {
				// The engine runs, and meets the waiter before the owner is back.
				s.restore(stored)
				s.start()
				s.awaitDenied(waiter, "ClaimHeld", "owner")
				owner = s.restore(owner)
			} else {
				owner = s.restore(owner)
				s.start()
			}
			s.equal("the restored owner's claim", *s.awaitCalls(1, about(owner))[0].Claim, granted)
			s.awaitDenied(waiter, "ClaimHeld", "owner")
			s.equal("the waiter's calls", len(s.calls(about(waiter))), 0)
			s.remove(owner)
			s.awaitCalls(1, about(waiter))
			s.equal("the owner's calls as the last", len(s.calls(about(owner), last)), 1)
		})
	}
}

func TestAClaimDeletedByHandGoesBackToItsOwner(t *testing.T) {
	s := newStage(t)
	s.claiming("exclusive")
	_, granted := s.holder("owner", "k")
	waiter := s.widget("waiter", "key: k")
	s.awaitDenied(waiter, "ClaimHeld", "owner")
	s.stop()
	s.remove(s.claimRef("k"))
	// The owner is slow, so the waiter is synced first.
	waiterDone := make(chan struct{})
	s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, "/widgets/owner") {
			<-waiterDone
		}
		return send()
	})
	s.patch(waiter, "status: {conditions: null}")
	s.start()
	s.await("the waiter's sync", func() bool { return condition(s.live(waiter), "Claimed") != nil || len(s.calls(about(waiter))) > 0 })
	close(waiterDone)
	s.equal("the id", field(s.awaitExists(s.claimRef("k")), "spec.id"), granted.ID)
	s.equal("the waiter's calls", len(s.calls(about(waiter))), 0)
}

func TestACopyOfAHolderUnderAnotherNameHoldsNothing(t *testing.T) {
	s := newStage(t)
	s.claiming("exclusive")
	owner, _ := s.holder("owner", "k")
	duplicate := s.live(owner)
	duplicate.SetName("copy")
	duplicate = s.restore(duplicate)
	s.awaitDenied(duplicate, "ClaimHeld", "owner")
	s.remove(duplicate)
	s.awaitGone(duplicate)
	s.equal("the copy's calls", len(s.calls(about(duplicate))), 0)
}

func TestLostRepliesAboutAClaimChangeNothing(t *testing.T) {
	s := newStage(t)
	s.claiming("exclusive")
	s.holder("warm-up", "other")
	defer s.wire.HoldWatches("claims")()
	s.wire.Set(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if req.Method != http.MethodGet && strings.Contains(req.URL.Path, "/claims") {
			return kubetest.LoseReply(req, send)
		}
		return send()
	})
	parent, granted := s.holder("w", "k")
	s.equal("the id", granted.ID, field(s.live(s.claimRef("k")), "spec.id"))
	s.remove(parent)
	s.awaitGone(parent)
	s.equal("calls as the last", len(s.calls(last)), 1)
	s.equal("the Claim is gone", s.live(s.claimRef("k")) == nil, true)
}

func TestAddingAClaimToARunningDecorator(t *testing.T) {
	s := newStage(t)
	s.answer(finalizeAtOnce)
	controller := s.decorator("resources: [{apiVersion: v1, resource: configmaps, "+ours+"}]", syncHook)
	target := func(name string) *object {
		return s.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NAME, name: " + name + ", labels: {test: $NAME}}}")
	}
	first := target("first")
	s.equal("the claim", s.awaitCalls(1)[0].Claim, (*protocol.Claim)(nil))
	s.patch(controller, "metadata: {annotations: {fairlead.io/claim: parent.metadata.namespace}}")
	s.awaitCalls(1, func(c *call) bool { return c.Claim != nil })
	second := target("second")
	s.awaitEvent(second, "ClaimHeld", "first")
	s.remove(first)
	s.awaitGone(first)
	s.awaitCalls(1, about(second))
}
