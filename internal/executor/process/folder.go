package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/stackyard-dev/stackyard/internal/executor"
)

// Folder is the directory that holds everything about a runner that is a child process.
type Folder string

// The files of a Folder.
const (
	// aliveFile is locked for as long as the runner or its supervisor lives. Their children do not inherit the lock.
	aliveFile  = "alive"
	outputFile = "output"
	// sessionFile holds the ID of the runner's process session. It is written before the runner starts.
	sessionFile = "session"
	// endedFile says how the runner ended, once no process is left in its session.
	endedFile  = "ended"
	cancelFile = "cancel"
	// credentialsFolder stands in for Pulumi's own.
	credentialsFolder = "credentials"
	// sandboxFile holds the sandbox of a runner that is to be confined.
	sandboxFile = "cell.json"
	// tempLink leads to a confined runner's TMPDIR.
	tempLink = "tmp"
	// fenceFile is the only file in a folder that was created to keep a runner from starting.
	fenceFile = "fenced"
)

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// createAtomically has fill write a temporary folder, and renames that to f. It fails with fs.ErrExist if f exists.
func (f Folder) createAtomically(fill func(Folder) error) error {
	parent := filepath.Dir(string(f))
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	staged, err := os.MkdirTemp(parent, ".new-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staged) }()
	if err := fill(Folder(staged)); err != nil {
		return err
	}
	return os.Rename(staged, string(f))
}

// create makes the folder with its lock already held, so that no one takes a starting runner for a dead one.
func (f Folder) create() (alive, output *os.File, err error) {
	err = f.createAtomically(func(staged Folder) (err error) {
		if alive, err = os.OpenFile(staged.path(aliveFile), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
			return err
		}
		if output, err = os.OpenFile(staged.path(outputFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err != nil {
			return err
		}
		return syscall.Flock(int(alive.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	})
	if err != nil {
		_, _ = alive.Close(), output.Close()
	}
	return alive, output, err
}

// fence creates the folder if it is missing, so that a runner that has not started yet never can.
func (f Folder) fence() error {
	if _, err := os.Stat(string(f)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err := f.createAtomically(func(staged Folder) error { return os.WriteFile(staged.path(fenceFile), nil, 0o600) })
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (f Folder) open() (alive, output *os.File, err error) {
	if alive, err = os.Open(f.path(aliveFile)); err != nil {
		return nil, nil, err
	}
	if output, err = os.Open(f.path(outputFile)); err != nil {
		_ = alive.Close()
	}
	return alive, output, err
}

// isLocked reports whether the runner or its supervisor still holds the lock. It tries a shared lock, so that followers
// do not mistake each other for the runner.
func isLocked(alive *os.File) (bool, error) {
	err := syscall.Flock(int(alive.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}

func (f Folder) session() (id int, known bool) {
	content, _ := os.ReadFile(f.path(sessionFile))
	id, err := strconv.Atoi(string(content))
	return id, err == nil && id > 1
}

// exitStatus describes how a runner ended, and reports whether all its processes are known to be gone. Call it once the
// lock is free.
func (f Folder) exitStatus(ctx context.Context) (how string, dead bool) {
	if content, _ := os.ReadFile(f.path(endedFile)); len(content) > 0 {
		return string(content), true
	}
	// The supervisor died too, so the orphans are ours to end.
	return "was killed", f.endOrphans(ctx)
}

// kill ends the runner and all that it started.
func (f Folder) kill(ctx context.Context) error {
	alive, err := os.Open(f.path(aliveFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = alive.Close() }()
	ctx, cancel := context.WithTimeout(ctx, killTimeout)
	defer cancel()
	for {
		locked, err := isLocked(alive)
		if err != nil {
			return err
		}
		if !locked {
			f.exitStatus(ctx)
			return nil
		}
		// Without /proc no marker can be read, but the held lock shows that the session ID is still the runner's.
		if id, known := f.session(); known && !hasProc() {
			endSession(ctx, id)
		} else {
			f.endOrphans(ctx)
		}
		if err := executor.Pause(ctx, pollInterval); err != nil {
			return fmt.Errorf("the runner in %s does not end: %w", f, err)
		}
	}
}

// cancel asks the runner to stop by creating a file. Unlike a signal, that is safe to repeat: a second signal would
// abandon the steps in flight.
func (f Folder) cancel() error {
	if err := os.WriteFile(f.path(cancelFile), nil, 0o600); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Attach is called in the runner process. It keeps the runner's children from inheriting the lock, and returns a
// context that ends with the given cause once the run is cancelled.
func (f Folder) Attach(ctx context.Context, cause error) context.Context {
	syscall.CloseOnExec(aliveDescriptor)
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		defer cancel(cause)
		for {
			if _, err := os.Stat(f.path(cancelFile)); err == nil || executor.Pause(ctx, pollInterval) != nil {
				return
			}
		}
	}()
	return ctx
}
