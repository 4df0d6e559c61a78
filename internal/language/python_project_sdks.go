package language

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// addSDKs installs the generated SDKs straight into the environment, since adding them as dependencies would edit pyproject.toml.
func (p pythonProject) addSDKs(ctx context.Context, python interpreter, sdks []string, sync func() error) error {
	done := stamp(filepath.Join(python.venv, "stackyard-sdks"))
	// The stamp includes the installed distributions, since the user's own `uv sync` removes the SDKs.
	distributions := func() []string { return glob(python.venv, "lib/*/site-packages/*.dist-info") }
	inputs := func() string { return digest(append(distributions(), digestFiles(sdkMarkers(sdks)...))...) }
	if len(sdks) == 0 || done.matches(inputs()) {
		return nil
	}
	p.announce("Installing the generated SDKs")
	cmd := exec.Command("uv", append([]string{"pip", "install", "--python", python.path}, sdks...)...)
	if p.tool == "poetry" {
		cmd = python.command(os.Environ(), append([]string{"-m", "pip", "install", "--disable-pip-version-check", "--no-input"}, sdks...)...)
	}
	before := distributions()
	if err := p.runTool(ctx, "pip install of the generated SDKs", cmd); err != nil {
		return err
	}
	// If the SDKs' dependencies replaced a locked version, sync again to restore it.
	if slices.ContainsFunc(before, func(dir string) bool { return !exists(dir) }) {
		if err := sync(); err != nil {
			return err
		}
	}
	return done.write(inputs())
}
