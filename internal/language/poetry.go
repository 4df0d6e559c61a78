package language

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// poetryEnvironment fails if Poetry has made none for the project.
func (p pythonProject) poetryEnvironment(ctx context.Context) (string, error) {
	return p.ask(ctx, "poetry", "env", "info", "--path", "--no-ansi")
}

// syncPoetry keeps a receipt, since Poetry takes seconds to find that it has nothing to do. With fresh, it runs all the same.
func (p pythonProject) syncPoetry(ctx context.Context, fresh bool) (interpreter, error) {
	inputs := func() string { return digestFiles(inDir(p.root(), pyproject, p.lockFile())...) + p.copy.Revision }
	receiptIn := func(venv string) receipt { return receipt(filepath.Join(venv, "stackyard-receipt")) }
	if !fresh && exists(p.root(), p.lockFile()) {
		if venv, err := p.poetryEnvironment(ctx); err == nil && receiptIn(venv).covers(inputs()) {
			return inVenv(venv), nil
		}
	}
	p.announce("Installing dependencies with poetry")
	err := p.execute(ctx, "poetry install", exec.Command("poetry", "install", "--no-ansi", "--no-interaction"))
	// Poetry takes every project for a package unless it says otherwise. It fails so only after the dependencies are in.
	if err != nil && !strings.Contains(err.Error(), "No file/folder found for package") {
		return interpreter{}, err
	}
	venv, err := p.poetryEnvironment(ctx)
	if err != nil {
		return interpreter{}, fmt.Errorf("the project has no virtual environment, so turn on Poetry's virtualenvs.create: %w", err)
	}
	return inVenv(venv), receiptIn(venv).write(inputs())
}
