// Package release installs a rendered chart as a Helm release: it plans each revision, takes it through its phases, and
// keeps Helm's release records. It knows nothing of the hub.
//
// History.Plan reads the records and says what the next revision is. The caller renders the chart for that, and calls
// State.Begin. From then on each Pass.Advance goes as far as it can:
//
//	pre-hooks -> objects -> post-hooks -> tests -> done
//
// The State is stored before each step that must not be repeated, so a restart goes on where it was. Until its
// pre-hooks have passed, a revision changes no object of the one that is running.
package release

import (
	"fmt"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"github.com/fairlead-io/fairlead/internal/agent/apply"
	"github.com/fairlead-io/fairlead/internal/content/render"
)

// Name identifies a release.
type Name struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (n Name) String() string { return n.Namespace + "/" + n.Name }

// Action is the Helm command that a revision stands for.
type Action string

// The actions.
const (
	Install  Action = "install"
	Upgrade  Action = "upgrade"
	Rollback Action = "rollback"
)

type phase string

const (
	phasePreHooks  phase = "PreHooks"
	phaseObjects   phase = "Objects"
	phasePostHooks phase = "PostHooks"
	phaseTests     phase = "Tests"
	phaseDone      phase = "Done"

	phasePreDelete  phase = "PreDelete"
	phaseDelete     phase = "Delete"
	phasePostDelete phase = "PostDelete"
)

// State is what one owner remembers of its release. Its JSON is a stored format.
type State struct {
	// Running is the revision whose objects are kept applied, and Next one that has yet to pass its pre-hooks.
	Running *Revision `json:"running,omitempty"`
	Next    *Revision `json:"next,omitempty"`
	// Former are releases of other names that this one has replaced. Their records have yet to be deleted.
	Former []Name `json:"former,omitempty"`
}

// Revision is one revision of a release, and how far it has come.
type Revision struct {
	Release Name   `json:"release"`
	Number  int    `json:"number"`
	Action  Action `json:"action"`
	// RollbackTo is the revision whose render a rollback returns to.
	RollbackTo int `json:"rollbackTo,omitempty"`
	// Input names what it was rendered from, and Digest the render.
	Input  string       `json:"input"`
	Digest string       `json:"digest"`
	Basis  render.Basis `json:"basis"`
	// FirstDeployed is that of the release, unless this is its first revision.
	FirstDeployed time.Time `json:"firstDeployed,omitzero"`
	Begun         time.Time `json:"begun"`
	// Replayed means that it was deployed before the owner lost its State, so that no hook is due.
	Replayed bool `json:"replayed,omitempty"`

	Phase phase `json:"phase"`
	// Hooks is the run that belongs to the phase, once that has begun.
	Hooks *apply.HookRun `json:"hooks,omitempty"`

	// Owed is set on an upgrade that overtook an install before its post hooks had passed. It runs those too.
	Owed *PostInstall `json:"owed,omitempty"`
	// Stopped is how far the post hooks had come when a later revision stopped them.
	Stopped *PostInstall `json:"stopped,omitempty"`

	// Recorded is the status that Helm's record of it was last given. Unrecorded means that it can have no record.
	Recorded   common.Status `json:"recorded,omitempty"`
	Unrecorded bool          `json:"unrecorded,omitempty"`
	// Inherits is a revision of Helm's own whose objects are taken over, and Remark what the owner should know of that.
	Inherits int    `json:"inherits,omitempty"`
	Remark   string `json:"remark,omitempty"`
}

// Latest returns the revision that was begun last. The state may be nil.
func (s *State) Latest() *Revision {
	switch {
	case s == nil:
		return nil
	case s.Next != nil:
		return s.Next
	}
	return s.Running
}

// Done reports whether the latest revision has passed all its phases.
func (s *State) Done() bool { return s.Latest() != nil && s.Latest().Phase == phaseDone }

// Retry has failed hooks run again.
func (s *State) Retry() {
	if r := s.Latest(); r != nil && r.hookFailed() && r.Hooks.Over {
		r.Hooks.Retry()
	}
}

func (r *Revision) hookFailed() bool { return r.Hooks != nil && r.Hooks.Failure != "" }

func (r *Revision) enter(next phase) { r.Phase, r.Hooks = next, nil }

// event names the hooks of the revision's phase, if that has any.
func (r *Revision) event() helmrelease.HookEvent {
	switch r.Phase {
	case phasePreHooks:
		return helmrelease.HookEvent(fmt.Sprint("pre-", r.Action))
	case phasePostHooks:
		return helmrelease.HookEvent(fmt.Sprint("post-", r.Action))
	case phaseTests:
		return helmrelease.HookTest
	case phasePreDelete:
		return helmrelease.HookPreDelete
	case phasePostDelete:
		return helmrelease.HookPostDelete
	}
	return ""
}
