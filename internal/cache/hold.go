// Package cache keeps what can be fetched or built again: it marks entries as in use, publishes finished builds, and
// removes what no one uses. Any number of processes may share one cache.
//
// An entry is a folder. Beside it lies its use file, whose modification time says when the entry was last used. To
// hold an entry is to have a shared lock on that file, and removing the entry needs an exclusive lock. The kernel
// drops the locks of a process that dies.
package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stackyard-dev/stackyard/internal/home"
)

// useSuffix has a character that no project or stack name can have.
const useSuffix = "@use"

// UseFile is the path of the file that Hold locks for an entry.
func UseFile(entry string) string { return entry + useSuffix }

// TimedHoldDuration is how long a nil *Holds keeps an entry.
const TimedHoldDuration = 10 * time.Minute

// Holds are the entries that one operation uses. No prune removes them until Release.
//
// A nil *Holds is for a long-lived reader, such as a server, that never calls Release. It holds each entry for TimedHoldDuration.
type Holds struct {
	mu       sync.Mutex
	useFiles map[string]*os.File
	// absent are the entries that did not exist when they were first held.
	absent []string
}

// Hold protects entry from pruning. The entry need not exist yet. Hold an entry before checking whether it exists, or
// a prune could remove it in between.
func (h *Holds) Hold(entry string) error {
	if h == nil {
		return addTimedHold(entry)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.useFiles[entry] != nil {
		return nil
	}
	useFile, err := lockShared(entry)
	if err != nil {
		return err
	}
	if h.useFiles == nil {
		h.useFiles = map[string]*os.File{}
	}
	h.useFiles[entry] = useFile
	if !exists(entry) {
		h.absent = append(h.absent, entry)
	}
	return nil
}

// Finish trims the cache if the operation added to it, sparing what the operation used, and then releases all.
func (h *Holds) Finish(ctx context.Context, dir home.Dir) error {
	defer h.Release()
	h.mu.Lock()
	added := slices.ContainsFunc(h.absent, exists)
	h.mu.Unlock()
	// A confined runner leaves trimming to its server.
	if !added || home.IsConfined() {
		return nil
	}
	return Trim(ctx, dir)
}

// Release lets go of every entry.
func (h *Holds) Release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, useFile := range h.useFiles {
		_ = useFile.Close()
	}
	h.useFiles, h.absent = nil, nil
}

// timedHolds has the holds taken through a nil *Holds. There is one for each entry, so that a server keeps one file
// open for it however often it reads.
var timedHolds = struct {
	sync.Mutex
	byEntry map[string]*timedHold
}{byEntry: map[string]*timedHold{}}

type timedHold struct {
	useFile *os.File
	end     *time.Timer
}

func addTimedHold(entry string) error {
	useFile, err := lockShared(entry)
	if err != nil {
		return err
	}
	timedHolds.Lock()
	defer timedHolds.Unlock()
	if earlier := timedHolds.byEntry[entry]; earlier != nil {
		earlier.end.Stop()
		_ = earlier.useFile.Close()
	}
	current := &timedHold{useFile: useFile}
	current.end = time.AfterFunc(TimedHoldDuration, func() {
		timedHolds.Lock()
		defer timedHolds.Unlock()
		if timedHolds.byEntry[entry] == current {
			delete(timedHolds.byEntry, entry)
			_ = useFile.Close()
		}
	})
	timedHolds.byEntry[entry] = current
	return nil
}

// Temp makes a folder in parent for work in progress. A prune removes it only if its maker has died.
func Temp(parent string) (dir string, remove func(), err error) {
	dir = filepath.Join(parent, randomName())
	useFile, err := lockShared(dir)
	if err != nil {
		return "", nil, err
	}
	remove = func() {
		_ = removeAll(dir)
		_ = os.Remove(useFile.Name())
		_ = useFile.Close()
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		remove()
		return "", nil, err
	}
	return dir, remove, nil
}

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

func lockShared(entry string) (*os.File, error) {
	useFile, err := lockUseFile(entry, syscall.LOCK_SH)
	if err != nil {
		return nil, fmt.Errorf("using the cache: %w; set STACKYARD_HOME to a writable folder", err)
	}
	now := time.Now()
	// If this fails, the entry is only pruned sooner.
	_ = os.Chtimes(useFile.Name(), now, now)
	return useFile, nil
}

// lockUseFile creates and locks an entry's use file. It retries if a prune removes the file or its folder meanwhile,
// since a lock on a removed file excludes no one.
func lockUseFile(entry string, how int) (*os.File, error) {
	const attempts = 100
	path := UseFile(entry)
	var err error
	for range attempts {
		var useFile *os.File
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			useFile, err = os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
		}
		if err == nil {
			if err = lockInPlace(useFile, how); err == nil {
				return useFile, nil
			}
			_ = useFile.Close()
		}
		// MkdirAll returns ErrExist for a folder that was created and removed during the call.
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	return nil, err
}

func lockInPlace(file *os.File, how int) error {
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return &fs.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	locked, err := file.Stat()
	if err != nil {
		return err
	}
	present, err := os.Stat(file.Name())
	if err == nil && !os.SameFile(locked, present) {
		return fs.ErrNotExist
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
