package portal

import (
	"context"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
)

const (
	watchInterval = 200 * time.Millisecond
	eventPageSize = 1000
)

// Events returns a page of a run's events, starting after the event numbered after.
func (p *Portal) Events(ctx context.Context, caller *auth.Caller, id, after int64) (progress model.Progress, err error) {
	r, instance, err := findVisibleRun(ctx, p.store.Reader, caller, id)
	if err != nil {
		return progress, err
	}
	if progress.Run, _, err = describeRun(ctx, p.store.Reader, r, instance); err != nil {
		return progress, err
	}
	events, err := p.store.Events(ctx, id, after, eventPageSize)
	progress.Events, progress.More = events, len(events) == eventPageSize
	return progress, err
}

// Watch calls each immediately, and again whenever the run has new events or a new status. It returns once the run is no
// longer Active and all events have been delivered. It polls the database, so any replica can watch any run.
func (p *Portal) Watch(ctx context.Context, caller *auth.Caller, id, after int64, each func(model.Progress) error) error {
	for last := (model.Run{}); ; {
		progress, err := p.Events(ctx, caller, id, after)
		if err != nil {
			return err
		}
		now := progress.Run
		if len(progress.Events) > 0 || now.Status != last.Status || now.Phase != last.Phase || now.Stopping != last.Stopping || now.Applied != last.Applied {
			if err := each(progress); err != nil {
				return err
			}
		}
		if last = now; len(progress.Events) > 0 {
			after = progress.Events[len(progress.Events)-1].Number
		}
		if progress.More {
			continue
		}
		if !now.Active() {
			return nil
		}
		interval := watchInterval
		if now.Status == model.RunQueued {
			// Poll less often: a long queue has many watchers and few changes.
			interval *= 3
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
		if caller, err = p.Auth.Reload(ctx, caller); err != nil {
			return err
		}
	}
}
