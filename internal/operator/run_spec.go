package operator

import (
	"cmp"
	"context"
	"fmt"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func (r *reconciliation) newRunSpec(ctx context.Context, next *nextRun, update v1.CurrentUpdate) (spec run.Spec, err error) {
	given, status := r.stack.Spec, r.stack.Status
	spec = run.Spec{
		Operation: next.operation, Stack: given.Stack, SecretsProvider: given.SecretsProvider,
		Source: &run.Source{Ref: "."},
		Config: next.inputs.config, Environments: given.Environment,
		Options: r.newRunOptions(next), Volumes: job.Volumes(r.key.Namespace, r.templates.pod.Spec),
		Lock: run.Lock{Name: update.Lock, Dead: status.DeadLocks}, Existence: run.Existence{Required: given.UseLocalStackOnly},
		Report: run.Report{Address: true},
	}
	if spec.DefaultProject, err = r.defaultProject(ctx); err != nil {
		return spec, err
	}
	if dir := r.templates.workspace.Spec.Local.Dir; dir != "" && next.source.fetch == nil {
		spec.Source.Ref = dir
	}
	if specPointsAt(r.stack, status.DeployedStack) && status.ProjectInfo != nil {
		spec.Existence.DeployedProject = status.ProjectInfo.Name
	}
	if next.operation == run.Destroy {
		spec.Options.RemoveStack = r.templates.update.Spec.Remove
		// The stack may be absent only if it was never deployed, or an earlier destroy removed it. Otherwise its
		// absence means that the backend or the name was changed, and the resources still exist.
		removedBefore := spec.Options.RemoveStack && status.LastUpdate != nil && status.LastUpdate.Type == string(run.Destroy) &&
			status.LastUpdate.Stage != string(run.Setup)
		spec.Existence.MayBeAbsent = status.Footprint != v1.FootprintDeployed || removedBefore
	}
	if r.isDeleted() || isMaintenance(next.purpose) {
		if err := r.useDeployedStack(ctx, next, &spec); err != nil {
			return spec, err
		}
	}
	applyPurpose(next, &spec)
	spec.Dependencies, err = r.readPins(ctx, update)
	return spec, err
}

// useDeployedStack points a run at the project and the backend that were deployed, even if the source has changed or is gone.
func (r *reconciliation) useDeployedStack(ctx context.Context, next *nextRun, spec *run.Spec) (err error) {
	status := r.stack.Status
	if status.ProjectInfo != nil {
		spec.Project, spec.Source.Optional = status.ProjectInfo.Name, !r.runsProgram(next)
	}
	if status.DeployedStack != nil {
		spec.Existence.Address = status.DeployedStack.Address
	}
	if next.inputs.backend(r.templates.workspace.Spec.Env) == "" {
		spec.Backend, err = r.retainedBackend(ctx)
	}
	return err
}

func applyPurpose(next *nextRun, spec *run.Spec) {
	options, report := &spec.Options, &spec.Report
	switch {
	case next.purpose == v1.ForRepair:
		spec.Operation, spec.Repairs, options.RunProgram = run.Repair, next.repairs, false
	case isMaintenance(next.purpose):
		*options = run.Options{PreviewOnly: true, Parallel: options.Parallel, SkipInstall: options.SkipInstall}
		report.Steps = next.purpose == v1.ForDrift
	case next.purpose == v1.ForPlan:
		options.PreviewOnly, options.SkipPreview, report.Steps, report.Plan, report.Digest = true, false, true, true, true
		if spec.Operation == run.Up {
			spec.Operation = run.Preview
		}
	case next.operation == run.Preview:
		// A preview changes nothing, so it may show what an emptied program would delete.
		options.AllowEmpty, report.Steps = true, true
	case next.plan != nil:
		options.SkipPreview, spec.Bounds, spec.Programs = true, &next.plan.Bounds, next.plan.Programs
	}
}

func (r *reconciliation) newRunOptions(next *nextRun) run.Options {
	given, update := r.stack.Spec, r.templates.update.Spec
	options := run.Options{
		// Only an update is previewed first, so that it removes only what the preview showed.
		Approved: true, SkipPreview: given.SkipPreview || next.operation != run.Up,
		AllowEmpty: given.AllowEmpty, AllowUnpreviewed: given.AllowUnpreviewed,
		ClearPendingCreates: given.PendingCreates == "Retry", SkipInstall: r.templates.workspace.Spec.SkipInstall,
		Message:  cmp.Or(update.Message, fmt.Sprintf("Stack %s: %s", r.key, next.reason)),
		Parallel: update.Parallel, ContinueOnError: update.ContinueOnError, Refresh: update.Refresh,
	}
	if next.operation == run.Up || next.operation == run.Preview {
		options.Targets, options.TargetDependents, options.Replace = given.Targets, given.TargetDependents, update.Replace
		options.RunProgram = update.RunProgram != nil && *update.RunProgram
		if given.Refresh {
			options.Refresh = cmp.Or(update.Refresh, &given.Refresh)
		}
	} else {
		options.RunProgram = r.templates.destroyRunsProgram(given)
	}
	// The destroy of a deleted Stack must really delete everything, so it ignores these fields of updateTemplate.
	if !r.isDeleted() {
		options.ExpectNoChanges, options.PreviewOnly = update.ExpectNoChanges, update.PreviewOnly && next.operation == run.Refresh
		options.TargetDependents = *cmp.Or(update.TargetDependents, &options.TargetDependents)
		if update.Target != nil {
			options.Targets = update.Target
		}
	}
	return options
}
