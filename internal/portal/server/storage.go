package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
	"github.com/stackyard-dev/stackyard/internal/portal/vault"
)

// Storage says where a portal keeps its records and its keys.
type Storage struct {
	Home home.Dir
	// Database is empty for SQLite in the home folder.
	Database string
	// Keys is the value of STACKYARD_KEY. If it is empty, the keys are read from KeyFile.
	Keys string
}

// Address returns the database's URL or path.
func (s Storage) Address() string {
	return cmp.Or(s.Database, filepath.Join(s.Home.Portal(), "portal.db"))
}

// KeyFile returns the path of the file that holds the keys when STACKYARD_KEY is unset.
func (s Storage) KeyFile() string { return filepath.Join(s.Home.Portal(), "portal.key") }

// Open opens the database, and reads the keys. It makes a key only for a database that has no secrets yet.
func (s Storage) Open(ctx context.Context) (*store.Store, vault.Keys, error) {
	db, err := store.Open(ctx, s.Address())
	if err != nil {
		return nil, nil, err
	}
	keys, err := s.keys(ctx, db)
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return db, keys, nil
}

func (s Storage) keys(ctx context.Context, db *store.Store) (vault.Keys, error) {
	text, from := s.Keys, "STACKYARD_KEY"
	if text == "" {
		from = s.KeyFile()
		// Lock, so that replicas that share a home folder do not each create a key.
		release, err := home.Lock(ctx, from, nil)
		if err != nil {
			return nil, err
		}
		defer release()
		content, err := os.ReadFile(from)
		if errors.Is(err, fs.ErrNotExist) {
			return s.firstKey(ctx, db)
		} else if err != nil {
			return nil, fmt.Errorf("reading the portal's key: %w", err)
		}
		text = string(content)
	}
	keys, err := vault.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return keys, nil
}

func (s Storage) firstKey(ctx context.Context, db *store.Store) (vault.Keys, error) {
	used, err := db.KeyIDs(ctx)
	if err != nil {
		return nil, err
	}
	if len(used) > 0 {
		return nil, fmt.Errorf("the database has secrets, but their key is neither in STACKYARD_KEY nor in %s: restore it", s.KeyFile())
	}
	key := vault.NewKey()
	// The temporary file is made with mode 0600, and synced.
	if err := atomic.WriteFile(s.KeyFile(), strings.NewReader(key.Text()+"\n")); err != nil {
		return nil, fmt.Errorf("saving the portal's key: %w", err)
	}
	return vault.Keys{key}, nil
}
