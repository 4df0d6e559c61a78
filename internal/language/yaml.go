package language

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	yamlpackages "github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/packages"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"
	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// YAMLCommand is the hidden command of our own binary that calls ServeYAML. The interpreter stays out of
// the engine's process, since it reads files from the working directory, and its crash must not end an update.
const YAMLCommand = "yaml-host"

// yamlSource says where a YAML program or plugin is.
type yamlSource struct {
	Root, Dir, Compiler string
	IsPlugin            bool
}

type yamlProgram struct {
	source yamlSource
	// referenced is nil when a compiler makes the program, which needs the stack's config.
	referenced func() []yamlpackages.PackageDecl
}

func installYAML(_ context.Context, j job) (installed, error) {
	compiler, err := j.option("compiler")
	if err != nil {
		return nil, err
	}
	p := &yamlProgram{source: yamlSource{Root: j.RootDirectory(), Dir: j.ProgramDirectory(), Compiler: compiler}}
	p.source.IsPlugin = exists(p.source.Dir, "PulumiPlugin.yaml") && program.YAMLBody(p.source.Dir) == ""
	if compiler != "" {
		return p, nil
	}
	template, _, err := p.source.load(nil)
	// This takes long for a large program, and once it is done the template's memory is free.
	p.referenced = sync.OnceValue(func() []yamlpackages.PackageDecl {
		// Running the program reports these diagnostics better, with the lines that they point at.
		referenced, _ := pulumiyaml.GetReferencedPackages(template)
		return referenced
	})
	return p, err
}

// load parses the program. The diagnostics that it returns are warnings.
func (s yamlSource) load(compilerVariables []string) (template *ast.TemplateDecl, diags syntax.Diagnostics, err error) {
	switch path := program.YAMLBody(s.Dir); {
	case s.IsPlugin:
		template, diags, err = pulumiyaml.LoadPluginTemplate(s.Dir)
	case s.Compiler != "":
		template, diags, err = pulumiyaml.LoadFromCompiler(s.Compiler, s.Dir, compilerVariables)
	case path == "":
		return nil, nil, fmt.Errorf("%s has no Main.yaml or Pulumi.yaml", s.Dir)
	default:
		template, diags, err = s.loadFile(path)
	}
	if diags.HasErrors() {
		return nil, nil, fmt.Errorf("the YAML program is not valid: %s", strings.TrimRight(diags.Error(), "; "))
	}
	if err == nil {
		respellStacks(template)
		var warnings syntax.Diagnostics
		warnings, err = checkProgramReferences(template)
		diags = append(diags, warnings...)
	}
	// The interpreter does not know this field of Pulumi's project schema.
	return template, slices.DeleteFunc(diags, func(warning *syntax.Diagnostic) bool {
		return strings.HasPrefix(warning.Summary, "Field 'description' does not exist on Object 'config")
	}), err
}

// loadFile differs from pulumiyaml.LoadDir in that it takes any spelling and encoding of the
// file, and does not search the folders of sub-programs for package declarations.
func (s yamlSource) loadFile(path string) (*ast.TemplateDecl, syntax.Diagnostics, error) {
	text, err := program.ReadText(path)
	if err != nil {
		return nil, nil, err
	}
	template, diags, err := pulumiyaml.LoadYAMLBytes(filepath.Base(path), text)
	if err != nil || template == nil {
		return nil, diags, err
	}
	if err := checkResourcesKey(template); err != nil {
		return nil, diags, fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	diags.Extend(checkOutputsKey(template)...)
	for _, dir := range slices.Compact([]string{s.Root, s.Dir}) {
		if dir := filepath.Join(dir, sdksFolder); exists(dir) {
			found, err := yamlpackages.SearchPackageDecls(dir)
			if err != nil {
				return nil, diags, err
			}
			template.Sdks = append(template.Sdks, found...)
		}
	}
	return template, diags, nil
}

func (p *yamlProgram) request(run plugin.RunInfo, engineAddress string) yamlRequest {
	request := yamlRequest{Source: p.source, Loader: run.LoaderAddress}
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
	request := yamlRequest{Source: p.source, Loader: run.LoaderAddress}
	request.Run.EngineAddr = run.Args[len(run.Args)-1]
	content, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	cmd, err := yamlCommand()
	if err == nil {
		cmd.Env, cmd.Stdin = run.Env, bytes.NewReader(content)
	}
	return cmd, err
}

// yamlCommand takes its requests on standard input, which has no size limit and which no other user can read.
func yamlCommand() (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, YAMLCommand)
	// Under a plugin's name the binary would serve the provider instead.
	cmd.Args[0] = "stackyard"
	return cmd, nil
}

func (p *yamlProgram) packages(context.Context) ([]workspace.PackageDescriptor, error) {
	if p.referenced == nil {
		return nil, nil
	}
	var packages []workspace.PackageDescriptor
	for _, pkg := range p.referenced() {
		declared := plugin.PulumiPluginJSON{Name: pkg.Name, Version: pkg.Version, Server: pkg.DownloadURL}
		if parameters := pkg.Parameterization; parameters != nil {
			value, err := parameters.GetValue()
			if err != nil {
				return nil, fmt.Errorf("the declaration of package %s: %w", parameters.Name, err)
			}
			declared.Parameterization = &plugin.PulumiParameterizationJSON{Name: parameters.Name, Version: parameters.Version, Value: value}
		}
		described, err := describe(declared)
		if err != nil {
			return nil, err
		}
		packages = append(packages, described)
	}
	return packages, nil
}
