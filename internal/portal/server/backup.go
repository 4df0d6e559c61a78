package server

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stackyard-dev/stackyard/internal/portal"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

// A backup is a zip archive of these.
const (
	backedUpDatabase = "database.jsonl"
	backedUpState    = "state"
)

// openExisting refuses to create a SQLite file, so that a mistyped path does not look like an empty portal.
func (s Storage) openExisting(ctx context.Context) (*store.Store, error) {
	if path, isFile := store.FileOf(s.Address()); isFile {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("there is no portal here: %w; give the STACKYARD_HOME or --database that the server has", err)
		}
	}
	return store.Open(ctx, s.Address())
}

// Rekey seals every instance's key with the portal's first key, and returns how many it changed.
func (s Storage) Rekey(ctx context.Context) (int, error) {
	db, err := s.openExisting(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { _ = db.Close() }()
	keys, err := s.keys(ctx, db)
	if err != nil {
		return 0, err
	}
	return portal.Rekey(ctx, db, keys)
}

// Backup writes the database, and the state in the home folder, but no key. Servers may be running.
func (s Storage) Backup(ctx context.Context, out io.Writer) error {
	db, err := s.openExisting(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	archive := zip.NewWriter(out)
	dump, err := archive.Create(backedUpDatabase)
	if err != nil {
		return err
	}
	if err := db.Dump(ctx, dump); err != nil {
		return fmt.Errorf("reading the database: %w", err)
	}
	// Copy the state after the database, so that the state has every resource that the database knows of.
	if err := addState(archive, os.DirFS(s.Home.State())); err != nil {
		return fmt.Errorf("reading the state in %s: %w", s.Home.State(), err)
	}
	return archive.Close()
}

func addState(archive *zip.Writer, state fs.FS) error {
	return fs.WalkDir(state, ".", func(name string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = fs.ReadFile(state, name)
		}
		// Lock files come and go while runs are in progress.
		if errors.Is(err, fs.ErrNotExist) || (err == nil && entry.IsDir()) {
			return nil
		} else if err != nil {
			return err
		}
		file, err := archive.Create(backedUpState + "/" + name)
		if err == nil {
			_, err = file.Write(content)
		}
		return err
	})
}

// Restore loads a backup into an empty database. It reports whether it left out the backup's state,
// because the home folder has state of its own, which may be newer.
func (s Storage) Restore(ctx context.Context, path string) (keptState bool, err error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false, fmt.Errorf("%s is not a backup that `stackyard admin backup` wrote: %w", path, err)
	}
	defer func() { _ = archive.Close() }()
	dump, err := archive.Open(backedUpDatabase)
	if err != nil {
		return false, fmt.Errorf("%s is not a backup that `stackyard admin backup` wrote: %w", path, err)
	}
	defer func() { _ = dump.Close() }()
	// The state is unpacked first, so that a damaged archive changes nothing.
	unpacked, err := s.unpackState(archive)
	if unpacked != "" {
		defer func() { _ = os.RemoveAll(unpacked) }()
	}
	if err != nil {
		return false, fmt.Errorf("unpacking the backup's state: %w", err)
	}
	if err := store.Restore(ctx, s.Address(), dump, portal.CancelOpenWork); err != nil || unpacked == "" {
		return false, err
	}
	if entries, _ := os.ReadDir(s.Home.State()); len(entries) > 0 {
		return true, nil
	}
	_ = os.Remove(s.Home.State())
	return false, os.Rename(unpacked, s.Home.State())
}

// unpackState extracts the backup's state to a temporary folder, and returns its path.
// It returns "" if the backup has no state.
func (s Storage) unpackState(archive fs.FS) (string, error) {
	if _, err := fs.Stat(archive, backedUpState); err != nil {
		return "", nil
	}
	state, err := fs.Sub(archive, backedUpState)
	if err != nil {
		return "", err
	}
	home := filepath.Dir(s.Home.State())
	if err := os.MkdirAll(home, 0o700); err != nil {
		return "", err
	}
	unpacked, err := os.MkdirTemp(home, "restoring-")
	if err != nil {
		return "", err
	}
	return unpacked, os.CopyFS(unpacked, state)
}
