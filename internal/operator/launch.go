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

// nextRun is a run that may be about to start. The checks in deploy and destroy fill in its fields.
type nextRun struct {
	operation run.Operation
	purpose   v1.Purpose
	source    resolvedSource
	values    *valueReader
	// inputs is nil until readInputs is called.
	inputs       *inputs
	configDigest string
	// reason says why the run is due.
	reason string
	// plan is the plan that the run applies, or nil.
	plan    *privatePlan
	repairs run.Repairs
}

func (r *reconciliation) newRun(operation run.Operation, purpose v1.Purpose) *nextRun {
	return &nextRun{operation: operation, purpose: purpose, values: r.newValueReader()}
}

// start makes the checks that every kind of run shares, and launches the run if they pass.
func (r *reconciliation) start(ctx context.Context, next *nextRun) error {
	return inSequence(ctx, next, r.checkSuspended, r.checkNoRunInFlight, r.readInputs, r.checkQueue, r.launch)
}

func (r *reconciliation) checkSuspended(_ context.Context, next *nextRun) error {
	if r.stack.Spec.Suspend {
		return r.holdRun(next, v1.Suspended, fmt.Sprintf("the %s waits until spec.suspend is unset", titleOf(string(next.operation), next.purpose)))
	}
	return nil
}

func (r *reconciliation) checkNoRunInFlight(ctx context.Context, next *nextRun) error {
	busy, err := r.findUntrackedRunner(ctx)
	if current := r.stack.Status.CurrentUpdate; current != nil {
		busy = current.Name
	}
	if err != nil || busy == "" {
		return err
	}
	r.requeueIn(r.Timing.Recheck)
	return r.holdRun(next, v1.StackProcessing, fmt.Sprintf("waiting for the earlier run %s to end", busy))
}

func (r *reconciliation) checkQueue(_ context.Context, next *nextRun) error {
	if r.queued = !r.queue.admit(r.key); r.queued {
		return r.holdRun(next, v1.Queued, fmt.Sprintf("waiting for its turn: the operator has %d runs at a time", r.MaxConcurrentRuns))
	}
	return nil
}

// launch saves the run in the status, and then creates its Job. In that order, a crash in between costs a retry, but
// never starts the run twice.
func (r *reconciliation) launch(ctx context.Context, next *nextRun) error {
	update := r.newCurrentUpdate(next)
	update.Name, update.Stack = fmt.Sprintf("%s-%x", r.key.Name, time.Now().UnixMilli()), new(locationOf(r.stack.Spec))
	// The UID keeps apart clusters and namespaces that share a backend.
	update.Lock = fmt.Sprintf("stackyard-%s-%s", update.Name, r.stack.UID)
	if update.Snapshot = next.source.snapshot; next.source.content != nil {
		update.Snapshot = update.Name + "-source"
	}
	if next.purpose == v1.ForRepair {
		update.Request = r.repairRequest()
	}
	createJob, err := r.prepare(ctx, next, &update)
	if err != nil {
		return r.explainRefusal(next, err, update.Name)
	}

	// From here on, ignore a shutdown, which would leave a recorded run with no Job.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	r.stack.Status.CurrentUpdate = &update
	r.markRunning()
	if !isMaintenance(next.purpose) {
		r.announceStart(next, update)
	}
	if err := r.saveStatus(ctx); err != nil {
		return err
	}
	r.requeueIn(r.startPollInterval())
	if err = createJob(ctx); isRefusal(err) {
		update.Abandoned, update.Withdrawn = "the cluster refuses the runner's Job: "+err.Error(), job.IsOverQuota(err.Error())
		return nil
	}
	return err
}

// prepare creates the Secrets and ConfigMaps that a run's Job needs. If the run is never recorded, cleanUp deletes them.
func (r *reconciliation) prepare(ctx context.Context, next *nextRun, update *v1.CurrentUpdate) (createJob func(context.Context) error, err error) {
	if err := r.addGitCredentials(ctx, next); err != nil {
		return nil, err
	}
	if r.isDeleted() || (r.stack.Spec.DestroyOnFinalize && next.operation == run.Up && next.purpose == "") {
		if update.Inputs, err = next.values.copyInputs(ctx); err != nil {
			return nil, err
		}
	}
	launch := executor.Launch{Key: run.NewKey(), Env: next.inputs.env, Secrets: next.inputs.secrets, Fetch: next.source.fetch, Snapshot: update.Snapshot}
	if dir := r.templates.workspace.Spec.Local.Dir; launch.Fetch == nil && dir != "" && !strings.HasPrefix(dir+"/", job.WorkspacePath+"/") {
		launch.Fetch = &stage.Request{Folder: dir}
	}
	if launch.Spec, err = r.newRunSpec(ctx, next, *update); err != nil {
		return nil, err
	}
	if launch.Pod, err = r.newPod(ctx, next, *update); err != nil {
		return nil, err
	}
	if createJob, err = r.jobs.Prepare(ctx, r.objectKey(update.Name), launch); err == nil && next.source.content != nil {
		err = r.takeSnapshot(ctx, update.Snapshot, next.source)
	}
	return createJob, err
}

func (r *reconciliation) announceStart(next *nextRun, update v1.CurrentUpdate) {
	if r.stack.Spec.Backend == "" {
		r.warnOfEphemeralState(next.inputs.backend(r.templates.workspace.Spec.Env))
	}
	if r.isDeleted() && next.reason == reasonChanged {
		next.reason = "the Stack is being deleted"
	} else if keys := next.source.ignoredKeys; len(keys) > 0 {
		r.warnf(eventKeysIgnored, "The ConfigMap's key %s holds the whole program, so these have no effect: %s. "+
			"Make it again with `kubectl replace`.", source.PackedKey, strings.Join(keys, ", "))
	}
	r.notef(eventUpdateDetected, "Starting %s as Job %s: %s", titleOf(update.Type, update.Purpose), update.Name, next.reason)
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

// addGitCredentials adds credentials to the request for a git source. If they are unavailable and the source is
// optional, the run goes on without the source.
func (r *reconciliation) addGitCredentials(ctx context.Context, next *nextRun) error {
	fetch := next.source.fetch
	if fetch == nil || fetch.Git == nil {
		return nil
	}
	auth, err := next.values.readGitAuth(ctx)
	if err == nil {
		fetch.Git.Credentials, err = r.gitCredentials(ctx, auth)
	}
	if isStall(err) && fetch.Optional {
		next.source.fetch = nil
		return nil
	}
	return err
}

// isRefusal reports whether the API server rejected a request in a way that a retry will not change.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// explainRefusal turns an error from prepare into a wait or a stall. It takes the run's name out of the message: the
// name differs at each attempt, so every attempt would change the status and send an event.
func (r *reconciliation) explainRefusal(next *nextRun, err error, runName string) error {
	message := strings.ReplaceAll(err.Error(), runName, r.key.Name)
	switch {
	case isStall(err):
		return err
	case job.IsOverQuota(message):
		r.requeueIn(r.Timing.Recheck)
		return r.holdRun(next, v1.Queued, "waiting for room: "+message)
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return r.namespaceTerminating()
	case errors.Is(err, job.ErrTemplate):
		return invalidf("workspaceTemplate.spec.podTemplate: %s", message)
	case apierrors.IsInvalid(err):
		return stallf(v1.SpecInvalid, "%s", message)
	case isRefusal(err):
		return stallf(v1.WorkspaceFailed, "%s", message)
	}
	return errors.New(message)
}
