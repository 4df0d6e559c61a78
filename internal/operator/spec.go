package operator

import (
	"cmp"
	"context"
	"fmt"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func (p *pass) newSpec(ctx context.Context, next *nextRun, update v1.CurrentUpdate) (spec run.Spec, err error) {
	given, status := p.stack.Spec, p.stack.Status
	spec = run.Spec{
		Operation: next.operation, Stack: given.Stack, SecretsProvider: given.SecretsProvider,
		Source: &run.Source{Ref: "."},
		Config: next.inputs.config, Environments: given.Environment,
		Options: p.newOptions(next), Volumes: job.Volumes(p.key.Namespace, p.templates.pod.Spec),
		Lock: run.Lock{Name: update.Lock, Dead: status.DeadLocks}, Existence: run.Existence{Required: given.UseLocalStackOnly},
		Report: run.Report{Address: true},
	}
	if spec.DefaultProject, err = p.defaultProject(ctx); err != nil {
		return spec, err
	}
	if dir := p.templates.workspace.Spec.Local.Dir; dir != "" && next.program.plan == nil {
		spec.Source.Ref = dir
	}
	if names(p.stack, status.DeployedStack) && status.ProjectInfo != nil {
		spec.Existence.DeployedProject = status.ProjectInfo.Name
	}
	if next.operation == run.Destroy {
		spec.Options.RemoveStack = p.templates.update.Spec.Remove
		// Otherwise a missing stack means that the backend or the name was changed, and the resources are still out there.
		removedBefore := spec.Options.RemoveStack && status.LastUpdate != nil && status.LastUpdate.Type == string(run.Destroy) &&
			status.LastUpdate.Stage != string(run.Setup)
		spec.Existence.MayBeAbsent = status.Footprint != v1.FootprintDeployed || removedBefore
	}
	if p.isDeleted() || isUpkeep(next.purpose) {
		if err := p.aimAtDeployed(ctx, next, &spec); err != nil {
			return spec, err
		}
	}
	shapeForPurpose(next, &spec)
	spec.Dependencies, err = p.readPins(ctx, update)
	return spec, err
}

// aimAtDeployed points a run at the stack that was deployed, whatever has become of its source.
func (p *pass) aimAtDeployed(ctx context.Context, next *nextRun, spec *run.Spec) (err error) {
	status := p.stack.Status
	if status.ProjectInfo != nil {
		spec.Project, spec.Source.Optional = status.ProjectInfo.Name, !p.runsProgram(next)
	}
	if status.DeployedStack != nil {
		spec.Existence.Address = status.DeployedStack.Address
	}
	if next.inputs.backend(p.templates.workspace.Spec.Env) == "" {
		spec.Backend, err = p.retainedBackend(ctx)
	}
	return err
}

func shapeForPurpose(next *nextRun, spec *run.Spec) {
	options, report := &spec.Options, &spec.Report
	switch {
	case next.purpose == v1.ForRepair:
		spec.Operation, spec.Repairs, options.RunProgram = run.Repair, next.repairs, false
	case isUpkeep(next.purpose):
		*options = run.Options{PreviewOnly: true, Parallel: options.Parallel, SkipInstall: options.SkipInstall}
		report.Steps = next.purpose == v1.ForDrift
	case next.purpose == v1.ForPlan:
		options.PreviewOnly, options.SkipPreview, report.Steps, report.Plan, report.Digest = true, false, true, true, true
		if spec.Operation == run.Up {
			spec.Operation = run.Preview
		}
	case next.operation == run.Preview:
		// It changes nothing, so it may show what an emptied program would delete.
		options.AllowEmpty, report.Steps = true, true
	case next.plan != nil:
		options.SkipPreview, spec.Bounds, spec.Programs = true, &next.plan.Bounds, next.plan.Programs
	}
}

func (p *pass) newOptions(next *nextRun) run.Options {
	given, update := p.stack.Spec, p.templates.update.Spec
	options := run.Options{
		// An update removes only what its preview showed. A destroy or a refresh has nothing to learn from one.
		Approved: true, SkipPreview: given.SkipPreview || next.operation != run.Up,
		AllowEmpty: given.AllowEmpty, AllowUnpreviewed: given.AllowUnpreviewed,
		ClearPendingCreates: given.PendingCreates == "Retry", SkipInstall: p.templates.workspace.Spec.SkipInstall,
		Message:  cmp.Or(update.Message, fmt.Sprintf("Stack %s: %s", p.key, next.reason)),
		Parallel: update.Parallel, ContinueOnError: update.ContinueOnError, Refresh: update.Refresh,
	}
	if next.operation == run.Up || next.operation == run.Preview {
		options.Targets, options.TargetDependents, options.Replace = given.Targets, given.TargetDependents, update.Replace
		options.RunProgram = update.RunProgram != nil && *update.RunProgram
		if given.Refresh {
			options.Refresh = cmp.Or(update.Refresh, &given.Refresh)
		}
	} else {
		options.RunProgram = p.templates.destroyRunsProgram(given)
	}
	// The destroy that releases a finalizer must be whole and real, whatever the template says.
	if !p.isDeleted() {
		options.ExpectNoChanges, options.PreviewOnly = update.ExpectNoChanges, update.PreviewOnly && next.operation == run.Refresh
		options.TargetDependents = *cmp.Or(update.TargetDependents, &options.TargetDependents)
		if update.Target != nil {
			options.Targets = update.Target
		}
	}
	return options
}
