package release

import (
	"context"
	"fmt"
	"slices"
)

// An uninstall has three steps, with the owner's removal of the objects between the first two:
//
//	BeforeRemoval -> AfterRemoval -> Purge
//
// A failed delete hook stops it, since the hook may be what saves the data.

func (r *Revision) uninstalling() bool {
	return slices.Contains([]phase{phasePreDelete, phaseDelete, phasePostDelete}, r.Phase)
}

// BeforeRemoval runs the pre-delete hooks, and reports whether the objects may go. A failed hook is passed over if
// waived says so.
func (p *Pass) BeforeRemoval(ctx context.Context, waived func() bool) (passed bool, err error) {
	running := p.State.Running
	if running == nil || !running.uninstalling() {
		if stopped, err := p.Stop(ctx); err != nil || !stopped || running == nil {
			return stopped, err
		}
		if next := p.State.Next; next != nil && next.Release != running.Release {
			p.State.Former = append(p.State.Former, next.Release)
		}
		p.State.Next, p.Next = nil, nil
		running.enter(phasePreDelete)
	}
	if running.Phase != phasePreDelete {
		return true, nil
	}
	if passed, err = p.runDeleteHooks(ctx, waived); err != nil || !passed {
		return false, err
	}
	running.enter(phaseDelete)
	return true, p.Objects.Save(ctx)
}

// AfterRemoval runs the post-delete hooks, and reports whether they have passed.
func (p *Pass) AfterRemoval(ctx context.Context, waived func() bool) (passed bool, err error) {
	if p.State.Running == nil {
		return true, nil
	}
	if p.State.Running.Phase == phaseDelete {
		p.State.Running.enter(phasePostDelete)
	}
	return p.runDeleteHooks(ctx, waived)
}

func (p *Pass) runDeleteHooks(ctx context.Context, waived func() bool) (passed bool, err error) {
	if p.Running == nil {
		return true, nil // its content is lost, and the hooks with it
	}
	passed, err = p.runHooks(ctx, p.State.Running, p.Running)
	return passed || waived(), err
}

// DeleteHookFailure describes the failed hook that stops an uninstall, if there is one.
func (s *State) DeleteHookFailure() string {
	if r := s.Latest(); r != nil && r.uninstalling() && r.hookFailed() && r.Hooks.Over {
		return failureText(r.Hooks, "'fairlead cluster retry' runs it again, and 'fairlead cluster release' goes on without it")
	}
	return ""
}

// FailedDeleteRun identifies the attempt that DeleteHookFailure describes.
func (s *State) FailedDeleteRun() string {
	if s.DeleteHookFailure() == "" {
		return ""
	}
	return fmt.Sprint(s.Latest().Hooks.ID, "/", s.Latest().Hooks.Attempt)
}

// Purge deletes the release's records, and reports whether they are gone. Helm's own go only if their objects were taken over.
func (p *Pass) Purge(ctx context.Context) bool {
	purged := p.purgeFormer(ctx)
	for _, r := range []*Revision{p.State.Next, p.State.Running} {
		if r != nil && !r.Unrecorded {
			purged = p.succeeded(p.history(r.Release).purge(ctx, r == p.State.Running)) && purged
		}
	}
	return purged
}

// Disown leaves the release to Helm, and reports whether that is done. Stop must have succeeded.
func (p *Pass) Disown(ctx context.Context) bool {
	done := true
	for _, r := range []*Revision{p.State.Next, p.State.Running} {
		if r != nil {
			done = p.succeeded(p.history(r.Release).disown(ctx)) && done
		}
	}
	return done
}
