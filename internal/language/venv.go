package language

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/python/toolchain"

	"github.com/stackyard-dev/stackyard/internal/home"
)

// choosePython finds or makes an interpreter that has the program's dependencies.
func choosePython(ctx context.Context, j job) (interpreter, error) {
	tool, toolErr := j.option("toolchain")
	venv, venvErr := j.option("virtualenv")
	if err := errors.Join(toolErr, venvErr); err != nil {
		return interpreter{}, err
	}
	if venv != "" && !filepath.IsAbs(venv) {
		venv = filepath.Join(j.RootDirectory(), venv)
	}
	if j.skip {
		return pythonAsItIs(cmp.Or(venv, filepath.Join(j.RootDirectory(), ".venv")))
	}
	if tool == "" {
		tool = detectPythonTool(j)
	}
	switch tool {
	case "uv", "poetry":
		return syncProject(ctx, j, tool, venv)
	case "pip":
	default:
		return interpreter{}, fmt.Errorf("the runtime option toolchain must be pip, uv or poetry, not %q", tool)
	}
	needs, err := readPipNeeds(j)
	if err != nil {
		return interpreter{}, err
	}
	if venv != "" {
		return needs.installInto(ctx, venv)
	}
	return needs.findOrInstall(ctx)
}

func pythonAsItIs(venv string) (interpreter, error) {
	if python := inVenv(venv); exists(python.path) {
		return python, nil
	}
	return ambientPython()
}

func ambientPython() (interpreter, error) {
	path, _, err := toolchain.CommandPath()
	if err != nil {
		return interpreter{}, missingTool("python")
	}
	return interpreter{path: path}, nil
}

func detectPythonTool(j job) string {
	for _, dir := range j.ancestors() {
		switch {
		case exists(dir, "uv.lock"):
			return "uv"
		case exists(dir, "poetry.lock"):
			return "poetry"
		case exists(dir, "requirements.txt"):
			return "pip"
		}
		if project, err := toolchain.LoadPyproject(dir); err == nil && project.Tool["poetry"] != nil {
			return "poetry"
		}
	}
	return "pip"
}

// syncProject leaves the environment to uv or Poetry, which are quick when it is up to date.
func syncProject(ctx context.Context, j job, tool, venv string) (interpreter, error) {
	if _, err := findTool(tool); err != nil {
		return interpreter{}, err
	}
	dir := j.ProgramDirectory()
	options := toolchain.PythonOptions{Root: j.RootDirectory(), ProgramDir: dir, Virtualenv: venv, Toolchain: toolchain.Uv}
	if tool == "poetry" {
		options.Toolchain = toolchain.Poetry
	}
	manager, err := toolchain.ResolveToolchain(options)
	if err != nil {
		return interpreter{}, err
	}
	var output bytes.Buffer
	// Templates ship only a requirements.txt, whatever their toolchain.
	if j.isCopy() && !exists(dir, "pyproject.toml") && exists(dir, "requirements.txt") {
		err = manager.PrepareProject(ctx, "program", dir, true, &output, &output)
	}
	if err == nil {
		err = manager.InstallDependencies(ctx, dir, false, true, &output, &output)
	}
	if err != nil {
		return interpreter{}, failure(ctx, "installing dependencies with "+tool, err, &output)
	}
	venv, err = manager.VirtualEnvPath(ctx)
	return inVenv(venv), err
}

// pipNeeds is what pip must install for a program.
type pipNeeds struct {
	job
	// dir is what relative requirements start from.
	dir  string
	args []string
	// files decide what the arguments install.
	files []string
	// local is set when a requirement is a path, so that no other folder can share the result.
	local bool
}

var localRequirement = regexp.MustCompile(`(?m)^\s*(-e|--editable|-r|--requirement|-c|--constraint|\.|/|[\w.-]+/)|file:`)

func readPipNeeds(j job) (pipNeeds, error) {
	needs := pipNeeds{job: j, dir: j.ProgramDirectory(), args: []string{"pulumi"}}
	for _, dir := range j.ancestors() {
		if content, err := os.ReadFile(filepath.Join(dir, "requirements.txt")); err == nil {
			needs.dir, needs.args, needs.local = dir, []string{"-r", "requirements.txt"}, localRequirement.Match(content)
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
				needs.local = slices.ContainsFunc(project.Project.Dependencies, localRequirement.MatchString)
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
	needs.args, needs.local = append(needs.args, folders...), needs.local || len(folders) > 0
	return needs, nil
}

func (n pipNeeds) digest() string {
	parts := append([]string{digestFiles(n.files...)}, n.args...)
	if n.local {
		parts = append(parts, n.dir)
	}
	return digest(parts...)
}

func (n pipNeeds) pip(python interpreter, flags ...string) *exec.Cmd {
	args := slices.Concat([]string{"-m", "pip", "install", "--disable-pip-version-check", "--no-input"}, flags, n.args)
	cmd := python.command(os.Environ(), args...)
	cmd.Dir = n.dir
	return cmd
}

// metBy asks pip, without a network, whether it would have nothing to install.
func (n pipNeeds) metBy(ctx context.Context, python interpreter) bool {
	var output bytes.Buffer
	cmd := n.pip(python, "--dry-run", "--no-index", "--no-build-isolation")
	cmd.Stdout = &output
	return runProcess(ctx, cmd) == nil && !bytes.Contains(output.Bytes(), []byte("Would install"))
}

// findOrInstall serves a project that names no virtual environment. It never installs into the
// user's Python: if that lacks something, programs with the same needs share an environment in the cache.
func (n pipNeeds) findOrInstall(ctx context.Context) (interpreter, error) {
	ambient, err := ambientPython()
	if err != nil {
		return interpreter{}, err
	}
	shared := filepath.Join(n.home.Builds(), "venv-"+digest(ambient.path, n.digest()))
	if !venvReceipt(shared).covers(n.digest()) && !n.local && n.metBy(ctx, ambient) {
		return ambient, nil
	}
	release, err := home.Lock(ctx, shared, nil)
	if err != nil {
		return interpreter{}, err
	}
	defer release()
	return n.installInto(ctx, shared)
}

func venvReceipt(venv string) receipt { return receipt(filepath.Join(venv, "stackyard-receipt")) }

func (n pipNeeds) installInto(ctx context.Context, venv string) (interpreter, error) {
	python, done := inVenv(venv), venvReceipt(venv)
	if exists(python.path) {
		// One that the user made may have no pip at all, and is then theirs to keep up.
		theirs := !done.exists() && (!exists(venv, "bin", "pip") || n.metBy(ctx, python))
		if theirs || done.covers(n.digest()) {
			return python, nil
		}
	}
	n.announce("Installing dependencies with pip")
	return python, done.record(n.digest, func() error {
		if !exists(python.path) || !exists(venv, "bin", "pip") {
			base, err := ambientPython()
			if err != nil {
				return err
			}
			if err := n.execute(ctx, "creating a virtual environment", exec.Command(base.path, "-m", "venv", venv)); err != nil {
				return err
			}
		}
		return n.execute(ctx, "pip install", n.pip(python, "--quiet"))
	})
}
