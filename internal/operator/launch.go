package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source"
)

// nextRun is an operation that may be started.
type nextRun struct {
	operation run.Operation
	program   program
	// inputs are read only when they are needed.
	inputs *inputs
	// reason says why it is due.
	reason string
}

// start records a run and then creates its Job. In that order, a crash between the two costs a retry and never runs twice.
func (p *pass) start(ctx context.Context, next *nextRun) (err error) {
	if busy, err := p.strayRunner(ctx); err != nil || busy != "" {
		p.markReconciling(v1.StackProcessing, fmt.Sprintf("waiting for the earlier run %s to end", busy))
		p.wakeIn(p.Timing.Recheck)
		return err
	}
	if next.inputs == nil {
		if next.inputs, err = p.readInputs(ctx, next); err != nil {
			return err
		}
	}
	if err := p.addGitCredentials(ctx, next); err != nil {
		return err
	}
	if p.stack.Spec.Backend == "" {
		p.warnOfPassingState(next.inputs.backend(p.templates.workspace.Spec.Env))
	}
	update := p.describe(next)
	update.Name = fmt.Sprintf("%s-%x", p.key.Name, time.Now().UnixMilli())
	// The UID keeps apart clusters and namespaces that share a backend.
	update.Lock = fmt.Sprintf("stackyard-%s-%s", update.Name, p.stack.UID)
	if update.Snapshot = next.program.snapshot; next.program.content != nil {
		update.Snapshot = update.Name + "-source"
	}
	launch := p.newLaunch(next, update)
	if launch.Spec.Dependencies, err = p.readPins(ctx, update); err != nil {
		return err
	}
	createJob, err := p.jobs.Prepare(ctx, p.named(update.Name), launch)
	if err == nil && next.program.content != nil {
		err = p.takeSnapshot(ctx, update.Snapshot, next.program)
	}
	if err != nil {
		return p.explainRefusal(err, update.Name)
	}

	// A shutdown should not fall between the record and the Job.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	p.stack.Status.CurrentUpdate = &update
	p.markRunning()
	if p.isDeleted() && next.reason == reasonChanged {
		next.reason = "the Stack is being deleted"
	} else if keys := next.program.ignoredKeys; len(keys) > 0 {
		p.warnf(eventKeysIgnored, "The ConfigMap's key %s holds the whole program, so these have no effect: %s. "+
			"Make it again with `kubectl replace`.", source.PackedKey, strings.Join(keys, ", "))
	}
	p.notef(eventUpdateDetected, "Starting %s as Job %s: %s", update.Type, update.Name, next.reason)
	if err := p.save(ctx); err != nil {
		return err
	}
	p.wakeIn(p.startingPoll())
	if err = createJob(ctx); isRefusal(err) {
		update.Abandoned = "the cluster refuses the runner's Job: " + err.Error()
		return nil
	}
	return err
}

// addGitCredentials drops a source that cannot be signed in to, if the operation can do without it.
func (p *pass) addGitCredentials(ctx context.Context, next *nextRun) error {
	plan := next.program.plan
	if plan == nil || plan.Git == nil {
		return nil
	}
	auth, err := p.newValueReader().readGitAuth(ctx)
	if err == nil {
		plan.Git.Credentials, err = p.signIn(ctx, auth)
	}
	if credentials := plan.Git.Credentials; len(credentials.SSHKey) > 0 && len(credentials.KnownHosts) == 0 {
		p.warnf(eventHostNotVerified, "The git host's SSH key is not checked: add the key %s to the Secret that holds the private key", knownHostsKey)
	}
	if isStall(err) && plan.Optional {
		next.program.plan = nil
		return nil
	}
	return err
}

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// explainRefusal leaves out the run's name, which differs at each attempt and would make every one news.
func (p *pass) explainRefusal(err error, runName string) error {
	message := strings.ReplaceAll(err.Error(), runName, p.key.Name)
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return p.namespaceTerminating()
	case errors.Is(err, job.ErrTemplate):
		return invalidf("workspaceTemplate.spec.podTemplate: %s", message)
	case apierrors.IsInvalid(err):
		return stallf(v1.SpecInvalid, "%s", message)
	case isRefusal(err):
		return stallf(v1.WorkspaceFailed, "%s", message)
	}
	return errors.New(message)
}

func (p *pass) newLaunch(next *nextRun, update v1.CurrentUpdate) executor.Launch {
	workspace := p.templates.workspace
	labels := lo.Assign(workspace.Metadata.Labels, p.templates.update.Metadata.Labels, p.labels())
	annotations := lo.Assign(workspace.Metadata.Annotations, p.templates.update.Metadata.Annotations)
	return executor.Launch{
		Spec: p.newSpec(next, update), Key: run.NewKey(), Env: next.inputs.env, Secrets: next.inputs.secrets,
		Plan: next.program.plan, Snapshot: update.Snapshot,
		Pod: executor.Pod{
			Labels: labels, Annotations: annotations,
			Image: workspace.Spec.Image, ImagePullPolicy: workspace.Spec.ImagePullPolicy,
			ServiceAccountName: cmp.Or(workspace.Spec.ServiceAccountName, p.stack.Spec.ServiceAccountName),
			Baseline:           workspace.Spec.SecurityProfile == "baseline",
			Resources:          workspace.Spec.Resources,
			Env:                slices.Concat(next.inputs.podEnv, workspace.Spec.Env),
			EnvFrom:            slices.Concat(next.inputs.envFrom, workspace.Spec.EnvFrom),
			FetchEnv:           p.FetchEnv,
			Template:           workspace.Spec.PodTemplate,
		},
	}
}

func (p *pass) newSpec(next *nextRun, update v1.CurrentUpdate) run.Spec {
	given, status := p.stack.Spec, p.stack.Status
	spec := run.Spec{
		Operation: next.operation, Stack: given.Stack, SecretsProvider: given.SecretsProvider,
		Source: &run.Source{Ref: "."},
		// Not the ConfigMap's name, which kustomize changes with each edit.
		DefaultProject: p.key.Name,
		Config:         next.inputs.config, Environments: given.Environment,
		Options: p.newOptions(next),
		Lock:    run.Lock{Name: update.Lock, Dead: status.DeadLocks}, Existence: run.Existence{Required: given.UseLocalStackOnly},
	}
	if dir := p.templates.workspace.Spec.Local.Dir; dir != "" && next.program.plan == nil {
		spec.Source.Ref = dir
	}
	if p.names(status.DeployedStack) && status.ProjectInfo != nil {
		spec.Existence.DeployedProject = status.ProjectInfo.Name
	}
	if next.operation == run.Destroy {
		spec.Options.RemoveStack = p.templates.update.Spec.Remove
		// Otherwise a missing stack means that the backend or the name was changed, and the resources are still out there.
		removedBefore := spec.Options.RemoveStack && status.LastUpdate != nil && status.LastUpdate.Type == string(run.Destroy) &&
			status.LastUpdate.Stage != string(run.Setup)
		spec.Existence.MayBeAbsent = status.Footprint != v1.FootprintDeployed || removedBefore
	}
	if p.isDeleted() && status.ProjectInfo != nil {
		spec.Project, spec.Source.Optional = status.ProjectInfo.Name, !p.runsProgram(run.Destroy)
	}
	return spec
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
