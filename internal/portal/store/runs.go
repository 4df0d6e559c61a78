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

// RunRow is what a list shows of a run. It is no Record, so a part cannot be stored for the whole.
type RunRow struct {
	ID         int64
	InstanceID string
	Kind       model.RunKind
	Revision   int
	Status     model.RunStatus
	Phase      model.Phase
	// Begun means that the gate has let this phase's runner in.
	Begun bool
	// Altered means that it did not succeed, and has changed real resources or may have.
	Altered bool
	// Ending is the status that a running run has been told to end with.
	Ending                                        model.RunStatus
	RolloutID                                     int64
	AskedBy, Summary, Message, DecidedBy, Comment string
	Changes                                       Map[int]

	CreatedAt, StartedAt, EndedAt Time
}

// HasApplied reports whether a runner has been let loose on the stack for this run.
func (r RunRow) HasApplied() bool { return r.Phase == model.PhaseApply && r.Begun }

// Run is one request, from its preview through any waiting to its end.
type Run struct {
	RunRow
	Terms Terms
	// Baseline is the revision that was deployed when it was previewed.
	Baseline int
	// Settings has a digest of each of its target's plain variables at that time.
	Settings []byte
	// Background runs yield to those that a person waits for.
	Background bool
	// Confirmed means that it goes on after its preview. Gated means that it needed approval.
	Confirmed, Previewed, Gated bool
	// RequestKey makes a repeated request find this run.
	RequestKey string
	// AskerIDs may not approve it.
	AskerIDs List[string]

	// Fence grows with each claim. Only the holder of the latest may write.
	Fence      int64
	LeaseUntil Time
	// Attempt names the present runner, Handle finds it, and only the token of TokenHash lets one begin.
	Attempt, Handle, TokenHash string
	ResultKey                  []byte
	// FirstEvent is the number of the present runner's first event.
	FirstEvent int64
}

// Terms are what a request asked for beside its revision.
type Terms struct {
	// Preview means that the asker wanted only a preview.
	Preview       bool           `json:"preview,omitempty"`
	AllowRemovals bool           `json:"allowRemovals,omitempty"`
	Displace      []int64        `json:"displace,omitempty"`
	GoesBackTo    int            `json:"goesBackTo,omitempty"`
	RepairDrift   bool           `json:"repairDrift,omitempty"`
	Replace       []run.Resource `json:"replace,omitempty"`
	Repairs       run.Repairs    `json:"repairs,omitzero"`
	// Foresees is the run whose effect on this instance a preview shows.
	Foresees int64 `json:"foresees,omitempty"`
	// Follows is the run whose outputs a deployment takes up. Agreed are the removals that were confirmed with that run.
	Follows int64    `json:"follows,omitempty"`
	Agreed  []string `json:"agreed,omitempty"`
	// CopyOf names the instance whose values a new one was ordered with.
	CopyOf string `json:"copyOf,omitempty"`
}

// Value implements driver.Valuer.
func (t Terms) Value() (driver.Value, error) { return toJSON(t) }

// Scan implements sql.Scanner.
func (t *Terms) Scan(stored any) error { return fromJSON(stored, t) }

func (Run) table() string { return "runs" }

// Report is the bulky part of a run, whose ID it has.
type Report struct {
	ID            int64
	Steps         List[run.Step]
	OutputChanges List[run.Diff]
	Warnings      List[run.Warning]
	Plan, Files   []byte
	// Outputs are those that a preview foresees, if any changes.
	Outputs []byte
}

func (Report) table() string { return "findings" }

// ReportOf is empty for a run that has had no runner.
func (r Reader) ReportOf(ctx context.Context, runID int64) (*Report, error) {
	report, err := Get[Report](ctx, r, runID)
	if errors.Is(err, ErrNotFound) {
		return &Report{ID: runID}, nil
	}
	return report, err
}

// RunOfRequest returns the run that a request made.
func (r Reader) RunOfRequest(ctx context.Context, key string) (*Run, error) {
	return first[Run](ctx, r, `request_key = ? AND request_key <> ''`, key)
}

// OpenRuns returns an instance's runs that have not ended, oldest first.
func (r Reader) OpenRuns(ctx context.Context, instanceID string) ([]Run, error) {
	return all[Run](ctx, r, `SELECT * FROM runs WHERE instance_id = ? AND ended_at = 0 ORDER BY id`, instanceID)
}

// RunFilter picks runs. An empty field picks all.
type RunFilter struct {
	Scope Scope
	// GatedTargets widens the scope to the runs that needed approval on those targets.
	GatedTargets []string
	InstanceID   string
	Status       model.RunStatus
	// OpenOrLast keeps an instance's runs that have not ended, and that many of its newest.
	OpenOrLast int
	// Before is the last run of the page before.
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
	c.given("runs.instance_id = ?", filter.InstanceID)
	c.given("runs.status = ?", filter.Status)
	if filter.OpenOrLast > 0 {
		newest := fmt.Sprintf("SELECT id FROM runs WHERE instance_id = ? ORDER BY id DESC LIMIT %d", filter.OpenOrLast)
		c.add("(ended_at = 0 OR runs.id IN ("+newest+"))", filter.InstanceID)
	}
	c.given("runs.id < ?", filter.Before)
	c.given("runs.created_at < ?", filter.CreatedBefore)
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
// An instance's runs go one at a time, and those of one priority in order. An apply goes first, while its preview holds.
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

// DropOldChecks deletes an instance's scheduled drift checks that have ended and came before another run.
// Those that the instance or the audit log names stay.
func (tx *Tx) DropOldChecks(ctx context.Context, instance *Instance, before int64) error {
	return tx.exec(ctx, `DELETE FROM runs WHERE instance_id = ? AND kind = ? AND background AND id < ? AND id <> ? AND ended_at <> 0
		AND id NOT IN (SELECT run_id FROM audit WHERE instance = ?)`, instance.ID, model.KindDrift, before, instance.DriftRun, instance.Name)
}

// DropFiles deletes the exported projects of runs that ended before a time.
func (tx *Tx) DropFiles(ctx context.Context, before Time) error {
	return tx.exec(ctx, `UPDATE findings SET files = NULL WHERE files IS NOT NULL
		AND (SELECT ended_at FROM runs WHERE runs.id = findings.id) < ?`, before)
}

// AddEvents stores events. One whose number is taken is the same event, read again after a restart.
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

// LastEventNumber is 0 for a run with none.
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
