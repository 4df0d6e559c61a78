package operator

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// maxDeadLocks bounds status.deadLocks. A runner releases the dead locks before it takes its own, so only the newest
// can still be held.
const maxDeadLocks = 10

// recordRun stores the result of the run that has ended, and clears CurrentUpdate. It is safe to repeat if saving the
// status fails.
func (r *reconciliation) recordRun(ctx context.Context, ended job.Status) (err error) {
	current := *r.stack.Status.CurrentUpdate
	switch {
	case current.Withdrawn && ended.NoSignOfStart:
	case current.Purpose == v1.ForDrift:
		r.recordDrift(newSideRun(current, ended.Result.Failure), ended.Result.Steps)
	case current.Purpose == v1.ForOutputs:
		err = r.recordOutputs(ctx, current, ended.Result)
	case current.Purpose == v1.ForRepair:
		r.recordRepair(current, ended.Result)
		r.recordLocks(current, ended)
	default:
		err = r.recordOperation(ctx, current, ended)
	}
	if err == nil {
		r.stack.Status.CurrentUpdate = nil
	}
	return err
}

// recordOperation stores the result of the Stack's own operation, or of the preview that makes its plan.
func (r *reconciliation) recordOperation(ctx context.Context, current v1.CurrentUpdate, ended job.Status) error {
	result := &ended.Result
	if err := r.savePins(ctx, current, *result); err != nil {
		return err
	}
	previews := current.Purpose == v1.ForPlan || current.Type == string(run.Preview)
	if previews && result.Failure == nil {
		if err := r.recordPlan(ctx, current, *result); isRefusal(err) && !job.IsOverQuota(err.Error()) {
			result.Failure = &run.Failure{Stage: run.Previewing, Message: err.Error()}
		} else if err != nil {
			return err
		}
	} else if previews && result.Failure.Stage == run.Running {
		// A lost runner is assumed to have changed resources, but a preview cannot have.
		result.Failure.Stage = run.Previewing
	} else if !ended.Reported && result.Failure.Stage == run.Running {
		result.Failure.Interrupted = true
	}
	deploys := current.Type == string(run.Up) && !previews && (result.Failure == nil || result.Failure.Stage == run.Running)
	if deploys {
		if err := r.retainInputs(ctx, current, ended); err != nil {
			return err
		}
	}
	if deploys && result.Failure == nil {
		if err := r.publishOutputs(ctx, current.Name, *result); err != nil {
			return err
		}
	}

	if !previews {
		r.recordLocks(current, ended)
	}
	if !previews || result.Failure != nil {
		r.dropPlanAfterRun(current, *result, ended.Reported)
	}
	if failure := result.Failure; failure == nil || failure.Stage == run.Running || result.Undecided.Count() > 0 {
		r.recordUndecided(current, result.Undecided)
	}
	r.recordFootprint(current, ended, deploys)
	if deploys && result.Failure == nil {
		r.warnOfSharing(ctx)
	}
	if deploys && changedResources(*result) {
		r.invalidateDriftCheck()
	}
	if current.Purpose != v1.ForPlan || result.Failure != nil {
		r.recordLastUpdate(current, *result)
	}
	return nil
}

func (r *reconciliation) recordLastUpdate(current v1.CurrentUpdate, result run.Result) {
	status := &r.stack.Status
	last := &v1.LastUpdate{
		Generation: current.Generation, ReconcileRequest: current.ReconcileRequest, Name: current.Name, Type: current.Type,
		State: v1.Succeeded, LastAttemptedCommit: current.Commit, LastSuccessfulCommit: current.Commit,
		Permalink: result.Permalink, LastResyncTime: metav1.Now().Rfc3339Copy(), Fingerprint: current.Fingerprint,
	}
	if failure := result.Failure; failure != nil {
		before := cmp.Or(status.LastUpdate, &v1.LastUpdate{})
		last.State, last.Stage, last.LastSuccessfulCommit = v1.Failed, string(failure.Stage), before.LastSuccessfulCommit
		last.Message, last.Refusal = shorten(failure.Message+r.adviceFor(failure), maxMessageBytes), string(failure.Refusal)
		last.Interrupted = failure.Interrupted
		if before.State == v1.Failed && changeReason(before, current) == "" {
			last.Failures = before.Failures + 1
		}
	}
	r.announceEnd(last, result)
	status.LastUpdate = last
}

func (r *reconciliation) recordLocks(current v1.CurrentUpdate, ended job.Status) {
	status, failure := &r.stack.Status, ended.Result.Failure
	switch {
	case failure == nil:
		status.DeadLocks = nil
	case ended.Dead && (!ended.Reported || failure.Stage != run.Locking) && failure.Stage != run.Setup:
		// The runner may have left its lock. Even one that gave a result may have failed to reach the backend to unlock.
		status.DeadLocks = append(status.DeadLocks[max(0, len(status.DeadLocks)-maxDeadLocks+1):], current.Lock)
	}
}

func (r *reconciliation) announceEnd(last *v1.LastUpdate, result run.Result) {
	if len(result.Undeclared) > 0 {
		r.warnf(eventUndeclared, "The program does not declare this config, so check its spelling: %s", strings.Join(result.Undeclared, ", "))
	}
	if last.State == v1.Failed {
		if last.Stage == string(run.Locking) {
			r.warnf(eventLocked, "%s", last.Message)
		}
		r.warnf(eventUpdateFailure, "The %s %s failed: %s", last.Type, last.Name, last.Message)
		return
	}
	var changes []string
	for _, step := range sortedKeys(result.Changes) {
		changes = append(changes, fmt.Sprintf("%s %d", step, result.Changes[step]))
	}
	r.notef(eventSucceeded, "The %s %s succeeded: %s", last.Type, last.Name, cmp.Or(strings.Join(changes, ", "), "no changes"))
	if last.Type == string(run.Destroy) {
		r.notef(eventDestroyed, "The resources of stack %s are destroyed", r.stack.Spec.Stack)
	}
	if r.stack.Spec.WorkspaceReclaimPolicy == v1.ReclaimDelete {
		r.notef(eventWorkspaceDeleted, "Deleting Job %s, as workspaceReclaimPolicy asks", last.Name)
	}
}
