// Package store keeps the portal's records in SQLite or PostgreSQL.
//
// On both, only one writing transaction runs at a time.
// A rule can therefore read, decide and write with no further locks, and behaves the same on one machine and on many.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	_ "modernc.org/sqlite" // the driver
)

const (
	// writeLock is the PostgreSQL advisory lock that every writing transaction holds.
	writeLock = 0x737461636b
	// A replica that freezes inside a transaction must not hold up the others for longer than this.
	frozenWriterLimit = "10s"
)

// readConnections is small, since more connections than the processors can serve only make the waits uneven.
var readConnections = min(max(4, 2*runtime.GOMAXPROCS(0)), 16)

// ErrNotFound means that there is no such record.
var ErrNotFound = sql.ErrNoRows

// Store is an open, migrated database. Its Reader sees what has been committed.
type Store struct {
	Reader
	reads, writes *sqlx.DB
	shared        bool
	// version is the number of the last migration that was applied.
	version int64
}

// Tx is a writing transaction. Its Reader sees its own writes.
type Tx struct{ Reader }

// FileOf returns the path in a SQLite address. It returns false for a PostgreSQL URL.
func FileOf(address string) (string, bool) {
	return strings.TrimPrefix(address, "sqlite://"), !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://")
}

// Open opens a postgres:// URL or a SQLite file, given as a path or a sqlite:// URL, and migrates it.
func Open(ctx context.Context, address string) (*Store, error) {
	s, err := openAt(ctx, address, newestVersion)
	if err != nil {
		return nil, err
	}
	if err := s.checkRestored(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func openAt(ctx context.Context, address string, version int64) (*Store, error) {
	address, isFile := FileOf(address)
	s := &Store{shared: !isFile}
	open := s.openSQLite
	if s.shared {
		open = s.openPostgres
	}
	if err := open(address); err != nil {
		return nil, err
	}
	if s.Reader = (Reader{db: s.reads, semaphore: make(chan struct{}, readConnections), Clock: time.Now}); isFile {
		s.db = &statementCache{DB: s.reads, kept: map[string]*sqlx.Stmt{}}
	}
	if err := s.migrate(ctx, version); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the database: %w", err), s.Close())
	}
	for db, limit := range map[*sqlx.DB]int{s.reads: readConnections, s.writes: 1} {
		db.SetMaxOpenConns(limit)
		db.SetMaxIdleConns(limit)
		db.MapperFunc(columnName)
	}
	return s, nil
}

func (s *Store) openPostgres(address string) error {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The parser's message can quote the password.
		return errors.New("the database's URL is not valid: write it as postgres://USER:PASSWORD@HOST:PORT/NAME, with special characters percent-encoded")
	}
	s.reads, s.writes = sqlx.NewDb(stdlib.OpenDB(*config), "pgx"), sqlx.NewDb(stdlib.OpenDB(*config), "pgx")
	return nil
}

func (s *Store) openSQLite(path string) error {
	if scheme, _, isURL := strings.Cut(path, "://"); isURL {
		return fmt.Errorf("%s:// is not a database of the portal's: give a postgres:// URL or the path of a SQLite file", scheme)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("creating the database's folder: %w", err)
	}
	// Create the file here, since SQLite would make it readable by all.
	// Do not open an existing one: closing it would drop this process's locks on it.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	} else if !errors.Is(err, os.ErrExist) {
		return fmt.Errorf("creating the database: %w", err)
	}
	name := (&url.URL{Scheme: "file", Path: path}).String() + "?_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)"
	if s.writes, err = sqlx.Open("sqlite", name+"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate"); err != nil {
		return err
	}
	s.reads, err = sqlx.Open("sqlite", name+"&_pragma=query_only(1)")
	return err
}

// Shared reports whether other replicas may be using the database.
func (s *Store) Shared() bool { return s.shared }

// Ping checks that the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.reads.PingContext(ctx) }

// Close closes the connections.
func (s *Store) Close() error { return errors.Join(s.reads.Close(), s.writes.Close()) }

// Write runs do in a transaction, which is durable once Write returns nil.
// Every other writer waits meanwhile, so do must not wait for anything but the database.
func (s *Store) Write(ctx context.Context, do func(*Tx) error) error {
	tx, err := s.writes.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if s.shared {
		const turn = `SELECT set_config('idle_in_transaction_session_timeout', $1, true), pg_advisory_xact_lock($2)`
		if _, err := tx.ExecContext(ctx, turn, frozenWriterLimit, writeLock); err != nil {
			return err
		}
	}
	if err := do(&Tx{Reader{db: tx, Clock: s.Clock}}); err != nil {
		return err
	}
	return tx.Commit()
}
