package language

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
)

// Dependencies gives the pins that programs were installed with, for another run's Launchers.GivenPins.
func (l *Launchers) Dependencies() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.usedPins)
}

// isManaged reports whether we, and not the user, keep the program's installs. Only those are pinned and shared.
func (task installTask) isManaged() bool { return task.work.Dir != "" || task.launchers.Disposable }

// pinKey names a program's pin, the same on every machine. A fetched program is keyed by its source revision. A local
// folder gets a new revision with each edit, so it is keyed by its requirements.
func (task installTask) pinKey(tool, requirements string) string {
	if task.work.Dir == "" || task.work.FromLocalFolder {
		return tool + " " + digest(requirements)
	}
	folder, _ := filepath.Rel(task.work.Dir, task.ProgramDirectory())
	return tool + " " + task.work.Revision + "//" + filepath.ToSlash(folder)
}

// withPin gives a program with no lock file the same dependencies on every run. The first time, install is called with
// "" and returns the text of the lock that it resolved. That text is stored as the pin, and passed to later installs.
func (task installTask) withPin(ctx context.Context, tool, requirements string, install func(pin string) (resolved string, err error)) error {
	l, key := task.launchers, task.pinKey(tool, requirements)
	name := tool + "-" + digest(key)
	file := filepath.Join(task.home.Dependencies(), name)
	stored, err := readIfPresent(file)
	if err == nil && stored == "" {
		// Runs that start together must not each resolve their own.
		_, release, lockErr := task.builds.Lock(ctx, "pin-"+name)
		if lockErr != nil {
			return lockErr
		}
		defer release()
		stored, err = readIfPresent(file)
	}
	if err != nil {
		return err
	}
	pin, origin := stored, "in "+file+": remove that file to resolve them afresh"
	if given := l.GivenPins[key]; given != "" {
		pin, origin = given, "by an earlier run of this revision"
	}
	resolved, err := install(pin)
	switch {
	case err != nil && pin != "" && ctx.Err() == nil:
		return fmt.Errorf("%w\nThe program has no lock file, so its dependencies were pinned %s", err, origin)
	case err != nil:
		return err
	case pin == "":
		pin = resolved
	}
	if pin == "" {
		// The package manager is set to write no lock file.
		return nil
	}
	l.mu.Lock()
	l.usedPins[key] = pin
	l.mu.Unlock()
	if stored != "" {
		return nil
	}
	return storePin(file, pin)
}

func storePin(file, pin string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(file, strings.NewReader(pin))
}

// withPinnedLockFile is withPin for a tool that installs in the program's folder and keeps its lock file at path.
// resolve tells install that there is no pin yet, so it must run the tool even if everything seems installed.
func (task installTask) withPinnedLockFile(ctx context.Context, tool, requirements, path string, install func(resolve bool) error) error {
	if !task.isManaged() || task.sourceHas(path) {
		return install(false)
	}
	if task.work.Dir == "" {
		defer func() { _ = os.Remove(path) }()
	}
	return task.withPin(ctx, tool, requirements, func(pin string) (string, error) {
		if err := errors.Join(os.RemoveAll(path), writeUnlessEmpty(path, pin)); err != nil {
			return "", err
		}
		if err := install(pin == ""); err != nil {
			return "", err
		}
		return readIfPresent(path)
	})
}

// sourceHas reports whether the file at path came with the program, and was not left in the work folder by an installer.
func (task installTask) sourceHas(path string) bool {
	if relative, err := filepath.Rel(task.work.Dir, path); task.work.Dir != "" && err == nil && !exists(task.work.Source, relative) {
		// If the source lacks the file's folder too, rendering may have renamed that folder, so go by the work folder.
		return !exists(task.work.Source, filepath.Dir(relative)) && exists(path)
	}
	return exists(path)
}

func readIfPresent(path string) (string, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(content), err
}

func writeUnlessEmpty(path, content string) error {
	if content == "" {
		return nil
	}
	return os.WriteFile(path, []byte(content), 0o600)
}
