package portal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/suggest"
)

// finish records a runner's outcome, and moves the run on: from a preview to its next wait, or else to its end.
func (t *InstanceTx) finish(r *store.Run, outcome executor.Outcome) error {
	contents, err := t.tx.StackContentsOf(t.ctx, t.instance.ID)
	if err != nil {
		return err
	}
	failure := outcome.Result.Failure
	if failure != nil && r.HasApplied() && r.Kind.ChangesResources() {
		if r.Altered, err = t.hasAltered(r, outcome, contents); err != nil {
			return err
		}
	}
	if r.Kind.ReadsResources() {
		outcome.Result.Steps = addDrift(contents.Absorbed, outcome.Result.Steps)
	}
	report, err := t.recordReport(r, outcome.Result)
	if err != nil {
		return err
	}
	if t.instance.DestroyedAt == 0 {
		if err := t.recordStack(r, outcome, contents); err != nil {
			return err
		}
	}
	switch {
	case failure != nil:
		return t.fail(r, explainFailure(r, failure)+t.backendAdvice())
	case r.Phase == model.PhasePreview && r.Ending != "":
		return t.fail(r, "")
	case r.Phase == model.PhasePreview && r.Kind.ChangesResources():
		r.Begun, r.TokenHash = false, ""
		return t.afterPreview(r, report)
	case r.Kind == model.KindPreview:
		if refused, err := model.SplitRefusal(t.checkKeepsUsedOutputs(report)); err != nil {
			return err
		} else if refused != nil {
			return t.fail(r, refused.Error())
		}
		if begun, err := t.beginConsumerPreviews(r, report); begun || err != nil {
			return err
		}
	case r.Ending != "":
		r.Message = "It finished before it could be stopped."
	}
	if err := t.end(r, succeed, r.Message); err != nil || t.instance.DestroyedAt != 0 {
		return err
	}
	return t.recordSuccess(r, outcome.Result)
}

// hasAltered reports whether an apply that did not succeed has changed real resources, or may have.
func (t *InstanceTx) hasAltered(r *store.Run, outcome executor.Outcome, before *store.StackContents) (bool, error) {
	result := outcome.Result
	switch {
	case !outcome.Reported:
		return result.Failure.Stage != run.Setup, nil
	case result.Failure.Stage != run.Running:
		return false, nil
	case result.Resources == nil, result.Undecided.Count() > 0, slices.ContainsFunc(result.Steps, func(step run.Step) bool { return isReal(step.Resource) }):
		return true, nil
	}
	// A failed create may still leave its resource, and the run may have found a resource gone.
	if gone, added := lo.Difference(lo.Filter(before.Resources, func(r run.Resource, _ int) bool { return isReal(r) }),
		lo.Filter(result.Resources, func(r run.Resource, _ int) bool { return isReal(r) })); len(gone)+len(added) > 0 {
		return true, nil
	}
	// A provider may have made a part of an update before it failed.
	for after := r.FirstEvent - 1; ; {
		events, err := t.tx.Events(t.ctx, r.ID, after, eventPageSize)
		if err != nil || len(events) == 0 {
			return false, err
		}
		if slices.ContainsFunc(events, func(e model.Event) bool { return e.Kind == run.StepFailed && e.Step == run.ActionUpdate && !e.Planned }) {
			return true, nil
		}
		after = events[len(events)-1].Number
	}
}

// isReal is false for a component or a provider, which exists only in the state.
func isReal(r run.Resource) bool {
	return r.ID != "" && !strings.HasPrefix(r.Type, "pulumi:providers:")
}

// explainFailure rewords the engine's refusal to go beyond the preview, in the portal's terms.
// Other failures keep their message.
func explainFailure(r *store.Run, failure *run.Failure) string {
	if !failure.BeyondBounds || len(failure.Excesses) == 0 {
		return failure.Message
	}
	agreed := "its preview showed"
	if r.Gated {
		agreed = "was approved"
	}
	return fmt.Sprintf("It was stopped, as it would now do more than %s: it would %s. Something has changed since the preview. Retry it to see a new one.",
		agreed, suggest.Some(failure.Excesses, maxNamesInMessage))
}

// recordStack stores what a runner reported of the stack: its resources, its outputs, and what needs a repair.
func (t *InstanceTx) recordStack(r *store.Run, outcome executor.Outcome, contents *store.StackContents) (err error) {
	i, result := t.instance, outcome.Result
	if result.Resources != nil || result.Undecided.Count() > 0 {
		contents.PendingCreates, contents.Journals, i.NeedsRepair = result.Undecided.Creates, result.Undecided.Journals, result.Undecided.Count() > 0
	} else if !r.HasApplied() {
		return nil
	}
	if r.HasApplied() && result.Failure == nil {
		i.DeadLocks = nil
	} else if r.HasApplied() && (outcome.Dead || outcome.Reported) {
		// The runner has ended and may have left its lock, even if it reported a result. The next run may break that lock.
		const maxDeadLocks = 20
		i.DeadLocks = append(slices.Clone(i.DeadLocks[max(0, len(i.DeadLocks)-maxDeadLocks):]), r.Attempt)
	}
	if result.Resources != nil {
		if err := t.propagateOutputs(r, result, contents); err != nil {
			return err
		}
		contents.Outputs, contents.SecretNames, contents.Incomplete = result.Outputs, slices.Sorted(maps.Keys(result.Secrets)), false
		contents.Resources, contents.Details = result.Resources, result.Details
		if contents.Secrets, err = t.p.seal(i, sealedOutputs, result.Secrets); err != nil {
			return err
		}
	}
	if err := t.absorbDrift(r, result, contents); err != nil {
		return err
	}
	isLost := !outcome.Reported && r.HasApplied()
	contents.Incomplete = contents.Incomplete || isLost
	if (isLost && outcome.Dead && r.Kind != model.KindRepair) || (contents.Incomplete && r.Kind == model.KindUnlock && result.Failure == nil) {
		err = t.queueStateRead()
	}
	return cmp.Or(err, t.put(contents))
}

// recordReport stores a runner's steps, warnings and plan. If the apply's runner never began, the preview's report stays.
func (t *InstanceTx) recordReport(r *store.Run, result run.Result) (report *store.Report, err error) {
	if report, err = t.tx.ReportOf(t.ctx, r.ID); err != nil || (!r.Begun && r.Previewed) {
		return report, err
	}
	report.Steps, report.OutputChanges = result.Steps, result.OutputChanges
	report.Warnings = lo.Uniq(slices.Concat(report.Warnings, result.Warnings))
	r.Changes = lo.CountValuesBy(result.Steps, func(step run.Step) string { return step.Action })
	if report.Outputs = nil; r.Phase == model.PhasePreview && r.Kind != model.KindDestroy && result.Failure == nil &&
		// After a failed run, the state's outputs may differ from those that the consumers have, although the preview
		// changes none.
		(len(result.OutputChanges) > 0 || t.instance.UnfinishedRun != 0) {
		if report.Outputs, err = t.p.seal(t.instance, sealedPreviewedOutputs, outputsIn(result.Outputs, result.Secrets)); err != nil {
			return nil, err
		}
	}
	if len(result.Plan) > 0 {
		report.Plan, err = t.p.seal(t.instance, sealedPlan, result.Plan)
	} else if r.Kind == model.KindExport && result.Files != nil {
		report.Files, err = t.p.seal(t.instance, sealedFiles, result.Files)
	}
	return report, cmp.Or(err, t.put(report))
}

// recordSuccess updates the instance after one of its runs has succeeded.
func (t *InstanceTx) recordSuccess(r *store.Run, result run.Result) error {
	i := t.instance
	switch r.Kind {
	case model.KindDeploy:
		return t.recordDeployment(r, result.Files)
	case model.KindDestroy:
		if err := t.mirror(r, nil); err != nil {
			return err
		}
		return t.retire()
	case model.KindRefresh, model.KindDrift:
		return t.recordDrift(r, result.Steps)
	case model.KindRepair:
		if len(r.Terms.Repairs.Imports) > 0 {
			// The imported resource is one that the failed run created, so that run did change the stack.
			i.UnfinishedRun = cmp.Or(i.UnfinishedRun, i.FailedRun)
		}
	}
	return nil
}

func (t *InstanceTx) recordDeployment(r *store.Run, files *run.Project) error {
	i, now := t.instance, t.tx.Now()
	revision, err := t.revision(r.Revision)
	if err != nil {
		return err
	}
	i.Deployed, i.DeployedRun, i.FailedRun, i.UnfinishedRun, revision.DeployedAt = r.Revision, r.ID, 0, 0, now
	if err := t.put(revision); err != nil {
		return err
	}
	if len(i.Outdated) > 0 {
		if err := t.tx.SetEffectsDeployRun(t.ctx, i.ID, r.ID); err != nil {
			return err
		}
	}
	if err := cmp.Or(t.recomputeChangedSettings(), t.updateDriftAfterDeploy(r)); err != nil || files == nil {
		return err
	}
	return t.mirror(r, files.Archive)
}
