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

// enqueue completes and stores a new run.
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

func termsOf(asking model.Asking) store.Terms {
	return store.Terms{Preview: asking.Preview, AllowRemovals: asking.AllowRemovals, Displace: asking.Displace}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// needsApproval errs on the safe side for a target that has left the catalog.
func needsApproval(target *catalog.Target, steps []run.Step) bool {
	return target == nil || target.Approval == catalog.Always ||
		(target.Approval == catalog.Destructive && slices.ContainsFunc(steps, run.Step.Removes))
}

// isExpiry is for a destroy whose target's lifetime is all the agreement that it needs.
func isExpiry(r *store.Run) bool {
	return r.Kind == model.KindDestroy && slices.Equal(r.AskerIDs, []string{auth.System.ID})
}

// displacedBy picks the open runs that would lose their place to a run, and that its asker must first be told of.
// That leaves out the asker's own previews and, for a destroy, all of the asker's own runs.
func displacedBy(open []store.Run, r *store.Run) []store.Run {
	return lo.Filter(open, func(other store.Run, _ int) bool {
		isOwn := other.AskedBy == r.AskedBy && lo.Every(r.AskerIDs, other.AskerIDs) && other.RolloutID == 0
		isPreview := other.Terms.Preview && !other.Confirmed
		return other.ID != r.ID && other.Status.Waiting() && (!isOwn || (!isPreview && r.Kind != model.KindDestroy))
	})
}

// unagreed are the runs that a run would displace, and that its terms do not name.
func (t *InstanceTx) unagreed(r *store.Run) ([]store.Run, error) {
	open, err := t.OpenChanges()
	return slices.DeleteFunc(displacedBy(open, r), func(other store.Run) bool { return isExpiry(r) || slices.Contains(r.Terms.Displace, other.ID) }), err
}

// advance takes a run that has just been previewed to its next wait, or to its apply.
func (t *InstanceTx) advance(r *store.Run, report *store.Report) error {
	if overtaken, err := t.isOvertaken(r); err != nil {
		return err
	} else if overtaken {
		return t.move(r, requeue)
	}
	if refused, is, err := refusalOf(t.mustBeAllowed(r, report)); err != nil {
		return err
	} else if is {
		return t.fail(r, refused)
	}
	displaced, err := t.unagreed(r)
	if err != nil {
		return err
	}
	removals := run.RemovalsOf(report.Steps)
	removes := len(removals) > 0 && r.Kind != model.KindDestroy
	if (removes && !r.Terms.AllowRemovals && !lo.Every(r.Terms.Agreed, removals)) || len(displaced) > 0 {
		r.Confirmed = false
	}
	if r.Status == model.RunRunning && (!r.Confirmed || needsApproval(t.cat.Target(t.instance.Target), report.Steps)) {
		if begun, err := t.beginForecast(r, report); begun || err != nil {
			return err
		}
	}
	surprises, err := t.warnOfSurprises(r, report)
	if err != nil {
		return err
	}
	if r.Previewed, r.Confirmed = true, r.Confirmed && !surprises; !r.Confirmed {
		return errors.Join(t.move(r, hold), t.tellOfHeldFollower(r))
	}
	if removes {
		// The entry of the request could not say what would go.
		whole, err := t.spellOut(r, report.Steps)
		if err := cmp.Or(err, t.audit(auth.System, "previewed", r.ID, whole+", as "+r.AskedBy+" allowed")); err != nil {
			return err
		}
	}
	return t.proceed(r, report.Steps)
}

// isOvertaken reports whether what a run's preview started from has changed, or is about to.
func (t *InstanceTx) isOvertaken(r *store.Run) (bool, error) {
	if r.Status == model.RunQueued {
		return false, nil
	}
	open, err := t.OpenChanges()
	if err != nil || r.Baseline != t.instance.Deployed || slices.ContainsFunc(open, func(other store.Run) bool { return other.Status.Active() && other.Previewed }) {
		return err == nil, err
	}
	return t.hasStaleLinks(r)
}

// refusalOf takes apart an error that may be a refusal.
func refusalOf(err error) (message string, is bool, other error) {
	if refused, is := errors.AsType[*model.Error](err); is {
		return refused.Error(), true, nil
	}
	return "", false, err
}

// warnOfSurprises reports whether a preview does something that its request gave no hint of, and adds a warning for each.
func (t *InstanceTx) warnOfSurprises(r *store.Run, report *store.Report) (bool, error) {
	before := len(report.Warnings)
	imports, err := t.importsExisting(r.Revision)
	if err != nil {
		return false, err
	}
	for _, step := range report.Steps {
		if imports && step.Action == run.ActionImport && len(step.Diffs) > 0 {
			changed := model.Map(step.Diffs, func(diff run.Diff) string { return diff.Path })
			report.Warnings = append(report.Warnings, run.Warning{URN: step.URN, Text: "Once it is imported, the template changes its " + suggest.Some(changed, mostInTitle) + "."})
		}
	}
	if r.Terms.RepairDrift {
		variables, err := t.variablesSinceDeployed()
		if err != nil {
			return false, err
		} else if len(variables) > 0 {
			report.Warnings = append(report.Warnings, run.Warning{Text: "The target has had " + suggest.Some(variables, mostInTitle) +
				" changed since the deployment. If that leads to another server, the resources only seem to be gone, and this makes a second copy there."})
		}
	}
	if _, err := t.warnOfOwnedImports(report); err != nil || len(report.Warnings) == before {
		return false, err
	}
	return true, t.put(report)
}

// proceed takes a confirmed run on from its preview.
func (t *InstanceTx) proceed(r *store.Run, steps []run.Step) error {
	if r.Kind == model.KindDestroy && t.instance.Attempted == 0 {
		if err := t.end(r, succeed, "Nothing had been deployed."); err != nil {
			return err
		}
		return t.retire()
	}
	if err := t.enterInHistory(r); err != nil {
		return err
	}
	if isExpiry(r) || !needsApproval(t.cat.Target(t.instance.Target), steps) {
		return t.goAhead(r, release)
	}
	r.Gated = true
	if err := t.goAhead(r, gate); err != nil {
		return err
	}
	whole, err := t.spellOut(r, steps)
	if err != nil {
		return err
	}
	return t.notify(catalog.EventApprovalRequested, r, r.AskedBy+" asks for approval: "+whole)
}

// goAhead moves a run on, and ends the others that wait, since their previews would not hold after it.
func (t *InstanceTx) goAhead(r *store.Run, m move) error {
	if err := t.move(r, m); err != nil {
		return err
	}
	open, err := t.OpenChanges()
	for i := 0; i < len(open) && err == nil; i++ {
		if other := &open[i]; other.ID != r.ID && other.Status.Waiting() {
			err = t.end(other, supersede, tookItsPlace(r))
		}
	}
	return err
}

func tookItsPlace(r *store.Run) string {
	return fmt.Sprintf("Run %d, by %s, took its place.", r.ID, r.AskedBy)
}

// enterInHistory marks a deployment's revision as one that was asked for, and not only previewed.
func (t *InstanceTx) enterInHistory(r *store.Run) error {
	revision, err := t.revision(r.Revision)
	if err != nil || r.Kind != model.KindDeploy || !revision.Draft {
		return err
	}
	revision.Draft = false
	return t.put(revision)
}

// Stop ends a run as cancelled or superseded or, if it is running, tells its holder to.
func (t *InstanceTx) Stop(r *store.Run, status model.RunStatus, why string) error {
	if r.Status != model.RunRunning {
		return t.end(r, stops[status], why)
	}
	r.Ending, r.Message = status, why
	return t.put(r)
}

// fail ends a run as failed, unless it had been told to stop.
func (t *InstanceTx) fail(r *store.Run, message string) error {
	if r.Ending != "" {
		return t.end(r, stops[r.Ending], r.Message)
	}
	return t.end(r, fail, message)
}

// end ends a run. For one that did not succeed, it sees to all that follows for its instance.
func (t *InstanceTx) end(r *store.Run, m move, message string) error {
	r.Message, r.EndedAt, r.TokenHash, r.ResultKey = message, t.tx.Now(), "", nil
	report, err := t.tx.ReportOf(t.ctx, r.ID)
	if err != nil {
		return err
	}
	if report.Plan = nil; r.Kind != model.KindPreview {
		report.Outputs = nil
	}
	t.followUp(r)
	if err := errors.Join(t.move(r, m), t.put(report)); err != nil || t.instance.DestroyedAt != 0 {
		return err
	}
	if m == fail && r.Confirmed {
		if err := t.notify(catalog.EventRunFailed, r, r.Summary+": "+message); err != nil {
			return err
		}
	}
	switch {
	case m == fail && r.Kind == model.KindDrift:
		t.instance.FailedCheck = r.ID
		return t.tx.DropOldChecks(t.ctx, t.instance, r.ID)
	case !r.Kind.ChangesResources() || m == succeed || m == supersede:
		return nil
	case isBeingAdopted(t.instance):
		// The stack is still someone else's.
		return t.retire()
	case r.Altered:
		t.instance.FailedRun, t.instance.UnfinishedRun = r.ID, r.ID
	case m == fail && (r.Confirmed || t.instance.Deployed == 0):
		t.instance.FailedRun = r.ID
	case m == cancel && r.Kind == model.KindDeploy && !r.Confirmed:
		return t.discardIfAbandoned()
	}
	if !r.Confirmed {
		return nil
	}
	return t.enterInHistory(r)
}

// isOnlyPreviewed reports whether nothing has ever been asked of an instance but previews.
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

// mustNotBeEnding refuses work that a destroy would undo, or that would undo a destroy.
func (t *InstanceTx) mustNotBeEnding() error {
	open, err := t.openRuns()
	for _, r := range open {
		if isDestroying(r) {
			return model.Conflict("Run %d is to destroy %s. Cancel that first.", r.ID, t.instance.Name)
		}
	}
	return err
}
