package language

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/python/toolchain"
)

// choosePython finds or makes an interpreter that has the program's dependencies.
func choosePython(ctx context.Context, task installTask) (interpreter, error) {
	tool, toolErr := task.option("toolchain")
	venv, venvErr := task.option("virtualenv")
	if err := errors.Join(toolErr, venvErr); err != nil {
		return interpreter{}, err
	}
	if venv != "" && !filepath.IsAbs(venv) {
		venv = filepath.Join(task.RootDirectory(), venv)
	}
	project := pythonProject{installTask: task, tool: cmp.Or(tool, detectPythonTool(task)), venv: venv}
	switch {
	case !slices.Contains([]string{"pip", "uv", "poetry"}, project.tool):
		return interpreter{}, fmt.Errorf("the runtime option toolchain must be pip, uv or poetry, not %q", tool)
	case task.skipInstall:
		return project.existingInterpreter(ctx)
	// With only a requirements.txt in the user's own folder, pip is used: uv or Poetry would edit their files to make a project.
	case project.tool != "pip" && (project.isDeclared() || task.inWorkFolder() || task.isManaged()):
		return project.install(ctx)
	}
	pip, err := newPipInstall(task)
	if err != nil {
		return interpreter{}, err
	}
	if venv != "" && !task.mayLinkVenv(venv) {
		return pip.installInto(ctx, venv)
	}
	python, err := pip.findOrInstall(ctx, venv == "")
	if err != nil || venv == "" {
		return python, err
	}
	return python, linkVenv(python.venv, venv)
}

// existingInterpreter finds an environment without installing anything. A prebuilt image may have the environment but
// not the tool that made it.
func (p pythonProject) existingInterpreter(ctx context.Context) (interpreter, error) {
	candidates := []string{p.venv}
	switch p.tool {
	case "uv":
		candidates = append(candidates, p.uvEnvironment())
	case "poetry":
		kept, _ := p.poetryEnvironment(ctx)
		candidates = []string{kept, p.venv, filepath.Join(p.root(), ".venv")}
	}
	for _, venv := range append(candidates, filepath.Join(p.RootDirectory(), ".venv")) {
		if python := inVenv(venv); venv != "" && exists(python.path) {
			return python, nil
		}
	}
	return systemPython()
}

func systemPython() (interpreter, error) {
	path, _, err := toolchain.CommandPath()
	if err != nil {
		return interpreter{}, missingTool("python")
	}
	return interpreter{path: path}, nil
}

func detectPythonTool(task installTask) string {
	for _, dir := range task.ancestors() {
		switch {
		// A member of a uv workspace needs uv even with no lock file, since pip would look for the other members in a package index.
		case exists(dir, "uv.lock"), uvWorkspaceContains(dir, task.nearest(pyproject)):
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
