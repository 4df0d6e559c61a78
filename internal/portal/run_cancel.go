package portal

import (
	"context"
	"time"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// Cancel ends a run. A run that is applying first finishes the steps in flight.
// If the run is already stopping, Cancel kills its runner, and those steps stay pending in the state.
func (p *Portal) Cancel(ctx context.Context, caller *auth.Caller, id int64) (model.Run, error) {
	return p.cancel(ctx, caller, id, true)
}

// CancelGently is Cancel without the kill, for a button that may be pressed twice.
func (p *Portal) CancelGently(ctx context.Context, caller *auth.Caller, id int64) (model.Run, error) {
	return p.cancel(ctx, caller, id, false)
}

func (p *Portal) cancel(ctx context.Context, caller *auth.Caller, id int64, mayKill bool) (model.Run, error) {
	var handleToKill string
	view, err := p.updateAndViewRun(ctx, caller, id, func(t *InstanceTx, r *store.Run) error {
		if err := checkMayControlRun(caller, r, t.instance); err != nil {
			return err
		}
		isStopping := r.Ending != "" && r.EndedAt == 0
		switch {
		case isStopping && mayKill && r.Handle != "":
			handleToKill = r.Handle
			return t.audit(caller, "killed", id, r.Summary)
		case isStopping || r.Status == model.RunCancelled:
			return nil
		case r.EndedAt != 0:
			return model.Conflict("Run %d has already ended: its status is %s.", id, r.Status)
		}
		if err := t.audit(caller, "cancelled", id, r.Summary); err != nil {
			return err
		}
		return t.Stop(r, model.RunCancelled, "Cancelled by "+caller.Name+".")
	})
	if err != nil || handleToKill == "" {
		return view, err
	}
	if err := p.options.Runners.Kill(context.WithoutCancel(ctx), handleToKill); err != nil {
		p.log.Error("killing a runner", "run", id, "error", err)
		return view, model.Conflict("The runner of run %d could not be ended. Try again, or have an administrator force the run to end.", id)
	}
	return view, nil
}

// killTimeout is how long End waits for a runner to be killed, and for the replica that holds the run to record that.
const killTimeout = 10 * time.Second

// End forces a run to end, even if its runner cannot be reached. Such a runner may still be at work, so the stack stays locked.
func (p *Portal) End(ctx context.Context, caller *auth.Caller, id int64) (model.Run, error) {
	var handle string
	view, err := p.updateAndViewRun(ctx, caller, id, func(t *InstanceTx, r *store.Run) error {
		if err := caller.RequireAdmin("force a run to end"); err != nil || r.EndedAt != 0 {
			return err
		}
		if err := t.audit(caller, "forced", id, r.Summary); err != nil {
			return err
		}
		handle = r.Handle
		return t.Stop(r, model.RunCancelled, "Forced to end by "+caller.Name+".")
	})
	if err != nil || !view.Active() {
		return view, err
	}
	ctx = context.WithoutCancel(ctx)
	if ended := p.killAndAwait(ctx, id, handle); !ended {
		p.log.Warn("ending a run whose runner may still be at work", "run", id, "handle", handle)
	}
	return p.updateAndViewRun(ctx, caller, id, func(t *InstanceTx, r *store.Run) error {
		if r.EndedAt != 0 {
			return nil
		}
		r.Message += " Its runner did not answer. Once that is known to be gone, an administrator can unlock the instance."
		return t.finish(r, executor.Lost(run.Running, false, r.Message))
	})
}

// killAndAwait kills a run's runner, and reports whether the run then ended within killTimeout.
func (p *Portal) killAndAwait(ctx context.Context, id int64, handle string) bool {
	ctx, stop := context.WithTimeout(ctx, killTimeout)
	defer stop()
	if handle != "" && p.options.Runners.Kill(ctx, handle) != nil {
		return false
	}
	for executor.Pause(ctx, watchInterval) == nil {
		if r, err := store.Get[store.Run](ctx, p.store.Reader, id); err == nil && r.EndedAt != 0 {
			return true
		}
	}
	return false
}
