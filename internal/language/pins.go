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

// Dependencies gives the pins that programs were installed with, for another run's Launchers.Given.
func (l *Launchers) Dependencies() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.used)
}

// isManaged reports whether we, and not the user, keep the program's installs. Only those are pinned and shared.
func (j job) isManaged() bool { return j.copy.Dir != "" || j.launchers.Disposable }

// pinKey names a program's pin alike on every machine. A folder gets a new revision with each edit,
// so its pin goes by its requirements.
func (j job) pinKey(tool, requirements string) string {
	if j.copy.Dir == "" || j.copy.OfFolder {
		return tool + " " + digest(requirements)
	}
	folder, _ := filepath.Rel(j.copy.Dir, j.ProgramDirectory())
	return tool + " " + j.copy.Revision + "//" + filepath.ToSlash(folder)
}

// pinned gives a program with no lock file the same dependencies every time. Its pin is the text of the lock
// that its first install resolved. That install gets "" and returns the text. Later ones get the text.
func (j job) pinned(ctx context.Context, tool, requirements string, install func(pin string) (resolved string, err error)) error {
	l, key := j.launchers, j.pinKey(tool, requirements)
	name := tool + "-" + digest(key)
	file := filepath.Join(j.home.Dependencies(), name)
	stored, err := readIfPresent(file)
	if err == nil && stored == "" {
		// Runs that start together must not each resolve their own.
		_, release, lockErr := j.builds.Lock(ctx, "pin-"+name)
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
	if given := l.Given[key]; given != "" {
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
	l.used[key] = pin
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

// pinnedByFile is pinned for a tool that installs in the program's own folder, and keeps its lock at path.
// With fresh, install must run the tool even if all seems to be in place.
func (j job) pinnedByFile(ctx context.Context, tool, requirements, path string, install func(fresh bool) error) error {
	if !j.isManaged() || j.sourceHas(path) {
		return install(false)
	}
	if j.copy.Dir == "" {
		defer func() { _ = os.Remove(path) }()
	}
	return j.pinned(ctx, tool, requirements, func(pin string) (string, error) {
		if err := errors.Join(os.RemoveAll(path), writeUnlessEmpty(path, pin)); err != nil {
			return "", err
		}
		if err := install(pin == ""); err != nil {
			return "", err
		}
		return readIfPresent(path)
	})
}

// sourceHas tells a file that came with the program from one that an installer left in its work folder.
func (j job) sourceHas(path string) bool {
	if relative, err := filepath.Rel(j.copy.Dir, path); j.copy.Dir != "" && err == nil && !exists(j.copy.Source, relative) {
		// The folder's name may have been rendered, and then the source does not tell.
		return !exists(j.copy.Source, filepath.Dir(relative)) && exists(path)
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
