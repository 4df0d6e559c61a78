package language

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/python/toolchain"
)

const pyproject = "pyproject.toml"

// pythonProject is a program whose environment uv or Poetry keeps.
type pythonProject struct {
	installTask
	tool string
	// venv is the virtual environment's path. If it is empty, the tool chooses.
	venv string
}

func (p pythonProject) lockFile() string { return p.tool + ".lock" }

func (p pythonProject) install(ctx context.Context) (python interpreter, err error) {
	if _, err := findTool(p.tool); err != nil {
		return python, err
	}
	dir := p.ProgramDirectory()
	if p.work.Dir != "" && !p.sourceHas(filepath.Join(dir, pyproject)) {
		// An earlier run generated this pyproject.toml from a requirements.txt, which may have changed since.
		if err := os.RemoveAll(filepath.Join(dir, pyproject)); err != nil {
			return python, err
		}
	}
	requirements := digestFiles(inDir(dir, pyproject, "requirements.txt")...)
	venv := cmp.Or(p.venv, filepath.Join(dir, ".venv"))
	if p.isShareable() && p.mayLinkVenv(venv) {
		return p.linkShared(ctx, requirements, venv)
	}
	if err := unlinkShared(p.installTask, venv); err != nil {
		return python, err
	}
	root := p.root()
	if root != dir {
		requirements = digestFiles(slices.Compact([]string{filepath.Join(root, pyproject), filepath.Join(p.nearest(pyproject), pyproject)})...)
	}
	err = p.withPinnedLockFile(ctx, p.tool, requirements, filepath.Join(root, p.lockFile()), func(resolve bool) (err error) {
		if err := p.convert(ctx, dir); err != nil {
			return err
		}
		python, err = p.sync(ctx, resolve)
		return err
	})
	if err != nil {
		return python, err
	}
	return python, p.addSDKs(ctx, python, generatedSDKs(p.RootDirectory()), func() error {
		_, err := p.sync(ctx, true)
		return err
	})
}

// isDeclared reports whether the tool has a project to work on, and not only a requirements.txt.
func (p pythonProject) isDeclared() bool {
	dir := p.nearest(pyproject)
	if dir == "" {
		return false
	}
	declared, err := toolchain.LoadPyproject(dir)
	// An invalid file counts as a project, so that the tool reports what is wrong with it.
	return err != nil || declared.Project != nil || declared.Tool["poetry"] != nil || uvWorkspaceContains(dir, dir)
}

// root is the folder of the lock file: the uv workspace's root, or else the project's folder.
func (p pythonProject) root() string {
	member := p.nearest(pyproject)
	if p.tool == "uv" {
		for _, dir := range p.ancestors() {
			if uvWorkspaceContains(dir, member) {
				return dir
			}
		}
	}
	return cmp.Or(member, p.ProgramDirectory())
}

// convert generates a pyproject.toml for a program that has only a requirements.txt, as Pulumi's templates do.
func (p pythonProject) convert(ctx context.Context, dir string) error {
	if p.isDeclared() {
		return nil
	}
	options := toolchain.PythonOptions{Root: dir, ProgramDir: dir, Toolchain: toolchain.Uv}
	if p.tool == "poetry" {
		options.Toolchain = toolchain.Poetry
	}
	manager, err := toolchain.ResolveToolchain(options)
	if err != nil {
		return err
	}
	var output bytes.Buffer
	return toolError(ctx, "making a project for "+p.tool, manager.PrepareProject(ctx, "program", dir, true, &output, &output), &output)
}

// sync installs what the lock file lists, and removes nothing. With resolve, the tool always runs, so that it writes a lock file.
func (p pythonProject) sync(ctx context.Context, resolve bool) (interpreter, error) {
	if p.tool == "poetry" {
		return p.syncPoetry(ctx, resolve)
	}
	venv := p.uvEnvironment()
	return inVenv(venv), p.syncUV(ctx, p.ProgramDirectory(), venv)
}

var (
	// uvFiles are all that uv reads of a shareable project, besides its lock.
	uvFiles = []string{pyproject, "requirements.txt", "uv.toml", ".python-version"}
	// needsOwnFolder matches what makes uv build the project, or read other files of it.
	needsOwnFolder = regexp.MustCompile(`build-system|workspace|file:|\b(path|package|dynamic|find-links)\s*=|["']\.{1,2}[/"']`)
)

// isShareable reports whether the environment can be built in the cache from uvFiles and the SDKs alone. Poetry's
// never can, since Poetry keeps one environment for each project folder.
func (p pythonProject) isShareable() bool {
	dir := p.ProgramDirectory()
	sdks, inside := p.sdksFrom(dir)
	if p.tool != "uv" || p.work.Dir == "" || !inside || os.Getenv("UV_PROJECT_ENVIRONMENT") != "" {
		return false
	}
	for _, above := range p.ancestors()[1:] {
		if len(glob(above, pyproject, "uv.toml", ".python-version")) > 0 {
			return false
		}
	}
	for _, name := range uvFiles {
		content, _ := os.ReadFile(filepath.Join(dir, name))
		if content = sdks.maskReferences(content); needsOwnFolder.Match(content) || (name == "requirements.txt" && localRequirement.Match(content)) {
			return false
		}
	}
	return exists(dir, pyproject) || exists(dir, "requirements.txt")
}

func (p pythonProject) linkShared(ctx context.Context, requirements, venv string) (interpreter, error) {
	dir, ownLock := p.ProgramDirectory(), ""
	// This fails if uv has yet to download a Python. The project's files, which are in the key, then decide the version.
	base, _ := p.toolOutput(ctx, "uv", "python", "find", "--system")
	identity, err := "", error(nil)
	if base != "" {
		identity, err = p.pythonIdentity(ctx, interpreter{path: base})
	}
	if path := filepath.Join(dir, p.lockFile()); err == nil && p.sourceHas(path) {
		ownLock, err = readIfPresent(path)
	}
	if err != nil {
		return interpreter{}, err
	}
	variables := envForKey("UV_PYTHON", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_NO_DEV")
	sdks, _ := p.sdksFrom(dir)
	r := recipe{tool: p.tool, inputs: []string{digestFiles(inDir(dir, uvFiles...)...), identity, variables, sdks.key(dir)}}
	r.fill = func(shared, lock string) (string, error) {
		p.announce("Installing dependencies with uv")
		for _, name := range uvFiles {
			content, err := readIfPresent(filepath.Join(dir, name))
			if err := errors.Join(err, writeUnlessEmpty(filepath.Join(shared, name), content)); err != nil {
				return "", err
			}
		}
		if err := errors.Join(writeUnlessEmpty(filepath.Join(shared, p.lockFile()), lock), sdks.hardLink(ctx, dir, shared)); err != nil {
			return "", err
		}
		if err := p.convert(ctx, shared); err != nil {
			return "", err
		}
		python := inVenv(filepath.Join(shared, ".venv"))
		sync := func() error { return p.syncUV(ctx, shared, python.venv) }
		if err := sync(); err != nil {
			return "", err
		}
		if err := p.addSDKs(ctx, python, inDir(shared, sdks...), sync); err != nil {
			return "", err
		}
		return readIfPresent(filepath.Join(shared, p.lockFile()))
	}
	shared, err := p.buildLocked(ctx, r, requirements, ownLock)
	if err != nil {
		return interpreter{}, err
	}
	shared = filepath.Join(shared, ".venv")
	return inVenv(shared), linkVenv(shared, venv)
}
