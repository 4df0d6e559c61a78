package language

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// addSDKs installs the generated SDKs beside the project's dependencies, since to list them would be an edit.
func (p pythonProject) addSDKs(ctx context.Context, python interpreter, sdks []string, sync func() error) error {
	done := receipt(filepath.Join(python.venv, "stackyard-sdks"))
	// The user's own exact sync takes them out again, and that shows here.
	distributions := func() []string { return glob(python.venv, "lib/*/site-packages/*.dist-info") }
	inputs := func() string { return digest(append(distributions(), digestFiles(sdkMarks(sdks)...))...) }
	if len(sdks) == 0 || done.covers(inputs()) {
		return nil
	}
	p.announce("Installing the generated SDKs")
	cmd := exec.Command("uv", append([]string{"pip", "install", "--python", python.path}, sdks...)...)
	if p.tool == "poetry" {
		cmd = python.command(os.Environ(), append([]string{"-m", "pip", "install", "--disable-pip-version-check", "--no-input"}, sdks...)...)
	}
	before := distributions()
	if err := p.execute(ctx, "pip install of the generated SDKs", cmd); err != nil {
		return err
	}
	// The lock file has the last word on a version that the SDKs' dependencies have displaced.
	if slices.ContainsFunc(before, func(dir string) bool { return !exists(dir) }) {
		if err := sync(); err != nil {
			return err
		}
	}
	return done.write(inputs())
}
