package language

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/pulumi/pulumi/sdk/v3/python/toolchain"
)

//go:embed bootstrap.py
var pythonBootstrap string

// interpreter is a Python executable. venv is its virtual environment, or "" for the system's Python.
type interpreter struct{ path, venv string }

func inVenv(dir string) interpreter {
	return interpreter{path: filepath.Join(dir, "bin", "python"), venv: dir}
}

func (i interpreter) command(variables []string, args ...string) *exec.Cmd {
	cmd := exec.Command(i.path, append([]string{"-u"}, args...)...)
	cmd.Env = variables
	if i.venv != "" {
		cmd.Env = toolchain.ActivateVirtualEnv(variables, i.venv)
	}
	return cmd
}

type pythonProgram struct {
	installTask
	interpreter
}

func installPython(ctx context.Context, task installTask) (installed, error) {
	python, err := choosePython(ctx, task)
	if err != nil {
		return nil, err
	}
	p := &pythonProgram{installTask: task, interpreter: python}
	return p, p.typeCheck(ctx)
}

func (p *pythonProgram) typeCheck(ctx context.Context) error {
	checker, err := p.option("typechecker")
	if err != nil || checker == "" {
		return err
	}
	args := []string{"-m", checker}
	switch checker {
	case "mypy":
		if relative, err := filepath.Rel(p.ProgramDirectory(), p.venv); err == nil && filepath.IsLocal(relative) {
			args = append(args, "--exclude", relative)
		}
	case "pyright":
	default:
		return fmt.Errorf("the runtime option typechecker must be mypy or pyright, not %q", checker)
	}
	return p.runTool(ctx, checker, p.command(os.Environ(), append(args, p.EntryPoint())...))
}

func (p *pythonProgram) program(run plugin.RunInfo, engineAddress string) (*exec.Cmd, error) {
	if p.EntryPoint() == "." && !exists(p.ProgramDirectory(), "__main__.py") {
		return nil, fmt.Errorf("%s has no __main__.py: add one, or name the program's file as `main` in Pulumi.yaml", p.ProgramDirectory())
	}
	variables, err := configVariables(configText(run))
	if err != nil {
		return nil, err
	}
	settings, err := json.Marshal(map[string]any{
		"monitor": run.MonitorAddress, "engine": engineAddress,
		"organization": run.Organization, "project": run.Project, "stack": run.Stack,
		"root_directory": run.Info.RootDirectory(), "parallel": run.Parallel, "dry_run": run.DryRun,
	})
	if err != nil {
		return nil, err
	}
	return p.command(append(os.Environ(), variables...), "-c", pythonBootstrap, string(settings), p.EntryPoint()), nil
}

func (p *pythonProgram) plugin(run plugin.RunPluginInfo) (*exec.Cmd, error) {
	if run.Kind == string(apitype.AnalyzerPlugin) {
		cmd := p.command(run.Env, slices.Concat([]string{"-m", "pulumi.policy"}, run.Args, []string{"."})...)
		cmd.Dir = p.ProgramDirectory()
		return cmd, nil
	}
	entry := []string{p.ProgramDirectory()}
	if name := packagedPluginName(p.installTask); name != "" {
		entry = []string{"-m", "pulumi.run.plugin", name}
	}
	return p.command(run.Env, append(entry, run.Args...)...), nil
}

// packagedPluginName is the distribution name of a plugin that is a Python package and not a script.
func packagedPluginName(task installTask) string {
	dir := task.ProgramDirectory()
	if !exists(dir, "PulumiPlugin.yaml") || exists(dir, "__main__.py") {
		return ""
	}
	if project, err := toolchain.LoadPyproject(dir); err == nil && project.Project != nil {
		return project.Project.Name
	}
	return ""
}

func (p *pythonProgram) dynamicProvider(variables []string, engineAddress string) *exec.Cmd {
	return p.command(variables, "-m", "pulumi.dynamic", engineAddress)
}

func (p *pythonProgram) packages(context.Context) ([]workspace.PackageDescriptor, error) {
	output, err := p.command(os.Environ(), "-c", "import sys; print(*sys.path, sep='\\0', end='')").Output()
	if err != nil {
		return nil, fmt.Errorf("asking %s for its packages: %w", p.path, err)
	}
	return pythonProviders(strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 }))
}
