package operator

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
	"github.com/stackyard-dev/stackyard/internal/source"
	"github.com/stackyard-dev/stackyard/internal/stage"
)

// nextRun is a run that may be started. Each step on its way fills some of it in.
type nextRun struct {
	operation run.Operation
	purpose   v1.Purpose
	program   program
	values    *valueReader
	// inputs are read only when they are needed.
	inputs       *inputs
	configDigest string
	// reason says why it is due.
	reason string
	// plan is nil unless the run applies one.
	plan    *sealedPlan
	repairs run.Repairs
}

func (p *pass) newRun(operation run.Operation, purpose v1.Purpose) *nextRun {
	return &nextRun{operation: operation, purpose: purpose, values: p.newValueReader()}
}

// start is the last step of every run.
func (p *pass) start(ctx context.Context, next *nextRun) error {
	return through(ctx, next, p.checkSuspended, p.checkIdle, p.readInputs, p.checkQueue, p.launch)
}

func (p *pass) checkSuspended(_ context.Context, next *nextRun) error {
	if p.stack.Spec.Suspend {
		return p.wait(next, v1.Suspended, fmt.Sprintf("the %s waits until spec.suspend is unset", titleOf(string(next.operation), next.purpose)))
	}
	return nil
}

func (p *pass) checkIdle(ctx context.Context, next *nextRun) error {
	busy, err := p.strayRunner(ctx)
	if current := p.stack.Status.CurrentUpdate; current != nil {
		busy = current.Name
	}
	if err != nil || busy == "" {
		return err
	}
	p.wakeIn(p.Timing.Recheck)
	return p.wait(next, v1.StackProcessing, fmt.Sprintf("waiting for the earlier run %s to end", busy))
}

func (p *pass) checkQueue(_ context.Context, next *nextRun) error {
	if p.queued = !p.queue.admit(p.key); p.queued {
		return p.wait(next, v1.Queued, fmt.Sprintf("waiting for its turn: the operator has %d runs at a time", p.MaxConcurrentRuns))
	}
	return nil
}

// launch records a run and then creates its Job. In that order, a crash between the two costs a retry and never runs twice.
func (p *pass) launch(ctx context.Context, next *nextRun) error {
	update := p.describe(next)
	update.Name, update.Stack = fmt.Sprintf("%s-%x", p.key.Name, time.Now().UnixMilli()), new(locationOf(p.stack.Spec))
	// The UID keeps apart clusters and namespaces that share a backend.
	update.Lock = fmt.Sprintf("stackyard-%s-%s", update.Name, p.stack.UID)
	if update.Snapshot = next.program.snapshot; next.program.content != nil {
		update.Snapshot = update.Name + "-source"
	}
	if next.purpose == v1.ForRepair {
		update.Request = p.repairRequest()
	}
	createJob, err := p.prepare(ctx, next, &update)
	if err != nil {
		return p.explainRefusal(next, err, update.Name)
	}

	// A shutdown should not fall between the record and the Job.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	p.stack.Status.CurrentUpdate = &update
	p.markRunning()
	if !isUpkeep(next.purpose) {
		p.announceStart(next, update)
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	p.wakeIn(p.startingPoll())
	if err = createJob(ctx); isRefusal(err) {
		update.Abandoned, update.Withdrawn = "the cluster refuses the runner's Job: "+err.Error(), job.IsOverQuota(err.Error())
		return nil
	}
	return err
}

// prepare makes all that a run's Job needs. The sweep takes it away again if the run is not recorded.
func (p *pass) prepare(ctx context.Context, next *nextRun, update *v1.CurrentUpdate) (createJob func(context.Context) error, err error) {
	if err := p.addGitCredentials(ctx, next); err != nil {
		return nil, err
	}
	if p.isDeleted() || (p.stack.Spec.DestroyOnFinalize && next.operation == run.Up && next.purpose == "") {
		if update.Inputs, err = next.values.copyInputs(ctx); err != nil {
			return nil, err
		}
	}
	launch := executor.Launch{Key: run.NewKey(), Env: next.inputs.env, Secrets: next.inputs.secrets, Plan: next.program.plan, Snapshot: update.Snapshot}
	if dir := p.templates.workspace.Spec.Local.Dir; launch.Plan == nil && dir != "" && !strings.HasPrefix(dir+"/", job.WorkspacePath+"/") {
		launch.Plan = &stage.Plan{Folder: dir}
	}
	if launch.Spec, err = p.newSpec(ctx, next, *update); err != nil {
		return nil, err
	}
	if launch.Pod, err = p.newPod(ctx, next, *update); err != nil {
		return nil, err
	}
	if createJob, err = p.jobs.Prepare(ctx, p.named(update.Name), launch); err == nil && next.program.content != nil {
		err = p.takeSnapshot(ctx, update.Snapshot, next.program)
	}
	return createJob, err
}

func (p *pass) announceStart(next *nextRun, update v1.CurrentUpdate) {
	if p.stack.Spec.Backend == "" {
		p.warnOfPassingState(next.inputs.backend(p.templates.workspace.Spec.Env))
	}
	if p.isDeleted() && next.reason == reasonChanged {
		next.reason = "the Stack is being deleted"
	} else if keys := next.program.ignoredKeys; len(keys) > 0 {
		p.warnf(eventKeysIgnored, "The ConfigMap's key %s holds the whole program, so these have no effect: %s. "+
			"Make it again with `kubectl replace`.", source.PackedKey, strings.Join(keys, ", "))
	}
	p.notef(eventUpdateDetected, "Starting %s as Job %s: %s", titleOf(update.Type, update.Purpose), update.Name, next.reason)
}

// titleOf names a run in a message.
func titleOf(operation string, purpose v1.Purpose) string {
	switch purpose {
	case v1.ForPlan:
		return "preview of the " + operation
	case v1.ForRepair:
		return "repair"
	}
	return operation
}

// addGitCredentials drops a source that cannot be signed in to, if the operation can do without it.
func (p *pass) addGitCredentials(ctx context.Context, next *nextRun) error {
	plan := next.program.plan
	if plan == nil || plan.Git == nil {
		return nil
	}
	auth, err := next.values.readGitAuth(ctx)
	if err == nil {
		plan.Git.Credentials, err = p.signIn(ctx, auth)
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
func (p *pass) explainRefusal(next *nextRun, err error, runName string) error {
	message := strings.ReplaceAll(err.Error(), runName, p.key.Name)
	switch {
	case isStall(err):
		return err
	case job.IsOverQuota(message):
		p.wakeIn(p.Timing.Recheck)
		return p.wait(next, v1.Queued, "waiting for room: "+message)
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
