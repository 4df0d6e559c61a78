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

// BuiltinPackage is the package of the provider that is built in.
const BuiltinPackage = "stackyard"

// installed is a program, plugin or policy pack that is ready to start.
type installed interface {
	// plugin is the command that serves it as a provider or a policy pack.
	plugin(run plugin.RunPluginInfo) (*exec.Cmd, error)
	// packages lists the providers that it depends on.
	packages(ctx context.Context) ([]workspace.PackageDescriptor, error)
}

// standalone is an installed program that runs in a process of its own, which is every language but YAML.
type standalone interface {
	// program is the command that runs it as a Pulumi program.
	program(run plugin.RunInfo, engineAddress string) (*exec.Cmd, error)
}

var installFuncs = map[string]func(context.Context, installTask) (installed, error){
	YAML:   installYAML,
	NodeJS: installNode,
	Bun:    installBun,
	Python: installPython,
	Go:     installGo,
}

// Builtin reports whether we launch a runtime ourselves.
func Builtin(runtime string) bool {
	return installFuncs[runtime] != nil && os.Getenv("STACKYARD_LANGUAGE_HOSTS") != "official"
}

// Launchers installs each folder's dependencies at most once, however often its program runs.
type Launchers struct {
	// SkipInstall uses dependencies as they are. Go programs are still built, and downloaded plugins are still installed.
	SkipInstall bool
	// Disposable says that a program's folder is thrown away after the run, as in a Job. Its installs are then pinned and
	// shared, as a work folder's are.
	Disposable bool
	// GivenPins are an earlier run's Dependencies. They take precedence over the pins stored on this machine.
	GivenPins map[string]string

	// Stack identifies the stack on this machine, for its provider pins. If it is empty, providers are not pinned.
	Stack string

	builds cache.Builds
	yaml   yaml.Pool
	// temp gives a folder that lasts until Close.
	temp func() (string, error)
	// toolSlots bounds the package managers and compilers that run at once, since each takes much memory.
	toolSlots *semaphore.Weighted

	mu          sync.Mutex
	installs    map[string]func() (installed, error)
	workFolders []WorkFolder
	usedPins    map[string]string
	// removeTemp is nil until temp is called.
	removeTemp func()
}

// NewLaunchers returns launchers that keep their builds under dir, and add those that they use to holds. They must be closed.
func NewLaunchers(dir home.Dir, holds *cache.Holds) *Launchers {
	l := &Launchers{
		toolSlots: semaphore.NewWeighted(int64(max(2, goruntime.GOMAXPROCS(0)))),
		builds:    cache.Builds{Home: dir, Holds: holds},
		yaml:      yaml.Pool{RunProcess: runProcess, KillDelay: killDelay},
		installs:  map[string]func() (installed, error){},
		usedPins:  map[string]string{},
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

// WorkFolder is a copy of a program in the cache, in which the program runs, and the source that it was rendered from.
type WorkFolder struct {
	Dir string
	// Source is the folder of the fetched files, before rendering.
	Source   string
	Revision string
	// FromLocalFolder is set if Source is the user's own folder.
	FromLocalFolder bool
}

func (work WorkFolder) contains(path string) bool { return work.Dir != "" && isWithin(work.Dir, path) }

// AddWorkFolder registers a work folder. Call it before any install in that folder.
func (l *Launchers) AddWorkFolder(work WorkFolder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.workFolders = append(l.workFolders, work)
}

// workFolderOf returns the work folder that contains dir, or the zero WorkFolder.
func (l *Launchers) workFolderOf(dir string) WorkFolder {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.workFolders, func(work WorkFolder) bool { return work.contains(dir) }); i >= 0 {
		return l.workFolders[i]
	}
	return WorkFolder{}
}

// lockScratch locks and returns a folder for one program's stamps and build output. The folder may not exist yet.
func (l *Launchers) lockScratch(ctx context.Context, work WorkFolder, name string) (dir string, release func(), err error) {
	switch {
	case work.Dir != "":
		// Beside the work folder it is in the same cache entry, so a prune removes both or neither.
		dir = work.Dir + ".builds"
	case l.Disposable:
		// Keep nothing: the next Job may share this cache, and has other files at the same path.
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
	return l.installOnce(ctx, runtime, info, sink, installFuncs[runtime])
}

func (l *Launchers) installOnce(
	ctx context.Context, runtime string, info plugin.ProgramInfo, sink diag.Sink,
	installFunc func(context.Context, installTask) (installed, error),
) (installed, error) {
	key := runtime + "-" + digest(info.ProgramDirectory(), info.EntryPoint())
	l.mu.Lock()
	install, ok := l.installs[key]
	if !ok {
		install = sync.OnceValues(func() (installed, error) {
			task := installTask{
				ProgramInfo: info, launchers: l, home: l.builds.Home, builds: l.builds,
				work: l.workFolderOf(info.ProgramDirectory()), sink: sink, skipInstall: l.SkipInstall && !isDownloaded(info.ProgramDirectory()),
			}
			// YAML installs nothing.
			if runtime != YAML {
				scratch, release, err := l.lockScratch(ctx, task.work, key)
				if err != nil {
					return nil, err
				}
				defer release()
				task.scratch = scratch
			}
			return installFunc(ctx, task)
		})
		l.installs[key] = install
	}
	l.mu.Unlock()
	return install()
}
