package source

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stackyard-dev/stackyard/internal/archive"
)

var (
	keyPattern  = regexp.MustCompile(`^(?:(git)-([0-9a-f]{40})(?:-([0-9a-f]{16}))?|(archive|oci|frozen)-([0-9a-f]{64})|(configmap)-([0-9a-f]{64}-[0-9a-f]{16}))$`)
	notePattern = regexp.MustCompile(`^(` + regexp.QuoteMeta(omissionsFile) + `|` + subfolderNotePrefix + `[0-9a-f]{64})$`)
)

// ErrNotSaved means that the store has no entry of that key.
var ErrNotSaved = errors.New("the store does not have it")

// keyedEntry is the store's entry that a key names.
type keyedEntry struct {
	fetcher
	revision string
	note     string // the start of a subfolder note's hash, if the key names one
}

func (s *Store) entryOf(key string) (keyedEntry, error) {
	match := keyPattern.FindStringSubmatch(key)
	if match == nil {
		return keyedEntry{}, fmt.Errorf("%.100q is not the key of a snapshot", key)
	}
	f, err := s.fetcher(Ref{Kind: Kind(match[1] + match[4] + match[6])})
	return keyedEntry{fetcher: f, revision: match[2] + match[5] + match[7], note: match[3]}, err
}

func (e keyedEntry) exists() bool {
	if held := e.has(e.revision); !held || e.note == "" {
		return held
	}
	notes, _ := fs.Glob(os.DirFS(e.entry(e.revision)), subfolderNotePrefix+e.note+"*")
	return len(notes) > 0
}

// Has reports whether the store has the entry of a Saved.Key.
func (s *Store) Has(key string) bool {
	entry, err := s.entryOf(key)
	return err == nil && entry.exists()
}

// Snapshot returns the entry of a Saved.Key as a tar.gz archive, or ErrNotSaved.
func (s *Store) Snapshot(ctx context.Context, key string) ([]byte, error) {
	entry, err := s.entryOf(key)
	if err != nil {
		return nil, err
	}
	if !entry.exists() {
		return nil, fmt.Errorf("snapshot %s: %w", key, ErrNotSaved)
	}
	packed, err := archive.PackFolder(ctx, entry.entry(entry.revision), fs.FileMode.Perm)
	if err != nil {
		return nil, fmt.Errorf("snapshot %s: %w", key, err)
	}
	return packed, nil
}

// Restore adds a Snapshot to the store under its key, atomically. It calls open only if the store lacks the entry.
func (s *Store) Restore(ctx context.Context, key string, open func() (io.ReadCloser, error)) error {
	entry, err := s.entryOf(key)
	if err != nil || entry.exists() {
		return err
	}
	if err := entry.restore(ctx, open); err != nil {
		return fmt.Errorf("snapshot %s: %w", key, err)
	}
	return nil
}

func (e keyedEntry) restore(ctx context.Context, open func() (io.ReadCloser, error)) error {
	packed, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = packed.Close() }()
	staged, remove, err := e.scratch()
	if err != nil {
		return err
	}
	defer remove()
	if err := unpackSnapshot(ctx, packed, staged, e.limits); err != nil {
		return err
	}
	// If the store already has the commit, it may still lack some of the snapshot's notes.
	moveMissing := func(entry string) error {
		children, err := os.ReadDir(staged)
		for _, child := range children {
			if _, lacking := os.Lstat(filepath.Join(entry, child.Name())); err == nil && lacking != nil {
				err = os.Rename(filepath.Join(staged, child.Name()), filepath.Join(entry, child.Name()))
			}
		}
		return err
	}
	if err := e.addAtomically(e.revision, moveMissing); err != nil {
		return err
	}
	if err := moveMissing(e.entry(e.revision)); err != nil {
		return err
	}
	if !e.exists() {
		return errors.New("it is the snapshot of another key")
	}
	return nil
}

func unpackSnapshot(ctx context.Context, packed io.Reader, entry string, limits archive.Limits) error {
	stream, err := gzip.NewReader(packed)
	if err != nil {
		return archive.ErrDamaged(err)
	}
	hasFiles, notes := false, archive.NewBudget(ctx, limits)
	err = archive.Unpack(ctx, filepath.Join(entry, filesDir), limits, false, func(u *archive.Unpacker) error {
		return archive.ReadTar(ctx, stream, limits, func(header *tar.Header, content io.Reader) error {
			name, isFile := strings.CutPrefix(header.Name, filesDir+"/")
			switch {
			case header.Name == filesDir:
				hasFiles = true
				return nil
			case isFile:
				return u.ExactEntry(name, header, content)
			case !notePattern.MatchString(name):
				return fmt.Errorf("the entry %.100q is no part of a snapshot", name)
			}
			if err := notes.Count(header.Size); err != nil {
				return err
			}
			note, err := io.ReadAll(content)
			if err != nil {
				return archive.ErrDamaged(err)
			}
			return os.WriteFile(filepath.Join(entry, name), note, 0o644)
		})
	})
	if err == nil && !hasFiles {
		return errors.New("it holds no files")
	}
	return err
}
