// Package cache keeps what can be fetched or built again: it marks entries as in use, publishes
// finished builds, and removes what no one uses. Any number of processes may share one cache.
//
// An entry is a folder. Beside it lies its mark, a file whose time says when it was last used. Whoever
// uses the entry has a shared lock on the mark, and whoever removes it needs the only one. The kernel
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

// markSuffix has a character that no project or stack name can have.
const markSuffix = "@use"

// Mark is the file that holding an entry opens.
func Mark(entry string) string { return entry + markSuffix }

// LeaseTime is how long a nil *Holds keeps an entry.
const LeaseTime = 10 * time.Minute

// Holds are the entries that one operation uses. No prune removes them until Release.
//
// A nil *Holds serves a reader that has no end, such as a server: it keeps each entry for LeaseTime.
type Holds struct {
	mu    sync.Mutex
	marks map[string]*os.File
	// absent are the entries that did not exist when they were first held.
	absent []string
}

// Hold keeps entry, which need not exist yet. Look at an entry only after holding it.
func (h *Holds) Hold(entry string) error {
	if h == nil {
		return lease(entry)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.marks[entry] != nil {
		return nil
	}
	mark, err := use(entry)
	if err != nil {
		return err
	}
	if h.marks == nil {
		h.marks = map[string]*os.File{}
	}
	h.marks[entry] = mark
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
	for _, mark := range h.marks {
		_ = mark.Close()
	}
	h.marks, h.absent = nil, nil
}

// leases has the mark of each leased entry, so that a server has one open file for it however often it reads.
var leases = struct {
	sync.Mutex
	byEntry map[string]*leased
}{byEntry: map[string]*leased{}}

type leased struct {
	mark *os.File
	end  *time.Timer
}

func lease(entry string) error {
	mark, err := use(entry)
	if err != nil {
		return err
	}
	leases.Lock()
	defer leases.Unlock()
	if earlier := leases.byEntry[entry]; earlier != nil {
		earlier.end.Stop()
		_ = earlier.mark.Close()
	}
	current := &leased{mark: mark}
	current.end = time.AfterFunc(LeaseTime, func() {
		leases.Lock()
		defer leases.Unlock()
		if leases.byEntry[entry] == current {
			delete(leases.byEntry, entry)
			_ = mark.Close()
		}
	})
	leases.byEntry[entry] = current
	return nil
}

// Temp makes a folder in parent for work in progress. A prune removes it only if its maker has died.
func Temp(parent string) (dir string, remove func(), err error) {
	dir = filepath.Join(parent, randomName())
	mark, err := use(dir)
	if err != nil {
		return "", nil, err
	}
	remove = func() {
		_ = removeAll(dir)
		_ = os.Remove(mark.Name())
		_ = mark.Close()
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		remove()
		return "", nil, err
	}
	return dir, remove, nil
}

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

func use(entry string) (*os.File, error) {
	mark, err := lockMark(entry, syscall.LOCK_SH)
	if err != nil {
		return nil, fmt.Errorf("using the cache: %w; set STACKYARD_HOME to a writable folder", err)
	}
	now := time.Now()
	// A wrong time only makes the entry go sooner.
	_ = os.Chtimes(mark.Name(), now, now)
	return mark, nil
}

// lockMark starts over if a prune removed the mark or its folder meanwhile: a lock on a removed file excludes no one.
func lockMark(entry string, how int) (*os.File, error) {
	const attempts = 100
	path := Mark(entry)
	var err error
	for range attempts {
		var mark *os.File
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			mark, err = os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
		}
		if err == nil {
			if err = lockInPlace(mark, how); err == nil {
				return mark, nil
			}
			_ = mark.Close()
		}
		// MkdirAll reports a folder that came and went as one that exists.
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
