package delivery

import (
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

func rollingPlan(t *rapid.T) (*plan, []candidate) {
	rollout := &v1alpha1.Rollout{MaxInFlight: new(rapid.Int32Range(1, 4).Draw(t, "maxInFlight"))}
	for _, percent := range rapid.SliceOfN(rapid.Int32Range(1, 100), 0, 3).Draw(t, "percents") {
		rollout.Waves = append(rollout.Waves, v1alpha1.Wave{Percent: &percent})
	}
	d := declare(&v1alpha1.Bundle{Spec: v1alpha1.BundleSpec{Rollout: rollout}}, reach{everywhere: true}, link.Scope{})
	clusters := make([]candidate, rapid.IntRange(1, 12).Draw(t, "clusters"))
	for i := range clusters {
		clusters[i] = candidate{name: fmt.Sprint(i), id: fmt.Sprint(i), state: link.Progressing}
	}
	return &plan{declared: d, target: d.inline, book: &book{journal: journal{Rolling: true}}}, clusters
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
					clusters[i].state, clusters[i].awaited = link.Unknown, true
				}
			}
			for range rapid.IntRange(1, 6).Draw(t, "reports") {
				c := &clusters[rapid.IntRange(0, len(clusters)-1).Draw(t, "cluster")]
				c.state, c.awaited = rapid.SampledFrom([]link.State{link.Ready, link.Ready, link.Ready, link.Progressing, link.Failed, link.Unknown}).Draw(t, "state"), false
				if c.state != link.Unknown && p.book.Admitted[c.id] == "" {
					c.state = link.Progressing
				}
			}
			for _, c := range clusters {
				wasReady[c.id] = c.state == link.Ready || wasReady[c.id] && c.state != link.Failed
			}
			before, s := p.book.Admitted, p.rollout(clusters, always)
			p.book.Admitted = s.admitted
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

func checkAdmission(t *rapid.T, p *plan, clusters []candidate, before admission, wasReady map[string]bool) {
	var unready int32
	gateOpen := true
	for _, w := range p.waves(clusters) {
		proven, finished := len(w.clusters) == 0, true
		for _, c := range w.clusters {
			switch admitted := p.book.Admitted[c.id] != ""; {
			case admitted && before[c.id] == "" && !gateOpen:
				t.Fatalf("cluster %s was admitted past an earlier wave", c.id)
			case admitted && (c.state == link.Failed || c.awaited):
				t.Fatalf("clusters were admitted while %s is failing or unheard", c.id)
			case admitted && wasReady[c.id]:
				proven = true
			case admitted:
				unready, finished = unready+1, false
			case c.state != link.Unknown || c.awaited:
				finished = false
			}
		}
		gateOpen = gateOpen && proven && finished
	}
	if limit := *p.bundle.Spec.Rollout.MaxInFlight; unready > limit {
		t.Fatalf("%d clusters are in flight, and the bound is %d", unready, limit)
	}
}

func TestAHealthyFleetFinishesItsRollout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, clusters := rollingPlan(t)
		for range len(clusters) + 1 {
			s := p.rollout(clusters, always)
			if p.book.Admitted = s.admitted; s.over && len(s.admitted) == len(clusters) {
				return
			}
			for i, c := range clusters {
				if s.admitted[c.id] != "" {
					clusters[i].state = link.Ready
				}
			}
		}
		t.Fatalf("stuck at %v", p.book.Admitted)
	})
}
