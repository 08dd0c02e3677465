package delivery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
	"github.com/fairlead-io/fairlead/internal/platform/kube"
)

const (
	// statusGather lets reports collect, which keeps status writes few and off an edit's critical path.
	statusGather = 250 * time.Millisecond
	// statusPeriod notices silence, and repeats failed writes.
	statusPeriod  = 2 * time.Second
	statusWriters = 4
	// maxClusterWrites bounds one pass, so that the Bundles' statuses do not wait behind those of a whole fleet.
	maxClusterWrites = 500
	// A Bundle on more than smallFleet clusters has its counts written once in progressPeriod while it is progressing.
	smallFleet     = 100
	progressPeriod = 5 * time.Second
)

// statusWriter keeps the statuses of Clusters, Bundles and Tenants in line with what the term knows.
type statusWriter struct {
	*term
	// last is the last view, whose tallies hold for as long as nothing in it changes.
	last fleetView
	// settled has the Clusters whose status was right in the last pass, with the report that it followed from.
	settled map[*v1alpha1.Cluster]*report
	// written is when each Bundle's status last changed, for as long as progressPeriod.
	written map[types.UID]time.Time
	// rewritten marks Bundles whose status from the last term is gone already.
	rewritten map[types.UID]bool
	// replaced has the versions that our writes replaced, for as long as the cache still shows them.
	replaced map[types.UID]string
}

// statusChange is an object with its new status, and the Events that go with it.
type statusChange struct {
	obj    client.Object
	events []event
}

type event struct{ kind, reason, message string }

func newStatusWriter(t *term) *statusWriter {
	return &statusWriter{term: t, written: map[types.UID]time.Time{}, rewritten: map[types.UID]bool{}}
}

func (w *statusWriter) run(ctx context.Context) {
	tick := time.NewTicker(statusPeriod)
	defer tick.Stop()
	for gather := statusGather; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-w.statusChanged:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(gather):
			began := time.Now()
			changes := w.changes()
			gather = min(max(statusGather, 5*time.Since(began)), statusPeriod) // a large fleet's passes leave time for its agents
			w.write(ctx, changes)
		}
	}
}

// fleetView is the agents' state at one moment.
type fleetView struct {
	*snapshot
	presence map[string]presence
	tallies  map[link.Source]*tally
	// unsettled marks sources with a cluster that was connected in the last term and may still come back, and those
	// whose server has not answered in this term.
	unsettled map[link.Source]bool
	warmingUp bool
}

func (w *statusWriter) changes() []statusChange {
	view := w.look()
	w.metrics.observe(view)
	return slices.Concat(w.bundleChanges(view), w.tenantChanges(view), w.clusterChanges(view))
}

func (w *statusWriter) look() fleetView {
	view := fleetView{w.published.Load(), make(map[string]presence, len(w.last.presence)), map[link.Source]*tally{}, map[link.Source]bool{}, w.agents.warmingUp()}
	for key, p := range view.plans {
		view.tallies[key] = &tally{}
		view.unsettled[key] = p.inline == nil && p.book != nil && p.book.fetching && !p.dormant()
		if p.target != nil && p.rolling() && !p.dormant() {
			w.keeper.look(key, p) // reports, or their absence, move a rollout on
		}
	}
	for name, m := range view.members {
		view.presence[name] = w.agents.presence(m)
	}
	if view.snapshot == w.last.snapshot && view.warmingUp == w.last.warmingUp && maps.Equal(view.presence, w.last.presence) {
		return w.last
	}
	w.last = view
	for name, m := range view.members {
		p := view.presence[name]
		returning := view.warmingUp && p.awaited && meta.IsStatusConditionTrue(m.cluster.Status.Conditions, v1alpha1.ConditionConnected)
		for _, s := range m.sources {
			view.tallies[s.entry.Source].add(name, p.status(s))
			if returning {
				view.unsettled[s.entry.Source] = true
			}
		}
		for key, status := range m.leftOut {
			view.tallies[key].add(name, status)
		}
	}
	return view
}

func (w *statusWriter) bundleChanges(view fleetView) (changes []statusChange) {
	maps.DeleteFunc(w.written, func(_ types.UID, at time.Time) bool { return time.Since(at) > progressPeriod })
	for _, bundle := range kube.Items[*v1alpha1.Bundle](w.bundles) {
		p := view.planOf(bundle)
		// What the last term wrote stands while its agents are still finding their way back.
		if p == nil || view.unsettled[p.key] && !w.rewritten[bundle.UID] && bundle.Status.ObservedGeneration == bundle.Generation {
			continue
		}
		// Whoever sees the status of an edit to Orphan may delete the Bundle, whatever becomes of this hub.
		if p.orphanUnstored() && p.trouble.reason != v1alpha1.ReasonStoreFailed {
			continue
		}
		status := view.bundleStatus(bundle, p, view.tallies[p.key], func(m *member) presence { return view.presence[m.cluster.Name] })
		if _, lately := w.written[bundle.UID]; lately && onlyProgress(bundle.Status, status) {
			continue
		}
		if !equality.Semantic.DeepEqual(status, bundle.Status) {
			w.written[bundle.UID] = time.Now()
			if view.unsettled[p.key] {
				w.rewritten[bundle.UID] = true
			}
			next := bundle.DeepCopy()
			next.Status = status
			changes = append(changes, statusChange{next, transition(bundle.Status.Conditions, status.Conditions, v1alpha1.ConditionReady)})
		}
	}
	return changes
}

// onlyProgress reports whether a large Bundle is still on its way to the same generation, with no new trouble.
func onlyProgress(before, after v1alpha1.BundleStatus) bool {
	progressing := func(s v1alpha1.BundleStatus) bool {
		ready := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.Reason == v1alpha1.ReasonProgressing
	}
	return after.Summary.Clusters > smallFleet && before.ObservedGeneration == after.ObservedGeneration && progressing(before) && progressing(after)
}

func (w *statusWriter) tenantChanges(view fleetView) (changes []statusChange) {
	tenants := kube.Items[*v1alpha1.Tenant](w.tenants)
	owners, used := ownersOf(tenants), view.usage()
	for _, tenant := range tenants {
		if status := tenantStatus(tenant, owners, used[tenant.Name]); !equality.Semantic.DeepEqual(status, tenant.Status) {
			next := tenant.DeepCopy()
			next.Status = status
			changes = append(changes, statusChange{next, transition(tenant.Status.Conditions, status.Conditions, v1alpha1.ConditionReady)})
		}
	}
	return changes
}

func (w *statusWriter) clusterChanges(view fleetView) (changes []statusChange) {
	last := w.settled
	w.settled = make(map[*v1alpha1.Cluster]*report, len(last))
	for _, cluster := range kube.Items[*v1alpha1.Cluster](w.clusters) {
		p := view.presence[cluster.Name]
		if p.awaited || !view.members[cluster.Name].describes(cluster) {
			continue
		}
		if r, settled := last[cluster]; settled && r == p.report {
			w.settled[cluster] = r
		} else if len(changes) == maxClusterWrites {
			w.statusChanged.Raise()
		} else if status := clusterStatus(cluster, p.report); equality.Semantic.DeepEqual(status, cluster.Status) {
			w.settled[cluster] = p.report
		} else {
			changes = append(changes, clusterChange(cluster, status))
		}
	}
	return changes
}

func clusterChange(cluster *v1alpha1.Cluster, status v1alpha1.ClusterStatus) statusChange {
	events := transition(cluster.Status.Conditions, status.Conditions, v1alpha1.ConditionConnected)
	if status.HeldDeliveries > cluster.Status.HeldDeliveries {
		events = append(events, event{corev1.EventTypeWarning, v1alpha1.ReasonHeld,
			fmt.Sprintf("Held deliveries: %d. See 'fairlead cluster get %s'.", status.HeldDeliveries, cluster.Name)})
	}
	next := cluster.DeepCopy()
	next.Status = *status.DeepCopy()
	return statusChange{next, events}
}

// transition returns an Event if a condition has a new reason that is worth one.
func transition(before, after []metav1.Condition, conditionType string) []event {
	was, is := meta.FindStatusCondition(before, conditionType), meta.FindStatusCondition(after, conditionType)
	switch {
	case was != nil && was.Reason == is.Reason:
		return nil
	case is.Status == metav1.ConditionTrue:
		return []event{{corev1.EventTypeNormal, is.Reason, is.Message}}
	case is.Reason == v1alpha1.ReasonProgressing, is.Reason == v1alpha1.ReasonFetching, is.Reason == v1alpha1.ReasonPaused,
		is.Reason == v1alpha1.ReasonAwaitingAgents, is.Reason == v1alpha1.ReasonNotEnrolled:
		return nil
	}
	return []event{{corev1.EventTypeWarning, is.Reason, is.Message}}
}

func (w *statusWriter) write(ctx context.Context, changes []statusChange) {
	var writers errgroup.Group
	writers.SetLimit(statusWriters)
	replaced := make([]string, len(changes))
	for i, change := range changes {
		read := change.obj.GetResourceVersion()
		if w.replaced[change.obj.GetUID()] == read {
			replaced[i] = read
			continue
		}
		writers.Go(func() error {
			err := w.kube.UpdateStatus(ctx, change.obj)
			if errors.Is(err, guard.ErrStale) || errors.Is(err, guard.ErrGone) {
				return nil // the cache will bring the news, and another pass
			}
			if err != nil {
				return fmt.Errorf("write the status of %s: %w", change.obj.GetName(), err)
			}
			replaced[i] = read
			for _, e := range change.events {
				w.kube.Event(ctx, change.obj, e.kind, e.reason, e.message)
			}
			return nil
		})
	}
	if err := writers.Wait(); err != nil && ctx.Err() == nil {
		w.log.Warn("a status is out of date", "cause", err)
	}
	w.replaced = make(map[types.UID]string, len(changes))
	for i, version := range replaced {
		w.replaced[changes[i].obj.GetUID()] = version
	}
}
