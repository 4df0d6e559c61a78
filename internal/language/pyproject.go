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
	job
	tool string
	// venv is empty to leave its place to the tool.
	venv string
}

func (p pythonProject) lockFile() string { return p.tool + ".lock" }

func (p pythonProject) install(ctx context.Context) (python interpreter, err error) {
	if _, err := findTool(p.tool); err != nil {
		return python, err
	}
	dir := p.ProgramDirectory()
	if p.copy.Dir != "" && !p.sourceHas(filepath.Join(dir, pyproject)) {
		// It was made from the requirements.txt of what may be another revision.
		if err := os.RemoveAll(filepath.Join(dir, pyproject)); err != nil {
			return python, err
		}
	}
	requirements := digestFiles(inDir(dir, pyproject, "requirements.txt")...)
	venv := cmp.Or(p.venv, filepath.Join(dir, ".venv"))
	if p.isShareable() && p.mayLinkVenv(venv) {
		return p.linkShared(ctx, requirements, venv)
	}
	if err := unlinkShared(p.job, venv); err != nil {
		return python, err
	}
	root := p.root()
	if root != dir {
		requirements = digestFiles(slices.Compact([]string{filepath.Join(root, pyproject), filepath.Join(p.nearest(pyproject), pyproject)})...)
	}
	err = p.pinnedByFile(ctx, p.tool, requirements, filepath.Join(root, p.lockFile()), func(fresh bool) (err error) {
		if err := p.convert(ctx, dir); err != nil {
			return err
		}
		python, err = p.sync(ctx, fresh)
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
	// The tool says best what is wrong with a file.
	return err != nil || declared.Project != nil || declared.Tool["poetry"] != nil || uvWorkspaceHolds(dir, dir)
}

// root holds the lock file.
func (p pythonProject) root() string {
	member := p.nearest(pyproject)
	if p.tool == "uv" {
		for _, dir := range p.ancestors() {
			if uvWorkspaceHolds(dir, member) {
				return dir
			}
		}
	}
	return cmp.Or(member, p.ProgramDirectory())
}

// convert makes a project of a lone requirements.txt, which is all that templates ship.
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
	return failure(ctx, "making a project for "+p.tool, manager.PrepareProject(ctx, "program", dir, true, &output, &output), &output)
}

// sync brings the environment up to the lock file, and removes nothing. With fresh, it leaves a lock file.
func (p pythonProject) sync(ctx context.Context, fresh bool) (interpreter, error) {
	if p.tool == "poetry" {
		return p.syncPoetry(ctx, fresh)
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

// isShareable leaves out Poetry, which keeps an environment for each folder.
func (p pythonProject) isShareable() bool {
	dir := p.ProgramDirectory()
	sdks, inside := p.sdksFrom(dir)
	if p.tool != "uv" || p.copy.Dir == "" || !inside || os.Getenv("UV_PROJECT_ENVIRONMENT") != "" {
		return false
	}
	for _, above := range p.ancestors()[1:] {
		if len(glob(above, pyproject, "uv.toml", ".python-version")) > 0 {
			return false
		}
	}
	for _, name := range uvFiles {
		content, _ := os.ReadFile(filepath.Join(dir, name))
		if content = sdks.hide(content); needsOwnFolder.Match(content) || (name == "requirements.txt" && localRequirement.Match(content)) {
			return false
		}
	}
	return exists(dir, pyproject) || exists(dir, "requirements.txt")
}

func (p pythonProject) linkShared(ctx context.Context, requirements, venv string) (interpreter, error) {
	dir, ownLock := p.ProgramDirectory(), ""
	// If uv has yet to download a Python, the project's files alone say which.
	base, _ := p.ask(ctx, "uv", "python", "find", "--system")
	identity, err := "", error(nil)
	if base != "" {
		identity, err = p.identify(ctx, interpreter{path: base})
	}
	if path := filepath.Join(dir, p.lockFile()); err == nil && p.sourceHas(path) {
		ownLock, err = readIfPresent(path)
	}
	if err != nil {
		return interpreter{}, err
	}
	variables := settings("UV_PYTHON", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_NO_DEV")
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
		if err := errors.Join(writeUnlessEmpty(filepath.Join(shared, p.lockFile()), lock), sdks.link(ctx, dir, shared)); err != nil {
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
