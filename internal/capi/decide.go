package capi

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
)

// world is all that the next step of one import rests on.
type world struct {
	key types.NamespacedName
	hub types.UID
	// source and record are nil if absent. The record is whatever Cluster has the import's name.
	source *source
	record *v1alpha1.Cluster

	namespaceLabels map[string]string
	// tenants list the source's namespace; allowed means that it needs none.
	tenants []string
	allowed bool
	// machines is nil until they are known.
	machines []v1alpha1.Machine

	// seenDeleted is a source that was seen being deleted, and may have lost its finalizer to someone else since.
	seenDeleted types.UID
	// workload is the kube-system UID behind the source's kubeconfig, once it was read.
	workload string
}

// step is at most one write, or else what the import waits for.
type step struct {
	mark *marks
	// save is the record as it should be; a new one has no UID.
	save         *v1alpha1.Cluster
	deleteRecord bool
	// release takes our finalizer off the record, after mark if that is set too.
	release bool

	errand          errandKind
	reason, message string
}

func (s step) writes() bool { return s.mark != nil || s.save != nil || s.deleteRecord || s.release }

func waiting(reason, format string, args ...any) step {
	return step{reason: reason, message: fmt.Sprintf(format, args...)}
}

// marking sets the marks, or goes on to next if the source has them already.
func (w world) marking(m marks, next step) step {
	if w.source != nil && w.source.lacks(m) {
		return step{mark: &m}
	}
	return next
}

func (w world) note(record types.UID) progress {
	return progress{Format: progressFormat, Hub: w.hub, Source: w.source.UID, Record: record}
}

// decide looks at deletions first, so that neither readiness nor opt-in can keep a finalizer from being released.
func (w world) decide() step {
	switch {
	case w.source != nil && w.source.progress(w.hub).Format > progressFormat:
		return waiting(v1alpha1.ReasonPaused, "A newer Fairlead began this import: run that version.")
	case w.record == nil:
		return w.withoutRecord()
	case !w.recordIsOurs():
		if w.source == nil || !w.source.optedIn(w.namespaceLabels) {
			return w.marking(marks{}, step{})
		}
		return w.marking(marks{}, waiting(v1alpha1.ReasonNameTaken, "Cluster %s exists and was not imported from here: delete it.", w.record.Name))
	case w.record.DeletionTimestamp != nil:
		return w.withDyingRecord()
	case !w.record.Spec.Origin.Confirmed:
		return w.withUnconfirmedRecord()
	case w.linked():
		return w.withRecord()
	case w.seenDeleted != "" && w.record.Spec.Origin.UID == string(w.seenDeleted):
		return step{deleteRecord: true}
	}
	return w.withOrphanedRecord()
}

func (w world) recordIsOurs() bool {
	origin := w.record.Spec.Origin
	return origin != nil && origin.Namespace == w.key.Namespace && origin.Name == w.key.Name
}

// linked reports whether the record was made for this very source, or has been proved to be its.
func (w world) linked() bool {
	if w.source == nil {
		return false
	}
	note, origin := w.source.progress(w.hub), w.record.Spec.Origin
	if !origin.Confirmed {
		// A late create has the right origin too, but the source no longer asks for it.
		return origin.UID == string(w.source.UID) && (note == w.note("") || note == w.note(w.record.UID))
	}
	return origin.UID == string(w.source.UID) || note == w.note(w.record.UID)
}

func (w world) removal(record *v1alpha1.Cluster) *marks {
	when := ""
	if record != nil && (record.Spec.Enrolment == nil || !record.Spec.Enrolment.Spent) {
		when = " before its agent was installed"
	}
	return &marks{removed: fmt.Sprintf("Cluster %s was deleted%s. Delete this annotation to import it again.", recordName(w.key), when)}
}

func (w world) withoutRecord() step {
	if w.source == nil {
		return step{}
	}
	note := w.source.progress(w.hub)
	switch out := w.source.keptOutBy(); {
	case w.source.DeletionTimestamp != nil:
		return w.marking(marks{}, step{})
	case note.Record != "":
		return step{mark: w.removal(nil)} // someone stripped the record's finalizer
	case !w.source.optedIn(w.namespaceLabels):
		return w.marking(marks{}, step{})
	case out != "":
		return w.marking(marks{}, w.keptOut(out))
	}
	if wait := w.unready(); wait.reason != "" {
		return w.marking(marks{}, wait)
	}
	return w.marking(marks{progress: w.note(""), hold: true}, step{save: w.inStep(newRecord(w.key))})
}

func (w world) keptOut(annotation string) step {
	how := "It was removed from the fleet."
	if text, _, ours := strings.Cut(w.source.Annotations[v1alpha1.RemovedAnnotation], " Delete this annotation"); ours {
		how = fmt.Sprintf("%.200s", text)
	}
	return waiting(v1alpha1.ReasonRemoved, "%s To import it: kubectl -n %s annotate clusters.%s %s %s-", how, w.key.Namespace, group, w.key.Name, annotation)
}

// unready says what an opted-in source waits for, if anything.
func (w world) unready() step {
	switch {
	case w.source.paused():
		return waiting(v1alpha1.ReasonPaused, "The source is paused.")
	case len(w.tenants) > 1:
		return waiting(v1alpha1.ReasonSharedNamespace, "Tenants %s and %s both list namespace %s: remove it from one.", w.tenants[0], w.tenants[1], w.key.Namespace)
	case len(w.tenants) == 0 && !w.allowed:
		return waiting(v1alpha1.ReasonNoTenant, "No Tenant lists namespace %s: add it to one, or to the hub's --import-namespaces.", w.key.Namespace)
	case !w.source.initialized():
		return waiting(v1alpha1.ReasonControlPlaneUnborn, "The control plane is not initialised yet.")
	}
	return step{}
}

func (w world) withDyingRecord() step {
	if !slices.Contains(w.record.Finalizers, v1alpha1.ImportFinalizer) {
		// Someone else's finalizer holds the record. That must not hold up the source, nor make it look removed.
		gone := w
		gone.record = nil
		if next := gone.withoutRecord(); next.save == nil && (next.mark == nil || !next.mark.hold) {
			return next
		}
		return waiting(v1alpha1.ReasonNameTaken, "The earlier Cluster %s is still being deleted.", w.record.Name)
	}
	next := step{release: true}
	if w.source != nil && w.source.DeletionTimestamp == nil && (w.linked() || w.source.progress(w.hub).Record == w.record.UID) {
		next.mark = w.removal(w.record)
	}
	return next
}

// withUnconfirmedRecord confirms a create by reads made after it, or deletes what a deposed leader created too late.
func (w world) withUnconfirmedRecord() step {
	if !w.linked() || w.source.deleted() || w.source.keptOutBy() != "" {
		return step{deleteRecord: true}
	}
	confirmed := w.inStep(w.record)
	confirmed.Spec.Origin.Confirmed = true
	return w.marking(marks{progress: w.note(w.record.UID), hold: true}, step{save: confirmed})
}

func (w world) withRecord() step {
	if w.source.deleted() {
		return step{deleteRecord: true}
	}
	// The record learns of a pause before the source's hold is lifted, and so before a move can go on.
	if next := w.inStep(w.record); !equality.Semantic.DeepEqual(next, w.record) {
		return step{save: next}
	}
	enrolment := w.record.Spec.Enrolment
	next := step{reason: v1alpha1.ReasonInstallingAgent, errand: install}
	switch {
	case w.source.paused():
		next = waiting(v1alpha1.ReasonPaused, "The source is paused, and is left alone.")
	case w.record.EnrolledAgent() != nil:
		next = waiting(v1alpha1.ReasonImported, "Imported from %s.", w.key)
	case enrolment != nil && enrolment.Spent:
		next = waiting(v1alpha1.ReasonRevoked, "Access was revoked. After 'fairlead cluster reissue' the hub installs the agent again.")
	}
	return w.marking(marks{progress: w.note(w.record.UID), hold: !w.source.paused()}, next)
}

// withOrphanedRecord handles a record whose source went unseen: by a move, a restore or a stripped finalizer.
func (w world) withOrphanedRecord() step {
	missing := waiting(v1alpha1.ReasonSourceMissing, "Its source %s was moved, or vanished. The cluster stays in the fleet until it is deleted.", w.key)
	if w.source == nil {
		return missing
	}
	note := w.source.progress(w.hub)
	isCopy := note.Record == w.record.UID
	unheld := marks{progress: note}
	if w.source.DeletionTimestamp != nil || !isCopy && (w.source.keptOutBy() != "" || !w.source.optedIn(w.namespaceLabels)) {
		return w.marking(unheld, missing)
	}
	if w.source.paused() || !w.source.initialized() {
		return w.marking(unheld, waiting(v1alpha1.ReasonVerifyingIdentity, "A new object has its source's name, and is paused or not initialised yet."))
	}
	agent := w.record.EnrolledAgent()
	switch {
	case agent != nil && w.workload == "":
		return step{reason: v1alpha1.ReasonVerifyingIdentity, errand: identify}
	case agent != nil && agent.KubeSystemUID == w.workload, agent == nil && isCopy:
		return step{mark: &marks{progress: w.note(w.record.UID), hold: true}}
	case w.record.Spec.Origin.Paused:
		taken := waiting(v1alpha1.ReasonNameTaken, "Its source was moved away, and another cluster has the name now. Delete %s to import that one.", w.record.Name)
		taken.errand = identify // which keeps the finding
		return w.marking(marks{}, taken)
	}
	// The note goes first, or the deletion would read as a removal of the new source.
	next := w.marking(marks{}, step{deleteRecord: true})
	next.errand = identify
	return next
}
