package store

import "context"

// Runner stands from before a runner starts until all that it left, which includes secrets, has been removed.
// Its ID is its handle.
type Runner struct {
	ID    string
	RunID int64
}

func (Runner) table() string { return "runners" }

// SpentRunners returns the handles of the runners that no run is following.
func (r Reader) SpentRunners(ctx context.Context) ([]string, error) {
	return all[string](ctx, r, `SELECT id FROM runners WHERE NOT EXISTS (
		SELECT 1 FROM runs WHERE runs.id = run_id AND status = 'running' AND handle = runners.id)`)
}

// DropRunner records that nothing is left of a runner.
func (tx *Tx) DropRunner(ctx context.Context, handle string) error {
	return tx.exec(ctx, `DELETE FROM runners WHERE id = ?`, handle)
}
