package home

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/stackyard-dev/stackyard/internal/activity"
)

const lockPollInterval = 50 * time.Millisecond

// Lock takes an exclusive lock on path, a file or folder in the cache, until release is called or the process ends. If
// it has to wait, it first calls waiting, which may be nil.
func Lock(ctx context.Context, path string, waiting func()) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("creating a cache folder: %w; set STACKYARD_HOME to a writable folder", err)
	}
	lock := flock.New(path + ".lock")
	locked, err := lock.TryLock()
	if err == nil && !locked {
		if waiting != nil {
			waiting()
		}
		defer activity.Begin("Waiting for work that another run or sub-program has begun")()
		_, err = lock.TryLockContext(ctx, lockPollInterval)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return func() { _ = lock.Unlock() }, nil
}
