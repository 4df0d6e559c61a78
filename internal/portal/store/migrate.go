package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"math"
	"path"
	"testing/fstest"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations
var migrations embed.FS

// migrationsFor merges the common migrations and those of one database into one folder.
func migrationsFor(folder string) (fs.FS, error) {
	files := fstest.MapFS{}
	for _, dir := range []string{"common", folder} {
		names, err := fs.Glob(migrations, "migrations/"+dir+"/*.sql")
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			content, err := migrations.ReadFile(name)
			if err != nil {
				return nil, err
			}
			files[path.Base(name)] = &fstest.MapFile{Data: content}
		}
	}
	return files, nil
}

// newestVersion means the version of the last migration, whatever that is.
const newestVersion = math.MaxInt64

func (s *Store) migrate(ctx context.Context, version int64) error {
	dialect, folder, options := goose.DialectSQLite3, "sqlite", []goose.ProviderOption{goose.WithDisableGlobalRegistry(true), goose.WithGoMigrations(inferEdits)}
	if s.shared {
		// Replicas may start at the same time, and only one may migrate.
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return err
		}
		dialect, folder, options = goose.DialectPostgres, "postgres", append(options, goose.WithSessionLocker(locker))
	}
	files, err := migrationsFor(folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, s.writes.DB, files, options...)
	if err != nil {
		return err
	}
	if _, err := provider.UpTo(ctx, version); err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if s.version = current; err == nil && current > known {
		return fmt.Errorf("its format is version %d, and this Stackyard knows only up to %d: upgrade Stackyard", current, known)
	}
	return err
}
