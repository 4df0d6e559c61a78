package portal

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

const (
	watchInterval = 200 * time.Millisecond
	eventPageSize = 1000
)

func viewRun(r store.ListedRun) model.Run {
	return model.Run{
		ID: r.ID, Instance: r.Name, InstanceID: r.InstanceID, Team: r.Team, Template: r.Template, Target: r.Target,
		Kind: r.Kind, Summary: r.Summary, Revision: r.Revision, Version: r.Version, Status: r.Status, Phase: r.Phase,
		Stopping: r.Ending != "" && r.EndedAt == 0, Message: r.Message, Changes: r.Changes,
		AskedBy: r.AskedBy, DecidedBy: r.DecidedBy, Rollout: r.RolloutID,
		CreatedAt: r.CreatedAt.Time(), StartedAt: r.StartedAt.Time(), EndedAt: r.EndedAt.Time(),
	}
}

// Runs lists those that the caller may see, newest first.
func (p *Portal) Runs(ctx context.Context, caller *auth.Caller, query model.RunQuery) (model.Page[model.Run], error) {
	before, err := query.Number()
	if err != nil {
		return model.Page[model.Run]{}, err
	}
	filter := store.RunFilter{Scope: caller.Scope(), GatedTargets: caller.Approves, Status: query.Status, Before: before}
	if query.Instance != "" {
		instance, err := visible(ctx, p.store.Reader, caller, query.Instance)
		if err != nil {
			return model.Page[model.Run]{}, err
		}
		filter.InstanceID = instance.ID
	}
	rows, err := p.store.Runs(ctx, filter, query.Size()+1)
	return model.NewPage(query.Paging, rows, viewRun, func(r store.ListedRun) string { return strconv.FormatInt(r.ID, 10) }), err
}

func visibleRun(ctx context.Context, reader store.Reader, caller *auth.Caller, id int64) (r *store.Run, instance *store.Instance, err error) {
	if r, instance, err = runAndInstance(ctx, reader, id); errors.Is(err, store.ErrNotFound) || (err == nil && !caller.SeesRun(r, instance)) {
		return nil, nil, model.NotFound("Your teams have no run %d. `stackyard run list` shows those that they do.", id)
	}
	return r, instance, err
}

func runAndInstance(ctx context.Context, reader store.Reader, id int64) (*store.Run, *store.Instance, error) {
	r, err := store.Get[store.Run](ctx, reader, id)
	if err != nil {
		return nil, nil, err
	}
	instance, err := store.Get[store.Instance](ctx, reader, r.InstanceID)
	return r, instance, err
}

func describeRun(ctx context.Context, reader store.Reader, r *store.Run, i *store.Instance) (model.Run, *store.Revision, error) {
	revision, err := reader.Revision(ctx, i.ID, r.Revision)
	if err != nil {
		return model.Run{}, nil, err
	}
	return viewRun(store.ListedRun{Run: *r, Name: i.Name, Team: i.Team, Template: i.Template, Target: i.Target, Version: revision.Version}), revision, nil
}

func findingOf(ctx context.Context, reader store.Reader, runID int64) (*store.Finding, error) {
	finding, err := store.Get[store.Finding](ctx, reader, runID)
	if errors.Is(err, store.ErrNotFound) {
		return &store.Finding{ID: runID}, nil
	}
	return finding, err
}

// Run describes one run.
func (p *Portal) Run(ctx context.Context, caller *auth.Caller, id int64) (detail model.RunDetail, err error) {
	r, instance, err := visibleRun(ctx, p.store.Reader, caller, id)
	if err != nil {
		return detail, err
	}
	view, revision, err := describeRun(ctx, p.store.Reader, r, instance)
	if err != nil {
		return detail, err
	}
	finding, err := findingOf(ctx, p.store.Reader, id)
	if err != nil {
		return detail, err
	}
	cat := p.catalog()
	detail = model.RunDetail{
		Run: view, Steps: append([]run.Step{}, finding.Steps...), OutputChanges: finding.OutputChanges, Asked: viewRevision(*revision),
		NeedsApproval: r.Gated || (r.Status == model.AwaitingConfirmation && needsApproval(cat.Target(instance.Target), finding.Steps)),
		Can:           actionsOnRun(cat, caller, r, instance),
	}
	detail.Can.Download = len(finding.Files) > 0 && instance.DestroyedAt == 0 && mustExport(caller, instance) == nil
	if r.Baseline != 0 && r.Baseline != r.Revision {
		before, err := p.store.Revision(ctx, instance.ID, r.Baseline)
		if err != nil {
			return detail, err
		}
		detail.Before = new(viewRevision(*before))
	}
	detail.Labels, err = p.labelsOf(ctx, instance, revision)
	return detail, err
}

func actionsOnRun(cat *catalog.Catalog, caller *auth.Caller, r *store.Run, instance *store.Instance) model.RunActions {
	steers := mustSteer(caller, r, instance) == nil
	decides := r.Status == model.AwaitingApproval && caller.MustDecide(cat, instance) == nil
	return model.RunActions{
		Confirm: steers && r.Status == model.AwaitingConfirmation, Cancel: steers && r.EndedAt == 0 && r.Ending == "",
		Kill:    steers && r.EndedAt == 0 && r.Ending != "",
		Approve: decides && !caller.HadPartIn(r), Reject: decides, SeeInstance: caller.Sees(instance.Team),
		Amend: r.Kind == model.KindDeploy && !slices.Contains([]string{model.Queued, model.Running, model.Succeeded}, r.Status) &&
			instance.DestroyedAt == 0 && mustEdit(caller, instance) == nil,
	}
}

// Events gives a page of a run's events after a number.
func (p *Portal) Events(ctx context.Context, caller *auth.Caller, id, after int64) (progress model.Progress, err error) {
	r, instance, err := visibleRun(ctx, p.store.Reader, caller, id)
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

// Watch calls each at once, and then whenever a run has news, until it is no longer Active and every event has been given.
// It reads the database, so any replica can follow any run.
func (p *Portal) Watch(ctx context.Context, caller *auth.Caller, id, after int64, each func(model.Progress) error) error {
	for last := (model.Run{}); ; {
		progress, err := p.Events(ctx, caller, id, after)
		if err != nil {
			return err
		}
		now := progress.Run
		if len(progress.Events) > 0 || now.Status != last.Status || now.Phase != last.Phase || now.Stopping != last.Stopping {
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
		if now.Status == model.Queued {
			// A long queue has many watchers and little news.
			interval *= 3
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
		if caller, err = p.People.Afresh(ctx, caller); err != nil {
			return err
		}
	}
}
