package store

import "context"

// Runner is stored before a runner starts, and deleted once its files or Job, which hold secrets, have been removed.
// Its ID is the runner's handle.
type Runner struct {
	ID    string
	RunID int64
}

func (Runner) table() string { return "runners" }

// FinishedRunners returns the handles of the runners that no run is following.
func (r Reader) FinishedRunners(ctx context.Context) ([]string, error) {
	return all[string](ctx, r, `SELECT id FROM runners WHERE NOT EXISTS (
		SELECT 1 FROM runs WHERE runs.id = run_id AND status = 'running' AND handle = runners.id)`)
}

// DropRunner records that nothing is left of a runner.
func (tx *Tx) DropRunner(ctx context.Context, handle string) error {
	return tx.exec(ctx, `DELETE FROM runners WHERE id = ?`, handle)
}
