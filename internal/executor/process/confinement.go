package process

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/stackyard-dev/stackyard/internal/cache"
	"github.com/stackyard-dev/stackyard/internal/confine"
	"github.com/stackyard-dev/stackyard/internal/executor"
	"github.com/stackyard-dev/stackyard/internal/home"
)

// Confinement keeps a runner from its server's files and from those of other runs, and lets it write only to its own.
type Confinement struct {
	// Private are the server's files outside its home folder.
	Private []string
	// Database is a SQLite file, or empty. The files whose names start with its name are hidden with it.
	Database string
}

// CheckConfinement returns an error if this machine cannot confine runners. A server with several users must then
// refuse to start.
func CheckConfinement() error {
	if err := confine.Available(); err != nil {
		return fmt.Errorf("runners cannot be confined on this machine (%w), so anyone who fills in a form could read the portal's key: "+
			"with teams or sign-on, start the server with --runner job, or accept that with --unconfined-runners", err)
	}
	return nil
}

// confine works out a runner's sandbox, and writes it to the runner's folder for the supervisor. given is the part of
// the runner's environment that was not inherited.
func (r Runners) confine(folder Folder, launch executor.Launch, given map[string]string, binary string) error {
	if r.Confinement == nil {
		return nil
	}
	if err := CheckConfinement(); err != nil {
		if launch.FileAccess.Shared {
			return err
		}
		return nil
	}
	dir, project, stack := home.Dir(launch.Env["STACKYARD_HOME"]), launch.Spec.Project, path.Base(launch.Spec.Stack)
	// A user who adopts a stack chooses these names, and ".." would grant access to the parent folder.
	if !isPlainName(project) || !isPlainName(stack) {
		return fmt.Errorf("a stack named %s/%s cannot have a folder of its own", project, stack)
	}
	temp, err := folder.makeTemp()
	if err != nil {
		return fmt.Errorf("making the runner's temporary folder: %w", err)
	}
	box := sandbox{Work: dir.Work(project, stack), Files: filepath.Join(dir.Files(), project, stack)}
	tools := withToolDefaults(launch.Env)
	// Without XDG_CACHE_HOME, root's Yarn keeps its cache in /usr/local.
	box.Env = []string{"TMPDIR=" + temp, "XDG_CACHE_HOME=" + tools["XDG_CACHE_HOME"], home.OwnSourcesVariable + "=" + filepath.Join(box.Work, "sources")}
	rules := &ruleList{userHome: tools["HOME"], private: r.privateFiles()}

	// Of two rules for one path, the later wins.
	rules.addMachine()
	rules.addNamed(confine.Hidden, launch.FileAccess.Foreign...)
	rules.hideBackends(launch.FileAccess.Backends)
	rules.addOwnSettings(launch, given, r.Pass)
	rules.addTools(tools, binary)
	rules.add(confine.Hidden, rules.private...)
	for _, name := range home.Folders() {
		rules.add(confine.Hidden, filepath.Join(absolute(r.Home), name), filepath.Join(string(dir), name))
	}
	rules.hidePrefix(filepath.Join(filepath.Dir(temp), tempPrefix))
	if r.Confinement.Database != "" {
		rules.hidePrefix(absolute(r.Confinement.Database))
	}
	rules.addBackend(launch.Spec.Backend)
	rules.addFolders(temp, folder.path(credentialsFolder), dir.Builds(), dir.Dependencies(), dir.DerivedKeys())
	rules.add(confine.Write, box.Work, box.Files)
	rules.add(confine.Read, cache.UseFile(box.Work))
	box.Rules = rules.rules
	return folder.writeSandbox(box)
}

// privateFiles lists the server's files that no setting in the catalog can open to a runner.
func (r Runners) privateFiles() (files []string) {
	for _, file := range slices.Concat(r.Confinement.Private, []string{r.Confinement.Database, r.Dir, home.Dir(r.Home).Portal()}) {
		if file != "" {
			files = append(files, absolute(file))
		}
	}
	return files
}

func isPlainName(name string) bool {
	return filepath.IsLocal(name) && name != "." && name == filepath.Base(name)
}

func absolute(path string) string {
	full, _ := filepath.Abs(path)
	return cmp.Or(full, path)
}

// addOwnSettings lets the runner write the paths that its own settings name. Paths in the variables that every runner
// inherits belong to the machine, and are read-only.
func (l *ruleList) addOwnSettings(launch executor.Launch, given map[string]string, passed []string) {
	own := map[string][]string{}
	for name, value := range launch.Env {
		if _, isGiven := given[name]; isGiven || (slices.Contains(passed, name) && !isInheritable(name)) {
			own[name] = []string{value}
		} else {
			l.addNamed(confine.Read, value)
		}
	}
	for _, pack := range launch.Spec.Options.PolicyPacks {
		// A pack's dependencies are installed in its folder.
		l.addNamed(confine.Write, pack.Path)
		if !isInAny([]string{pack.Path}, pack.Config) {
			l.addNamed(confine.Read, pack.Config)
		}
	}
	for _, settings := range []map[string][]string{own, launch.FileAccess.Own} {
		for name, values := range settings {
			for _, value := range values {
				for _, path := range l.pathsIn(value) {
					if folderName.MatchString(name) {
						// A rule can grant only a folder that exists. If creating it fails, the program reports its own
						// error later.
						_ = os.MkdirAll(path, 0o777)
					}
					l.add(confine.Write, path)
				}
			}
		}
	}
}
