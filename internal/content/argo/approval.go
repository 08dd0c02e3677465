package argo

import "time"

// deletionApproved reports whether Argo CD would go on to delete those of an Application's resources that need approval.
func deletionApproved(app *Object) bool {
	approved, err := time.Parse(time.RFC3339, Annotation(app, DeletionApprovedKey))
	return err == nil && Terminating(app) && !approved.Before(app.GetDeletionTimestamp().Time)
}

// PassApproval gives a terminating copy its source's approval. One that is valid for the source's deletion is made valid
// for the copy's, which began later, and by another clock.
func PassApproval(app *Object, source *Content, valid bool) {
	if approval := source.Annotations[DeletionApprovedKey]; approval != "" && !deletionApproved(app) {
		Annotate(app, DeletionApprovedKey, approval)
	}
	if valid && !deletionApproved(app) {
		Annotate(app, DeletionApprovedKey, app.GetDeletionTimestamp().UTC().Format(time.RFC3339))
	}
}
