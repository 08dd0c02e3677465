package cli

import (
	"testing"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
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
