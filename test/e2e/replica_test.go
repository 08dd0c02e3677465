package e2e

import (
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/testing/kubetest"
)

// standby starts a second hub beside f's, and returns once it knows the leader.
func (f *fleet) standby() *fleet {
	second := &fleet{T: f.T, wire: &kubetest.Wire{}, logs: f.logs, opts: f.opts}
	second.opts.Listen, second.opts.Advertise, second.opts.Log = freeAddress(f.T), "", f.logs.logger("standby")
	second.moveTo(f.plane)
	second.serve()
	return second
}

func TestAStandbyServesAgentsAndReportsThroughTheLeader(t *testing.T) {
	leader := newFleet(t)
	f := leader.standby()
	m := f.join("one")
	b := f.deliver(m.configMap("a", "1"))
	m.awaitDelivery(b, link.Ready)
	f.call("GET", "/imports", "").want(200)
	f.call("POST", "/clusters/"+m.id+"/release", "").want(200)
	if logs := f.logs.String(); strings.Count(logs, `/release" cluster=`) != 1 || !strings.Contains(logs, "forwardedFor=127.0.0.1:") {
		t.Errorf("a forwarded change should have one audit line, with its caller's address: %q", f.audits())
	}
	f.call("GET", "/clusters/"+m.id+"/deliveries", "", as("wrong")...).want(401)
	f.call("GET", "/clusters/"+m.id+"/deliveries", "", "Fairlead-Forwarded", "true").want(503)

	// The leader's cache hears of nothing from here on.
	defer leader.wire.HoldWatches("clusters")()
	f.call("POST", "/clusters/"+m.id+"/revoke", "").want(200)
	m.awaitTrouble("not enrolled")
	m.wantNoDeletes()
}

func TestAStandbyServesTheRegistryWithoutReachingTheLeader(t *testing.T) {
	leader := newFleet(t)
	leader.stop()
	leader.opts.Listen, leader.opts.Advertise = "127.0.0.1:0", leader.opts.Listen // where nothing listens any more
	leader.start()
	f := leader.standby()
	f.call("GET", f.register("c-a").InstallURL, "").want(200)
	f.call("GET", "/clusters/c-a/deliveries", "").want(503, "leading hub did not answer")
}
