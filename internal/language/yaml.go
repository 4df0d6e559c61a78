package language

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	yamlpackages "github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/packages"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/language/yaml"
	"github.com/stackyard-dev/stackyard/internal/program"
)

type yamlProgram struct {
	source yaml.Source
	// outline is nil when a compiler makes the program, which needs the stack's config.
	outline *yaml.Outline
}

func installYAML(_ context.Context, task installTask) (installed, error) {
	compiler, err := task.option("compiler")
	if err != nil {
		return nil, err
	}
	merge := task.Options()["merge"] == true
	if merge && compiler != "" {
		return nil, errors.New("the runtime options compiler and merge cannot be used together: remove one")
	}
	p := &yamlProgram{source: yaml.Source{Root: task.RootDirectory(), Dir: task.ProgramDirectory(), Compiler: compiler}}
	if p.source.Files, p.source.PassedOver, err = program.YAMLFiles(p.source.Dir, merge); err != nil {
		return nil, err
	}
	p.source.IsPlugin = exists(p.source.Dir, "PulumiPlugin.yaml") && len(p.source.Files) == 0
	if compiler != "" {
		return p, nil
	}
	p.outline, err = p.source.Check()
	return p, err
}

func (p *yamlProgram) request(run plugin.RunInfo, engineAddress string) yaml.Request {
	request := yaml.Request{Source: p.source, Loader: run.LoaderAddress}
	request.Run.Config, request.Run.ConfigSecretKeys = configText(run)
	request.Run.Organization, request.Run.Project, request.Run.Stack = run.Organization, run.Project, run.Stack
	request.Run.MonitorAddr, request.Run.EngineAddr = run.MonitorAddress, engineAddress
	request.Run.RootDirectory, request.Run.Parallel, request.Run.DryRun = p.source.Root, run.Parallel, run.DryRun
	return request
}

func (p *yamlProgram) plugin(run plugin.RunPluginInfo) (*exec.Cmd, error) {
	if len(run.Args) == 0 || !p.source.IsPlugin {
		return nil, errors.New("a YAML plugin must be a folder of components with a PulumiPlugin.yaml")
	}
	request := yaml.Request{Source: p.source, Loader: run.LoaderAddress}
	request.Run.EngineAddr = run.Args[len(run.Args)-1]
	return request.PluginCommand(run.Env)
}

func (p *yamlProgram) packages(context.Context) ([]workspace.PackageDescriptor, error) {
	if p.outline == nil {
		return nil, nil
	}
	var packages []workspace.PackageDescriptor
	for _, pkg := range p.outline.Packages() {
		// Pulumi's installer would look for a download of the built-in provider.
		if p.source.IsPlugin && pkg.Name == BuiltinPackage {
			continue
		}
		declared := plugin.PulumiPluginJSON{Name: pkg.Name, Version: pkg.Version, Server: pkg.DownloadURL}
		var parametersErr, extensionErr error
		declared.Parameterization, parametersErr = readParameters(pkg.Parameterization)
		declared.ExtensionParameterization, extensionErr = readParameters(pkg.Extension)
		if err := errors.Join(parametersErr, extensionErr); err != nil {
			return nil, err
		}
		described, err := describeProvider(declared)
		if err != nil {
			return nil, err
		}
		packages = append(packages, described)
	}
	return packages, nil
}

func readParameters(declaration *yamlpackages.ParameterizationDecl) (*plugin.PulumiParameterizationJSON, error) {
	if declaration == nil {
		return nil, nil
	}
	value, err := declaration.GetValue()
	if err != nil {
		return nil, fmt.Errorf("the declaration of package %s: %w", declaration.Name, err)
	}
	return &plugin.PulumiParameterizationJSON{Name: declaration.Name, Version: declaration.Version, Value: value}, nil
}

// Outline describes a YAML program without running it. It reports false if the program is invalid, or is made by a compiler.
func (l *Launchers) Outline(ctx context.Context, info plugin.ProgramInfo, sink diag.Sink) (yaml.Outline, bool) {
	ready, err := l.install(ctx, YAML, info, sink)
	if err != nil || ready.(*yamlProgram).outline == nil {
		return yaml.Outline{}, false
	}
	return *ready.(*yamlProgram).outline, true
}

// Warm starts the YAML interpreter early, so that its start-up overlaps the caller's other work. Other runtimes need nothing.
func (l *Launchers) Warm(runtime string) {
	if runtime == YAML && Builtin(runtime) {
		l.yaml.Warm()
	}
}
