package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// errBegun means that a runner passed the gate although starting it reported an error.
var errBegun = errors.New("its runner began although starting it failed; the next claim re-attaches")

// runPhase starts a runner, or re-attaches to one that has begun this phase. It follows the runner, and records its outcome.
func (d *Dispatcher) runPhase(ctx context.Context, held claim) error {
	defer d.Wake()
	var r store.Run
	var launch *executor.Launch
	var abandoned string
	err := d.writeFenced(ctx, held, func(tx *store.Tx, current *store.Run) (err error) {
		if !current.Begun {
			abandoned = current.Handle
			launch, err = d.rules.PrepareLaunch(ctx, tx, current)
		}
		r = *current
		return err
	})
	if err != nil {
		return err
	}
	d.removeRunner(ctx, abandoned)
	if r.Status != model.RunRunning {
		return nil
	}
	instance, err := store.Get[store.Instance](ctx, d.Store.Reader, r.InstanceID)
	if err != nil {
		return err
	}
	log := d.Log.With("run", r.ID, "instance", instance.Name, "kind", r.Kind, "phase", r.Phase)
	if launch == nil {
		log.Info("re-attaching to a runner")
	} else if err := d.Runners.Start(ctx, r.Handle, *launch); err != nil {
		log.Error("starting a runner", "error", err)
		return d.finish(ctx, held, &r, executor.Lost(run.Setup, true, "Its runner could not be started: "+err.Error()), false)
	} else {
		log.Info("started a runner")
	}
	began := time.Now()
	outcome, err := d.follow(ctx, held, &r)
	if err != nil {
		return err
	}
	if err := d.finish(ctx, held, &r, outcome, true); err != nil {
		return err
	}
	result := model.RunSucceeded
	if outcome.Result.Failure != nil {
		result = model.RunFailed
	}
	d.Observe(string(r.Kind), string(r.Phase), string(result), time.Since(began))
	log.Info("a runner ended", "result", result, "reported", outcome.Reported)
	return nil
}

// finish records an outcome, and removes the runner's files or Job.
func (d *Dispatcher) finish(ctx context.Context, held claim, r *store.Run, outcome executor.Outcome, started bool) error {
	record, err := d.rules.Finish(ctx, r, outcome)
	if err != nil {
		return err
	}
	err = d.writeFenced(ctx, held, func(tx *store.Tx, current *store.Run) error {
		if current.Begun && !started {
			return errBegun
		}
		return record(tx, current)
	})
	if err == nil {
		d.Wake()
		d.removeRunner(ctx, r.Handle)
	}
	return err
}

// removeRunner ignores the cancellation of ctx, since the claim ends as soon as the outcome is recorded.
func (d *Dispatcher) removeRunner(ctx context.Context, handle string) {
	if handle == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	err := d.Runners.Remove(ctx, handle)
	if err == nil {
		err = d.Store.Write(ctx, func(tx *store.Tx) error { return tx.DropRunner(ctx, handle) })
	}
	if err != nil {
		d.Log.Warn("removing what a runner left; it will be tried again", "handle", handle, "error", err)
	}
}

// RemoveFinishedRunners removes the runners that a replica failed to remove, or died before removing.
func (d *Dispatcher) RemoveFinishedRunners(ctx context.Context) error {
	handles, err := d.Store.FinishedRunners(ctx)
	for i := 0; i < len(handles) && ctx.Err() == nil; i++ {
		d.removeRunner(ctx, handles[i])
	}
	return err
}
