package store

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/pressly/goose/v3"
	"github.com/samber/lo"

	"github.com/stackyard-dev/stackyard/internal/run"
)

// inferEdits is migration 8. It fills in the columns that migration 7 added, which cannot be done in SQL that both
// databases accept.
var inferEdits = goose.NewGoMigration(8, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
	if err := inferEditedKeys(ctx, tx); err != nil {
		return err
	}
	return inferAbsorbedDrift(ctx, tx)
}}, nil)

// scanAll scans rows into the given columns. A migration cannot use the record types, since those change with later migrations.
func scanAll[T any](ctx context.Context, tx *sql.Tx, query string, columns func(*T) []any) (found []T, err error) {
	rows, err := tx.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	return found, rows.Err()
}

// inferEditedKeys sets the edited keys of each revision that was never deployed to all that differ from its base.
func inferEditedKeys(ctx context.Context, tx *sql.Tx) error {
	type pair struct {
		id               string
		setsVersion      bool
		own, base        Map[run.Value]
		setIn, baseSetIn Map[int]
	}
	pairs, err := scanAll(ctx, tx, `SELECT own.id, own.release_id <> COALESCE(earlier.release_id, ''), own.parameters,
		COALESCE(earlier.parameters, '{}'), own.secrets_set_in, COALESCE(earlier.secrets_set_in, '{}') FROM revisions AS own
		LEFT JOIN revisions AS earlier ON earlier.instance_id = own.instance_id AND earlier.number = own.base WHERE own.deployed_at = 0`,
		func(p *pair) []any { return []any{&p.id, &p.setsVersion, &p.own, &p.base, &p.setIn, &p.baseSetIn} })
	for i := 0; i < len(pairs) && err == nil; i++ {
		p := pairs[i]
		edited := slices.DeleteFunc(slices.Sorted(maps.Keys(lo.Assign(p.own, p.base))), func(key string) bool {
			return p.own[key] == p.base[key] && p.setIn[key] == p.baseSetIn[key]
		})
		_, err = tx.ExecContext(ctx, `UPDATE revisions SET edited = $1, sets_version = $2 WHERE id = $3`, List[string](edited), p.setsVersion, p.id)
	}
	return err
}

// inferAbsorbedDrift brings back the drift that a refresh has hidden since an instance's last deployment.
func inferAbsorbedDrift(ctx context.Context, tx *sql.Tx) error {
	type refresh struct {
		id         int64
		instanceID string
		steps      List[run.Step]
	}
	refreshes, err := scanAll(ctx, tx, `SELECT runs.id, instance_id, steps FROM runs JOIN findings USING (id)
		JOIN instances ON instances.id = instance_id
		WHERE kind = 'refresh' AND runs.id > deployed_run AND destroyed_at = 0 ORDER BY runs.id`,
		func(r *refresh) []any { return []any{&r.id, &r.instanceID, &r.steps} })
	absorbed := map[string]List[run.Step]{}
	for i := 0; i < len(refreshes) && err == nil; i++ {
		r := refreshes[i]
		if len(r.steps) == 0 {
			continue
		}
		absorbed[r.instanceID] = lo.UniqBy(slices.Concat(r.steps, absorbed[r.instanceID]), func(step run.Step) string { return step.URN })
		if _, err = tx.ExecContext(ctx, `UPDATE holdings SET absorbed = $1 WHERE id = $2`, absorbed[r.instanceID], r.instanceID); err == nil {
			_, err = tx.ExecContext(ctx, `UPDATE instances SET drift_run = $1 WHERE id = $2 AND drift_run < $1`, r.id, r.instanceID)
		}
	}
	return err
}
