package rollout

import (
	"fmt"
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/hub/source"
	"github.com/fairlead-io/fairlead/internal/hub/tenancy"
	"github.com/fairlead-io/fairlead/internal/link"
)

func rollingPlan(t *rapid.T) (*Plan, []Candidate) {
	rollout := &v1alpha1.Rollout{MaxInFlight: new(rapid.Int32Range(1, 4).Draw(t, "maxInFlight"))}
	for _, percent := range rapid.SliceOfN(rapid.Int32Range(1, 100), 0, 3).Draw(t, "percents") {
		rollout.Waves = append(rollout.Waves, v1alpha1.Wave{Percent: &percent})
	}
	d := source.Parse(&v1alpha1.Bundle{Spec: v1alpha1.BundleSpec{Rollout: rollout}}, tenancy.Reach{Everywhere: true}, link.Scope{})
	clusters := make([]Candidate, rapid.IntRange(1, 12).Draw(t, "clusters"))
	for i := range clusters {
		clusters[i] = Candidate{Name: fmt.Sprint(i), UID: types.UID(fmt.Sprint(i)), State: link.Progressing}
	}
	return &Plan{Bundle: d, Target: d.Inline, State: &State{Journal: Journal{Rolling: true}}}, clusters
}

func always(string) bool { return true }

// Agents come and go and say anything, and the hub restarts, which makes it forget all that they said.
func TestNoAdmissionPassesAClosedGateOrTheBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, clusters := rollingPlan(t)
		wasReady := map[string]bool{}
		for range 60 {
			if rapid.IntRange(0, 9).Draw(t, "restart") == 0 {
				for i := range clusters {
					clusters[i].State, clusters[i].Awaited = link.Unknown, true
				}
			}
			for range rapid.IntRange(1, 6).Draw(t, "reports") {
				c := &clusters[rapid.IntRange(0, len(clusters)-1).Draw(t, "cluster")]
				c.State, c.Awaited = rapid.SampledFrom([]link.State{link.Ready, link.Ready, link.Ready, link.Progressing, link.Failed, link.Unknown}).Draw(t, "state"), false
				if c.State != link.Unknown && p.State.Journal.Admitted[c.id()] == "" {
					c.State = link.Progressing
				}
			}
			for _, c := range clusters {
				wasReady[c.id()] = c.State == link.Ready || wasReady[c.id()] && c.State != link.Failed
			}
			before, s := p.State.Journal.Admitted, p.nextStep(clusters, always)
			p.State.Journal.Admitted = s.admitted
			for id := range maps.Keys(before) {
				if s.admitted[id] == "" {
					t.Fatalf("cluster %s lost its admission", id)
				}
			}
			if s.admits > 0 {
				checkAdmission(t, p, clusters, before, wasReady)
			}
		}
	})
}

func checkAdmission(t *rapid.T, p *Plan, clusters []Candidate, before admission, wasReady map[string]bool) {
	var unready int32
	gateOpen := true
	for _, w := range p.Waves(clusters) {
		proven, finished := len(w.Clusters) == 0, true
		for _, c := range w.Clusters {
			switch admitted := p.State.Journal.Admitted[c.id()] != ""; {
			case admitted && before[c.id()] == "" && !gateOpen:
				t.Fatalf("cluster %s was admitted past an earlier wave", c.id())
			case admitted && (c.State == link.Failed || c.Awaited):
				t.Fatalf("clusters were admitted while %s is failing or unheard", c.id())
			case admitted && wasReady[c.id()]:
				proven = true
			case admitted:
				unready, finished = unready+1, false
			case c.State != link.Unknown || c.Awaited:
				finished = false
			}
		}
		gateOpen = gateOpen && proven && finished
	}
	if limit := *p.Bundle.Object.Spec.Rollout.MaxInFlight; unready > limit {
		t.Fatalf("%d clusters are in flight, and the bound is %d", unready, limit)
	}
}

func TestAHealthyFleetFinishesItsRollout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, clusters := rollingPlan(t)
		for range len(clusters) + 1 {
			s := p.nextStep(clusters, always)
			if p.State.Journal.Admitted = s.admitted; s.over && len(s.admitted) == len(clusters) {
				return
			}
			for i, c := range clusters {
				if s.admitted[c.id()] != "" {
					clusters[i].State = link.Ready
				}
			}
		}
		t.Fatalf("stuck at %v", p.State.Journal.Admitted)
	})
}
