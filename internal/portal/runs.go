package portal

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// The kinds of run.
const (
	KindDeploy  = "deploy"
	KindDestroy = "destroy"
	KindRefresh = "refresh"
	KindDrift   = "drift"
	// KindPreview is a rollout's look at one instance.
	KindPreview = "preview"
	KindExport  = "export"
	KindUnlock  = "unlock"
)

// The statuses of a run.
const (
	Queued               = store.Queued
	Running              = store.Running
	AwaitingConfirmation = "awaiting-confirmation"
	AwaitingApproval     = "awaiting-approval"
	Succeeded            = "succeeded"
	Failed               = "failed"
	Cancelled            = "cancelled"
	Rejected             = "rejected"
	// Superseded means that a later request took its place.
	Superseded = "superseded"
)

// The phases of a run. Only in PhaseApply may it change anything.
const (
	PhasePreview = "preview"
	PhaseApply   = "apply"
)

const (
	watchInterval = 200 * time.Millisecond
	eventPageSize = 1000
)

// Run is one request, from its preview through any waiting to its end.
type Run struct {
	ID         int64          `json:"id"`
	Instance   string         `json:"instance"`
	InstanceID string         `json:"instanceId"`
	Team       string         `json:"team"`
	Template   string         `json:"template"`
	Target     string         `json:"target"`
	Kind       string         `json:"kind" enum:"deploy,destroy,refresh,drift,preview,export,unlock"`
	Summary    string         `json:"summary" doc:"Such as: Change version to v2.0.0"`
	Revision   int            `json:"revision"`
	Version    string         `json:"version"`
	Status     string         `json:"status" enum:"queued,running,awaiting-confirmation,awaiting-approval,succeeded,failed,cancelled,rejected,superseded"`
	Phase      string         `json:"phase,omitempty" enum:"preview,apply" doc:"The latest that it has entered"`
	Stopping   bool           `json:"stopping,omitempty" doc:"It was cancelled, and is finishing the steps in flight"`
	Message    string         `json:"message,omitempty" doc:"Why it failed or ended, or the approver's comment"`
	Changes    map[string]int `json:"changes,omitempty" doc:"Its steps, counted by action"`
	AskedBy    string         `json:"askedBy"`
	DecidedBy  string         `json:"decidedBy,omitempty" doc:"Who approved or rejected it"`
	Rollout    int64          `json:"rollout,omitempty"`
	CreatedAt  time.Time      `json:"createdAt"`
	StartedAt  time.Time      `json:"startedAt,omitzero"`
	EndedAt    time.Time      `json:"endedAt,omitzero"`
}

// Active reports whether the run will go on without anyone's help.
func (r Run) Active() bool { return r.Status == Queued || r.Status == Running }

// RunDetail is all about one run but its log.
type RunDetail struct {
	Run
	Steps         []run.Step        `json:"steps" doc:"What its preview found or, once it has applied, what it did"`
	OutputChanges []run.Diff        `json:"outputChanges,omitempty" doc:"What its preview found that it would do to the outputs, until it has applied"`
	Asked         Revision          `json:"asked" doc:"Its revision"`
	Before        *Revision         `json:"before,omitempty" doc:"The revision that had last succeeded, if that is an earlier one"`
	Labels        map[string]string `json:"labels" doc:"The name that the form gives each parameter"`
	NeedsApproval bool              `json:"needsApproval,omitempty" doc:"Its preview calls for a second person"`
	Can           RunActions        `json:"can"`
}

// RunActions is what the caller may do to a run as it stands.
type RunActions struct {
	Confirm     bool `json:"confirm"`
	Approve     bool `json:"approve"`
	Reject      bool `json:"reject"`
	Cancel      bool `json:"cancel"`
	Kill        bool `json:"kill" doc:"Another cancel would end it at once"`
	Download    bool `json:"download" doc:"The project of an export"`
	SeeInstance bool `json:"seeInstance"`
	// Amend is for a deployment that waits or did not succeed: edit the instance with this run's revision as From.
	Amend bool `json:"amend"`
}

// RunQuery picks runs. An empty field picks all.
type RunQuery struct {
	Paging
	Instance string `query:"instance"`
	Status   string `query:"status"`
}

// Event is a line of a run's log, or a resource's progress.
type Event = store.Event

// Progress is a run's next events, and the run as it stood before they were read.
type Progress struct {
	Run    Run     `json:"run"`
	Events []Event `json:"events"`
	More   bool    `json:"more" doc:"More events can be read at once"`
}

func viewRun(r store.ListedRun) Run {
	return Run{
		ID: r.ID, Instance: r.Name, InstanceID: r.InstanceID, Team: r.Team, Template: r.Template, Target: r.Target,
		Kind: r.Kind, Summary: r.Summary, Revision: r.Revision, Version: r.Version, Status: r.Status, Phase: r.Phase,
		Stopping: r.Ending != "" && r.EndedAt == 0, Message: r.Message, Changes: r.Changes,
		AskedBy: r.AskedBy, DecidedBy: r.DecidedBy, Rollout: r.RolloutID,
		CreatedAt: r.CreatedAt.Time(), StartedAt: r.StartedAt.Time(), EndedAt: r.EndedAt.Time(),
	}
}

// Runs lists those that the caller may see, newest first.
func (p *Portal) Runs(ctx context.Context, caller *Caller, query RunQuery) (Page[Run], error) {
	before, err := query.number()
	if err != nil {
		return Page[Run]{}, err
	}
	filter := store.RunFilter{Scope: caller.scope(), GatedTargets: caller.Approves, Status: query.Status, Before: before}
	if query.Instance != "" {
		instance, err := visible(ctx, p.store.Reader, caller, query.Instance)
		if err != nil {
			return Page[Run]{}, err
		}
		filter.InstanceID = instance.ID
	}
	rows, err := p.store.Runs(ctx, filter, query.size()+1)
	return newPage(query.Paging, rows, viewRun, func(r store.ListedRun) string { return strconv.FormatInt(r.ID, 10) }), err
}

func visibleRun(ctx context.Context, reader store.Reader, caller *Caller, id int64) (r *store.Run, instance *store.Instance, err error) {
	if r, instance, err = runAndInstance(ctx, reader, id); errors.Is(err, store.ErrNotFound) || (err == nil && !caller.seesRun(r, instance)) {
		return nil, nil, notFound("Your teams have no run %d. `stackyard run list` shows those that they do.", id)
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

func describeRun(ctx context.Context, reader store.Reader, r *store.Run, i *store.Instance) (Run, *store.Revision, error) {
	revision, err := reader.Revision(ctx, i.ID, r.Revision)
	if err != nil {
		return Run{}, nil, err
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
func (p *Portal) Run(ctx context.Context, caller *Caller, id int64) (detail RunDetail, err error) {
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
	detail = RunDetail{
		Run: view, Steps: append([]run.Step{}, finding.Steps...), OutputChanges: finding.OutputChanges, Asked: viewRevision(*revision),
		NeedsApproval: r.Gated || (r.Status == AwaitingConfirmation && needsApproval(cat.Target(instance.Target), finding.Steps)),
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

func actionsOnRun(cat *catalog.Catalog, caller *Caller, r *store.Run, instance *store.Instance) RunActions {
	steers := mustSteer(caller, r, instance) == nil
	decides := r.Status == AwaitingApproval && caller.mustDecide(cat, instance) == nil
	return RunActions{
		Confirm: steers && r.Status == AwaitingConfirmation, Cancel: steers && r.EndedAt == 0 && r.Ending == "",
		Kill:    steers && r.EndedAt == 0 && r.Ending != "",
		Approve: decides && !caller.hadPartIn(r), Reject: decides, SeeInstance: caller.sees(instance.Team),
		Amend: r.Kind == KindDeploy && !slices.Contains([]string{Queued, Running, Succeeded}, r.Status) &&
			instance.DestroyedAt == 0 && mustEdit(caller, instance) == nil,
	}
}

// Events gives a page of a run's events after a number.
func (p *Portal) Events(ctx context.Context, caller *Caller, id, after int64) (progress Progress, err error) {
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
func (p *Portal) Watch(ctx context.Context, caller *Caller, id, after int64, each func(Progress) error) error {
	for last := (Run{}); ; {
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
		if now.Status == Queued {
			// A long queue has many watchers and little news.
			interval *= 3
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
		if caller, err = p.afresh(ctx, caller); err != nil {
			return err
		}
	}
}
