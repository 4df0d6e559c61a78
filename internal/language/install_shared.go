package language

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	goruntime "runtime"
	"slices"
	"strings"
)

// recipe makes an install or a binary that all programs with the same inputs and the same lock share.
type recipe struct {
	tool string
	// inputs are everything that decides the result, except the lock.
	inputs []string
	// fill installs or builds in the empty folder dir. lock is the text of a lock file. If lock is "", fill resolves the
	// versions and returns the new lock.
	fill func(dir, lock string) (resolved string, err error)
}

// needsNoPin stands in for the lock of a program that needs none, such as one whose inputs fix every version.
const needsNoPin = "settled"

func (r recipe) key(lock string) string {
	// Pods of different images may share a cache, and native code depends on the system's libraries.
	return r.tool + "-" + digest(append([]string{goruntime.GOOS, goruntime.GOARCH, digestFiles("/etc/os-release"), lock}, r.inputs...)...)
}

// build returns the folder of a recipe's result, and its lock. It resolves one if lock is "".
func (task installTask) build(ctx context.Context, r recipe, lock string) (dir, resolved string, err error) {
	if lock != "" {
		dir, err = task.builds.Get(ctx, r.key(lock), func(dir string) error {
			_, err := r.fill(dir, lock)
			return err
		})
		return dir, lock, err
	}
	dir, err = task.builds.Add(ctx, func(dir string) (_ string, err error) {
		resolved, err = r.fill(dir, "")
		return r.key(resolved), err
	})
	return dir, resolved, err
}

// buildLocked is build with the program's own lock, or with its pin if ownLock is "".
func (task installTask) buildLocked(ctx context.Context, r recipe, requirements, ownLock string) (dir string, err error) {
	if ownLock != "" {
		dir, _, err = task.build(ctx, r, ownLock)
		return dir, err
	}
	err = task.withPin(ctx, r.tool, requirements, func(pin string) (resolved string, err error) {
		dir, resolved, err = task.build(ctx, r, pin)
		return resolved, err
	})
	return dir, err
}

// toolOutput runs a quick query, such as `node --version`, and returns its output. It runs in the program's folder,
// since version managers choose a tool's version by the working directory.
func (task installTask) toolOutput(ctx context.Context, tool string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir = task.ProgramDirectory()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil && ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("%s does not run (%w): %s", tool, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(output)), nil
}

var urlCredentials = regexp.MustCompile(`//[^/@\s]*@`)

// envForKey lists the environment variables of these names, in any letter case, for a cache key. Credentials in URLs
// are removed, so that rotating them does not cause a reinstall.
func envForKey(names ...string) string {
	var found []string
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if name = strings.ToUpper(name); slices.Contains(names, name) {
			found = append(found, name+"="+urlCredentials.ReplaceAllString(value, "//"))
		}
	}
	slices.Sort(found)
	return strings.Join(found, "\n")
}
