package store

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// RunRow is the part of a run that lists show. It is not a Record, so that it cannot be stored over the whole run.
type RunRow struct {
	ID         int64
	InstanceID string
	Kind       model.RunKind
	Revision   int
	Status     model.RunStatus
	Phase      model.Phase
	// Begun means that this phase's runner has passed the gate: see portal.Portal.Begin.
	Begun bool
	// Altered means that the run did not succeed, and has changed real resources or may have.
	Altered bool
	// Ending is the status that a running run has been told to end with.
	Ending                                        model.RunStatus
	RolloutID                                     int64
	AskedBy, Summary, Message, DecidedBy, Comment string
	Changes                                       Map[int]

	CreatedAt, StartedAt, EndedAt Time
}

// HasApplied reports whether the run's apply has begun, so that it may have changed the stack.
func (r RunRow) HasApplied() bool { return r.Phase == model.PhaseApply && r.Begun }

// Run is one request, from its preview through any waiting to its end.
type Run struct {
	RunRow
	Terms Terms
	// Baseline is the revision that was deployed when the run was previewed.
	Baseline int
	// Settings has a sealed digest of each of the target's plain variables at the time of the preview.
	Settings []byte
	// Background runs are queued behind those that a person is waiting for.
	Background bool
	// Confirmed means that the run goes on after its preview. Gated means that it needed approval.
	Confirmed, Previewed, Gated bool
	// RequestKey makes a repeated request find this run.
	RequestKey string
	// AskerIDs are the people who had a part in the request, and so may not approve it.
	AskerIDs List[string]

	// Fence is the fencing token. It grows with each claim, and only the latest claim may write.
	Fence      int64
	LeaseUntil Time
	// Attempt is the current runner's name, which its stack lock also has. Handle finds it through executor.Runners.
	// TokenHash is the hash of the token that it must show at the gate.
	Attempt, Handle, TokenHash string
	ResultKey                  []byte
	// FirstEvent is the number of the present runner's first event.
	FirstEvent int64
}

// Terms are the options of a run's request.
type Terms struct {
	// Preview means that the run is to stop after its preview, until it is confirmed.
	Preview       bool           `json:"preview,omitempty"`
	AllowRemovals bool           `json:"allowRemovals,omitempty"`
	Displace      []int64        `json:"displace,omitempty"`
	GoesBackTo    int            `json:"goesBackTo,omitempty"`
	RepairDrift   bool           `json:"repairDrift,omitempty"`
	Replace       []run.Resource `json:"replace,omitempty"`
	Repairs       run.Repairs    `json:"repairs,omitzero"`
	// Foresees is set on a consumer's preview. It is the producer's run whose effect is being previewed.
	Foresees int64 `json:"foresees,omitempty"`
	// Follows is set on a consumer's deployment. It is the producer's run whose outputs are being taken.
	// Agreed has the removals that were confirmed together with that run.
	Follows int64    `json:"follows,omitempty"`
	Agreed  []string `json:"agreed,omitempty"`
	// CopyOf names the instance that a new one's values were copied from.
	CopyOf string `json:"copyOf,omitempty"`
}

// Value implements driver.Valuer.
func (t Terms) Value() (driver.Value, error) { return toJSON(t) }

// Scan implements sql.Scanner.
func (t *Terms) Scan(stored any) error { return fromJSON(stored, t) }

func (Run) table() string { return "runs" }

// Report holds the large fields of a run. Its ID is the run's.
type Report struct {
	ID            int64
	Steps         List[run.Step]
	OutputChanges List[run.Diff]
	Warnings      List[run.Warning]
	Plan, Files   []byte
	// Outputs are the sealed outputs that a preview expects. They are empty if none changes.
	Outputs []byte
}

func (Report) table() string { return "findings" }

// ReportOf returns an empty report for a run that has had no runner.
func (r Reader) ReportOf(ctx context.Context, runID int64) (*Report, error) {
	report, err := Get[Report](ctx, r, runID)
	if errors.Is(err, ErrNotFound) {
		return &Report{ID: runID}, nil
	}
	return report, err
}

// RunWithReport returns a run and its report, or ErrNotFound.
func (r Reader) RunWithReport(ctx context.Context, id int64) (*Run, *Report, error) {
	found, err := Get[Run](ctx, r, id)
	if err != nil {
		return nil, nil, err
	}
	report, err := r.ReportOf(ctx, id)
	return found, report, err
}

// RunOfRequest returns the run that a request made.
func (r Reader) RunOfRequest(ctx context.Context, key string) (*Run, error) {
	return first[Run](ctx, r, `request_key = ? AND request_key <> ''`, key)
}

// OpenRuns returns an instance's runs that have not ended, oldest first.
func (r Reader) OpenRuns(ctx context.Context, instanceID string) ([]Run, error) {
	return all[Run](ctx, r, `SELECT * FROM runs WHERE instance_id = ? AND ended_at = 0 ORDER BY id`, instanceID)
}

// RunFilter filters runs. An empty field matches every run.
type RunFilter struct {
	Scope Scope
	// GatedTargets adds to Scope the runs that needed approval on these targets.
	GatedTargets []string
	InstanceID   string
	Status       model.RunStatus
	// OpenOrLast keeps only InstanceID's open runs, and this many of its newest.
	OpenOrLast int
	// Before is the ID of the last run on the previous page.
	Before        int64
	CreatedBefore Time
}

// ListedRun is a run with what a list shows of its instance.
type ListedRun struct {
	RunRow
	Name, Team, Template, Target, Version string
}

var runRowColumns = sync.OnceValue(func() string { return columnsOf[RunRow]("runs.") })

// Runs returns a page of runs, newest first.
func (r Reader) Runs(ctx context.Context, filter RunFilter, limit int) ([]ListedRun, error) {
	var c conditions
	if !filter.Scope.All {
		teams, args := in("team", filter.Scope.Teams)
		targets, more := in("target", filter.GatedTargets)
		c.add("("+teams+" OR (gated AND "+targets+"))", append(args, more...)...)
	}
	c.addIfSet("runs.instance_id = ?", filter.InstanceID)
	c.addIfSet("runs.status = ?", filter.Status)
	if filter.OpenOrLast > 0 {
		newest := fmt.Sprintf("SELECT id FROM runs WHERE instance_id = ? ORDER BY id DESC LIMIT %d", filter.OpenOrLast)
		c.add("(ended_at = 0 OR runs.id IN ("+newest+"))", filter.InstanceID)
	}
	c.addIfSet("runs.id < ?", filter.Before)
	c.addIfSet("runs.created_at < ?", filter.CreatedBefore)
	return all[ListedRun](ctx, r, `SELECT `+runRowColumns()+`, name, team, template, target, revisions.version FROM runs
		JOIN instances ON instances.id = runs.instance_id
		JOIN revisions ON revisions.instance_id = runs.instance_id AND number = revision`+c.String()+`
		ORDER BY runs.id DESC LIMIT ?`, append(c.args, limit)...)
}

// CountRuns counts the runs of one status.
func (r Reader) CountRuns(ctx context.Context, status model.RunStatus) (int, error) {
	return one[int](ctx, r, `SELECT COUNT(*) FROM runs WHERE status = ?`, status)
}

// Claimable returns a run whose lease has run out or, if fewer than limit are running, the next in the queue.
// An instance has one running run at a time. Applies go first, before their previews go stale, and background runs last.
func (r Reader) Claimable(ctx context.Context, limit int) (*Run, error) {
	running, err := all[Run](ctx, r, `SELECT * FROM runs WHERE status = 'running' ORDER BY lease_until`)
	switch {
	case err != nil:
		return nil, err
	case len(running) > 0 && running[0].LeaseUntil < r.Now():
		return &running[0], nil
	case len(running) >= limit:
		return nil, ErrNotFound
	}
	return first[Run](ctx, r, `status = 'queued' AND instance_id NOT IN (SELECT instance_id FROM runs WHERE status = 'running')
		ORDER BY previewed DESC, background, id`)
}

// ExpireLeases lets every running run be claimed at once.
func (tx *Tx) ExpireLeases(ctx context.Context) error {
	return tx.exec(ctx, `UPDATE runs SET lease_until = 0 WHERE status = 'running'`)
}

// DropOldChecks deletes an instance's scheduled drift checks that ended before the run before.
// It keeps the instance's DriftRun, and checks that the audit log mentions.
func (tx *Tx) DropOldChecks(ctx context.Context, instance *Instance, before int64) error {
	return tx.exec(ctx, `DELETE FROM runs WHERE instance_id = ? AND kind = ? AND background AND id < ? AND id <> ? AND ended_at <> 0
		AND id NOT IN (SELECT run_id FROM audit WHERE instance = ?)`, instance.ID, model.KindDrift, before, instance.DriftRun, instance.Name)
}

// DropFiles deletes the exported projects of runs that ended before a time.
func (tx *Tx) DropFiles(ctx context.Context, before Time) error {
	return tx.exec(ctx, `UPDATE findings SET files = NULL WHERE files IS NOT NULL
		AND (SELECT ended_at FROM runs WHERE runs.id = findings.id) < ?`, before)
}

// AddEvents stores events. It ignores an event whose number is taken, since that is the same event read again after a restart.
func (tx *Tx) AddEvents(ctx context.Context, runID int64, events []model.Event) error {
	for _, event := range events {
		content, err := json.Marshal(event.Event)
		if err != nil {
			return err
		}
		if err := tx.exec(ctx, `INSERT INTO events VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, runID, event.Number, string(content)); err != nil {
			return err
		}
	}
	return nil
}

// LastEventNumber returns 0 for a run with no events.
func (r Reader) LastEventNumber(ctx context.Context, runID int64) (int64, error) {
	return one[int64](ctx, r, `SELECT COALESCE(MAX(number), 0) FROM events WHERE run_id = ?`, runID)
}

// Events returns a run's events after a number, in order.
func (r Reader) Events(ctx context.Context, runID, after int64, limit int) ([]model.Event, error) {
	type row struct {
		Number  int64
		Content string
	}
	rows, err := all[row](ctx, r, `SELECT number, content FROM events WHERE run_id = ? AND number > ? ORDER BY number LIMIT ?`, runID, after, limit)
	events := make([]model.Event, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		events[i].Number = rows[i].Number
		err = json.Unmarshal([]byte(rows[i].Content), &events[i].Event)
	}
	return events, err
}
