package language

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/cenkalti/backoff/v5"
	"github.com/pulumi/pulumi/sdk/v3/nodejs/npm"
)

const (
	modulesFolder = "node_modules"
	// modulesMark is in each node_modules that we made, where no prune reaches it.
	// It names the shared install that the folder is links to, if it is.
	modulesMark = ".stackyard-installed"
	// yarnTries are as many as Pulumi's CLI gives it.
	yarnTries = 3
)

// lockFiles are those of each package manager. It writes the first.
var lockFiles = map[string][]string{
	"npm": {"package-lock.json", "npm-shrinkwrap.json"}, "yarn": {"yarn.lock"}, "pnpm": {"pnpm-lock.yaml"}, "bun": {"bun.lock", "bun.lockb"},
}

// nodeModules is the node_modules that a program needs.
type nodeModules struct {
	*nodeProgram
	// root holds it: the package's folder, or its workspace's.
	root    string
	sdks    []string
	missing bool
	manager npm.PackageManager
}

// installModules leaves alone a node_modules that someone else made, as long as nothing is missing from it.
func (p *nodeProgram) installModules(ctx context.Context) (err error) {
	m := nodeModules{nodeProgram: p, root: p.packageDir, sdks: generatedSDKs(p.RootDirectory())}
	if found, err := npm.FindWorkspaceRoot(m.root); err == nil && slices.Contains(p.ancestors(), found) {
		m.root = found
	}
	// The programs of one package or workspace share the folder.
	_, release, err := p.launchers.lockScratch(ctx, p.copy, "modules-"+digest(m.root))
	if err != nil {
		return err
	}
	defer release()
	needed := slices.AppendSeq([]string{nodeSDK}, maps.Keys(p.manifest.Dependencies))
	for _, dir := range m.sdks {
		sdk, err := readNodeManifest(dir)
		if err != nil {
			return err
		}
		needed = append(needed, sdk.Name)
	}
	m.missing = slices.ContainsFunc(needed, func(name string) bool { return p.findModule(name) == "" })
	ours := m.receipt().exists() || exists(m.mark()) || (p.isCopy() && exists(m.root, modulesFolder))
	if p.skip || (!m.missing && !ours && len(m.sdks) == 0) || (!p.isManaged() && m.isCurrent()) {
		return nil
	}
	if m.manager, err = p.chooseManager(m.root); err != nil {
		return err
	}
	if requirements, ok := m.shareable(); ok {
		return m.linkShared(ctx, requirements)
	}
	if m.ownLock() != "" {
		return m.installHere(ctx, false)
	}
	lock := filepath.Join(m.root, m.lockFile())
	return p.pinnedByFile(ctx, m.manager.Name(), m.manifestDigest(), lock, func(fresh bool) error { return m.installHere(ctx, fresh) })
}

func (p *nodeProgram) chooseManager(root string) (npm.PackageManager, error) {
	chosen := p.managerName
	if chosen != "" && chosen != string(npm.AutoPackageManager) {
		if lockFiles[chosen] == nil {
			return nil, fmt.Errorf("the runtime option packagemanager must be auto, npm, yarn, pnpm or bun, not %q", chosen)
		}
		if _, err := findTool(chosen); err != nil {
			return nil, err
		}
	}
	manager, err := npm.ResolvePackageManager(npm.PackageManagerType(cmp.Or(chosen, "auto")), root)
	if err != nil {
		return nil, fmt.Errorf("finding a package manager: %w", err)
	}
	return manager, nil
}

func (m nodeModules) manifestDigest() string {
	return digestFiles(inDir(m.packageDir, npm.PackageManifestNames...)...)
}

func (m nodeModules) receipt() receipt { return receipt(filepath.Join(m.scratch, "receipt")) }

func (m nodeModules) mark() string { return filepath.Join(m.root, modulesFolder, modulesMark) }

// linkedTo names the shared install that the folder is links to, or is "".
func (m nodeModules) linkedTo() string {
	name, _ := os.ReadFile(m.mark())
	return string(name)
}

func (m nodeModules) lockFile() string { return lockFiles[m.manager.Name()][0] }

// ownLock is the path of the lock file that came with the program, or "".
func (m nodeModules) ownLock() string {
	for _, path := range slices.Backward(inDir(m.root, lockFiles[m.manager.Name()]...)) {
		if m.sourceHas(path) {
			return path
		}
	}
	return ""
}

func (m nodeModules) inputs() string {
	files := digestFiles(slices.Concat(
		inDir(m.packageDir, npm.PackageManifestNames...),
		inDir(m.root, "package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "pnpm-workspace.yaml", "bun.lock"),
		sdkMarks(m.sdks))...)
	// Local packages and install scripts may take in any file of the source.
	return files + m.copy.Revision
}

func (m nodeModules) isCurrent() bool {
	return !m.missing && m.linkedTo() == "" && m.receipt().covers(m.inputs())
}

// installHere runs the package manager among the program's files. With fresh, it leaves a lock file there.
func (m nodeModules) installHere(ctx context.Context, fresh bool) error {
	if !fresh && m.isCurrent() {
		return nil
	}
	// An installer must not write through links into a shared install, and npm would resolve to what it finds here.
	if m.linkedTo() != "" || (fresh && m.copy.Dir != "") {
		if err := errors.Join(m.removeCompiledSDKs(), os.RemoveAll(filepath.Join(m.root, modulesFolder))); err != nil {
			return err
		}
	}
	return m.receipt().record(m.inputs, func() error {
		m.announce("Installing dependencies with %s", m.manager.Name())
		if err := m.writeMark(); err != nil {
			return err
		}
		if m.manager.Name() != "npm" {
			if err := errors.Join(m.runManager(ctx, m.root), m.writeMark()); err != nil {
				return err
			}
			return m.linkSDKs(ctx, m.packageDir, m.sdks)
		}
		if fresh {
			if err := m.runManager(ctx, m.root, "--package-lock=true", "--package-lock-only", "--ignore-scripts"); err != nil {
				return err
			}
		}
		// With --no-save, npm obeys the lock file but edits neither it nor package.json.
		return errors.Join(m.runManager(ctx, m.root, append([]string{"--no-save"}, m.sdks...)...), m.writeMark())
	})
}

func (m nodeModules) writeMark() error {
	if err := os.MkdirAll(filepath.Dir(m.mark()), 0o755); err != nil {
		return err
	}
	return os.WriteFile(m.mark(), nil, 0o644)
}

func (m nodeModules) runManager(ctx context.Context, dir string, flags ...string) error {
	name, args, tries := m.manager.Name(), append([]string{"install"}, flags...), uint(1)
	switch name {
	case "npm":
		args = append(args, "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error")
	case "pnpm":
		// It would ask before it replaces a node_modules from another store, and no one could answer.
		args = append(args, "--config.confirm-modules-purge=false")
	case "yarn":
		tries = yarnTries
	}
	_, err := backoff.Retry(ctx, func() (any, error) {
		cmd := exec.Command(name, args...)
		cmd.Dir = dir
		return nil, m.execute(ctx, name+" install", cmd)
	}, backoff.WithMaxTries(tries), backoff.WithMaxElapsedTime(0))
	return err
}
