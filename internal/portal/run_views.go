package portal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/stackyard-dev/stackyard/internal/portal/auth"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

func viewRun(r store.ListedRun) model.Run {
	return model.Run{
		ID: r.ID, Instance: r.Name, InstanceID: r.InstanceID, Team: r.Team, Template: r.Template, Target: r.Target,
		Kind: r.Kind, Summary: r.Summary, Revision: r.Revision, Version: r.Version, Status: r.Status, Phase: r.Phase,
		Stopping: r.Ending != "" && r.EndedAt == 0, Message: r.Message, Comment: r.Comment, Changes: r.Changes,
		Applied: r.HasApplied(), Altered: r.Altered,
		AskedBy: r.AskedBy, DecidedBy: r.DecidedBy, Rollout: r.RolloutID,
		CreatedAt: r.CreatedAt.Time(), StartedAt: r.StartedAt.Time(), EndedAt: r.EndedAt.Time(),
	}
}

// Runs lists the runs that the caller may see, newest first.
func (p *Portal) Runs(ctx context.Context, caller *auth.Caller, query model.RunQuery) (model.Page[model.Run], error) {
	before, err := query.Number()
	if err != nil {
		return model.Page[model.Run]{}, err
	}
	filter := store.RunFilter{Scope: caller.Scope(), GatedTargets: caller.Approves, Status: query.Status, Before: before}
	if query.Instance != "" {
		instance, err := findVisible(ctx, p.store.Reader, caller, query.Instance)
		if err != nil {
			return model.Page[model.Run]{}, err
		}
		filter.InstanceID = instance.ID
	}
	rows, err := p.store.Runs(ctx, filter, query.Size()+1)
	return model.NewPage(query.Paging, rows, viewRun, func(r store.ListedRun) string { return strconv.FormatInt(r.ID, 10) }), err
}

func findVisibleRun(ctx context.Context, reader store.Reader, caller *auth.Caller, id int64) (r *store.Run, instance *store.Instance, err error) {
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
	return viewRun(store.ListedRun{RunRow: r.RunRow, Name: i.Name, Team: i.Team, Template: i.Template, Target: i.Target, Version: revision.Version}), revision, nil
}

func viewVisibleRun(ctx context.Context, reader store.Reader, caller *auth.Caller, id int64) (model.Run, error) {
	r, instance, err := findVisibleRun(ctx, reader, caller, id)
	if err != nil {
		return model.Run{}, err
	}
	view, _, err := describeRun(ctx, reader, r, instance)
	return view, err
}

// viewDisplaced lists the waiting runs that r would supersede.
func (p *Portal) viewDisplaced(ctx context.Context, instance *store.Instance, r *store.Run) ([]model.Run, error) {
	open, err := p.store.OpenRuns(ctx, instance.ID)
	displaced := displacedBy(slices.DeleteFunc(open, func(other store.Run) bool { return !other.Kind.ChangesResources() }), r)
	views := make([]model.Run, len(displaced))
	for i := 0; i < len(views) && err == nil; i++ {
		views[i], _, err = describeRun(ctx, p.store.Reader, &displaced[i], instance)
	}
	return views, err
}

// Run describes one run.
func (p *Portal) Run(ctx context.Context, caller *auth.Caller, id int64) (detail model.RunDetail, err error) {
	r, instance, err := findVisibleRun(ctx, p.store.Reader, caller, id)
	if err != nil {
		return detail, err
	}
	view, revision, err := describeRun(ctx, p.store.Reader, r, instance)
	if err != nil {
		return detail, err
	}
	report, err := p.store.ReportOf(ctx, id)
	if err != nil {
		return detail, err
	}
	cat := p.Catalog()
	detail = model.RunDetail{
		Run: view, Steps: append([]run.Step{}, report.Steps...), OutputChanges: report.OutputChanges, Warnings: report.Warnings, Asked: viewRevision(*revision),
		NeedsApproval: r.Gated || (r.Status == model.RunAwaitingConfirmation && r.Kind.ChangesResources() && needsApproval(cat.Target(instance.Target), report.Steps)),
		Can:           actionsOnRun(cat, caller, r, instance),
	}
	detail.Can.Download = len(report.Files) > 0 && instance.DestroyedAt == 0 && checkMayExport(caller, instance) == nil
	if r.Baseline != 0 && r.Baseline != r.Revision {
		before, err := p.store.Revision(ctx, instance.ID, r.Baseline)
		if err != nil {
			return detail, err
		}
		detail.Before = new(viewRevision(*before))
	}
	if detail.Labels, detail.Order, err = p.labelsOf(ctx, instance, revision); err != nil {
		return detail, err
	}
	if detail.Cause = cmp.Or(r.Terms.Follows, r.Terms.Foresees); r.Kind == model.KindDeploy || r.Kind == model.KindPreview {
		if detail.Consumers, err = p.describeEffects(ctx, caller, r); err != nil {
			return detail, err
		}
	}
	return detail, p.describePeople(ctx, r, instance, revision, &detail)
}

// describePeople fills in who wrote a run's revision, whose runs it would supersede, and who can approve it.
func (p *Portal) describePeople(ctx context.Context, r *store.Run, instance *store.Instance, revision *store.Revision, detail *model.RunDetail) (err error) {
	if r.Kind == model.KindDeploy && r.Revision != r.Baseline {
		detail.Authors, err = auth.NamesOf(ctx, p.store.Reader, revision.AuthorIDs)
	}
	if err == nil && r.Status == model.RunAwaitingConfirmation && r.Kind.ChangesResources() {
		detail.Displaces, err = p.viewDisplaced(ctx, instance, r)
	}
	if err == nil && r.Status.Waiting() && detail.NeedsApproval {
		var anyone bool
		detail.Approvers, anyone, err = auth.Approvers(ctx, p.store.Reader, p.Catalog(), instance, r)
		detail.NoApprover = !anyone
	}
	return err
}

func actionsOnRun(cat *catalog.Catalog, caller *auth.Caller, r *store.Run, instance *store.Instance) model.RunActions {
	controls := checkMayControlRun(caller, r, instance) == nil
	amends := r.Kind == model.KindDeploy && !r.Status.Active() && r.Status != model.RunSucceeded &&
		instance.DestroyedAt == 0 && checkMayEdit(caller, instance) == nil
	decides := r.Status == model.RunAwaitingApproval && caller.RequireApprover(cat, instance) == nil
	return model.RunActions{
		Confirm: controls && r.Status == model.RunAwaitingConfirmation, Cancel: controls && r.EndedAt == 0 && r.Ending == "",
		Kill:    controls && r.EndedAt == 0 && r.Ending != "",
		Approve: decides && !caller.HadPartIn(r), Reject: decides, SeeInstance: caller.Sees(instance.Team),
		End:   caller.Admin && r.EndedAt == 0 && r.Ending != "",
		Amend: amends, Retry: amends && r.Status == model.RunFailed && r.ID > instance.DeployedRun,
		RepairDrift: r.ID == instance.DriftRun && instance.Deployed != 0 && checkMayRefresh(caller, instance) == nil,
		Readopt:     caller.Admin && instance.Adopted && isDiscarded(instance.InstanceRow),
	}
}
