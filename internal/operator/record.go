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

// deadLocksKept bounds the list. A runner releases the dead locks before it takes its own, so only the newest can be left.
const deadLocksKept = 10

// record takes in the end of the run in flight. Until the status is saved, it can be repeated.
func (p *pass) record(ctx context.Context, ended job.Status) (err error) {
	current := *p.stack.Status.CurrentUpdate
	switch {
	case current.Withdrawn && ended.NoTrace:
	case current.Purpose == v1.ForDrift:
		p.recordDrift(newSideRun(current, ended.Result.Failure), ended.Result.Steps)
	case current.Purpose == v1.ForOutputs:
		err = p.recordOutputs(ctx, current, ended.Result)
	case current.Purpose == v1.ForRepair:
		p.recordRepair(current, ended.Result)
		p.recordLocks(current, ended)
	default:
		err = p.recordOperation(ctx, current, ended)
	}
	if err == nil {
		p.stack.Status.CurrentUpdate = nil
	}
	return err
}

// recordOperation follows the Stack's operation, or the preview of its plan.
func (p *pass) recordOperation(ctx context.Context, current v1.CurrentUpdate, ended job.Status) error {
	result := &ended.Result
	if err := p.keepPins(ctx, current, *result); err != nil {
		return err
	}
	previews := current.Purpose == v1.ForPlan || current.Type == string(run.Preview)
	if previews && result.Failure == nil {
		if err := p.keepPlan(ctx, current, *result); isRefusal(err) && !job.IsOverQuota(err.Error()) {
			result.Failure = &run.Failure{Stage: run.Previewing, Message: err.Error()}
		} else if err != nil {
			return err
		}
	} else if previews && result.Failure.Stage == run.Running {
		// A runner that is lost counts as having run, but this one could change nothing.
		result.Failure.Stage = run.Previewing
	} else if !ended.Reported && result.Failure.Stage == run.Running {
		result.Failure.Interrupted = true
	}
	deploys := current.Type == string(run.Up) && !previews && (result.Failure == nil || result.Failure.Stage == run.Running)
	if deploys {
		if err := p.retainInputs(ctx, current, ended); err != nil {
			return err
		}
	}
	if deploys && result.Failure == nil {
		if err := p.publishOutputs(ctx, current.Name, *result); err != nil {
			return err
		}
	}

	if !previews {
		p.recordLocks(current, ended)
	}
	if !previews || result.Failure != nil {
		p.settlePlan(current, *result, ended.Reported)
	}
	if failure := result.Failure; failure == nil || failure.Stage == run.Running || result.Undecided.Count() > 0 {
		p.recordUndecided(current, result.Undecided)
	}
	p.recordFootprint(current, ended, deploys)
	if deploys && result.Failure == nil {
		p.warnOfSharing(ctx)
	}
	if deploys && hasChanged(*result) {
		p.reviewDrift()
	}
	if current.Purpose != v1.ForPlan || result.Failure != nil {
		p.recordLastUpdate(current, *result)
	}
	return nil
}

func (p *pass) recordLastUpdate(current v1.CurrentUpdate, result run.Result) {
	status := &p.stack.Status
	last := &v1.LastUpdate{
		Generation: current.Generation, ReconcileRequest: current.ReconcileRequest, Name: current.Name, Type: current.Type,
		State: v1.Succeeded, LastAttemptedCommit: current.Commit, LastSuccessfulCommit: current.Commit,
		Permalink: result.Permalink, LastResyncTime: metav1.Now().Rfc3339Copy(), Fingerprint: current.Fingerprint,
	}
	if failure := result.Failure; failure != nil {
		before := cmp.Or(status.LastUpdate, &v1.LastUpdate{})
		last.State, last.Stage, last.LastSuccessfulCommit = v1.Failed, string(failure.Stage), before.LastSuccessfulCommit
		last.Message, last.Refusal = shorten(failure.Message+p.advise(failure), messageBytes), string(failure.Refusal)
		last.Interrupted = failure.Interrupted
		if before.State == v1.Failed && news(before, current) == "" {
			last.Failures = before.Failures + 1
		}
	}
	p.announce(last, result)
	status.LastUpdate = last
}

func (p *pass) recordLocks(current v1.CurrentUpdate, ended job.Status) {
	status, failure := &p.stack.Status, ended.Result.Failure
	switch {
	case failure == nil:
		status.DeadLocks = nil
	case ended.Dead && (!ended.Reported || failure.Stage != run.Locking) && failure.Stage != run.Setup:
		// A runner that reported may still have failed to reach the backend to unlock.
		status.DeadLocks = append(status.DeadLocks[max(0, len(status.DeadLocks)-deadLocksKept+1):], current.Lock)
	}
}

func (p *pass) announce(last *v1.LastUpdate, result run.Result) {
	if len(result.Undeclared) > 0 {
		p.warnf(eventUndeclared, "The program does not declare this config, so check its spelling: %s", strings.Join(result.Undeclared, ", "))
	}
	if last.State == v1.Failed {
		if last.Stage == string(run.Locking) {
			p.warnf(eventLocked, "%s", last.Message)
		}
		p.warnf(eventUpdateFailure, "The %s %s failed: %s", last.Type, last.Name, last.Message)
		return
	}
	var changes []string
	for _, step := range sortedKeys(result.Changes) {
		changes = append(changes, fmt.Sprintf("%s %d", step, result.Changes[step]))
	}
	p.notef(eventSucceeded, "The %s %s succeeded: %s", last.Type, last.Name, cmp.Or(strings.Join(changes, ", "), "no changes"))
	if last.Type == string(run.Destroy) {
		p.notef(eventDestroyed, "The resources of stack %s are destroyed", p.stack.Spec.Stack)
	}
	if p.stack.Spec.WorkspaceReclaimPolicy == v1.ReclaimDelete {
		p.notef(eventWorkspaceDeleted, "Deleting Job %s, as workspaceReclaimPolicy asks", last.Name)
	}
}
