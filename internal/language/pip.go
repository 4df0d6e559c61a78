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

// pipNeeds is what pip must install for a program.
type pipNeeds struct {
	job
	// dir is what relative requirements start from.
	dir  string
	args []string
	// files decide what the arguments install.
	files []string
	// local is set when a requirement is a path other than a generated SDK's, so that no other folder can share the result.
	local   bool
	hasSDKs bool
}

var localRequirement = regexp.MustCompile(`(?m)^\s*(-e|--editable|-r|--requirement|-c|--constraint|\.|/|[\w.-]+/)|file:`)

func readPipNeeds(j job) (pipNeeds, error) {
	needs := pipNeeds{job: j, dir: j.ProgramDirectory(), args: []string{"pulumi"}}
	for _, dir := range j.ancestors() {
		sdks, _ := j.sdksFrom(dir)
		if content, err := os.ReadFile(filepath.Join(dir, "requirements.txt")); err == nil {
			needs.dir, needs.args, needs.local = dir, []string{"-r", "requirements.txt"}, localRequirement.Match(sdks.hide(content))
			needs.files = glob(dir, "requirements*.txt", "constraints*.txt")
			break
		}
		if exists(dir, "pyproject.toml") {
			project, err := toolchain.LoadPyproject(dir)
			if err != nil {
				return needs, err
			}
			if project.Project != nil && len(project.Project.Dependencies) > 0 {
				needs.dir, needs.args = dir, append([]string{"--"}, project.Project.Dependencies...)
				needs.local = localRequirement.Match(sdks.hide([]byte(strings.Join(project.Project.Dependencies, "\n"))))
				break
			}
		}
	}
	folders := generatedSDKs(j.RootDirectory())
	needs.files = append(needs.files, sdkMarks(folders)...)
	if packagedPluginName(j) != "" {
		needs.args = append([]string{"--editable", j.ProgramDirectory()}, needs.args...)
		needs.local = true
	}
	needs.args, needs.hasSDKs = append(needs.args, folders...), len(folders) > 0
	return needs, nil
}

// requirements is the same wherever the program lies.
func (n pipNeeds) requirements() string {
	return digestFiles(n.files...) + strings.ReplaceAll(strings.Join(n.args, "\n"), n.RootDirectory(), ".")
}

func (n pipNeeds) digest() string {
	parts := []string{n.requirements()}
	if n.local {
		parts = append(parts, n.dir+n.copy.Revision)
	}
	return digest(parts...)
}

// isHashed reports whether the requirements are a lock file: once one has a hash, pip wants every package listed with one.
func (n pipNeeds) isHashed() bool {
	content, _ := os.ReadFile(filepath.Join(n.dir, "requirements.txt"))
	return bytes.Contains(content, []byte("--hash"))
}

func (n pipNeeds) pip(python interpreter, flags ...string) *exec.Cmd {
	args := slices.Concat([]string{"-m", "pip", "install", "--disable-pip-version-check", "--no-input"}, flags, n.args)
	cmd := python.command(os.Environ(), args...)
	cmd.Dir = n.dir
	return cmd
}

var satisfiedRequirement = regexp.MustCompile(`(?m)^Requirement already satisfied: ([A-Za-z0-9][\w.-]*).* \((\d[^()\s]*)\)$`)

// metBy asks pip, without a network, whether it would have nothing to install, and which versions it found.
func (n pipNeeds) metBy(ctx context.Context, python interpreter, flags ...string) (frozen string, met bool) {
	var output bytes.Buffer
	cmd := n.pip(python, append(flags, "--dry-run", "--no-index", "--no-build-isolation")...)
	cmd.Stdout = &output
	if runProcess(ctx, cmd) != nil || bytes.Contains(output.Bytes(), []byte("Would install")) {
		return "", false
	}
	var lines []string
	for _, match := range satisfiedRequirement.FindAllStringSubmatch(output.String(), -1) {
		lines = append(lines, match[1]+"=="+match[2])
	}
	return frozenText(lines), true
}

// identify tells one Python from another of the same path, as after an upgrade.
func (j job) identify(ctx context.Context, python interpreter) (string, error) {
	return j.ask(ctx, python.path, "-I", "-S", "-c", "import sys; print(sys.version, sys.executable)")
}

func (n pipNeeds) recipe(ctx context.Context, base interpreter) (recipe, error) {
	identity, err := n.identify(ctx, base)
	variables := settings("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_CONSTRAINT")
	return recipe{tool: "pip", inputs: []string{n.digest(), identity, variables}, fill: func(dir, pin string) (string, error) {
		n.announce("Installing dependencies with pip")
		flags, flagsErr := n.constrain(pin)
		pinned, release, err := n.atCommits(pin)
		defer release()
		if err = errors.Join(err, flagsErr); err == nil {
			err = n.createVenv(ctx, dir)
		}
		if err == nil {
			err = n.execute(ctx, "pip install", pinned.pip(inVenv(dir), append(flags, "--quiet")...))
		}
		if err != nil || pin != "" {
			return pin, err
		}
		installed, err := n.ask(ctx, inVenv(dir).path, "-I", "-c", freezeScript)
		return frozenText(strings.Split(installed, "\n")), err
	}}, err
}

// findOrInstall returns an environment in the cache, which programs with the same needs share.
// With useAmbient, the user's own Python serves if it lacks nothing. Nothing is ever installed into that.
func (n pipNeeds) findOrInstall(ctx context.Context, useAmbient bool) (python interpreter, err error) {
	ambient, err := ambientPython()
	if err != nil {
		return python, err
	}
	r, err := n.recipe(ctx, ambient)
	if err != nil {
		return python, err
	}
	install := func(pin string) (resolved string, err error) {
		dir, err := n.builds.Find(r.key(pin))
		if err != nil {
			return "", err
		}
		if dir == "" && useAmbient && !n.local && !n.hasSDKs {
			flags, err := n.constrain(pin)
			if err != nil {
				return "", err
			}
			if frozen, met := n.metBy(ctx, ambient, flags...); met {
				python = ambient
				return frozen, nil
			}
		}
		dir, resolved, err = n.build(ctx, r, pin)
		python = inVenv(dir)
		return resolved, err
	}
	if !n.isManaged() || n.isHashed() {
		_, err = install(needsNoPin)
	} else {
		err = n.pinned(ctx, r.tool, n.requirements(), install)
	}
	return python, err
}

// installInto keeps up the virtual environment that a user's own project names.
func (n pipNeeds) installInto(ctx context.Context, venv string) (interpreter, error) {
	python, done := inVenv(venv), receipt(filepath.Join(venv, "stackyard-receipt"))
	if err := unlinkShared(n.job, venv); err != nil {
		return python, err
	}
	if exists(python.path) {
		// One that the user made may have no pip at all, and is then theirs to keep up.
		if done.covers(n.digest()) || (!done.exists() && !exists(venv, "bin", "pip")) {
			return python, nil
		}
		if !done.exists() {
			if _, met := n.metBy(ctx, python); met {
				return python, nil
			}
		}
	}
	n.announce("Installing dependencies with pip")
	return python, done.record(n.digest, func() error {
		if !exists(python.path) || !exists(venv, "bin", "pip") {
			if err := n.createVenv(ctx, venv); err != nil {
				return err
			}
		}
		return n.execute(ctx, "pip install", n.pip(python, "--quiet"))
	})
}

func (n pipNeeds) createVenv(ctx context.Context, dir string) error {
	base, err := ambientPython()
	if err != nil {
		return err
	}
	return n.execute(ctx, "python -m venv", exec.Command(base.path, "-m", "venv", dir))
}

// mayLinkVenv reports whether a link to a shared environment can take the place that a program names for its own.
func (j job) mayLinkVenv(venv string) bool {
	if !j.isManaged() || slices.Contains(j.ancestors(), venv) || (j.copy.Dir != "" && !j.copy.holds(venv)) {
		return false
	}
	_, err := os.Lstat(venv)
	return errors.Is(err, os.ErrNotExist) || j.linksToCache(venv) || (j.copy.Dir != "" && exists(venv, "pyvenv.cfg"))
}

func (j job) linksToCache(path string) bool {
	target, err := os.Readlink(path)
	return err == nil && isWithin(j.home.Builds(), target)
}

// linkVenv serves a program that runs the tools of its virtual environment by their path.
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
func unlinkShared(j job, venv string) error {
	if !j.linksToCache(venv) {
		return nil
	}
	return os.Remove(venv)
}
