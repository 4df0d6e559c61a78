package operator

import (
	"context"
	"fmt"
	"time"

	v1 "github.com/stackyard-dev/stackyard/api/v1"
	"github.com/stackyard-dev/stackyard/internal/executor/job"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// follow looks at the run in flight. It clears CurrentUpdate once the run has ended.
func (p *pass) follow(ctx context.Context) error {
	current := p.stack.Status.CurrentUpdate
	if current == nil {
		return nil
	}
	key := p.named(current.Name)
	status, err := p.jobs.Observe(ctx, key)
	if err != nil {
		return err
	}
	switch status.Phase {
	case job.Starting:
		return p.awaitStart(ctx, status)
	case job.Running:
		p.markRunning()
		p.wakeIn(p.Timing.Recheck)
		return p.cancelIfIdle(ctx, status.Since)
	}
	// We saw for ourselves that this runner had not started.
	if current.Abandoned != "" && status.NoTrace {
		status.Result.Failure = &run.Failure{Stage: run.Setup, Message: current.Abandoned}
	}
	return p.record(ctx, status)
}

func (p *pass) markRunning() {
	if current := p.stack.Status.CurrentUpdate; !isUpkeep(current.Purpose) {
		p.markReconciling(v1.StackProcessing, fmt.Sprintf("%s is running as Job %s", titleOf(current.Type, current.Purpose), current.Name))
	}
}

// startingPoll is short, since some obstacles show only as events, which nothing watches.
func (p *pass) startingPoll() time.Duration { return min(p.Timing.Recheck, 5*time.Second) }

// awaitStart reports what keeps a runner from starting. Only such a run is ever replaced, never one that is at work.
func (p *pass) awaitStart(ctx context.Context, status job.Status) error {
	current := p.stack.Status.CurrentUpdate
	p.wakeIn(p.startingPoll())
	if current.Abandoned == "" && status.Obstacle != "" && p.givesUp(status) {
		current.Abandoned, current.Withdrawn = "the runner could not start: "+shorten(status.Obstacle, messageBytes), status.NoRoom
	}
	obstacle := status.Obstacle
	if p.isDeleted() && current.Type == string(run.Destroy) {
		obstacle += "\n" + adviceAbandon
	}
	switch {
	case current.Abandoned != "":
		// Saved first, or the missing Job would pass for a run that vanished.
		if err := p.save(ctx); err != nil {
			return err
		}
		return p.jobs.Stop(ctx, p.named(current.Name))
	case isUpkeep(current.Purpose):
	case status.NoRoom:
		p.markReconciling(v1.Queued, fmt.Sprintf("Job %s is waiting for room: %s", current.Name, obstacle))
	case status.Stuck:
		p.stall(&stall{reason: v1.WorkspaceFailed, message: fmt.Sprintf("Job %s cannot start: %s", current.Name, obstacle)})
	case status.Obstacle != "":
		p.markReconciling(v1.StackProcessing, fmt.Sprintf("Job %s is waiting to start: %s", current.Name, obstacle))
	default:
		p.markRunning()
	}
	return nil
}

// givesUp reports whether a run that cannot start should go. One that only lacks room waits for as long as it keeps no one else waiting.
func (p *pass) givesUp(status job.Status) bool {
	current, waited := p.stack.Status.CurrentUpdate, time.Since(status.Since)
	someoneWaits, poorerWaits := p.queue.rivals(p.key)
	return current.Generation != p.stack.Generation || current.ReconcileRequest != requestOf(p.stack) || p.stack.Spec.Suspend ||
		(waited > p.Timing.Patience && poorerWaits) || (waited > p.Timing.StartLimit && (someoneWaits || !status.NoRoom))
}

func (p *pass) cancelIfIdle(ctx context.Context, started time.Time) error {
	limit := p.templates.update.Spec.IdleTimeout.Duration
	if limit <= 0 {
		return nil
	}
	p.wakeIn(limit)
	if time.Since(started) < limit {
		return nil
	}
	key := p.named(p.stack.Status.CurrentUpdate.Name)
	if silent, err := p.jobs.IsSilent(ctx, key, limit); err != nil || !silent {
		return err
	}
	return p.jobs.Expire(ctx, key, fmt.Sprintf("the runner wrote nothing for the idleTimeout of %s", limit))
}
