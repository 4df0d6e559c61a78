package language

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// poetryEnvironment returns the path of the project's virtual environment. It fails if Poetry has made none.
func (p pythonProject) poetryEnvironment(ctx context.Context) (string, error) {
	return p.toolOutput(ctx, "poetry", "env", "info", "--path", "--no-ansi")
}

// syncPoetry runs `poetry install`. Poetry takes seconds to find that it has nothing to do, so a matching stamp skips
// it, unless resolve is set.
func (p pythonProject) syncPoetry(ctx context.Context, resolve bool) (interpreter, error) {
	inputs := func() string { return digestFiles(inDir(p.root(), pyproject, p.lockFile())...) + p.work.Revision }
	stampIn := func(venv string) stamp { return stamp(filepath.Join(venv, "stackyard-receipt")) }
	if !resolve && exists(p.root(), p.lockFile()) {
		if venv, err := p.poetryEnvironment(ctx); err == nil && stampIn(venv).matches(inputs()) {
			return inVenv(venv), nil
		}
	}
	p.announce("Installing dependencies with poetry")
	err := p.runTool(ctx, "poetry install", exec.Command("poetry", "install", "--no-ansi", "--no-interaction"))
	// Poetry tries to install the project itself as a package, which most programs are not. That error comes after the
	// dependencies are installed, so it is harmless.
	if err != nil && !strings.Contains(err.Error(), "No file/folder found for package") {
		return interpreter{}, err
	}
	venv, err := p.poetryEnvironment(ctx)
	if err != nil {
		return interpreter{}, fmt.Errorf("the project has no virtual environment, so turn on Poetry's virtualenvs.create: %w", err)
	}
	return inVenv(venv), stampIn(venv).write(inputs())
}
