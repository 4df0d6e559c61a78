package portal

import (
	"fmt"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// A deployment or a destroy goes through these states, and may skip to its apply if nothing calls for a preview:
//
//	queued → running (preview) → awaiting-confirmation → awaiting-approval → queued → running (apply) → an end
//
// Until it is confirmed it is a draft, and no one else's edit builds on it. A waiting run is only a row.

func changesResources(r *store.Run) bool {
	return r.Kind == model.KindDeploy || r.Kind == model.KindDestroy
}

// hasApplied reports whether a runner has been let loose on the stack for this run.
func hasApplied(r *store.Run) bool { return r.Phase == model.PhaseApply && r.Begun }

func isBeingAdopted(instance *store.Instance) bool {
	return instance.Adopted && instance.Attempted == 0
}

// needsApproval errs on the safe side for a target that has left the catalog.
func needsApproval(target *catalog.Target, steps []run.Step) bool {
	return target == nil || target.Approval == catalog.Always ||
		(target.Approval == catalog.Destructive && slices.ContainsFunc(steps, run.Step.Removes))
}

// needsPreview reports whether something must be decided between a run's preview and its apply.
func needsPreview(target *catalog.Target, r *store.Run) bool {
	// The target's own lifetime is all the approval that an expiry needs.
	isExpiry := slices.Equal(r.AskerIDs, []string{auth.System.ID})
	return !r.Confirmed || r.RolloutID != 0 || target == nil || (target.Approval != catalog.Never && !isExpiry)
}

func removalsOf(steps []run.Step) []string {
	urns := []string{}
	for _, step := range steps {
		if step.Removes() {
			urns = append(urns, step.URN)
		}
	}
	return urns
}

// enqueue completes and stores a new run.
func (e *edit) enqueue(caller *auth.Caller, r store.Run) (_ *store.Run, err error) {
	if _, err := e.target(); err != nil {
		return nil, err
	}
	if r.ID, err = e.tx.NextID(e.ctx, r); err != nil {
		return nil, err
	}
	r.InstanceID, r.Status, r.Baseline, r.CreatedAt = e.instance.ID, model.Queued, e.instance.Deployed, e.tx.Now()
	r.AskedBy, r.AskerIDs = caller.Name, union(r.AskerIDs, []string{caller.ID})
	if err := e.put(r); err != nil {
		return nil, err
	}
	if r.Confirmed && changesResources(&r) {
		return &r, e.commitTo(&r)
	}
	return &r, nil
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// commitTo makes a confirmed run the instance's latest request.
func (e *edit) commitTo(r *store.Run) error {
	if r.Kind == model.KindDeploy {
		revision, err := e.revision(r.Revision)
		if err != nil {
			return err
		}
		e.instance.Requested, revision.Draft = r.Revision, false
		if err := e.put(revision); err != nil {
			return err
		}
	}
	target := e.cat.Target(e.instance.Target)
	// A run that goes straight to its apply keeps its turn. One that rests on a preview no longer has a true one.
	return e.supersede(fmt.Sprintf("Run %d, by %s, took its place.", r.ID, r.AskedBy), func(other *store.Run) bool {
		return other.ID != r.ID && (needsPreview(target, other) || other.Gated)
	})
}

// supersede ends the chosen deployments and destroys, unless they are applying.
func (e *edit) supersede(why string, chosen func(*store.Run) bool) error {
	open, err := e.openRuns()
	for i := 0; i < len(open) && err == nil; i++ {
		if r := &open[i]; changesResources(r) && !hasApplied(r) && r.Ending == "" && chosen(r) {
			err = e.displace(r, why)
		}
	}
	return err
}

func (e *edit) displace(r *store.Run, why string) error {
	if r.Status != model.Running {
		return e.conclude(r, model.Superseded, why)
	}
	r.Ending, r.Message = model.Superseded, why
	return e.put(r)
}

// stop ends a run now or, if it is running, tells its holder to.
func (e *edit) stop(r *store.Run, status, why string) error {
	if r.Status != model.Running {
		return e.end(r, status, why)
	}
	r.Ending, r.Message = status, why
	if err := e.put(r); err != nil || hasApplied(r) {
		return err
	}
	return e.withdraw(r)
}

// advance takes a previewed run to its next wait, or to its apply.
func (e *edit) advance(r *store.Run, steps []run.Step) error {
	if !r.Confirmed {
		r.Status = model.AwaitingConfirmation
		return e.put(r)
	}
	if r.Kind == model.KindDeploy && r.Revision != e.instance.Requested {
		return e.end(r, model.Superseded, "A later request took its place.")
	}
	if r.RolloutID != 0 {
		if surprise, err := e.unexpectedRemoval(r, steps); err != nil {
			return err
		} else if surprise != "" {
			return e.end(r, model.Rejected, surprise)
		}
	}
	if !needsApproval(e.cat.Target(e.instance.Target), steps) {
		r.Status = model.Queued
		return e.put(r)
	}
	r.Status, r.Gated = model.AwaitingApproval, true
	if err := e.put(r); err != nil {
		return err
	}
	return e.notify(catalog.EventApprovalRequested, r, fmt.Sprintf("%s asks for approval: %s", r.AskedBy, r.Summary))
}

// conclude records a run's end, and no more.
func (e *edit) conclude(r *store.Run, status, message string) error {
	r.Status, r.Message, r.EndedAt, r.TokenHash, r.ResultKey = status, message, e.tx.Now(), "", nil
	finding, err := findingOf(e.ctx, e.tx.Reader, r.ID)
	if err != nil {
		return err
	}
	finding.Plan = nil
	if err := e.put(r, finding); err != nil || r.RolloutID == 0 {
		return err
	}
	return e.reportToRollout(r, finding.Steps)
}

// end ends a run, with all that follows for its instance.
func (e *edit) end(r *store.Run, status, message string) error {
	wasWithdrawn := r.Ending != "" && !hasApplied(r)
	if err := e.conclude(r, status, message); err != nil {
		return err
	}
	if status == model.Failed && r.Confirmed && r.Kind != model.KindPreview {
		if err := e.notify(catalog.EventRunFailed, r, message); err != nil {
			return err
		}
	}
	switch {
	case !changesResources(r) || status == model.Succeeded || status == model.Superseded:
		return nil
	case isBeingAdopted(e.instance):
		// The stack is still someone else's.
		e.instance.Forgotten = true
		return e.retire()
	case hasApplied(r), status == model.Failed && (r.Confirmed || e.instance.Attempted == 0):
		e.instance.FailedRun = r.ID
		return nil
	case !wasWithdrawn:
		if err := e.withdraw(r); err != nil {
			return err
		}
	}
	return e.discardIfAbandoned(r)
}

// withdraw takes back a deployment that never applied, so that no later edit carries it along.
func (e *edit) withdraw(r *store.Run) error {
	if r.Kind != model.KindDeploy || !r.Confirmed || r.Revision != e.instance.Requested {
		return nil
	}
	open, err := e.openRuns()
	if err != nil {
		return err
	}
	standing := e.instance.Attempted
	for _, other := range open {
		if other.Kind == model.KindDeploy && other.Confirmed && other.Ending == "" {
			standing = max(standing, other.Revision)
		}
	}
	if standing == 0 || standing == r.Revision {
		return nil
	}
	e.instance.Requested = standing
	why := fmt.Sprintf("It built on run %d, which will not be carried out.", r.ID)
	return e.supersede(why, func(other *store.Run) bool { return !other.Confirmed && other.Kind == model.KindDeploy })
}

// discardIfAbandoned frees the name of an instance that was only ever previewed, once its last preview is cancelled.
func (e *edit) discardIfAbandoned(r *store.Run) error {
	if r.Status != model.Cancelled || r.Kind != model.KindDeploy {
		return nil
	}
	revision, err := e.revision(e.instance.Requested)
	if err != nil {
		return err
	}
	open, err := e.openRuns()
	if err != nil || !revision.Draft || len(open) > 0 {
		return err
	}
	return e.retire()
}

// retire ends an instance. Its history stays; its outputs and its hold on files and on its name do not.
func (e *edit) retire() error {
	i := e.instance
	i.DestroyedAt, i.FailedRun, i.DriftRun, i.ExpiresAt, i.Warned = e.tx.Now(), 0, 0, 0, false
	open, err := e.openRuns()
	if err != nil {
		return err
	}
	for _, r := range open {
		if err := e.displace(&r, "Its instance is gone."); err != nil {
			return err
		}
	}
	if err := e.put(store.Holding{ID: i.ID}); err != nil {
		return err
	}
	return e.tx.ReleaseTrees(e.ctx, i.ID)
}
