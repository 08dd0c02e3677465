package capi

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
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
	// workload is the kube-system UID behind the source's kubeconfig, once an errand has read it.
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
	if w.source != nil && w.source.lacks(w.hub, m) {
		return step{mark: &m}
	}
	return next
}

func (w world) note(record types.UID) progress {
	return progress{Format: progressFormat, Hub: w.hub, Name: w.key.String(), Source: w.source.UID, Record: record}
}

// noted reports whether this hub's note is about this very source and that record.
func (w world) noted(record types.UID) bool {
	note := w.source.progress(w.hub)
	return note.Source == w.source.UID && note.Record == record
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
	case w.seenDeleted != "" && w.record.Spec.Origin.UID == string(w.seenDeleted) && !w.record.Spec.Origin.Paused:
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
	origin := w.record.Spec.Origin
	if !origin.Confirmed {
		// A late create has the right origin too, but the source no longer asks for it.
		return origin.UID == string(w.source.UID) && (w.noted("") || w.noted(w.record.UID))
	}
	return origin.UID == string(w.source.UID) || w.noted(w.record.UID)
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
	case note.Record != "" && (note.Source == w.source.UID || note.Paused):
		return step{mark: w.removal(nil)} // the record lost its finalizer, or was deleted while the source was away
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
		return waiting(v1alpha1.ReasonNotInitialized, "The control plane is not initialised yet.")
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
	// While a namesake is being verified it is shown as the record's source, so the deletion was meant for it too.
	shown := meta.FindStatusCondition(w.record.Status.Conditions, v1alpha1.ConditionImported)
	verifying := w.record.Spec.Origin.Confirmed && shown != nil && shown.Reason == v1alpha1.ReasonVerifyingIdentity
	if w.source != nil && w.source.DeletionTimestamp == nil && (verifying || w.linked() || w.source.progress(w.hub).Record == w.record.UID) {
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
	note := w.note(w.record.UID)
	note.Paused = w.source.paused()
	return w.marking(marks{progress: note, hold: !note.Paused}, next)
}

// withOrphanedRecord handles a record whose source went unseen: by a move, a restore or a stripped finalizer.
func (w world) withOrphanedRecord() step {
	missing := waiting(v1alpha1.ReasonSourceMissing, "Its source %s was moved, or vanished. The cluster stays in the fleet until it is deleted.", w.key)
	if w.source == nil {
		return missing
	}
	origin := w.record.Spec.Origin
	isCopy, unheld := w.source.isCopyOf(origin.UID), marks{progress: w.source.progress(w.hub)}
	if w.source.DeletionTimestamp != nil || !isCopy && (w.source.keptOutBy() != "" || !w.source.optedIn(w.namespaceLabels)) {
		return w.marking(unheld, missing)
	}
	if w.source.paused() || !w.source.initialized() {
		return w.marking(unheld, waiting(v1alpha1.ReasonVerifyingIdentity, "A new object has its source's name, and is paused or not initialised yet."))
	}
	known := workloadOf(w.record)
	switch {
	case known != "" && w.workload == "":
		return step{reason: v1alpha1.ReasonVerifyingIdentity, errand: identify}
	case known != "" && known == w.workload, known == "" && isCopy:
		return step{mark: &marks{progress: w.note(w.record.UID), hold: true}}
	}
	// A record that never reached its cluster cannot be told from the new one's, and goes only if nothing is lost with it.
	next := waiting(v1alpha1.ReasonNameTaken, "Its source was moved away or has vanished, and another has the name now. Delete %s to import that one.", w.record.Name)
	if !origin.Paused && (known != "" || w.record.Spec.Enrolment == nil && len(w.record.Spec.Facts) == 0) {
		// An unconfirmed record is deleted next, and that does not read as a removal of the new source.
		next = step{save: w.record.DeepCopy()}
		next.save.Spec.Origin.Confirmed = false
	}
	if next = w.marking(marks{}, next); known != "" {
		next.errand = identify // which keeps the finding
	}
	return next
}
