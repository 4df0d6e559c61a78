package language

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/python/toolchain"
)

// pipInstall is what pip must install for a program.
type pipInstall struct {
	installTask
	// dir is the folder that pip runs in, to which the requirements' paths are relative.
	dir  string
	args []string
	// files are those whose content decides what args install.
	files []string
	// local is set when a requirement is a path other than a generated SDK's, so that no other folder can share the result.
	local   bool
	hasSDKs bool
}

var localRequirement = regexp.MustCompile(`(?m)^\s*(-e|--editable|-r|--requirement|-c|--constraint|\.|/|[\w.-]+/)|file:`)

func newPipInstall(task installTask) (pipInstall, error) {
	pip := pipInstall{installTask: task, dir: task.ProgramDirectory(), args: []string{"pulumi"}}
	for _, dir := range task.ancestors() {
		sdks, _ := task.sdksFrom(dir)
		if content, err := os.ReadFile(filepath.Join(dir, "requirements.txt")); err == nil {
			pip.dir, pip.args, pip.local = dir, []string{"-r", "requirements.txt"}, localRequirement.Match(sdks.maskReferences(content))
			pip.files = glob(dir, "requirements*.txt", "constraints*.txt")
			break
		}
		if exists(dir, "pyproject.toml") {
			project, err := toolchain.LoadPyproject(dir)
			if err != nil {
				return pip, err
			}
			if project.Project != nil && len(project.Project.Dependencies) > 0 {
				pip.dir, pip.args = dir, append([]string{"--"}, project.Project.Dependencies...)
				pip.local = localRequirement.Match(sdks.maskReferences([]byte(strings.Join(project.Project.Dependencies, "\n"))))
				break
			}
		}
	}
	folders := generatedSDKs(task.RootDirectory())
	pip.files = append(pip.files, sdkMarkers(folders)...)
	if packagedPluginName(task) != "" {
		pip.args = append([]string{"--editable", task.ProgramDirectory()}, pip.args...)
		pip.local = true
	}
	pip.args, pip.hasSDKs = append(pip.args, folders...), len(folders) > 0
	return pip, nil
}

// requirements identifies what is to be installed, independently of the program's path.
func (p pipInstall) requirements() string {
	return digestFiles(p.files...) + strings.ReplaceAll(strings.Join(p.args, "\n"), p.RootDirectory(), ".")
}

func (p pipInstall) digest() string {
	parts := []string{p.requirements()}
	if p.local {
		parts = append(parts, p.dir+p.work.Revision)
	}
	return digest(parts...)
}

// isHashed reports whether the requirements are a lock file: once one has a hash, pip wants every package listed with one.
func (p pipInstall) isHashed() bool {
	content, _ := os.ReadFile(filepath.Join(p.dir, "requirements.txt"))
	return bytes.Contains(content, []byte("--hash"))
}

func (p pipInstall) command(python interpreter, flags ...string) *exec.Cmd {
	args := slices.Concat([]string{"-m", "pip", "install", "--disable-pip-version-check", "--no-input"}, flags, p.args)
	cmd := python.command(os.Environ(), args...)
	cmd.Dir = p.dir
	return cmd
}

var satisfiedRequirement = regexp.MustCompile(`(?m)^Requirement already satisfied: ([A-Za-z0-9][\w.-]*).* \((\d[^()\s]*)\)$`)

// satisfiedBy asks pip, offline, whether python already has every requirement. If so, it returns their versions as a pin.
func (p pipInstall) satisfiedBy(ctx context.Context, python interpreter, flags ...string) (frozen string, satisfied bool) {
	var output bytes.Buffer
	cmd := p.command(python, append(flags, "--dry-run", "--no-index", "--no-build-isolation")...)
	cmd.Stdout = &output
	if runProcess(ctx, cmd) != nil || bytes.Contains(output.Bytes(), []byte("Would install")) {
		return "", false
	}
	var lines []string
	for _, match := range satisfiedRequirement.FindAllStringSubmatch(output.String(), -1) {
		lines = append(lines, match[1]+"=="+match[2])
	}
	return constraintsText(lines), true
}

// pythonIdentity returns a Python's version and path, so that an upgrade in place changes the cache key.
func (task installTask) pythonIdentity(ctx context.Context, python interpreter) (string, error) {
	return task.toolOutput(ctx, python.path, "-I", "-S", "-c", "import sys; print(sys.version, sys.executable)")
}

func (p pipInstall) recipe(ctx context.Context, base interpreter) (recipe, error) {
	identity, err := p.pythonIdentity(ctx, base)
	variables := envForKey("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_CONSTRAINT")
	return recipe{tool: "pip", inputs: []string{p.digest(), identity, variables}, fill: func(dir, pin string) (string, error) {
		p.announce("Installing dependencies with pip")
		flags, flagsErr := p.constraintFlags(pin)
		pinned, release, err := p.atCommits(pin)
		defer release()
		if err = errors.Join(err, flagsErr); err == nil {
			err = p.createVenv(ctx, dir)
		}
		if err == nil {
			err = p.runTool(ctx, "pip install", pinned.command(inVenv(dir), append(flags, "--quiet")...))
		}
		if err != nil || pin != "" {
			return pin, err
		}
		installed, err := p.toolOutput(ctx, inVenv(dir).path, "-I", "-c", freezeScript)
		return constraintsText(strings.Split(installed, "\n")), err
	}}, err
}

// findOrInstall returns a virtual environment in the cache, shared by programs with the same requirements. With
// mayUseSystem, it returns the system's Python if that has every requirement. Nothing is ever installed into the
// system's Python.
func (p pipInstall) findOrInstall(ctx context.Context, mayUseSystem bool) (python interpreter, err error) {
	system, err := systemPython()
	if err != nil {
		return python, err
	}
	r, err := p.recipe(ctx, system)
	if err != nil {
		return python, err
	}
	install := func(pin string) (resolved string, err error) {
		dir, err := p.builds.Find(r.key(pin))
		if err != nil {
			return "", err
		}
		if dir == "" && mayUseSystem && !p.local && !p.hasSDKs {
			flags, err := p.constraintFlags(pin)
			if err != nil {
				return "", err
			}
			if frozen, satisfied := p.satisfiedBy(ctx, system, flags...); satisfied {
				python = system
				return frozen, nil
			}
		}
		dir, resolved, err = p.build(ctx, r, pin)
		python = inVenv(dir)
		return resolved, err
	}
	if !p.isManaged() || p.isHashed() {
		_, err = install(needsNoPin)
	} else {
		err = p.withPin(ctx, r.tool, p.requirements(), install)
	}
	return python, err
}

// installInto creates or updates the virtual environment that the project's virtualenv option names.
func (p pipInstall) installInto(ctx context.Context, venv string) (interpreter, error) {
	python, done := inVenv(venv), stamp(filepath.Join(venv, "stackyard-receipt"))
	if err := unlinkShared(p.installTask, venv); err != nil {
		return python, err
	}
	if exists(python.path) {
		// An environment that the user made may have no pip. Updating it is then left to the user.
		if done.matches(p.digest()) || (!done.exists() && !exists(venv, "bin", "pip")) {
			return python, nil
		}
		if !done.exists() {
			if _, satisfied := p.satisfiedBy(ctx, python); satisfied {
				return python, nil
			}
		}
	}
	p.announce("Installing dependencies with pip")
	return python, done.record(p.digest, func() error {
		if !exists(python.path) || !exists(venv, "bin", "pip") {
			if err := p.createVenv(ctx, venv); err != nil {
				return err
			}
		}
		return p.runTool(ctx, "pip install", p.command(python, "--quiet"))
	})
}

func (p pipInstall) createVenv(ctx context.Context, dir string) error {
	base, err := systemPython()
	if err != nil {
		return err
	}
	return p.runTool(ctx, "python -m venv", exec.Command(base.path, "-m", "venv", dir))
}

// mayLinkVenv reports whether the path venv may be replaced with a symlink to a shared environment.
func (task installTask) mayLinkVenv(venv string) bool {
	if !task.isManaged() || slices.Contains(task.ancestors(), venv) || (task.work.Dir != "" && !task.work.contains(venv)) {
		return false
	}
	_, err := os.Lstat(venv)
	return errors.Is(err, os.ErrNotExist) || task.linksToCache(venv) || (task.work.Dir != "" && exists(venv, "pyvenv.cfg"))
}

func (task installTask) linksToCache(path string) bool {
	target, err := os.Readlink(path)
	return err == nil && isWithin(task.home.Builds(), target)
}

// linkVenv makes venv a symlink to a shared environment, for programs that run its tools by path, such as venv/bin/tool.
func linkVenv(shared, venv string) error {
	if target, _ := os.Readlink(venv); target == shared {
		return nil
	}
	if err := errors.Join(os.RemoveAll(venv), os.MkdirAll(filepath.Dir(venv), 0o755), os.Symlink(shared, venv)); err != nil {
		return fmt.Errorf("linking the virtual environment: %w", err)
	}
	return nil
}

// unlinkShared keeps an installer from writing into a shared environment.
func unlinkShared(task installTask, venv string) error {
	if !task.linksToCache(venv) {
		return nil
	}
	return os.Remove(venv)
}
