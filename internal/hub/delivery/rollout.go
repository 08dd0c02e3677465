package delivery

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/link"
)

// admission has the clusters that were offered a rollout's revision, by admissionID.
type admission map[string]mark

// mark is what became of an admitted cluster. It is a letter, so that a journal holds 50,000 of them.
type mark string

const (
	inFlight mark = "i"
	passed   mark = "p"
	// failed stays until the cluster passes, so that no retry or restart hides a failure from the gate.
	failed mark = "f"
)

// admissionID is the random end of a Cluster's UID, so a namesake is not admitted.
func admissionID(uid types.UID) string { return string(uid[max(0, len(uid)-12):]) }

// candidate is a selected cluster, as a rollout sees it.
type candidate struct {
	name, id string
	visible  labels.Set
	// state is that of what the cluster is offered. It is Unknown without a report.
	state link.State
	// awaited means that the report may still come.
	awaited bool
}

// candidates returns a Bundle's clusters in name order.
func (s *snapshot) candidates(p *plan, presenceOf func(*member) presence) (all []candidate) {
	for _, m := range s.inOrder() {
		if offered := m.source(p.key); offered != nil {
			agent := presenceOf(m)
			all = append(all, candidate{m.cluster.Name, admissionID(m.cluster.UID), m.visible, agent.status(offered).State, agent.awaited})
		}
	}
	return all
}

type wave struct {
	name     string
	clusters []candidate
}

// waves deals the clusters out.
func (d *declared) waves(left []candidate) (waves []wave) {
	total := len(left)
	for i, spec := range d.rolloutSpec().Waves {
		w := wave{name: cmp.Or(spec.Name, strconv.Itoa(i+1))}
		if spec.Percent != nil {
			share := max(0, (total*int(*spec.Percent)+99)/100-(total-len(left)))
			w.clusters, left = left[:share], left[share:]
		} else {
			left = slices.DeleteFunc(slices.Clone(left), func(c candidate) bool {
				taken := d.waveSelectors[i].Matches(c.visible)
				if taken {
					w.clusters = append(w.clusters, c)
				}
				return taken
			})
		}
		waves = append(waves, w)
	}
	switch {
	case len(waves) == 0:
		return []wave{{"all", left}}
	case len(left) > 0:
		return append(waves, wave{"rest", left})
	}
	return waves
}

func (d *declared) rolloutSpec() *v1alpha1.Rollout {
	return cmp.Or(d.bundle.Spec.Rollout, &v1alpha1.Rollout{})
}

func (d *declared) minReady() time.Duration {
	if given := d.rolloutSpec().MinReady; given != nil {
		return given.Duration
	}
	return 0
}

// step is where a rollout stands, and where it may go from there.
type step struct {
	status v1alpha1.RolloutStatus
	// admitted is the next admission, in which admits clusters are new.
	admitted admission
	admits   int
	// reachedAll means that every gate is passed, and over that no offline cluster is still to come either.
	reachedAll, over bool
}

// waveState sorts one wave's clusters by what they mean for the gate.
type waveState struct {
	v1alpha1.WaveStatus
	// due are connected and not admitted. busy are admitted and not ready. unheard are either, and may yet report.
	due, busy, unheard, failures []candidate
}

// rollout decides the next step. steady is asked about each cluster that is ready and has not passed yet.
func (p *plan) rollout(clusters []candidate, steady func(id string) bool) step {
	s := step{admitted: admission{}}
	var waves []waveState
	for _, w := range p.waves(clusters) {
		state := waveState{WaveStatus: v1alpha1.WaveStatus{Name: w.name, Clusters: int32(len(w.clusters))}}
		for _, c := range w.clusters {
			if next := state.add(c, p.markOf(c), steady); next != "" {
				s.admitted[c.id] = next
			}
		}
		waves, s.status.Waves = append(waves, state), append(s.status.Waves, state.WaveStatus)
	}
	s.status.Phase, s.status.Message = s.decide(p, waves)
	if len(clusters) == 0 {
		s.admitted = p.admitted() // a frozen Bundle selects nothing, and must not lose its place
	}
	return s
}

func (p *plan) markOf(c candidate) mark {
	if p.rolling() || c.state == link.Unknown {
		return p.admitted()[c.id]
	}
	return passed
}

// add counts a cluster, and returns its next mark.
func (w *waveState) add(c candidate, m mark, steady func(id string) bool) mark {
	if m != "" {
		w.Admitted++
	}
	switch silent := c.state == link.Unknown && !c.awaited; {
	case m == "" && silent:
		w.Offline++
	case c.awaited && m != failed:
		w.unheard = append(w.unheard, c)
	case m == "":
		w.due = append(w.due, c)
	case c.state == link.Ready && (m == passed || steady(c.id)), silent && m == passed:
		w.Ready++
		return passed
	case c.state == link.Failed, c.state == link.Held, silent, m == failed:
		// Silence counts, since the revision may be what cut the cluster off.
		w.Failed, w.failures = w.Failed+1, append(w.failures, c)
		return failed
	default:
		w.busy = append(w.busy, c)
	}
	return m
}

// open reports whether the next wave may begin. One that is wholly offline has shown nothing, and holds the rest up.
func (w *waveState) open() bool {
	return len(w.due)+len(w.busy)+len(w.unheard) == 0 && (w.Ready > 0 || w.Clusters == 0)
}

func (s *step) decide(p *plan, waves []waveState) (v1alpha1.RolloutPhase, string) {
	spec := p.rolloutSpec()
	var busy, failures, unheard []candidate
	var clusters, offline int32
	for _, w := range waves {
		busy, failures, clusters, offline = append(busy, w.busy...), append(failures, w.failures...), clusters+w.Clusters, offline+w.Offline
		unheard = append(unheard, slices.DeleteFunc(slices.Clone(w.unheard), func(c candidate) bool { return s.admitted[c.id] == "" })...)
	}
	at := slices.IndexFunc(waves, func(w waveState) bool { return !w.open() })
	switch {
	case p.bundle.Spec.Paused:
		return v1alpha1.RolloutPaused, "No further cluster gets a new revision until 'fairlead bundle resume'."
	case !p.rolling():
		return v1alpha1.RolloutComplete, ""
	case p.target == nil:
		return v1alpha1.RolloutWaiting, "There is no revision to roll out yet."
	case clusters == 0:
		return v1alpha1.RolloutWaiting, "The Bundle selects no cluster."
	case len(failures) > int(spec.MaxFailures):
		return v1alpha1.RolloutHalted, fmt.Sprintf("Failed on %s, and maxFailures is %d. Mend the cause, or run 'fairlead bundle rollback'.", some(failures), spec.MaxFailures)
	case at < 0 && offline > 0:
		s.reachedAll = true
		return v1alpha1.RolloutComplete, fmt.Sprintf("Offline clusters get the revision in turn once they are back: %d.", offline)
	case at < 0:
		s.reachedAll, s.over = true, true
		return v1alpha1.RolloutComplete, ""
	case len(unheard) > 0:
		return v1alpha1.RolloutProgressing, fmt.Sprintf("Waiting to hear from %s.", some(unheard))
	}
	w, room := waves[at], math.MaxInt
	if spec.MaxInFlight != nil {
		room = max(0, int(*spec.MaxInFlight)-len(busy))
	}
	for _, c := range w.due[:min(room, len(w.due))] {
		s.admitted[c.id], s.admits = inFlight, s.admits+1
	}
	switch awaited := slices.Concat(w.busy, w.unheard, w.due); {
	case len(awaited) > 0:
		return v1alpha1.RolloutProgressing, fmt.Sprintf("Wave %s waits for %s.", w.Name, some(awaited))
	case w.Failed > 0:
		return v1alpha1.RolloutHalted, fmt.Sprintf("No cluster of wave %s is ready: failed on %s.", w.Name, some(w.failures))
	}
	return v1alpha1.RolloutWaiting, fmt.Sprintf("Every cluster of wave %s is offline, and the rollout needs one of them.", w.Name)
}

func some(clusters []candidate) string {
	if len(clusters) == 1 {
		return clusters[0].name
	}
	return fmt.Sprintf("%s and %d more", clusters[0].name, len(clusters)-1)
}
