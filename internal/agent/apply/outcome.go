package agent

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-io/fairlead/api/v1alpha1"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/guard"
	"github.com/fairlead-io/fairlead/internal/link"
)

// Reasons in a delivery's status.
const (
	reasonInvalidManifest    = v1alpha1.ReasonInvalidManifest
	reasonApplyFailed        = "ApplyFailed"
	reasonDeleteFailed       = "DeleteFailed"
	reasonRecordFailed       = "RecordFailed"
	reasonNotOurs            = "NotOurs"
	reasonContested          = "Contested"
	reasonUnhealthy          = "Unhealthy"
	reasonWaiting            = "Waiting"
	reasonAwaitingTurn       = "AwaitingTurn"
	reasonAwaitingDependency = "AwaitingDependency"
	reasonDifferentPast      = "DifferentPast"
	reasonGroundGone         = "GroundGone"
)

// result is what became of one object.
type result struct {
	// reason is empty if nothing is left to do.
	reason, message string
	// settled means that the object matches its manifest, healthy or not.
	settled bool
	// retry asks for another pass after a pause; contended asks for one when another delivery changes.
	retry, contended bool
	// repaired names the object if it had drifted.
	repaired string
}

// outcome sums up a pass.
type outcome struct {
	objects, ready, unsettled int
	repaired                  []string
	failures, waits           []result
	retry, contended          bool
	// override replaces the state that the objects would give.
	override *link.Status
}

func (o *outcome) add(r result) {
	o.retry, o.contended = o.retry || r.retry, o.contended || r.contended
	switch r.reason {
	case "":
	case reasonWaiting:
		o.waits = append(o.waits, r)
	default:
		o.failures = append(o.failures, r)
	}
}

// addWanted counts an object of the content.
func (o *outcome) addWanted(r result) {
	o.add(r)
	o.objects++
	if r.reason == "" {
		o.ready++
	}
	if !r.settled {
		o.unsettled++
	}
	if r.repaired != "" {
		o.repaired = append(o.repaired, r.repaired)
	}
}

func (o *outcome) wait(message string)         { o.add(result{reason: reasonWaiting, message: message}) }
func (o *outcome) fail(reason, message string) { o.add(result{reason: reason, message: message}) }

func (o *outcome) status(source link.Source, entry string) link.Status {
	status := link.Status{State: link.Ready}
	problems := slices.Concat(o.failures, o.waits)
	switch {
	case o.override != nil:
		status = *o.override
	case len(o.failures) > 0:
		status = link.Status{State: link.Failed, Reason: problems[0].reason, Message: problems[0].message}
	case len(o.waits) > 0:
		status = link.Status{State: link.Progressing, Reason: reasonWaiting, Message: problems[0].message}
	}
	status.Source, status.Entry = source, entry
	status.Objects, status.ReadyObjects, status.FailedObjects = o.objects, o.ready, len(o.failures)
	for _, problem := range problems[:min(len(problems), link.MaxDetails)] {
		status.Details = append(status.Details, problem.message)
	}
	return status
}

func logLevel(state link.State) slog.Level {
	switch state {
	case link.Failed, link.Held:
		return slog.LevelWarn
	case link.Progressing:
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

// stepFailed describes a failed request. A broken connection counts as a wait the first time, since it mostly passes.
func (p *pass) stepFailed(reason, step string, id manifest.ID, err error) result {
	var answered apierrors.APIStatus
	if !p.d.troubled && (errors.Is(err, guard.ErrStale) || guard.OutcomeUnknown(err) && !errors.As(err, &answered)) {
		reason = reasonWaiting
	}
	return result{reason: reason, message: step + ": " + explain(id, err), retry: true}
}

// explain words an error. The server and its web hooks may quote an object, so for a Secret only the kind of refusal
// and the field names are passed on.
func explain(id manifest.ID, err error) string {
	var answered apierrors.APIStatus
	switch {
	case guard.NotServed(err):
		return "the cluster does not serve this kind in this apiVersion: correct it, or install its CRD"
	case !errors.As(err, &answered):
		return err.Error()
	}
	status := answered.Status()
	switch {
	case status.Reason == metav1.StatusReasonNotFound && status.Details != nil && status.Details.Kind == "namespaces":
		return fmt.Sprintf("namespace %s does not exist: create it, or add it to the Bundle", id.Namespace)
	case id.GroupKind != manifest.SecretKind && status.Reason == metav1.StatusReasonForbidden:
		return "forbidden: " + status.Message
	case id.GroupKind != manifest.SecretKind:
		return status.Message
	}
	words := []string{strings.ToLower(cmp.Or(string(status.Reason), "refused"))}
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			if cause.Field != "" {
				words = append(words, fmt.Sprintf("%s: %s", cause.Field, cause.Type))
			}
		}
	}
	return strings.Join(words, "; ") + " (the server's message is withheld, since it may quote the Secret; try kubectl apply --dry-run=server)"
}
