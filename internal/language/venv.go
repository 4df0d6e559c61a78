package language

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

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
	if j.skip {
		return pythonAsItIs(cmp.Or(venv, filepath.Join(j.RootDirectory(), ".venv")))
	}
	if tool == "" {
		tool = detectPythonTool(j)
	}
	switch tool {
	case "uv", "poetry":
		return pythonProject{job: j, tool: tool, venv: venv}.install(ctx)
	case "pip":
	default:
		return interpreter{}, fmt.Errorf("the runtime option toolchain must be pip, uv or poetry, not %q", tool)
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
