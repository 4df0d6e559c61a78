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
func choosePython(ctx context.Context, j job) (interpreter, error) {
	tool, toolErr := j.option("toolchain")
	venv, venvErr := j.option("virtualenv")
	if err := errors.Join(toolErr, venvErr); err != nil {
		return interpreter{}, err
	}
	if venv != "" && !filepath.IsAbs(venv) {
		venv = filepath.Join(j.RootDirectory(), venv)
	}
	project := pythonProject{job: j, tool: cmp.Or(tool, detectPythonTool(j)), venv: venv}
	switch {
	case !slices.Contains([]string{"pip", "uv", "poetry"}, project.tool):
		return interpreter{}, fmt.Errorf("the runtime option toolchain must be pip, uv or poetry, not %q", tool)
	case j.skip:
		return project.asItIs(ctx)
	// To make a project of the user's requirements.txt, the tool would edit their files.
	case project.tool != "pip" && (project.isDeclared() || j.isCopy() || j.isManaged()):
		return project.install(ctx)
	}
	needs, err := readPipNeeds(j)
	if err != nil {
		return interpreter{}, err
	}
	if venv != "" && !j.mayLinkVenv(venv) {
		return needs.installInto(ctx, venv)
	}
	python, err := needs.findOrInstall(ctx, venv == "")
	if err != nil || venv == "" {
		return python, err
	}
	return python, linkVenv(python.venv, venv)
}

// asItIs finds the environment that the project's tool has made. An image may have that without the tool.
func (p pythonProject) asItIs(ctx context.Context) (interpreter, error) {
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
		// pip would look for the workspace's other members in an index.
		case exists(dir, "uv.lock"), uvWorkspaceHolds(dir, j.nearest(pyproject)):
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
