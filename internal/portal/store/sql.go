package store

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// Record is a row of a table, with its ID field as the key.
// Each field is stored in the column of the same name in snake case, so renaming a field needs a migration.
type Record interface{ table() string }

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

func columnName(field string) string {
	return strings.ToLower(wordStart.ReplaceAllString(field, "${1}_${2}"))
}

// columnsOf lists a row's columns for a query, each after a prefix.
func columnsOf[Row any](prefix string) string {
	var columns []string
	for field := range reflect.TypeFor[Row]().Fields() {
		columns = append(columns, prefix+columnName(field.Name))
	}
	return strings.Join(columns, ", ")
}

// storable replaces NUL and invalid UTF-8 in text arguments, since PostgreSQL refuses them.
func storable(args []any) []any {
	for i, arg := range args {
		if text, isText := arg.(string); isText {
			args[i] = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
		}
	}
	return args
}

func one[T any](ctx context.Context, r Reader, query string, args ...any) (row T, err error) {
	err = r.read(ctx, sqlx.GetContext, &row, query, args)
	return row, err
}

func all[T any](ctx context.Context, r Reader, query string, args ...any) (rows []T, err error) {
	err = r.read(ctx, sqlx.SelectContext, &rows, query, args)
	return rows, err
}

func first[T Record](ctx context.Context, r Reader, condition string, args ...any) (*T, error) {
	var zero T
	row, err := one[T](ctx, r, "SELECT * FROM "+zero.table()+" WHERE "+condition+" LIMIT 1", args...)
	if err != nil {
		return nil, err
	}
	return &row, nil
}

// Get returns the record that has the ID, or ErrNotFound.
func Get[T Record](ctx context.Context, r Reader, id any) (*T, error) {
	return first[T](ctx, r, "id = ?", id)
}

func (tx *Tx) exec(ctx context.Context, query string, args ...any) error {
	_, err := tx.db.ExecContext(ctx, tx.db.Rebind(query), storable(args)...)
	return err
}

// Put stores each record, in place of any that has its ID.
func (tx *Tx) Put(ctx context.Context, records ...Record) error {
	for _, record := range records {
		if err := tx.insert(ctx, record, true); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) insert(ctx context.Context, record Record, replace bool) error {
	var columns, updates []string
	var values []any
	fields := reflect.Indirect(reflect.ValueOf(record))
	for _, field := range reflect.VisibleFields(fields.Type()) {
		if field.Anonymous {
			continue
		}
		column := columnName(field.Name)
		columns, values = append(columns, column), append(values, fields.FieldByIndex(field.Index).Interface())
		if column != "id" {
			updates = append(updates, column+" = excluded."+column)
		}
	}
	query := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", record.table(), strings.Join(columns, ", "), placeholders(len(values)))
	if replace {
		query += " ON CONFLICT (id) DO UPDATE SET " + strings.Join(updates, ", ")
	}
	if err := tx.exec(ctx, query, values...); err != nil {
		return fmt.Errorf("storing in %s: %w", record.table(), err)
	}
	return nil
}

// NextID returns a number that no record of that kind has had.
func (tx *Tx) NextID(ctx context.Context, kind Record) (int64, error) {
	return one[int64](ctx, tx.Reader,
		`INSERT INTO counters VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET value = counters.value + 1 RETURNING value`, kind.table())
}

func placeholders(count int) string { return strings.TrimSuffix(strings.Repeat("?, ", count), ", ") }

// conditions builds a WHERE clause.
type conditions struct {
	clauses []string
	args    []any
}

func (c *conditions) add(clause string, args ...any) {
	c.clauses, c.args = append(c.clauses, clause), append(c.args, args...)
}

// addIfSet adds a clause with one argument, unless the argument is its type's zero value.
func (c *conditions) addIfSet(clause string, arg any) {
	if !reflect.ValueOf(arg).IsZero() {
		c.add(clause, arg)
	}
}

// among requires that column is one of the values, if there are any.
func among[S ~string](c *conditions, column string, values []S) {
	if len(values) > 0 {
		clause, args := in(column, values)
		c.add(clause, args...)
	}
}

// in gives a clause that holds if column is one of the values, and its arguments.
func in[S ~string](column string, values []S) (clause string, args []any) {
	if len(values) == 0 {
		return "1 = 0", nil
	}
	for _, value := range values {
		args = append(args, string(value))
	}
	return column + " IN (" + placeholders(len(values)) + ")", args
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

// containsWords requires that expression contains each word of text, ignoring case.
func (c *conditions) containsWords(expression, text string) {
	for word := range strings.FieldsSeq(text) {
		c.add("LOWER("+expression+`) LIKE LOWER(?) ESCAPE '\'`, "%"+likeEscaper.Replace(word)+"%")
	}
}

func (c *conditions) String() string {
	if len(c.clauses) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.clauses, " AND ")
}

// Time is milliseconds since 1970, or 0 for none.
type Time int64

// At converts a time, which may be zero.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// Add returns t plus d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Time converts to UTC. It returns the zero time for 0.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// List is stored as JSON.
type List[T any] []T

// Map is stored as JSON.
type Map[T any] map[string]T

// Value implements driver.Valuer.
func (l List[T]) Value() (driver.Value, error) { return toJSON(l) }

// Scan implements sql.Scanner.
func (l *List[T]) Scan(stored any) error { return fromJSON(stored, l) }

// Value implements driver.Valuer.
func (m Map[T]) Value() (driver.Value, error) { return toJSON(m) }

// Scan implements sql.Scanner.
func (m *Map[T]) Scan(stored any) error { return fromJSON(stored, m) }

func toJSON(value any) (driver.Value, error) {
	content, err := json.Marshal(value)
	return string(content), err
}

func fromJSON(stored, into any) error {
	text, isText := stored.(string)
	if !isText {
		return fmt.Errorf("a JSON column holds %T", stored)
	}
	return json.Unmarshal([]byte(text), into)
}
