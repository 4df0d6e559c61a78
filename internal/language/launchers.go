// Package language installs a program's dependencies, builds it and launches it.
// It does so itself for YAML, Node.js, Python and Go, in place of Pulumi's language plugins.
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
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/home"
)

// The runtimes that have a launcher.
const (
	YAML   = "yaml"
	NodeJS = "nodejs"
	Python = "python"
	Go     = "go"
)

// OwnPackage is the package of the provider that is built in.
const OwnPackage = "stackyard"

// installed is a program, plugin or policy pack that is ready to start.
type installed interface {
	// plugin is the command that serves it as a provider or a policy pack.
	plugin(run plugin.RunPluginInfo) (*exec.Cmd, error)
	// packages lists the providers that it depends on.
	packages(ctx context.Context) ([]workspace.PackageDescriptor, error)
}

// standalone is installed, and runs as a process of its own, as all but YAML does.
type standalone interface {
	// program is the command that runs it as a Pulumi program.
	program(ctx context.Context, run plugin.RunInfo, engineAddress string) (*exec.Cmd, error)
}

var installers = map[string]func(context.Context, job) (installed, error){
	YAML:   installYAML,
	NodeJS: installNode,
	Python: installPython,
	Go:     installGo,
}

// Builtin reports whether we launch a runtime ourselves.
func Builtin(runtime string) bool {
	return installers[runtime] != nil && os.Getenv("STACKYARD_LANGUAGE_HOSTS") != "official"
}

// Launchers installs each folder's dependencies at most once, however often its program runs.
type Launchers struct {
	// SkipInstall takes dependencies as they are. Go programs are still built.
	SkipInstall bool
	// Unattended says that no one keeps up the installs of a program that runs in place, so they are treated as a copy's are.
	Unattended bool
	// Given are pins that the caller insists on, as Dependencies gave them.
	Given map[string]string

	builds cache.Builds
	yaml   yamlHosts

	mu       sync.Mutex
	installs map[string]func() (installed, error)
	copies   []Copy
	used     map[string]string
}

// NewLaunchers returns launchers that keep their builds under dir, and add those that they use to holds. They must be closed.
func NewLaunchers(dir home.Dir, holds *cache.Holds) *Launchers {
	return &Launchers{
		builds:   cache.Builds{Home: dir, Holds: holds},
		installs: map[string]func() (installed, error){},
		used:     map[string]string{},
	}
}

// Close ends the processes that outlive single programs.
func (l *Launchers) Close() error {
	l.yaml.close()
	return nil
}

// Copy is a work folder, and what it was rendered from.
type Copy struct {
	Dir string
	// Source holds the files as they came.
	Source   string
	Revision string
	// OfFolder is set if Source is the user's own folder.
	OfFolder bool
}

func (c Copy) holds(path string) bool {
	relative, err := filepath.Rel(c.Dir, path)
	return c.Dir != "" && err == nil && filepath.IsLocal(relative)
}

// AddCopy must come before any install in that work folder.
func (l *Launchers) AddCopy(c Copy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.copies = append(l.copies, c)
}

// copyAround returns the zero Copy for a folder that is in none.
func (l *Launchers) copyAround(dir string) Copy {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.copies, func(c Copy) bool { return c.holds(dir) }); i >= 0 {
		return l.copies[i]
	}
	return Copy{}
}

// lockScratch returns a folder of the cache for what one program alone needs. It may not exist yet.
// That of a copy lies beside it, so that a prune takes both or neither.
func (l *Launchers) lockScratch(ctx context.Context, c Copy, name string) (dir string, release func(), err error) {
	if c.Dir == "" {
		return l.builds.Lock(ctx, name)
	}
	dir = filepath.Join(c.Dir+".builds", name)
	release, err = home.Lock(ctx, dir, nil)
	return dir, release, err
}

func (l *Launchers) install(ctx context.Context, runtime string, info plugin.ProgramInfo, sink diag.Sink) (installed, error) {
	return l.once(ctx, runtime, info, sink, installers[runtime])
}

func (l *Launchers) once(
	ctx context.Context, runtime string, info plugin.ProgramInfo, sink diag.Sink,
	installer func(context.Context, job) (installed, error),
) (installed, error) {
	key := runtime + "-" + digest(info.ProgramDirectory(), info.EntryPoint())
	l.mu.Lock()
	install, ok := l.installs[key]
	if !ok {
		install = sync.OnceValues(func() (installed, error) {
			j := job{
				ProgramInfo: info, launchers: l, home: l.builds.Home, builds: l.builds,
				copy: l.copyAround(info.ProgramDirectory()), sink: sink, skip: l.SkipInstall,
			}
			// YAML installs nothing.
			if runtime != YAML {
				scratch, release, err := l.lockScratch(ctx, j.copy, key)
				if err != nil {
					return nil, err
				}
				defer release()
				j.scratch = scratch
			}
			return installer(ctx, j)
		})
		l.installs[key] = install
	}
	l.mu.Unlock()
	return install()
}

// job is one folder to install.
type job struct {
	plugin.ProgramInfo
	launchers *Launchers
	home      home.Dir
	builds    cache.Builds
	// copy is zero for a program that runs in place.
	copy Copy
	// scratch is a folder of the cache for this program alone. It may not exist yet.
	scratch string
	sink    diag.Sink
	skip    bool
}

func (j job) announce(format string, args ...any) {
	j.sink.Infoerrf(diag.RawMessage("", fmt.Sprintf(format, args...)))
}

// isCopy reports whether the program runs in a work folder, and not among the user's own files.
func (j job) isCopy() bool { return j.home.Caches(j.ProgramDirectory()) }

// ancestors lists the program's folder and those above it. For a copy they end with the cache,
// since what lies above belongs to someone else.
func (j job) ancestors() []string {
	var dirs []string
	for dir := j.ProgramDirectory(); !j.isCopy() || j.home.Caches(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return dirs
}

// option returns a runtime option that is text, or "".
func (j job) option(name string) (string, error) {
	value, present := j.Options()[name]
	text, isText := value.(string)
	if present && !isText {
		return "", fmt.Errorf("the runtime option %s must be text, not %v", name, value)
	}
	return text, nil
}

// execute runs an installer or a compiler in the program's folder, and shows its output only if it fails.
func (j job) execute(ctx context.Context, what string, cmd *exec.Cmd) error {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if cmd.Dir == "" {
		cmd.Dir = j.ProgramDirectory()
	}
	return failure(ctx, what, runTethered(ctx, cmd), &output)
}

// failure explains err, if there is one, with the end of the tool's output.
func failure(ctx context.Context, what string, err error, output *bytes.Buffer) error {
	const shownLines = 30
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	lines := strings.Split(strings.TrimSpace(logging.FilterString(output.String())), "\n")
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

// glob matches patterns below dir, whose own name may hold any character.
func glob(dir string, patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(dir), pattern)
		paths = append(paths, inDir(dir, matches...)...)
	}
	return paths
}
