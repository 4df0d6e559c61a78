package operator

import (
	"context"
	"fmt"
	"time"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// observeRun checks the Job of the run in flight. Once the run has ended, it records the result and clears CurrentUpdate.
func (r *reconciliation) observeRun(ctx context.Context) error {
	current := r.stack.Status.CurrentUpdate
	if current == nil {
		return nil
	}
	key := r.objectKey(current.Name)
	status, err := r.jobs.Observe(ctx, key)
	if err != nil {
		return err
	}
	switch status.Phase {
	case job.Starting:
		return r.awaitStart(ctx, status)
	case job.Running:
		r.markRunning()
		r.requeueIn(r.Timing.Recheck)
		return r.cancelIfIdle(ctx, status.Since)
	}
	// The operator abandoned this run before its runner started, so it failed in setup and changed nothing.
	if current.Abandoned != "" && status.NoSignOfStart {
		status.Result.Failure = &run.Failure{Stage: run.Setup, Message: current.Abandoned}
	}
	return r.recordRun(ctx, status)
}

func (r *reconciliation) markRunning() {
	if current := r.stack.Status.CurrentUpdate; !isMaintenance(current.Purpose) {
		r.markReconciling(v1.StackProcessing, fmt.Sprintf("%s is running as Job %s", titleOf(current.Type, current.Purpose), current.Name))
	}
}

// startPollInterval is short, because some obstacles to a start show only as Kubernetes events, which the operator does
// not watch.
func (r *reconciliation) startPollInterval() time.Duration {
	return min(r.Timing.Recheck, 5*time.Second)
}

// awaitStart reports what keeps a runner from starting, and abandons the run if need be. A runner that has started is
// never abandoned.
func (r *reconciliation) awaitStart(ctx context.Context, status job.Status) error {
	current := r.stack.Status.CurrentUpdate
	r.requeueIn(r.startPollInterval())
	if current.Abandoned == "" && status.Obstacle != "" && r.shouldAbandon(status) {
		current.Abandoned, current.Withdrawn = "the runner could not start: "+shorten(status.Obstacle, maxMessageBytes), status.NoCapacity
	}
	obstacle := status.Obstacle
	if r.isDeleted() && current.Type == string(run.Destroy) {
		obstacle += "\n" + adviceAbandon
	}
	switch {
	case current.Abandoned != "":
		// Save before deleting the Job, or the next reconciliation would take the run for one that vanished.
		if err := r.saveStatus(ctx); err != nil {
			return err
		}
		return r.jobs.Stop(ctx, r.objectKey(current.Name))
	case isMaintenance(current.Purpose):
	case status.NoCapacity:
		r.markReconciling(v1.Queued, fmt.Sprintf("Job %s is waiting for room: %s", current.Name, obstacle))
	case status.Stuck:
		r.reportStall(&stallError{reason: v1.WorkspaceFailed, message: fmt.Sprintf("Job %s cannot start: %s", current.Name, obstacle)})
	case status.Obstacle != "":
		r.markReconciling(v1.StackProcessing, fmt.Sprintf("Job %s is waiting to start: %s", current.Name, obstacle))
	default:
		r.markRunning()
	}
	return nil
}

// shouldAbandon reports whether to give up a run that cannot start. A run that only lacks capacity keeps waiting,
// unless another Stack needs its place in the queue.
func (r *reconciliation) shouldAbandon(status job.Status) bool {
	current, waited := r.stack.Status.CurrentUpdate, time.Since(status.Since)
	anyWaits, lighterNamespaceWaits := r.queue.waiters(r.key)
	return current.Generation != r.stack.Generation || current.ReconcileRequest != reconcileRequestOf(r.stack) || r.stack.Spec.Suspend ||
		(waited > r.Timing.StuckTimeout && lighterNamespaceWaits) || (waited > r.Timing.StartTimeout && (anyWaits || !status.NoCapacity))
}

func (r *reconciliation) cancelIfIdle(ctx context.Context, started time.Time) error {
	limit := r.templates.update.Spec.IdleTimeout.Duration
	if limit <= 0 {
		return nil
	}
	r.requeueIn(limit)
	if time.Since(started) < limit {
		return nil
	}
	key := r.objectKey(r.stack.Status.CurrentUpdate.Name)
	if silent, err := r.jobs.IsSilent(ctx, key, limit); err != nil || !silent {
		return err
	}
	return r.jobs.Expire(ctx, key, fmt.Sprintf("the runner wrote nothing for the idleTimeout of %s", limit))
}
