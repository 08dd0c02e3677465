package hooks_test

import (
	"sync"
	"testing"

	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

func TestOnlyTheLeaderCallsAndItsSuccessorSeesItsWrites(t *testing.T) {
	s := newStage(t)
	var outside minter
	s.answer(func(c *call) any { return dict{"status": dict{"ref": outside.ref(c)}} })
	s.opts.Lease = &guard.Lease{Namespace: s.name, Name: "metacontroller"}
	s.composite(ofWidgets, syncHook)
	s.awaitField(s.widget("first", ""), "status.ref", "ref-1")
	stopLeader, standingBy := s.stop, make(chan struct{})
	announce := sync.OnceFunc(func() { close(standingBy) })
	s.wire, s.opts.Lease = &kubetest.Wire{}, &guard.Lease{Namespace: s.name, Name: "metacontroller", OnStandby: func(string) { announce() }}
	s.start()
	<-standingBy
	s.awaitField(s.widget("second", ""), "status.ref", "ref-2")
	s.equal("the standby's writes", len(s.wire.Writes()), 0)
	stopLeader()
	s.awaitField(s.widget("third", ""), "status.ref", "ref-3")
	s.equal("references", outside.count(), 3)
}
