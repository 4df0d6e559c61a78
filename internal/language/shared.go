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
	// inputs are all that decides the result, but for the lock.
	inputs []string
	// fill works in an empty folder. Given no lock, it returns the one that it resolved.
	fill func(dir, lock string) (resolved string, err error)
}

// needsNoPin is the lock of a program whose inputs already settle every version.
const needsNoPin = "settled"

func (r recipe) key(lock string) string {
	// Pods of different images may share a cache, and native code depends on the system's libraries.
	return r.tool + "-" + digest(append([]string{goruntime.GOOS, goruntime.GOARCH, digestFiles("/etc/os-release"), lock}, r.inputs...)...)
}

// build returns the folder of a recipe's result, and its lock. It resolves one if lock is "".
func (j job) build(ctx context.Context, r recipe, lock string) (dir, resolved string, err error) {
	if lock != "" {
		dir, err = j.builds.Get(ctx, r.key(lock), func(dir string) error {
			_, err := r.fill(dir, lock)
			return err
		})
		return dir, lock, err
	}
	dir, err = j.builds.Add(ctx, func(dir string) (_ string, err error) {
		resolved, err = r.fill(dir, "")
		return r.key(resolved), err
	})
	return dir, resolved, err
}

// buildLocked is build with the program's own lock, or with its pin if ownLock is "".
func (j job) buildLocked(ctx context.Context, r recipe, requirements, ownLock string) (dir string, err error) {
	if ownLock != "" {
		dir, _, err = j.build(ctx, r, ownLock)
		return dir, err
	}
	err = j.pinned(ctx, r.tool, requirements, func(pin string) (resolved string, err error) {
		dir, resolved, err = j.build(ctx, r, pin)
		return resolved, err
	})
	return dir, err
}

// ask returns what a tool prints about itself. It runs in the program's folder, by which a version manager chooses.
func (j job) ask(ctx context.Context, tool string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir = j.ProgramDirectory()
	var complaint strings.Builder
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil && ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("%s does not run (%w): %s", tool, err, strings.TrimSpace(complaint.String()))
	}
	return strings.TrimSpace(string(output)), nil
}

var urlCredentials = regexp.MustCompile(`//[^/@\s]*@`)

// settings lists the variables of these names, in any letter case, without the credentials that rotate in them.
func settings(names ...string) string {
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
