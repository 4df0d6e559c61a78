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

// mostPrepared bounds the statements that are kept, since searches can make any number of them.
const mostPrepared = 256

// Reader reads records.
type Reader struct {
	db sqlx.ExtContext
	// turns has room for each connection, and is nil in a transaction. It serves waiting readers in order,
	// where database/sql would pick them at random and leave some waiting long.
	turns chan struct{}
	// Clock is the portal's, and starts as time.Now. It may be set before the store is used.
	Clock func() time.Time
}

// Now is the time by which records are stamped, and fall due.
func (r Reader) Now() Time { return At(r.Clock()) }

type scanner func(ctx context.Context, db sqlx.QueryerContext, into any, query string, args ...any) error

func (r Reader) read(ctx context.Context, scan scanner, into any, query string, args []any) error {
	// Both databases plan a query afresh each time if its limit is a parameter.
	if rest, limited := strings.CutSuffix(query, "LIMIT ?"); limited {
		query, args = fmt.Sprintf("%sLIMIT %d", rest, args[len(args)-1]), args[:len(args)-1]
	}
	if r.turns != nil {
		select {
		case r.turns <- struct{}{}:
			defer func() { <-r.turns }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return scan(ctx, r.db, into, r.db.Rebind(query), storable(args)...)
}

// preparing keeps its queries' statements, as PostgreSQL's driver does by itself and SQLite's does not.
type preparing struct {
	*sqlx.DB
	mu   sync.Mutex
	kept map[string]*sqlx.Stmt
}

// statement gives nil for a query that is to run unprepared, which also reports any fault in it.
func (p *preparing) statement(ctx context.Context, query string) *sqlx.Stmt {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept[query] == nil && len(p.kept) < mostPrepared {
		if statement, err := p.PreparexContext(ctx, query); err == nil {
			p.kept[query] = statement
		}
	}
	return p.kept[query]
}

func (p *preparing) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	if statement := p.statement(ctx, query); statement != nil {
		return statement.QueryxContext(ctx, args...)
	}
	return p.DB.QueryxContext(ctx, query, args...)
}

func (p *preparing) QueryRowxContext(ctx context.Context, query string, args ...any) *sqlx.Row {
	if statement := p.statement(ctx, query); statement != nil {
		return statement.QueryRowxContext(ctx, args...)
	}
	return p.DB.QueryRowxContext(ctx, query, args...)
}

// EveryRow is the limit of a query that has none.
const EveryRow = math.MaxInt32
