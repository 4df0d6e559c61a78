package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/stackyard-dev/stackyard/internal/portal/model"
	"github.com/stackyard-dev/stackyard/internal/run"
)

// The statuses of a run that the queue itself knows.
const (
	Queued  = "queued"
	Running = "running"
)

// Run is one request, from its preview through any waiting to its end.
type Run struct {
	ID         int64
	InstanceID string
	Kind       string
	// Baseline is the revision that had last succeeded when its latest runner began.
	Revision, Baseline int
	Status, Phase      string
	// Background runs yield to those that a person waits for.
	Background bool
	// Confirmed means that the asker wants it carried out. Gated means that it needed approval.
	Confirmed, Previewed, Gated bool
	RolloutID                   int64
	// RequestKey makes a repeated request find this run.
	RequestKey string
	AskedBy    string
	// AskerIDs may not approve it.
	AskerIDs                    List[string]
	Summary, DecidedBy, Message string
	// Ending is the status that a running run has been told to end with.
	Ending  string
	Changes Map[int]

	// Fence grows with each claim. Only the holder of the latest may write.
	Fence      int64
	LeaseUntil Time
	// Attempt names the present runner, Handle finds it, and only the token of TokenHash lets one begin.
	Attempt, Handle, TokenHash string
	ResultKey                  []byte
	Begun                      bool
	// FirstEvent is the number of the present runner's first event.
	FirstEvent int64

	CreatedAt, StartedAt, EndedAt Time
}

func (Run) table() string { return "runs" }

// Finding is the bulky part of a run, whose ID it has.
type Finding struct {
	ID            int64
	Steps         List[run.Step]
	OutputChanges List[run.Diff]
	Plan, Files   []byte
}

func (Finding) table() string { return "findings" }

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
	GatedTargets       []string
	InstanceID, Status string
	// OpenOrLast keeps an instance's runs that have not ended, and that many of its newest.
	OpenOrLast int
	// Before is the last run of the page before.
	Before        int64
	CreatedBefore Time
}

// ListedRun is a run with what a list shows of its instance.
type ListedRun struct {
	Run
	Name, Team, Template, Target, Version string
}

// Runs returns a page of runs, newest first. They have only the fields that a list shows, so none may be stored again.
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
	return all[ListedRun](ctx, r, `SELECT runs.id, runs.instance_id, kind, summary, revision, runs.status, phase, ending, message, changes,
		asked_by, decided_by, rollout_id, runs.created_at, started_at, ended_at, name, team, template, target, revisions.version FROM runs
		JOIN instances ON instances.id = runs.instance_id
		JOIN revisions ON revisions.instance_id = runs.instance_id AND number = revision`+c.String()+`
		ORDER BY runs.id DESC LIMIT ?`, append(c.args, limit)...)
}

// CountRuns counts the runs of one status.
func (r Reader) CountRuns(ctx context.Context, status string) (int, error) {
	return one[int](ctx, r, `SELECT COUNT(*) FROM runs WHERE status = ?`, status)
}

// Claimable returns a run whose lease has run out or, if fewer than limit are running, the next in the queue.
// An instance's runs go one at a time, and those of one priority in order.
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
		ORDER BY background, id`)
}

// ExpireLeases lets every running run be claimed at once.
func (tx *Tx) ExpireLeases(ctx context.Context) error {
	return tx.exec(ctx, `UPDATE runs SET lease_until = 0 WHERE status = 'running'`)
}

// DropEndedRuns deletes an instance's ended background runs of one kind that came before another run.
// Those that the audit log names stay.
func (tx *Tx) DropEndedRuns(ctx context.Context, instanceID, kind string, before int64) error {
	return tx.exec(ctx, `DELETE FROM runs WHERE instance_id = ? AND kind = ? AND background AND id < ? AND ended_at <> 0
		AND id NOT IN (SELECT run_id FROM audit WHERE instance = (SELECT name FROM instances WHERE instances.id = runs.instance_id))`, instanceID, kind, before)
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
