package portal

import (
	"context"
	"errors"
	"time"

	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// errBegun means that a runner which was given up on has begun after all.
var errBegun = errors.New("its runner began although starting it failed; the next claim re-attaches")

// work starts a runner, unless one has begun for this phase, follows it, and records how it ended.
func (p *Portal) work(ctx context.Context, held claim) error {
	var r store.Run
	var instance store.Instance
	var launch *executor.Launch
	var abandoned string
	err := p.editHeld(ctx, held, func(e *edit, current *store.Run) (err error) {
		if !current.Begun {
			abandoned = current.Handle
			launch, err = e.attempt(current)
		}
		r, instance = *current, *e.instance
		return err
	})
	if err != nil {
		return err
	}
	p.removeRunner(ctx, abandoned)
	if r.Status != model.Running {
		return nil
	}
	log := p.log.With("run", r.ID, "instance", instance.Name, "kind", r.Kind, "phase", r.Phase)
	if launch == nil {
		log.Info("re-attaching to a runner")
	} else if startErr := p.options.Runners.Start(ctx, r.Handle, *launch); startErr != nil {
		log.Error("starting a runner", "error", startErr)
		defer func() {
			if err == nil {
				p.removeRunner(ctx, r.Handle)
			}
		}()
		err = p.editHeld(ctx, held, func(e *edit, current *store.Run) error {
			if current.Begun {
				return errBegun
			}
			return e.fail(current, "Its runner could not be started: "+startErr.Error())
		})
		return err
	} else {
		log.Info("started a runner")
	}
	began := time.Now()
	outcome, err := p.follow(ctx, held, &r, &instance)
	if err != nil {
		return err
	}
	if err := p.finish(ctx, held, &r, &instance, outcome); err != nil {
		return err
	}
	result := model.Succeeded
	if outcome.Result.Failure != nil {
		result = model.Failed
	}
	p.options.Observe(r.Kind, r.Phase, result, time.Since(began))
	log.Info("a runner ended", "result", result, "reported", outcome.Reported)
	p.removeRunner(ctx, r.Handle)
	return nil
}

// removeRunner goes on although the claim has ended, as it has once its run is recorded.
func (p *Portal) removeRunner(ctx context.Context, handle string) {
	if handle == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	err := p.options.Runners.Remove(ctx, handle)
	if err == nil {
		err = p.store.Write(ctx, func(tx *store.Tx) error { return tx.DropRunner(ctx, handle) })
	}
	if err != nil {
		p.log.Warn("removing what a runner left; it will be tried again", "handle", handle, "error", err)
	}
}

// removeSpentRunners sees to those that a server failed to remove, or died before removing.
func (p *Portal) removeSpentRunners(ctx context.Context) error {
	handles, err := p.store.SpentRunners(ctx)
	for i := 0; i < len(handles) && ctx.Err() == nil; i++ {
		p.removeRunner(ctx, handles[i])
	}
	return err
}
