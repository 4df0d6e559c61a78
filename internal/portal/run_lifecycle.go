package portal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// enqueue fills in the rest of r, and stores it as a queued run.
func (t *InstanceTx) enqueue(caller *auth.Caller, kind model.RunKind, revision int, summary string, r store.Run) (_ *store.Run, err error) {
	if _, err := t.target(); err != nil {
		return nil, err
	}
	if r.ID, err = t.tx.NextID(t.ctx, r); err != nil {
		return nil, err
	}
	r.InstanceID, r.Kind, r.Revision, r.Summary, r.Status = t.instance.ID, kind, revision, summary, model.RunQueued
	r.Baseline, r.CreatedAt, r.Confirmed = t.instance.Deployed, t.tx.Now(), !r.Terms.Preview
	r.AskedBy, r.AskerIDs = caller.Name, union(r.AskerIDs, []string{caller.ID})
	return &r, t.put(r)
}

func termsOf(options model.RequestOptions) store.Terms {
	return store.Terms{Preview: options.Preview, AllowRemovals: options.AllowRemovals, Displace: options.Displace}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// needsApproval reports whether steps need a second person on a target. To be safe, they do if the target has left the catalog.
func needsApproval(target *catalog.Target, steps []run.Step) bool {
	return target == nil || target.Approval == catalog.Always ||
		(target.Approval == catalog.Destructive && slices.ContainsFunc(steps, run.Step.Removes))
}

// isExpiry reports whether a run destroys an expired instance. Such a run needs no approval and may displace any other.
func isExpiry(r *store.Run) bool {
	return r.Kind == model.KindDestroy && slices.Equal(r.AskerIDs, []string{auth.System.ID})
}

// displacedBy returns the waiting runs that r would supersede and that its requester must first be told of.
// The requester's own previews are left out and, if r is a destroy, so are all of the requester's own runs.
func displacedBy(open []store.Run, r *store.Run) []store.Run {
	return lo.Filter(open, func(other store.Run, _ int) bool {
		isOwn := other.AskedBy == r.AskedBy && lo.Every(r.AskerIDs, other.AskerIDs) && other.RolloutID == 0
		isPreview := other.Terms.Preview && !other.Confirmed
		return other.ID != r.ID && other.Status.Waiting() && (!isOwn || (!isPreview && r.Kind != model.KindDestroy))
	})
}

// unagreedDisplacements returns the runs that r would displace and that Terms.Displace does not list.
func (t *InstanceTx) unagreedDisplacements(r *store.Run) ([]store.Run, error) {
	open, err := t.OpenChanges()
	return slices.DeleteFunc(displacedBy(open, r), func(other store.Run) bool { return isExpiry(r) || slices.Contains(r.Terms.Displace, other.ID) }), err
}

// afterPreview decides what a previewed run does next: preview again, fail, wait for consumer previews or for
// confirmation, or go on.
func (t *InstanceTx) afterPreview(r *store.Run, report *store.Report) error {
	if isStale, err := t.isPreviewStale(r); err != nil {
		return err
	} else if isStale {
		return t.transition(r, previewAgain)
	}
	if refused, err := model.SplitRefusal(t.checkProtectionAndLinks(r, report)); err != nil {
		return err
	} else if refused != nil {
		return t.fail(r, refused.Error())
	}
	displaced, err := t.unagreedDisplacements(r)
	if err != nil {
		return err
	}
	removals := run.RemovalsOf(report.Steps)
	removes := len(removals) > 0 && r.Kind != model.KindDestroy
	if (removes && !r.Terms.AllowRemovals && !lo.Every(r.Terms.Agreed, removals)) || len(displaced) > 0 {
		r.Confirmed = false
	}
	if r.Status == model.RunRunning && (!r.Confirmed || needsApproval(t.cat.Target(t.instance.Target), report.Steps)) {
		if begun, err := t.beginConsumerPreviews(r, report); begun || err != nil {
			return err
		}
	}
	surprises, err := t.warnOfSurprises(r, report)
	if err != nil {
		return err
	}
	if r.Previewed, r.Confirmed = true, r.Confirmed && !surprises; !r.Confirmed {
		return errors.Join(t.transition(r, awaitConfirmation), t.notifyFollowerWaits(r))
	}
	if removes {
		// The request's own audit entry was written before the preview, so it could not name the removals.
		title, err := t.fullTitle(r, report.Steps)
		if err := cmp.Or(err, t.audit(auth.System, "previewed", r.ID, title+", as "+r.AskedBy+" allowed")); err != nil {
			return err
		}
	}
	return t.afterConfirmation(r, report.Steps)
}

// isPreviewStale reports whether the deployed revision or a linked output has changed since a run's preview began, or
// another run is about to change the instance.
func (t *InstanceTx) isPreviewStale(r *store.Run) (bool, error) {
	if r.Status == model.RunQueued {
		return false, nil
	}
	open, err := t.OpenChanges()
	if err != nil || r.Baseline != t.instance.Deployed || slices.ContainsFunc(open, func(other store.Run) bool { return other.Status.Active() && other.Previewed }) {
		return err == nil, err
	}
	return t.hasStaleLinks(r)
}

// warnOfSurprises adds a warning for each thing that a preview does and its request gave no hint of.
// It reports whether it added any, in which case the run must be confirmed.
func (t *InstanceTx) warnOfSurprises(r *store.Run, report *store.Report) (bool, error) {
	before := len(report.Warnings)
	imports, err := t.importsExisting(r.Revision)
	if err != nil {
		return false, err
	}
	for _, step := range report.Steps {
		if imports && step.Action == run.ActionImport && len(step.Diffs) > 0 {
			changed := model.Map(step.Diffs, func(diff run.Diff) string { return diff.Path })
			report.Warnings = append(report.Warnings, run.Warning{URN: step.URN, Text: "Once it is imported, the template changes its " + suggest.Some(changed, maxNamesInTitle) + "."})
		}
	}
	if r.Terms.RepairDrift {
		variables, err := t.variablesSinceDeployed()
		if err != nil {
			return false, err
		} else if len(variables) > 0 {
			report.Warnings = append(report.Warnings, run.Warning{Text: "The target has had " + suggest.Some(variables, maxNamesInTitle) +
				" changed since the deployment. If that leads to another server, the resources only seem to be gone, and this makes a second copy there."})
		}
	}
	if _, err := t.warnOfOwnedImports(report); err != nil || len(report.Warnings) == before {
		return false, err
	}
	return true, t.put(report)
}

// afterConfirmation sends a previewed, confirmed run to approval if its target needs that, and otherwise queues its apply.
func (t *InstanceTx) afterConfirmation(r *store.Run, steps []run.Step) error {
	if r.Kind == model.KindDestroy && t.instance.Attempted == 0 {
		if err := t.end(r, succeed, "Nothing had been deployed."); err != nil {
			return err
		}
		return t.retire()
	}
	if err := t.markRevisionRequested(r); err != nil {
		return err
	}
	if isExpiry(r) || !needsApproval(t.cat.Target(t.instance.Target), steps) {
		return t.transitionAndSupersede(r, queueApply)
	}
	r.Gated = true
	if err := t.transitionAndSupersede(r, awaitApproval); err != nil {
		return err
	}
	title, err := t.fullTitle(r, steps)
	if err != nil {
		return err
	}
	return t.notify(catalog.EventApprovalRequested, r, r.AskedBy+" asks for approval: "+title)
}

// transitionAndSupersede moves a run on, and supersedes the instance's other waiting runs, whose previews would no longer hold.
func (t *InstanceTx) transitionAndSupersede(r *store.Run, tr transition) error {
	if err := t.transition(r, tr); err != nil {
		return err
	}
	open, err := t.OpenChanges()
	for i := 0; i < len(open) && err == nil; i++ {
		if other := &open[i]; other.ID != r.ID && other.Status.Waiting() {
			err = t.end(other, supersede, supersededMessage(r))
		}
	}
	return err
}

func supersededMessage(r *store.Run) string {
	return fmt.Sprintf("Run %d, by %s, took its place.", r.ID, r.AskedBy)
}

// markRevisionRequested clears Draft on a deployment's revision, which adds it to the instance's list of revisions.
func (t *InstanceTx) markRevisionRequested(r *store.Run) error {
	revision, err := t.revision(r.Revision)
	if err != nil || r.Kind != model.KindDeploy || !revision.Draft {
		return err
	}
	revision.Draft = false
	return t.put(revision)
}

// Stop ends a run as cancelled or superseded.
// A running run is only marked: the replica that holds it stops its runner, and then ends it.
func (t *InstanceTx) Stop(r *store.Run, status model.RunStatus, why string) error {
	if r.Status != model.RunRunning {
		return t.end(r, stopTransitions[status], why)
	}
	r.Ending, r.Message = status, why
	return t.put(r)
}

// fail ends a run as failed, unless it had been told to stop.
func (t *InstanceTx) fail(r *store.Run, message string) error {
	if r.Ending != "" {
		return t.end(r, stopTransitions[r.Ending], r.Message)
	}
	return t.end(r, fail, message)
}

// end ends a run. If the run did not succeed, end also records what that means for the instance.
func (t *InstanceTx) end(r *store.Run, tr transition, message string) error {
	r.Message, r.EndedAt, r.TokenHash, r.ResultKey = message, t.tx.Now(), "", nil
	report, err := t.tx.ReportOf(t.ctx, r.ID)
	if err != nil {
		return err
	}
	if report.Plan = nil; r.Kind != model.KindPreview {
		report.Outputs = nil
	}
	t.afterRunEnds(r)
	if err := errors.Join(t.transition(r, tr), t.put(report)); err != nil || t.instance.DestroyedAt != 0 {
		return err
	}
	if tr == fail && r.Confirmed {
		if err := t.notify(catalog.EventRunFailed, r, r.Summary+": "+message); err != nil {
			return err
		}
	}
	switch {
	case tr == fail && r.Kind == model.KindDrift:
		t.instance.FailedCheck = r.ID
		return t.tx.DropOldChecks(t.ctx, t.instance, r.ID)
	case !r.Kind.ChangesResources() || tr == succeed || tr == supersede:
		return nil
	case isBeingAdopted(t.instance):
		// The adoption did not go ahead, so the stack still belongs to someone else.
		return t.retire()
	case r.Altered:
		t.instance.FailedRun, t.instance.UnfinishedRun = r.ID, r.ID
	case tr == fail && (r.Confirmed || t.instance.Deployed == 0):
		t.instance.FailedRun = r.ID
	case tr == cancel && r.Kind == model.KindDeploy && !r.Confirmed:
		return t.discardIfAbandoned()
	}
	if !r.Confirmed {
		return nil
	}
	return t.markRevisionRequested(r)
}

// isOnlyPreviewed reports whether no run of the instance has ever been confirmed.
func (t *InstanceTx) isOnlyPreviewed() (bool, error) {
	asked, err := t.tx.Revisions(t.ctx, t.instance.ID, 1)
	if err != nil || len(asked) > 0 {
		return false, err
	}
	open, err := t.openRuns()
	return !slices.ContainsFunc(open, func(r store.Run) bool { return r.Confirmed }), err
}

// discardIfAbandoned frees the name of an instance that was only ever previewed, once its last preview is cancelled.
func (t *InstanceTx) discardIfAbandoned() error {
	if only, err := t.isOnlyPreviewed(); err != nil || !only {
		return err
	}
	open, err := t.openRuns()
	if err != nil || slices.ContainsFunc(open, func(r store.Run) bool { return r.Ending == "" }) {
		return err
	}
	return t.retire()
}

func isDestroying(r store.Run) bool {
	return r.Kind == model.KindDestroy && r.Confirmed && (r.Ending == "" || r.HasApplied())
}

// checkNotBeingDestroyed refuses a request while a confirmed destroy is open, since one of the two would undo the other.
func (t *InstanceTx) checkNotBeingDestroyed() error {
	open, err := t.openRuns()
	for _, r := range open {
		if isDestroying(r) {
			return model.Conflict("Run %d is to destroy %s. Cancel that first.", r.ID, t.instance.Name)
		}
	}
	return err
}
