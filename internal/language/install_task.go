package language

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"

	"github.com/stackyard-dev/stackyard/internal/activity"
	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/secrecy"
)

// installTask is the install of one program, plugin or policy pack. Each language's installer embeds it.
type installTask struct {
	plugin.ProgramInfo
	launchers *Launchers
	home      home.Dir
	builds    cache.Builds
	// work is zero for a program that runs in place.
	work WorkFolder
	// scratch is a folder for this program alone. It may not exist yet.
	scratch     string
	sink        diag.Sink
	skipInstall bool
}

func (task installTask) announce(format string, args ...any) {
	task.sink.Infoerrf(diag.RawMessage("", fmt.Sprintf(format, args...)))
}

// inWorkFolder reports whether the program runs in a work folder, and not among the user's own files.
func (task installTask) inWorkFolder() bool { return task.home.Caches(task.ProgramDirectory()) }

// ancestors lists the program's folder and its parents, nearest first. For a work folder the list stops at the cache's
// root, since the files above that have nothing to do with the program.
func (task installTask) ancestors() []string {
	var dirs []string
	for dir := task.ProgramDirectory(); !task.inWorkFolder() || task.home.Caches(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return dirs
}

// nearest returns the first of the ancestors that holds a file of this name, or "".
func (task installTask) nearest(name string) string {
	for _, dir := range task.ancestors() {
		if exists(dir, name) {
			return dir
		}
	}
	return ""
}

// option returns a runtime option that is text, or "".
func (task installTask) option(name string) (string, error) {
	value, present := task.Options()[name]
	text, isText := value.(string)
	if present && !isText {
		return "", fmt.Errorf("the runtime option %s must be text, not %v", name, value)
	}
	return text, nil
}

// runTool runs an installer or a compiler in the program's folder, and shows its output only if it fails.
func (task installTask) runTool(ctx context.Context, what string, cmd *exec.Cmd) error {
	if task.launchers.toolSlots.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer task.launchers.toolSlots.Release(1)
	defer activity.Begin("Running %s", what)()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if cmd.Dir == "" {
		cmd.Dir = task.ProgramDirectory()
	}
	return toolError(ctx, what, runWithWatchdog(ctx, cmd), &output)
}

// toolError adds the last lines of a tool's output to err. It returns nil if err is nil.
func toolError(ctx context.Context, what string, err error, output *bytes.Buffer) error {
	const shownLines = 30
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	lines := strings.Split(strings.TrimSpace(secrecy.Mask(output.String())), "\n")
	lines = lines[max(0, len(lines)-shownLines):]
	return fmt.Errorf("%s failed (%w):\n  %s", what, err, strings.Join(lines, "\n  "))
}

var toolSites = map[string]string{
	"node":   "https://nodejs.org/en/download",
	"npm":    "https://nodejs.org/en/download",
	"yarn":   "https://yarnpkg.com/getting-started/install",
	"pnpm":   "https://pnpm.io/installation",
	"bun":    "https://bun.sh",
	"go":     "https://go.dev/dl",
	"uv":     "https://docs.astral.sh/uv",
	"poetry": "https://python-poetry.org/docs",
	"python": "https://www.python.org/downloads",
}

func findTool(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", missingTool(name)
	}
	return path, nil
}

func missingTool(name string) error {
	return fmt.Errorf("this program needs %s, which is not on PATH: install it from %s", name, toolSites[name])
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:10])
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func isWithin(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// glob matches patterns below dir. Unlike with filepath.Glob, characters such as [ in dir itself are not special.
func glob(dir string, patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(dir), pattern)
		paths = append(paths, inDir(dir, matches...)...)
	}
	return paths
}
