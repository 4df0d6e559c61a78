package store

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
)

// maxPrepared limits the cached statements, since searches can produce any number of different queries.
const maxPrepared = 256

// Reader reads records.
type Reader struct {
	db sqlx.ExtContext
	// semaphore has a slot for each read connection, and is nil in a transaction.
	// It serves waiting readers in order, where database/sql would pick them at random and leave some waiting long.
	semaphore chan struct{}
	// Clock is the portal's clock. It is time.Now unless it is replaced before the store is used.
	Clock func() time.Time
}

// Now is the time by Clock.
func (r Reader) Now() Time { return At(r.Clock()) }

type scanner func(ctx context.Context, db sqlx.QueryerContext, into any, query string, args ...any) error

func (r Reader) read(ctx context.Context, scan scanner, into any, query string, args []any) error {
	// Both databases plan a query afresh each time if its limit is a parameter.
	if rest, limited := strings.CutSuffix(query, "LIMIT ?"); limited {
		query, args = fmt.Sprintf("%sLIMIT %d", rest, args[len(args)-1]), args[:len(args)-1]
	}
	if r.semaphore != nil {
		select {
		case r.semaphore <- struct{}{}:
			defer func() { <-r.semaphore }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return scan(ctx, r.db, into, r.db.Rebind(query), storable(args)...)
}

// statementCache reuses prepared statements. PostgreSQL's driver does that by itself, and SQLite's does not.
type statementCache struct {
	*sqlx.DB
	mu   sync.Mutex
	kept map[string]*sqlx.Stmt
}

// statement returns nil if the cache is full or the query cannot be prepared.
// The caller then runs the query unprepared, which reports any error.
func (p *statementCache) statement(ctx context.Context, query string) *sqlx.Stmt {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept[query] == nil && len(p.kept) < maxPrepared {
		if statement, err := p.PreparexContext(ctx, query); err == nil {
			p.kept[query] = statement
		}
	}
	return p.kept[query]
}

func (p *statementCache) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	if statement := p.statement(ctx, query); statement != nil {
		return statement.QueryxContext(ctx, args...)
	}
	return p.DB.QueryxContext(ctx, query, args...)
}

func (p *statementCache) QueryRowxContext(ctx context.Context, query string, args ...any) *sqlx.Row {
	if statement := p.statement(ctx, query); statement != nil {
		return statement.QueryRowxContext(ctx, args...)
	}
	return p.DB.QueryRowxContext(ctx, query, args...)
}

// EveryRow is the limit to pass for no limit.
const EveryRow = math.MaxInt32
