package release

import (
	"slices"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/content/render"
)

// Once an install has begun to apply its objects, the next revision is an upgrade, as in Helm. Helm then never runs the
// post-install hooks that had yet to pass. Here they run with the upgrade's post hooks.

// PostInstall is how far the post-install hooks have come.
type PostInstall struct {
	// Passed names the Jobs and Pods that have succeeded, and All says that no hook is left.
	Passed []string `json:"passed,omitempty"`
	All    bool     `json:"all,omitempty"`
}

func hookName(obj *unstructured.Unstructured) string {
	return obj.GetKind() + "/" + obj.GetNamespace() + "/" + obj.GetName()
}

// runs reports whether a hook belongs to the revision's phase.
func (r *Revision) runs(h render.Hook) bool {
	owed := r.Phase == phasePostHooks && r.Owed != nil && slices.Contains(h.Events, helmrelease.HookPostInstall) &&
		!slices.Contains(r.Owed.Passed, hookName(&unstructured.Unstructured{Object: h.Object}))
	return owed || slices.Contains(h.Events, r.event())
}

func (r *Revision) notePassed(hooks []apply.Hook) {
	passed := hooks[:min(max(r.Hooks.Next, r.Hooks.Passed), len(hooks))]
	r.Stopped = &PostInstall{All: len(passed) == len(hooks)}
	for _, h := range passed {
		if h.Executes() {
			r.Stopped.Passed = append(r.Stopped.Passed, hookName(h.Object))
		}
	}
}

// leavesOwed returns what the next revision has to make up for, or nil. The revision may be nil.
func (r *Revision) leavesOwed() *PostInstall {
	switch {
	case r == nil, r.Action != Install && r.Owed == nil:
		return nil
	case r.Phase != phaseObjects && r.Phase != phasePostHooks, r.Stopped != nil && r.Stopped.All:
		return nil
	}
	owed := &PostInstall{}
	for _, earlier := range []*PostInstall{r.Owed, r.Stopped} {
		if earlier != nil {
			owed.Passed = append(owed.Passed, earlier.Passed...)
		}
	}
	return owed
}
