// Package language installs a program's dependencies, builds it and launches it.
// It does so itself for YAML, Node.js, Bun, Python and Go, in place of Pulumi's language plugins.
package language

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"golang.org/x/sync/semaphore"

	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/home"
	"github.com/stackyard-dev/stackyard/internal/language/yaml"
)

// The runtimes that have a launcher.
const (
	YAML   = "yaml"
	NodeJS = "nodejs"
	Bun    = "bun"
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
	program(run plugin.RunInfo, engineAddress string) (*exec.Cmd, error)
}

var installers = map[string]func(context.Context, job) (installed, error){
	YAML:   installYAML,
	NodeJS: installNode,
	Bun:    installBun,
	Python: installPython,
	Go:     installGo,
}

// Builtin reports whether we launch a runtime ourselves.
func Builtin(runtime string) bool {
	return installers[runtime] != nil && os.Getenv("STACKYARD_LANGUAGE_HOSTS") != "official"
}

// Launchers installs each folder's dependencies at most once, however often its program runs.
type Launchers struct {
	// SkipInstall takes dependencies as they are. Go programs are still built, and downloaded plugins still installed.
	SkipInstall bool
	// Disposable says that no one keeps the folder of a program that runs in place, so its installs are treated as a copy's are.
	Disposable bool
	// Given are pins that the caller insists on, as Dependencies gave them.
	Given map[string]string

	// Stack tells the stack from all others on this machine. Without it, providers are not pinned.
	Stack string

	builds cache.Builds
	yaml   yaml.Hosts
	// temp gives a folder that lasts until Close.
	temp func() (string, error)
	// installers bounds the package managers and compilers that run at once, since each takes much memory.
	installers *semaphore.Weighted

	mu       sync.Mutex
	installs map[string]func() (installed, error)
	copies   []Copy
	used     map[string]string
	// removeTemp is nil until temp is called.
	removeTemp func()
}

// NewLaunchers returns launchers that keep their builds under dir, and add those that they use to holds. They must be closed.
func NewLaunchers(dir home.Dir, holds *cache.Holds) *Launchers {
	l := &Launchers{
		installers: semaphore.NewWeighted(int64(max(2, goruntime.GOMAXPROCS(0)))),
		builds:     cache.Builds{Home: dir, Holds: holds},
		yaml:       yaml.Hosts{RunProcess: runProcess, KillDelay: killDelay},
		installs:   map[string]func() (installed, error){},
		used:       map[string]string{},
	}
	l.temp = sync.OnceValues(func() (string, error) {
		temp, remove, err := cache.Temp(filepath.Join(dir.Sources(), "tmp"))
		l.mu.Lock()
		defer l.mu.Unlock()
		l.removeTemp = remove
		return temp, err
	})
	return l
}

// Close ends the processes that outlive single programs.
func (l *Launchers) Close() error {
	l.yaml.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.removeTemp != nil {
		l.removeTemp()
	}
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

func (c Copy) holds(path string) bool { return c.Dir != "" && isWithin(c.Dir, path) }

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

// lockScratch returns a folder for the receipts of one program. It may not exist yet.
func (l *Launchers) lockScratch(ctx context.Context, c Copy, name string) (dir string, release func(), err error) {
	switch {
	case c.Dir != "":
		// The folder lies beside the copy, so that a prune takes both or neither.
		dir = c.Dir + ".builds"
	case l.Disposable:
		// The next Job has other files at the same path, and may share this cache.
		if dir, err = l.temp(); err != nil {
			return "", nil, err
		}
	default:
		return l.builds.Lock(ctx, name)
	}
	dir = filepath.Join(dir, name)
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
				copy: l.copyAround(info.ProgramDirectory()), sink: sink, skip: l.SkipInstall && !isDownloaded(info.ProgramDirectory()),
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
