package client

import (
	"strings"
	"testing"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/cli/console"
	"github.com/fairlead-io/fairlead/internal/restapi"
)

func TestAWaveOfAnySizeHasABar(t *testing.T) {
	for want, wave := range map[string]v1alpha1.WaveStatus{
		"[..............................]": {},
		"[###############>>>>>>>>>>>>>>>]": {Clusters: 8, Admitted: 8, Ready: 4},
		"[#############################!]": {Clusters: 1000, Admitted: 1000, Ready: 999, Failed: 1},
	} {
		if got := waveBar(wave); got != want {
			t.Errorf("%+v: got %s, want %s", wave, got, want)
		}
	}
}

func TestAHooksLogIsShownOnceAndCannotSteerTheTerminal(t *testing.T) {
	const message = "hook Job migrate failed. Its log ends:\r\nstep 1\tok\n\n\x1b[2Jno such table\n"
	status := restapi.BundleStatus{
		Namespace: "shop", Name: "db", Generation: 2, Reason: "Failed", Message: "0/1 clusters ready; c-a: " + message,
		Clusters: []restapi.Delivery{{Cluster: "c-a", State: "Failed", Objects: 3, Message: message, Details: []string{message}}},
	}
	var out strings.Builder
	p := console.Printer{Out: &out}
	printBundleSummary(p, status, false)
	printDeliveries(p, "CLUSTER", status.Clusters, func(d restapi.Delivery) string { return d.Cluster })
	const want = `Bundle shop/db, generation 2: Failed
0/1 clusters ready; c-a: hook Job migrate failed. Its log ends:

CLUSTER   STATE    OBJECTS   MESSAGE
c-a       Failed   0/3       hook Job migrate failed. Its log ends:
                               | step 1 ok
                               |
                               |  [2Jno such table
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}
