package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/content/manifest"
	"github.com/fairlead-io/fairlead/internal/content/render"
)

// recordPending writes a revision's first record, and reports whether the revision may go on.
func (p *Pass) recordPending(ctx context.Context, next *Revision) bool {
	if next.Unrecorded {
		return true
	}
	history, status := p.history(next.Release), common.Status("pending-"+next.Action)
	err := p.recordUnmanaged(ctx, next)
	if err == nil {
		err = history.put(ctx, recordOf(next, p.Next.rendered.Record, status, ""), next.Input)
	}
	switch {
	case errors.Is(err, errTaken):
		p.State.Next, p.Next = nil, nil // nothing of it has run, so it is planned and rendered again
		message := fmt.Sprintf("release %s: %v", next.Release, err)
		p.Objects.Outcome.Add(apply.Result{Reason: apply.ReasonWaiting, Retry: true, Message: message})
		return false
	case apierrors.IsNotFound(err) && !p.Next.usesNamespace():
		next.Unrecorded = true
		return true
	case apierrors.IsNotFound(err):
		p.Objects.Outcome.Add(apply.Result{Reason: apply.ReasonApplyFailed, Retry: true, Message: fmt.Sprintf(
			"namespace %s does not exist: create it, or set helm.createNamespace", next.Release.Namespace)})
		return false
	case err == nil:
		next.Recorded = status
	}
	return p.succeeded(err)
}

// record gives a revision's record a status, and the earlier records theirs. It reports whether that is done.
func (p *Pass) record(ctx context.Context, r *Revision, chart *Chart, status common.Status, cause string) bool {
	if r.Unrecorded || r.Recorded == status {
		return true
	}
	history := p.history(r.Release)
	err := history.put(ctx, recordOf(r, chart.rendered.Record, status, cause), r.Input)
	if errors.Is(err, errTaken) {
		err = nil // Helm has rewritten it, and its version stands
	}
	if err == nil {
		err = history.tidy(ctx, r.Number, status == common.StatusDeployed)
	}
	if err == nil {
		r.Recorded = status
	}
	return p.succeeded(err)
}

func recordOf(r *Revision, rendered render.Record, status common.Status, cause string) record {
	verb := map[Action]string{Install: "Install", Upgrade: "Upgrade", Rollback: "Rollback"}[r.Action]
	description := verb + " complete"
	switch {
	case status == common.StatusFailed:
		description = fmt.Sprintf("%s %q failed: %s", verb, r.Release.Name, cause)
	case r.Action == Rollback:
		description = fmt.Sprintf("Rollback to %d", r.RollbackTo)
	case status.IsPending():
		description = verb + " underway"
	}
	return record{
		Name: r.Release.Name, Namespace: r.Release.Namespace, Version: r.Number,
		ApplyMethod: string(helmrelease.ApplyMethodServerSideApply),
		Chart:       rendered.Chart, Config: rendered.Config, Manifest: rendered.Manifest, Hooks: rendered.Hooks,
		Info: &helmrelease.Info{
			FirstDeployed: cmp.Or(r.FirstDeployed, r.Begun), LastDeployed: r.Begun, Status: status, Description: description,
			Notes: rendered.Notes, RollbackRevision: r.RollbackTo,
		},
	}
}

// recordUnmanaged makes revision 1 of objects that were delivered without a release, so that a rollback can return to
// them, generated passwords and all. Their chart and values are no longer known.
func (p *Pass) recordUnmanaged(ctx context.Context, next *Revision) error {
	if p.UnmanagedInput == "" || next.Number != 2 {
		return nil
	}
	var text strings.Builder
	for _, obj := range p.Unmanaged.Objects {
		if same := p.Next.Set.Find(manifest.IDOf(obj)); same == nil || !slices.Contains(p.Next.Set.Prerequisites, same) {
			data, _ := json.Marshal(obj.Object) // it came from JSON
			fmt.Fprintf(&text, "---\n%s\n", data)
		}
	}
	first := &Revision{Release: next.Release, Number: 1, Action: Install, Begun: next.Begun}
	chart := json.RawMessage(`{"metadata":{"apiVersion":"v2","name":"unknown","version":"0.0.0"}}`)
	r := recordOf(first, render.Record{Chart: chart, Manifest: text.String()}, common.StatusDeployed, "")
	r.Info.Description = "Delivered without a release record"
	if err := p.history(next.Release).put(ctx, r, p.UnmanagedInput); !errors.Is(err, errTaken) {
		return err
	}
	return nil
}

// purgeFormer deletes the owner's records of releases that it no longer has, and reports whether all are gone.
func (p *Pass) purgeFormer(ctx context.Context) bool {
	p.State.Former = slices.DeleteFunc(p.State.Former, func(name Name) bool { return p.succeeded(p.history(name).purge(ctx, false)) })
	return len(p.State.Former) == 0
}
