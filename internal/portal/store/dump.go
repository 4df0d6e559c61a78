package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
)

// tables lists the tables to dump, each after those that it refers to.
// It leaves out runners, or a restored copy of a portal would remove the original's.
var tables = []string{
	"counters", "people", "tokens", "trees", "releases", "instances", "instance_trees", "holdings", "revisions",
	"runs", "findings", "events", "rollouts", "members", "links", "effects", "deliveries", "audit",
}

// dumpLine is one line of a dump, which is in JSON Lines: a header, and then for each table a line that names it and a
// line for each row. Both databases write the same dump, except that SQLite has numbers for booleans.
type dumpLine struct {
	Version int64             `json:"version,omitempty"`
	Table   string            `json:"table,omitempty"`
	Columns []string          `json:"columns,omitempty"`
	Row     []json.RawMessage `json:"row,omitempty"`
}

// Dump writes every record as it stood at one moment. Writers go on meanwhile.
func (s *Store) Dump(ctx context.Context, out io.Writer) error {
	options := &sql.TxOptions{ReadOnly: true}
	if s.shared {
		options.Isolation = sql.LevelRepeatableRead
	}
	tx, err := s.reads.BeginTxx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	encoder := json.NewEncoder(out)
	err = encoder.Encode(dumpLine{Version: s.version})
	for i := 0; i < len(tables) && err == nil; i++ {
		err = dumpTable(ctx, tx, tables[i], encoder)
	}
	return err
}

func dumpTable(ctx context.Context, tx *sqlx.Tx, table string, encoder *json.Encoder) error {
	rows, err := tx.QueryxContext(ctx, "SELECT * FROM "+table)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	if err == nil {
		err = encoder.Encode(dumpLine{Table: table, Columns: columns})
	}
	for err == nil && rows.Next() {
		var values []any
		if values, err = rows.SliceScan(); err == nil {
			err = encoder.Encode(map[string]any{"row": values})
		}
	}
	return errors.Join(err, rows.Err())
}

// restoring names a row of the counters table that exists only while a restore is unfinished.
const restoring = "restoring"

// Restore migrates an empty database to the dump's schema version, loads the dump, migrates to the newest version, and
// calls finish. Until all that has succeeded, Open refuses the database.
func Restore(ctx context.Context, address string, dump io.Reader, finish func(context.Context, *Tx) error) error {
	decoder := json.NewDecoder(dump)
	var header dumpLine
	if err := decoder.Decode(&header); err != nil || header.Version < 1 {
		return errors.Join(errors.New("the backup has no header"), err)
	}
	s, err := openAt(ctx, address, header.Version)
	if err != nil {
		return err
	}
	err = s.Write(ctx, func(tx *Tx) error {
		if people, err := one[int](ctx, tx.Reader, `SELECT COUNT(*) FROM people`); err != nil {
			return err
		} else if people > 0 || s.version > header.Version {
			return errors.New("the database is already in use: restore into an empty one")
		} else if s.version < header.Version {
			return fmt.Errorf("the backup's format is version %d, and this Stackyard knows only up to %d: upgrade Stackyard", header.Version, s.version)
		}
		if err := tx.load(ctx, decoder); err != nil {
			return err
		}
		return tx.exec(ctx, `INSERT INTO counters VALUES (?, 1)`, restoring)
	})
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	if s, err = openAt(ctx, address, newestVersion); err != nil {
		return err
	}
	return errors.Join(s.Write(ctx, func(tx *Tx) error {
		if err := finish(ctx, tx); err != nil {
			return err
		}
		return tx.exec(ctx, `DELETE FROM counters WHERE name = ?`, restoring)
	}), s.Close())
}

func (s *Store) checkRestored(ctx context.Context) error {
	count, err := one[int](ctx, s.Reader, `SELECT COUNT(*) FROM counters WHERE name = ?`, restoring)
	if err == nil && count > 0 {
		return errors.New("the database's restore was cut short: empty it, and restore again")
	}
	return err
}

func (tx *Tx) load(ctx context.Context, decoder *json.Decoder) error {
	var insert string
	var types []string
	for {
		var line dumpLine
		err := decoder.Decode(&line)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("reading the backup: %w", err)
		case line.Table != "":
			insert, types, err = tx.prepareLoad(ctx, line)
		case len(line.Row) != len(types):
			err = errors.New("a row of the backup does not fit its table")
		default:
			values := make([]any, len(types))
			for i := 0; i < len(values) && err == nil; i++ {
				values[i], err = loadValue(types[i], line.Row[i])
			}
			if err == nil {
				err = tx.exec(ctx, insert, values...)
			}
		}
		if err != nil {
			return err
		}
	}
}

// prepareLoad gives the statement for a table's rows, and the types of its columns.
func (tx *Tx) prepareLoad(ctx context.Context, line dumpLine) (insert string, types []string, err error) {
	quote := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
	quoted := slices.Clone(line.Columns)
	for i, column := range quoted {
		quoted[i] = quote(column)
	}
	table, columns := quote(line.Table), strings.Join(quoted, ", ")
	rows, err := tx.db.QueryContext(ctx, "SELECT "+columns+" FROM "+table+" LIMIT 0")
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = rows.Close() }()
	described, err := rows.ColumnTypes()
	for _, column := range described {
		types = append(types, column.DatabaseTypeName())
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, columns, placeholders(len(types))), types, err
}

func loadValue(columnType string, raw json.RawMessage) (any, error) {
	switch columnType {
	case "BOOL", "BOOLEAN":
		return string(raw) == "true" || string(raw) == "1", nil
	case "BYTEA":
		return decode[[]byte](raw)
	case "TEXT":
		return decode[string](raw)
	}
	return decode[int64](raw)
}

func decode[T any](raw json.RawMessage) (value T, err error) {
	err = json.Unmarshal(raw, &value)
	return value, err
}
