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

// observation is all that the next step of one import rests on.
type observation struct {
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
	// workload is the kube-system UID behind the source's kubeconfig, once a task has read it.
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

	task            taskKind
	reason, message string
}

func (s step) writes() bool { return s.mark != nil || s.save != nil || s.deleteRecord || s.release }

func waiting(reason, format string, args ...any) step {
	return step{reason: reason, message: fmt.Sprintf(format, args...)}
}

// marking sets the marks, or goes on to next if the source has them already.
func (o observation) marking(m marks, next step) step {
	if o.source != nil && o.source.lacks(o.hub, m) {
		return step{mark: &m}
	}
	return next
}

func (o observation) progressFor(record types.UID) progress {
	return progress{Format: progressFormat, Hub: o.hub, Name: o.key.String(), Source: o.source.UID, Record: record}
}

// progressNames reports whether this hub's progress is about this very source and that record.
func (o observation) progressNames(record types.UID) bool {
	progress := o.source.progress(o.hub)
	return progress.Source == o.source.UID && progress.Record == record
}

// decide looks at deletions first, so that neither readiness nor opt-in can keep a finalizer from being released.
func (o observation) decide() step {
	switch {
	case o.source != nil && o.source.progress(o.hub).Format > progressFormat:
		return waiting(v1alpha1.ReasonPaused, "A newer Fairlead began this import: run that version.")
	case o.record == nil:
		return o.withoutRecord()
	case !o.recordIsOurs():
		if o.source == nil || !o.source.optedIn(o.namespaceLabels) {
			return o.marking(marks{}, step{})
		}
		return o.marking(marks{}, waiting(v1alpha1.ReasonNameTaken,
			"Cluster %s exists and was not imported from here: delete it.", o.record.Name))
	case o.record.DeletionTimestamp != nil:
		return o.withDeletedRecord()
	case !o.record.Spec.Origin.Confirmed:
		return o.withUnconfirmedRecord()
	case o.linked():
		return o.withRecord()
	case o.seenDeleted != "" && o.record.Spec.Origin.UID == string(o.seenDeleted) && !o.record.Spec.Origin.Paused:
		return step{deleteRecord: true}
	}
	return o.withOrphanedRecord()
}

func (o observation) recordIsOurs() bool {
	key, imported := originOf(o.record)
	return imported && key == o.key
}

// linked reports whether the record was made for this very source, or has been proved to be its.
func (o observation) linked() bool {
	if o.source == nil {
		return false
	}
	origin := o.record.Spec.Origin
	if !origin.Confirmed {
		// A late create has the right origin too, but the source no longer asks for it.
		askedFor := o.progressNames("") || o.progressNames(o.record.UID)
		return origin.UID == string(o.source.UID) && askedFor
	}
	return origin.UID == string(o.source.UID) || o.progressNames(o.record.UID)
}

func (o observation) removal(record *v1alpha1.Cluster) *marks {
	when := ""
	if record != nil && !tokenSpent(record) {
		when = " before its agent was installed"
	}
	return &marks{removed: fmt.Sprintf("Cluster %s was deleted%s. Delete this annotation to import it again.", recordName(o.key), when)}
}

func (o observation) withoutRecord() step {
	if o.source == nil {
		return step{}
	}
	progress := o.source.progress(o.hub)
	ownOrMoved := progress.Source == o.source.UID || progress.Paused
	switch out := o.source.keptOutBy(); {
	case o.source.DeletionTimestamp != nil:
		return o.marking(marks{}, step{})
	case progress.Record != "" && ownOrMoved:
		return step{mark: o.removal(nil)} // the record lost its finalizer, or was deleted while the source was away
	case !o.source.optedIn(o.namespaceLabels):
		return o.marking(marks{}, step{})
	case out != "":
		return o.marking(marks{}, o.keptOut(out))
	}
	if wait := o.unready(); wait.reason != "" {
		return o.marking(marks{}, wait)
	}
	return o.marking(marks{progress: o.progressFor(""), finalizer: true}, step{save: o.synced(newRecord(o.key))})
}

func (o observation) keptOut(annotation string) step {
	how := "It was removed from the fleet."
	if text, _, ours := strings.Cut(o.source.Annotations[v1alpha1.RemovedAnnotation], " Delete this annotation"); ours {
		how = fmt.Sprintf("%.200s", text)
	}
	return waiting(v1alpha1.ReasonRemoved,
		"%s To import it: kubectl -n %s annotate clusters.%s %s %s-", how, o.key.Namespace, group, o.key.Name, annotation)
}

// unready says what an opted-in source waits for, if anything.
func (o observation) unready() step {
	switch {
	case o.source.paused():
		return waiting(v1alpha1.ReasonPaused, "The source is paused.")
	case len(o.tenants) > 1:
		return waiting(v1alpha1.ReasonSharedNamespace,
			"Tenants %s and %s both list namespace %s: remove it from one.", o.tenants[0], o.tenants[1], o.key.Namespace)
	case len(o.tenants) == 0 && !o.allowed:
		return waiting(v1alpha1.ReasonNoTenant,
			"No Tenant lists namespace %s: add it to one, or to the hub's --import-namespaces.", o.key.Namespace)
	case !o.source.initialized():
		return waiting(v1alpha1.ReasonNotInitialized, "The control plane is not initialised yet.")
	}
	return step{}
}

func (o observation) withDeletedRecord() step {
	if !slices.Contains(o.record.Finalizers, v1alpha1.ImportFinalizer) {
		// Someone else's finalizer keeps the record. That must not delay the source, nor make it look removed.
		gone := o
		gone.record = nil
		next := gone.withoutRecord()
		addsFinalizer := next.mark != nil && next.mark.finalizer
		if next.save == nil && !addsFinalizer {
			return next
		}
		return waiting(v1alpha1.ReasonNameTaken, "The earlier Cluster %s is still being deleted.", o.record.Name)
	}
	next := step{release: true}
	// While a namesake is being verified it is shown as the record's source, so the deletion was meant for it too.
	shown := meta.FindStatusCondition(o.record.Status.Conditions, v1alpha1.ConditionImported)
	verifying := o.record.Spec.Origin.Confirmed && shown != nil && shown.Reason == v1alpha1.ReasonVerifyingIdentity
	if o.source == nil || o.source.DeletionTimestamp != nil {
		return next
	}
	if verifying || o.linked() || o.source.progress(o.hub).Record == o.record.UID {
		next.mark = o.removal(o.record)
	}
	return next
}

// withUnconfirmedRecord confirms a create by reads made after it, or deletes what a deposed leader created too late.
func (o observation) withUnconfirmedRecord() step {
	if !o.linked() || o.source.deleted() || o.source.keptOutBy() != "" {
		return step{deleteRecord: true}
	}
	confirmed := o.synced(o.record)
	confirmed.Spec.Origin.Confirmed = true
	return o.marking(marks{progress: o.progressFor(o.record.UID), finalizer: true}, step{save: confirmed})
}

func (o observation) withRecord() step {
	if o.source.deleted() {
		return step{deleteRecord: true}
	}
	// The record learns of a pause before the source's finalizer goes, and so before a move can go on.
	if next := o.synced(o.record); !equality.Semantic.DeepEqual(next, o.record) {
		return step{save: next}
	}
	next := step{reason: v1alpha1.ReasonInstallingAgent, task: install}
	switch {
	case o.source.paused():
		next = waiting(v1alpha1.ReasonPaused, "The source is paused, and is left alone.")
	case o.record.EnrolledAgent() != nil:
		next = waiting(v1alpha1.ReasonImported, "Imported from %s.", o.key)
	case tokenSpent(o.record):
		next = waiting(v1alpha1.ReasonRevoked, "Access was revoked. After 'fairlead cluster reissue' the hub installs the agent again.")
	}
	progress := o.progressFor(o.record.UID)
	progress.Paused = o.source.paused()
	return o.marking(marks{progress: progress, finalizer: !progress.Paused}, next)
}

// withOrphanedRecord handles a record whose source went unseen: by a move, a restore or a stripped finalizer.
func (o observation) withOrphanedRecord() step {
	missing := waiting(v1alpha1.ReasonSourceMissing,
		"Its source %s was moved, or vanished. The cluster stays in the fleet until it is deleted.", o.key)
	if o.source == nil {
		return missing
	}
	origin := o.record.Spec.Origin
	isCopy, released := o.source.isCopyOf(origin.UID), marks{progress: o.source.progress(o.hub)}
	asksForImport := o.source.keptOutBy() == "" && o.source.optedIn(o.namespaceLabels)
	isCandidate := isCopy || asksForImport
	if o.source.DeletionTimestamp != nil || !isCandidate {
		return o.marking(released, missing)
	}
	if o.source.paused() || !o.source.initialized() {
		return o.marking(released, waiting(v1alpha1.ReasonVerifyingIdentity,
			"A new object has its source's name, and is paused or not initialised yet."))
	}
	known := workloadOf(o.record)
	switch {
	case known != "" && o.workload == "":
		return step{reason: v1alpha1.ReasonVerifyingIdentity, task: identify}
	case known != "" && known == o.workload, known == "" && isCopy:
		return step{mark: &marks{progress: o.progressFor(o.record.UID), finalizer: true}}
	}
	// A record that never reached its cluster cannot be told from the new one's, and goes only if nothing is lost with it.
	next := waiting(v1alpha1.ReasonNameTaken,
		"Its source was moved away or has vanished, and another has the name now. Delete %s to import that one.", o.record.Name)
	unused := o.record.Spec.Enrolment == nil && len(o.record.Spec.Facts) == 0
	replaceable := known != "" || unused
	if replaceable && !origin.Paused {
		// An unconfirmed record is deleted next, and that does not read as a removal of the new source.
		next = step{save: o.record.DeepCopy()}
		next.save.Spec.Origin.Confirmed = false
	}
	if next = o.marking(marks{}, next); known != "" {
		next.task = identify // which keeps the finding
	}
	return next
}
