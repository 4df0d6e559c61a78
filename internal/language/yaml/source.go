// Package yaml interprets Pulumi YAML programs, in child processes of our own binary.
package yaml

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/ast"
	yamlpackages "github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/packages"
	"github.com/pulumi/pulumi-yaml/pkg/pulumiyaml/syntax"

	"github.com/stackyard-dev/stackyard/internal/program"
)

// Source says where a YAML program or plugin is.
type Source struct {
	Root, Dir, Compiler string
	IsPlugin            bool
}

// Check parses the program. The function that it returns lists the packages that the program refers to.
func (s Source) Check() (referenced func() []yamlpackages.PackageDecl, err error) {
	template, _, err := s.load(nil)
	// This takes long for a large program, and once it is done the template's memory is free.
	return sync.OnceValue(func() []yamlpackages.PackageDecl {
		// Running the program reports these diagnostics better, with the lines that they point at.
		referenced, _ := pulumiyaml.GetReferencedPackages(template)
		return referenced
	}), err
}

// load parses the program. The diagnostics that it returns are warnings.
func (s Source) load(compilerVariables []string) (template *ast.TemplateDecl, diags syntax.Diagnostics, err error) {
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
func (s Source) loadFile(path string) (*ast.TemplateDecl, syntax.Diagnostics, error) {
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
		dir = filepath.Join(dir, program.SDKsFolder)
		if _, err := os.Stat(dir); err == nil {
			found, err := yamlpackages.SearchPackageDecls(dir)
			if err != nil {
				return nil, diags, err
			}
			template.Sdks = append(template.Sdks, found...)
		}
	}
	return template, diags, nil
}
